"""Standard errors: which kind is asked for, whether a fit can have them, and making them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

from .._objective.losses import RowLoss
from .._runtime.options import is_label
from .._solvers.minimise import own_threads
from .._solvers.solution import Solution
from .._sources.data import Data
from .._sources.labels import label_options
from .covariance import CLASSICAL, CoefficientCovariance, ParameterCovariance, Sandwich
from .design import MOST_FEATURES, Design

KINDS = {"classical": CLASSICAL, "hc1": "HC1", "hc3": "HC3"}


class ErrorKind(NamedTuple):
    name: str = CLASSICAL
    clusters: tuple[str, ...] = ()  # what to call each way of clustering

    @classmethod
    def checked(cls, options: Mapping[str, Any], loss: RowLoss) -> Self:
        """From users' options."""
        errors, cluster = options.get("errors"), options.get("cluster")
        if errors is None:
            return cls() if cluster is None else cls("HC1", _cluster_names(cluster))
        name = KINDS.get(errors.lower()) if isinstance(errors, str) else None
        if name is None:
            raise ValueError(
                f'errors must be "classical", "HC1" or "HC3", not {errors!r:.60}. To cluster, give cluster'
            )
        if name != "HC1" and cluster is not None:
            raise ValueError(f"errors={errors!r} takes the rows as independent, so leave it out to cluster them")
        if name != "HC1" and not loss.quadratic:
            raise ValueError(f'errors={errors!r} is for squared loss. Huber and quantile fits take "HC1" or cluster')
        return cls(name, () if cluster is None else _cluster_names(cluster))


def _cluster_names(cluster: Any) -> tuple[str, ...]:
    ways = list(label_options({"cluster": cluster}).values())
    names = [way if is_label(way) else getattr(way, "name", None) for way in ways]
    unnamed = ["the given labels"] if len(ways) == 1 else ["the first labels", "the second labels"]
    return tuple(spare if name in (None, "") else str(name) for name, spare in zip(names, unnamed, strict=False))


class Errors(NamedTuple):
    """One of the two is None."""

    covariance: CoefficientCovariance | None
    why_not: str | None


def has_no_rows_to_spare(solution: Solution, design: Design | None) -> bool:
    varying = len(solution.point.weights) - len(solution.constant)
    return int(solution.moments.counted) <= (design.parameters if design else varying + solution.fit_bias)


def _why_not(solution: Solution, design: Design | None, kind: ErrorKind | None) -> str | None:
    if solution.objective.penalty:
        return "a penalty or bounds bias the weights, so the usual formulas do not hold"
    if kind is None:
        return "only fit gives them"
    if has_no_rows_to_spare(solution, design):
        return "there are no more rows than coefficients"
    if not design or len(design.basis) > MOST_FEATURES:
        return f"there are over {MOST_FEATURES:,} features outside large categories"
    if not solution.converged:
        return "the fit did not converge"
    if kind.name == CLASSICAL and not solution.objective.row_loss.quadratic:
        return 'Huber and quantile fits have them only with errors="HC1" or cluster'
    return None


def standard_errors(
    data: Data, solution: Solution, design: Design | None, mean_square: float, kind: ErrorKind | None
) -> Errors:
    """`mean_square` is that of the residuals."""
    if why_not := _why_not(solution, design, kind):
        return Errors(None, why_not)
    assert design
    assert kind
    rows = solution.moments.counted
    residual_df = rows - design.parameters
    residual_variance = mean_square * solution.moments.weight / residual_df
    covariance = CoefficientCovariance(design.trimmed(), residual_variance, residual_df, solution.moments.log_weight)
    if kind.name == CLASSICAL:
        return Errors(covariance, None)

    from . import clusters, sandwich

    if kind.name == "HC3" and not design.has_intercepts:
        raise ValueError('errors="HC3" takes one large category at most: use "HC1" or cluster')
    with own_threads(data.source):
        if not (ingredients := sandwich.ingredients(data.source, solution, design, math.sqrt(mean_square))):
            return Errors(None, "too few distinct residuals lie near the line to tell how firmly it is held")
        design, scores = ingredients
        if kind.clusters:
            found = clusters.clustered(data, scores, design, rows, kind.clusters)
        else:
            parameters = sandwich.heteroskedastic(data.source, solution, scores, design, kind.name)
            found = Sandwich(kind.name, parameters, residual_df)
    design = design.trimmed()
    if not design.has_intercepts:
        found = found._replace(parameters=ParameterCovariance.without_intercepts(found.parameters.slopes))
    return Errors(replace(covariance, design=design, sandwich=found), None)
