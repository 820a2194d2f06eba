"""Conjugate gradients: squared loss without l1, at one pass over the rows a step and no d×d matrix."""

import math

from .._objective.objective import Clip
from .._runtime.numbers import Floats
from .scaled import Scaled, tridiagonal_eigenvalues
from .search import Search


def conjugate_gradients(search: Search) -> None:
    loss, l2 = Clip.of(search.objective.loss), search.objective.l2
    scaled = Scaled(search, loss.stiffness)
    # Each weight's own l2 term gives its axis at least this share of its curvature.
    assured = scaled.ridge * scaled.unit**2
    assured[assured == 0] = assured[-1] = 1 if l2 else 1e-14
    vanishing = min(max(1e-11, 100 * search.blur), 0.03) ** 2
    weakest = 1.0  # the least curvature met so far

    def gap(gradient: Floats, squared: float) -> float:
        """A small gradient proves nothing alone: bound the gap by l2, or allow for a far flatter direction."""
        bound = float(gradient @ (gradient / assured)) if l2 else math.inf
        return min(bound, 1e12 * squared / weakest) / (2 * loss.stiffness)

    def done(gradient: Floats, squared: float, slack: float) -> bool:
        goal = (search.tol or 1e-11) * slack * search.value
        likely = squared / (2 * loss.stiffness * weakest)
        return likely <= goal and gap(gradient, squared) <= max(goal, 1e-7 * slack * search.value)

    def ended(gradient: Floats, squared: float) -> bool:
        """A gradient far smaller than when it was measured is mostly rounding, which flat directions would magnify."""
        return not squared > vanishing * last or search.spent or done(gradient, squared, 1)

    last = math.inf
    while True:  # the recurrences drift from the truth, so measure again before believing them
        search.value, slope = search.measure(loss, search.point)
        gradient = scaled.gradient(search.point, slope, l2)
        squared = float(gradient @ gradient)
        search.gap = gap(gradient, squared)
        exact = search.value <= search.floor() / 1e4
        if exact or done(gradient, squared, 4) or search.spent or not 0 < squared < last / 100:
            return
        last = squared
        direction, carried = -gradient, 0.0
        diagonal: list[float] = []
        beside: list[float] = []
        ending = False
        while not ending:
            bent = scaled.bend(direction)
            if not (curvature := float(direction @ bent)) > 0:  # the direction is all rounding
                break
            length = squared / curvature
            search.advance(search.value, search.point + scaled.move(direction * (length / loss.stiffness)))
            search.value = max(search.value - length * squared / (2 * loss.stiffness), 0)
            gradient += length * bent
            previous, squared = squared, float(gradient @ gradient)
            direction *= squared / previous
            direction -= gradient
            # The step lengths are a Lanczos matrix in disguise, whose eigenvalues are curvatures met.
            diagonal.append(1 / length + carried)
            ending = ended(gradient, squared)
            if len(diagonal) == 512 or (len(diagonal) < 512 and ending):  # a flatter one may yet put the end off
                weakest = min(weakest, max(float(tridiagonal_eigenvalues(diagonal, beside)[0]), 1e-14))
                ending = ending and ended(gradient, squared)
            beside.append(math.sqrt(squared / previous) / length)
            carried = squared / previous / length
