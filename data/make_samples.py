"""Write the sample tables. They are generated, not observed: `python data/make_samples.py`."""

import math
import random
from pathlib import Path

HOUSE_COLUMNS = "id,area,year,town,survey1,survey2,survey3,survey4"
TOWN_EFFECTS = {"Ashby": 0, "Brook": 0.25, "Colne": -0.2, "Deal": 0.5, "Ely": 0.1}  # on the logarithm of the price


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


def house(rng, towns):
    """Its cells as people might type them, and its price, on which the four surveys have no effect."""
    area, year, town = rng.lognormvariate(4.7, 0.35), rng.randint(1900, 2020), rng.choice(towns)
    log_price = 8.5 + 0.8 * math.log(area) + ((year - 1955) / 110) ** 2 + TOWN_EFFECTS[town] + rng.gauss(0, 0.1)
    area_cell = "" if rng.random() < 0.1 else f"{area:.0f}"
    town_cell = f"{town.upper()} " if rng.random() < 0.1 else town
    surveys = ",".join(str(rng.randint(1, 10)) for _ in range(4))
    return f"{area_cell},{year},{town_cell},{surveys}", round(math.exp(log_price), -2)


def house_sales(rng):
    """Three hundred sales, with missing areas, towns typed unevenly and prices in dollars."""
    yield f"{HOUSE_COLUMNS},price"
    for number in range(1, 301):
        cells, price = house(rng, ["Ashby", "Ashby", "Brook", "Colne", "Deal"])
        yield f'{number},{cells},"${price:,.0f}"'


def house_listings(rng):
    """Ten houses to put a price on. Ely has had no sale."""
    yield HOUSE_COLUMNS
    for number in range(301, 311):
        yield f"{number},{house(rng, list(TOWN_EFFECTS))[0]}"


SAMPLES = {  # each file's lines, and their seed
    "pizzeria.txt": (pizzeria, 1),
    "food_trucks.csv": (food_trucks, 1),
    "house_sales.csv": (house_sales, 1),
    "house_listings.csv": (house_listings, 2),
}

if __name__ == "__main__":
    for name, (lines, seed) in SAMPLES.items():
        Path(__file__).with_name(name).write_text("\n".join(lines(random.Random(seed))) + "\n", newline="\n")
