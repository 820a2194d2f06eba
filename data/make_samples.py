"""Write the two sample tables. They are generated, not observed: `python data/make_samples.py`."""

import random
from pathlib import Path


def pizzeria(rng):
    """Thirty evenings: aligned columns under a header."""
    yield "Reservations  Pizzas"
    for _ in range(30):
        reservations = rng.randint(1, 26)
        yield f"{reservations:<14}{round(12 + 1.2 * reservations + rng.gauss(0, 4))}"


def food_trucks(rng):
    """Ninety towns, with no header: population in ten thousands, and a truck's profit in $10,000s."""
    for _ in range(90):
        population = 5 + rng.expovariate(1 / 3.2)
        yield f"{population:.4f},{1.2 * population - 4 + rng.gauss(0, 2.5):.4f}"


if __name__ == "__main__":
    for name, lines in ("pizzeria.txt", pizzeria), ("food_trucks.csv", food_trucks):
        Path(__file__).with_name(name).write_text("\n".join(lines(random.Random(1))) + "\n", newline="\n")
