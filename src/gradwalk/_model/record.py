"""What a fit found, as the model file holds it. To save something new, give it a typed field here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from .._inference.covariance import CoefficientCovariance
from .._inference.estimates import Estimates
from .._inference.inflation import Inflation
from .._inference.quantile_fit import QuantileFit
from .._inference.span import Span
from .._inference.wald import within_r2
from .._objective.objective import Objective
from .._plain.spelling import option, respelt
from .._runtime.cached import cached_property
from .._runtime.codec import UNSAVED, Shape, Within
from .._runtime.numbers import Floats
from .._runtime.text import unnamed_features
from .._sources.new_rows import NewRows, Targets
from .decomposition import Decomposition, Splitter
from .schedule import Schedule, ValidationCurve
from .smearing import Smearing
from .validation import HeldOut, PenaltySearch, ResidualQuantiles

if TYPE_CHECKING:
    from .._columns.recipe import Recipe

FeaturePositions: TypeAlias = tuple[Annotated[int, Within(below="features")], ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """The line, the objective that it minimises, and what is known of its quality."""

    weights: Annotated[Floats, Shape("features")]  # in the data's own units
    bias: float
    objective: Objective
    solver: str | None = None  # the method that ran
    loss: float  # the objective after the last update
    iterations: int
    converged: bool  # whether the objective is within 1e-6 of its minimum, relatively
    stop_reason: str
    rows: int
    rows_dropped: int
    fit_bias: bool
    r2: float  # on the training rows, weighted as they were
    rmse: float
    lr: float | None = None  # the learning rate, if `train` made it
    held_out: HeldOut | None = None  # if `fit` cross-validated

    # For front ends
    # None for bare arrays, which then never load the table machinery. The file holds it beside the record
    table_recipe: "Recipe | None" = field(default=None, metadata=UNSAVED)
    interval_rules: Literal[1, 2, 3] = 3  # the version of the file that first held the model, whose intervals it keeps
    schedule: Schedule | None = None  # these two if `train` made it
    validation: ValidationCurve | None = None
    missing_counts: tuple[tuple[str, int], ...] = ()  # columns, and the rows that their missing values cost
    constant: FeaturePositions = ()  # features that do not vary
    dependent: FeaturePositions = ()  # features that are combinations of each other
    absorbed: FeaturePositions = ()  # those of them that categories wholly explain, whose weight is held at 0
    coefficient_covariance: CoefficientCovariance | None = None
    why_no_errors: str | None = None
    span: Span | None = None  # of the training rows, if it leaves out some direction
    inflation: Inflation | None = None
    quantile_fit: QuantileFit | None = None
    penalty_search: PenaltySearch | None = None
    residual_quantiles: ResidualQuantiles | None = None  # of a cross-validated model that may lack classical intervals
    smearing: Smearing | None = None  # if the target's transform can be undone
    decomposition: Decomposition | None = None  # None only in a file of version 1

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The name of each weight, such as `price` or `region=north`."""
        return self.table_recipe.features if self.table_recipe else unnamed_features(len(self.weights))

    @property
    def target(self) -> str:
        """The name of what is predicted: a column, or a formula's target that cannot be inverted."""
        if not (recipe := self.table_recipe):
            return "y"
        return recipe.target if recipe.inverse else recipe.response

    @property
    def formula(self) -> str | None:
        """The formula that was fitted, with any dot written out; None if there was none."""
        return self.table_recipe.formula if self.table_recipe else None

    @cached_property
    def recipe(self) -> "Recipe":
        """How a table's columns become its features. A model of bare arrays takes them by position."""
        from .._columns.recipe import Recipe

        return self.table_recipe or Recipe.plain(self.features, self.target)

    @cached_property
    def estimates(self) -> Estimates:
        """The coefficients, and what the training rows say of each."""
        return Estimates(
            weights=self.weights,
            bias=self.bias,
            fit_bias=self.fit_bias,
            recipe=self.table_recipe,
            penalised=bool(self.objective.penalty),
            constant=self.constant,
            dependent=self.dependent,
            span=self.span,
            covariance=self.coefficient_covariance,
        )

    @property
    def residual_df(self) -> int | None:
        """The rows of positive weight, less the parameters that they determine; None if there are no errors."""
        return self.coefficient_covariance.residual_df if self.coefficient_covariance else None

    @property
    def residual_sd(self) -> float | None:
        """The residual standard error, √(Σ s·r² / `residual_df`). `rmse` divides by Σ s instead."""
        return math.sqrt(self._least_squares.residual_variance) if self._least_squares else None

    @property
    def adjusted_r2(self) -> float | None:
        """R², less what so many parameters would explain by chance."""
        covariance = self._least_squares
        return 1 - (1 - self.r2) * (covariance.rows - 1) / covariance.residual_df if covariance else None

    @cached_property
    def within_r2(self) -> float | None:
        """The share that the other terms explain of what the fixed effects leave; None with no fixed effects."""
        return within_r2(self.estimates, self._least_squares) if self._least_squares else None

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion, which counts the coefficients but not the noise."""
        return self._least_squares.criterion(2) if self._least_squares else None

    @property
    def bic(self) -> float | None:
        """Schwarz's Bayesian information criterion, which counts as `aic` does."""
        return self._least_squares.criterion(math.log(self._least_squares.rows)) if self._least_squares else None

    @property
    def _least_squares(self) -> CoefficientCovariance | None:
        """The covariance, if the figures that assume plain least squares have a meaning."""
        return self.coefficient_covariance if self.objective.row_loss.quadratic else None

    @cached_property
    def splitter(self) -> Splitter:
        """What splits a prediction among the terms."""
        return Splitter.of(self.decomposition, self.weights, self.table_recipe)

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        """The name of each term. Where there is no formula or category, each feature is one."""
        recipe = self.table_recipe
        return tuple(term.name for term in recipe.terms) if recipe and not recipe.plain_names else self.features

    @property
    def is_shaped(self) -> bool:
        """Whether it is made of curves, whose weights say so little one by one that it is better shown by its terms."""
        return bool(self.table_recipe and self.table_recipe.is_shaped and self.decomposition)

    def spreads(self) -> Floats:
        """Each term's importance, in the terms' order."""
        if self.decomposition is None:
            raise ValueError("this model's file does not hold the spreads that importance needs: fit it again")
        return self.decomposition.spreads

    def new_rows(self, X: Any, y: Any = Targets.UNREAD, sample_weight: Any = None, keep: Sequence[str] = ()) -> NewRows:
        """Any data, to be read as this model's features."""
        return NewRows(X, len(self.weights), self.table_recipe, y, sample_weight, keep)

    def restore(self, fitted: Any, mean: bool = False) -> Any:
        """Values on the fitted scale, in the target's own unit; or the `mean` of the targets that they predict."""
        if not (self.table_recipe and self.table_recipe.inverse):
            return fitted
        if not mean:
            return self.table_recipe.restore(fitted)
        if not self.smearing:
            raise ValueError(
                f"{option('mean', True)} needs residuals that this model's file does not hold: fit it again"
            )
        return self.smearing.mean(self.table_recipe.restore, fitted)

    def covariance_for(self, purpose: str) -> CoefficientCovariance:
        """The coefficients' covariance, or else a ValueError that says why this `purpose` cannot be served."""
        if not self.coefficient_covariance:
            raise ValueError(
                f"{purpose} need standard errors, and this model has none: {respelt(str(self.why_no_errors))}"
            )
        return self.coefficient_covariance

    def least_squares_covariance(self, purpose: str) -> CoefficientCovariance:
        """A covariance that also gives the noise and the leverage of any row, or else a ValueError."""
        if not self.objective.row_loss.quadratic:
            raise ValueError(f"{purpose} need squared loss, and this model's is {self.objective.row_loss}")
        return self.covariance_at_rows(purpose)

    def covariance_at_rows(self, purpose: str) -> CoefficientCovariance:
        """A covariance that gives the line's own variance at any row, or else a ValueError."""
        covariance = self.covariance_for(purpose)
        if not covariance.design.has_leverage:
            raise ValueError(f"{purpose} need errors for every level, and this model has too many levels")
        if covariance.design.slopes and not self.objective.row_loss.quadratic:
            raise ValueError(f"{purpose} need squared loss where the levels of a large category have slopes")
        return covariance
