"""The kinds of standard error. Each class holds the question that it asks of the rows, its correction and its df."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np

from .._objective.losses import RowLoss
from .._plain.spelling import option
from .._rows.source import Source
from .._rows.timeline import TIME
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import as_count
from .._runtime.options import is_label
from .._runtime.text import printable
from .._sources.labels import label_options
from . import lone
from .clusters import Clustering, ClusteringsOf, nested_parameters
from .covariance import CLASSICAL, ParameterCovariance, Sandwich
from .independent import sandwich_of_rows
from .scores import ScoredFit
from .serial import Windows, usual_lags

MOST_LAGS = 10**9
FEW_CLUSTERS = 20  # with fewer, intervals cover markedly less than they claim


@dataclass(frozen=True)
class ErrorKind:
    """A kind of standard error. By itself it is the classical one, for which the fit's own moments say all."""

    name: str  # as the option `errors` gives it
    any_loss: bool  # whether it holds for Huber and quantile loss too


class Robust(ErrorKind, ABC):
    """Errors from the scatter of the rows' scores."""

    @abstractmethod
    def sandwich(self, fit: ScoredFit) -> Sandwich:
        """The corrected covariance, its degrees of freedom, and the coefficients for which it does not hold."""


@dataclass(frozen=True)
class Heteroskedastic(Robust):
    """White's errors, for independent rows that each have their own variance."""

    corrected: bool = False  # whether by n / (n − k), for the fit's having shrunk the residuals
    leverage_power: float = 0  # each residual is divided by (1 − its row's leverage) to this power

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        if self.leverage_power and not fit.design.has_leverage:
            raise ValueError(f"{option('errors', self.name)} takes one large category at most: use {_general_kinds()}")
        of_rows, df = sandwich_of_rows(fit, self.leverage_power), fit.rows - fit.parameters
        covariance = of_rows.times(fit.scale * (fit.rows / df if self.corrected else 1))
        return Sandwich(self.name, covariance, df, np.flatnonzero(lone.in_rows(fit, of_rows)))


@dataclass(frozen=True)
class Clustered(Robust):
    """Rows that share shocks within clusters, whose scores are added up before they are squared.

    Two ways, the covariance is that by the first, plus that by the second, less that by their pairs (Cameron, Gelbach
    and Miller, 2011).
    """

    ways: Mapping[str, str]  # the role of each way of clustering, and what to call it

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        clusterings = _clusterings(fit, fit.source, *self.ways)
        ways = clusterings[: len(self.ways)]
        counts = tuple(len(way.keys) for way in ways)
        self._check(counts)
        parameters = fit.parameters - nested_parameters(fit.source, ways)
        as_fixest = any(term.fixed for term in fit.categories)  # which corrects every part by the fewest clusters
        parts = []
        for clustering, sign in zip(clusterings, (1, 1, -1), strict=False):
            clusters = min(counts) if as_fixest else len(clustering.keys)
            correction = clusters / (clusters - 1) * (fit.rows - 1) / (fit.rows - parameters)
            parts.append(clustering.sums.covariance(fit.curved).times(sign * correction * fit.scale))
        covariance = reduce(ParameterCovariance.plus, parts)
        is_lone = np.any([lone.in_clusters(fit, way, role) for way, role in zip(ways, self.ways, strict=True)], axis=0)
        nested = tuple(term.features for term in fit.categories if any(term.features in way.nested for way in ways))
        name = f"clustered by {' and '.join(self.ways.values())}"
        return Sandwich(name, covariance, min(counts) - 1, np.flatnonzero(is_lone), counts, nested)

    def _check(self, counts: tuple[int, ...]) -> None:
        for name, count in zip(self.ways.values(), counts, strict=True):
            if count < 2:
                raise ValueError(f"clustered errors need two clusters or more, and there is one in {printable(name)}")
            if count < FEW_CLUSTERS:
                advice = f"with fewer than about {FEW_CLUSTERS}, clustered errors tend to be too small"
                warn(f"only {count} clusters in {printable(name)}: {advice}", DataWarning)


