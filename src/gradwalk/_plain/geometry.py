"""The shape of the reference's problem: its columns' scales, and how sharply its objective curves."""

import math
import random
from typing import NamedTuple

from .inputs import PlainObjective, Row, Vector, dot
from .rates import CONSTANT_COLUMN, Axes
from .terms import Quantile

POWER_STEPS = 1000  # the most; only two nearly equal eigenvalues need many, and then either will do
SETTLED = 1e-12  # the relative change at which an eigenvalue is final
FIRST_LOOK = 20  # power steps, after which an estimate is within `MARGIN` of the truth
MARGIN = 0.6


class ColumnSpread(NamedTuple):
    mean: float
    variance: float

    @property
    def mean_square(self) -> float:
        return self.variance + self.mean * self.mean

    @property
    def varies(self) -> bool:
        return self.variance > (CONSTANT_COLUMN * self.mean) ** 2


def columns_of(rows: list[Row]) -> list[ColumnSpread]:
    """Each column's mean and variance, weighted as the loss is."""
    columns = []
    for j in range(len(rows[0].x)):
        mean = math.fsum(row.s * row.x[j] for row in rows) / len(rows)
        variance = math.fsum(row.s * (row.x[j] - mean) ** 2 for row in rows) / len(rows)
        columns.append(ColumnSpread(mean, variance))
    return columns


class PlainStandardization:
    """z = (x − centre)·factor. Centring needs an intercept: the bias, or an unpenalised constant column."""

    def __init__(self, rows: list[Row], objective: PlainObjective, fit_bias: bool) -> None:
        columns = columns_of(rows)
        constant = [j for j, column in enumerate(columns) if column.mean and not column.varies]
        self.intercept = constant[0] if constant and not (fit_bias or objective.l1 or objective.l2) else None
        centred = fit_bias or self.intercept is not None
        self.centres = [column.mean if centred and column.varies else 0.0 for column in columns]
        self.factors = [1 / math.sqrt(column.variance) if column.varies else 0.0 for column in columns]
        for j in constant:
            if fit_bias:
                self.centres[j] = columns[j].mean
            else:
                self.factors[j] = 1 / columns[j].mean

    def rows(self, rows: list[Row]) -> list[Row]:
        scaling = list(zip(self.centres, self.factors, strict=True))
        return [
            row._replace(x=[(xj - centre) * factor for xj, (centre, factor) in zip(row.x, scaling, strict=True)])
            for row in rows
        ]

    def standardized(self, w: Vector, b: float) -> tuple[Vector, float]:
        scaled = [wj / factor if factor else 0.0 for wj, factor in zip(w, self.factors, strict=True)]
        if self.intercept is None:
            return scaled, b + dot(w, self.centres)
        scaled[self.intercept] += dot(w, self.centres)
        return scaled, b

    def in_users_units(self, scaled: Vector, b: float) -> tuple[Vector, float]:
        w = [wj * factor for wj, factor in zip(scaled, self.factors, strict=True)]
        if self.intercept is None:
            return w, b - dot(w, self.centres)
        w[self.intercept] -= dot(w, self.centres) * self.factors[self.intercept]
        return w, b


class RowCurvatures:
    """The `Curvatures` of an objective on a list of rows."""

    def __init__(self, rows: list[Row], objective: PlainObjective, fit_bias: bool) -> None:
        self.rows, self.fit_bias = rows, fit_bias
        self.quadratic = isinstance(objective.loss, str)
        self.smooth = not isinstance(objective.loss, Quantile)
        self.l2 = objective.l2
        self.features = len(rows[0].x)
        self.loss_curvature = 2 if objective.loss == "squared" else 1  # the most that ℓ″ can be

    def lipschitz(self, harmless: float = 0.0) -> float:
        """The Hessian's largest eigenvalue, by power iteration."""
        design = [[*row.x, float(self.fit_bias)] for row in self.rows]
        columns = list(zip(*design, strict=True))
        row_curvatures = [self.loss_curvature * row.s / len(self.rows) for row in self.rows]
        ridge = [2 * self.l2] * self.features + [0.0]
        seeded = random.Random(0)
        v, estimate = [seeded.gauss() for _ in columns], 0.0
        for count in range(POWER_STEPS):
            along = [curvature * dot(x, v) for x, curvature in zip(design, row_curvatures, strict=True)]
            image = [dot(column, along) + extra * vj for column, extra, vj in zip(columns, ridge, v, strict=True)]
            previous, estimate = estimate, math.hypot(*image) / math.hypot(*v)
            clearly_harmless = count >= FIRST_LOOK and estimate < MARGIN * harmless
            if clearly_harmless or math.isclose(estimate, previous, rel_tol=SETTLED):
                break
            v = [value / estimate for value in image]
        return estimate

    def row_lipschitz(self) -> float:
        return self.loss_curvature * max(row.s * (dot(row.x, row.x) + self.fit_bias) for row in self.rows)

    def mean_row_lipschitz(self) -> float:
        return self.loss_curvature * (sum(column.mean_square for column in columns_of(self.rows)) + self.fit_bias)

    def axes(self) -> Axes:
        columns = columns_of(self.rows)
        ridge = 2 * self.l2 / self.loss_curvature
        varying = [column for column in columns if column.varies]
        spreads = [column.variance + ridge for column in varying]
        squares = [column.mean_square + ridge for column in columns]
        if self.fit_bias:
            squares.append(1.0)
        if self.fit_bias or any(column.mean and not column.varies for column in columns):
            # Offset features can stand in for the intercept, which flattens its direction.
            spreads.append(1 / (1 + sum(column.mean**2 / (column.variance + ridge) for column in varying)))
        return Axes(self.loss_curvature * min(spreads, default=0.0), self.loss_curvature * max(squares))

    def varying_columns(self) -> int:
        return sum(column.varies for column in columns_of(self.rows))

    def typical_weight(self) -> float:
        target_square = sum(row.s * row.y**2 for row in self.rows) / len(self.rows)
        largest_square = max(float(self.fit_bias), *(column.mean_square for column in columns_of(self.rows)))
        return math.sqrt(target_square / largest_square) if largest_square else 0.0