@dataclass(frozen=True)
class Serial(Robust):
    """Newey and West's errors, for noise that is uneven, and correlated between rows that are near in time."""

    lags: int | None = None  # None leaves them to the usual rule

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        df = residual_df = fit.rows - fit.parameters
        if TIME in fit.data.labels:
            (times,) = _clusterings(fit, fit.data.source, TIME)
            windows, df = self._windows(fit, len(times.keys), "times"), min(df, len(times.keys) - 1)
            series, is_lone = windows.within(times.sums), lone.in_clusters(fit, times, TIME)
        else:
            windows = self._windows(fit, int(fit.solution.moments.counted), "rows")
            series, is_lone = fit.data.source.reduce(windows), lone.in_rows(fit, sandwich_of_rows(fit, 0))
        covariance = windows.covariance(series).times(fit.scale * fit.rows / residual_df)
        return Sandwich(self.name, covariance, df, np.flatnonzero(is_lone), lags=windows.lags)

    def _windows(self, fit: ScoredFit, steps: int, noun: str) -> Windows:
        lags = usual_lags(steps) if self.lags is None else self.lags
        if steps < 2:
            raise ValueError(f"{option('errors', self.name)} needs two {noun} or more, and there is one")
        if lags >= steps:
            raise ValueError(f"{option('lags')} must be less than the number of {noun}, {steps:,}; not {lags:,}")
        if steps < min(FEW_CLUSTERS, fit.rows):
            advice = f"with fewer than about {FEW_CLUSTERS}, HAC errors tend to be too small"
            warn(f"only {steps} {noun}: {advice}. For a short panel, give {option('cluster')}", DataWarning)
        return Windows(fit.scores, fit.curved, lags)


def _clusterings(fit: ScoredFit, source: Source, *roles: str) -> list[Clustering]:
    """The clusterings of these rows by the labels of each role, and by their pairs."""
    labels = {role: len(fit.data.labels[role]) for role in roles}
    return source.reduce(ClusteringsOf(fit.scores, fit.curved, labels, [term.features for term in fit.categories]))


KINDS = (  # those that the option `errors` names
    DEFAULT := ErrorKind(CLASSICAL, any_loss=False),
    Heteroskedastic("HC0", any_loss=True),
    HC1 := Heteroskedastic("HC1", any_loss=True, corrected=True),
    Heteroskedastic("HC2", any_loss=False, leverage_power=0.5),  # unbiased under even noise
    Heteroskedastic("HC3", any_loss=False, leverage_power=1),  # the jackknife: each row is left out of the fit in turn
    HAC := Serial("HAC", any_loss=True),
)
ErrorsName: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]  # the same, for a type checker
KIND_NAMES = ", ".join(kind.name for kind in KINDS)


def error_kind(options: Mapping[str, Any], loss: RowLoss) -> ErrorKind:
    """The kind that the options `errors`, `lags` and `cluster` ask for."""
    errors, lags, cluster = options.get("errors"), options.get("lags"), options.get("cluster")
    if lags is not None and str(errors).upper() != HAC.name:
        raise ValueError(f"{option('lags')} is for {option('errors', HAC.name)}")
    if errors is None:
        return DEFAULT if cluster is None else _clustered(cluster)
    kind = next((kind for kind in KINDS if isinstance(errors, str) and kind.name.lower() == errors.lower()), None)
    if kind is None:
        advice = f"To cluster, give {option('cluster')}"
        raise ValueError(f"{option('errors')} must be one of {KIND_NAMES}, not {errors!r:.60}. {advice}")
    if cluster is not None:
        if kind is not HC1:
            raise ValueError(f"{option('errors', errors)} takes no clusters, so leave it out to cluster the rows")
        return _clustered(cluster)
    if not (kind.any_loss or loss.quadratic):
        instead = f"Huber and quantile fits take {_general_kinds()}"
        raise ValueError(f"{option('errors', errors)} is for squared loss. {instead}")
    return kind if lags is None else replace(HAC, lags=as_count(lags, "lags", MOST_LAGS))


def _clustered(cluster: object) -> Clustered:
    """The errors for the option `cluster`. They go by the name HC1, which they are for clusters of one row."""
    ways = label_options({"cluster": cluster})
    spares = ["the given labels"] if len(ways) == 1 else ["the first labels", "the second labels"]
    given = [way if is_label(way) else getattr(way, "name", None) for way in ways.values()]
    names = [spare if name in (None, "") else str(name) for name, spare in zip(given, spares, strict=True)]
    return Clustered(HC1.name, any_loss=True, ways=dict(zip(ways, names, strict=True)))


def _general_kinds() -> str:
    """The options that serve any loss and any categories."""
    return f"{option('errors', HC1.name)} or {option('cluster')}"
