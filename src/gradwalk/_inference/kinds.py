"""The kinds of standard error. Each class holds the question that it asks of the rows, its correction and its df."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from .._objective.losses import RowLoss
from .._plain.spelling import option
from .._rows.timeline import TIME
from .._runtime.errors import DataWarning, warn
from .._runtime.numbers import as_count
from .._runtime.options import is_label
from .._runtime.text import printable
from .._sources.labels import label_options
from . import lone
from .clusters import ROLES, ClusteringsOf, nested_parameters
from .covariance import CLASSICAL, ParameterCovariance, Sandwich
from .independent import meat_of
from .scores import ScoredFit
from .serial import InRowOrder, Steps, Windows, usual_lags

MOST_LAGS = 10**9
FEW_CLUSTERS = 20  # with fewer, intervals cover markedly less than they claim


class ErrorKind:
    name: ClassVar[str]  # as the option `errors` gives it
    any_loss: ClassVar[bool] = False  # whether it holds for Huber and quantile loss too

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The kind, with any options of its own."""
        return cls()


class Classical(ErrorKind):
    """Independent rows with even noise. The fit's own moments say all, so it asks no question."""

    name = CLASSICAL


class Robust(ErrorKind, ABC):
    """Errors from the scatter of the rows' scores."""

    @abstractmethod
    def sandwich(self, fit: ScoredFit) -> Sandwich:
        """The corrected covariance, its degrees of freedom, and the coefficients for which it does not hold."""


class Heteroskedastic(Robust):
    """Independent rows, each with its own variance."""

    leverage_power: ClassVar[float] = 0  # each residual is divided by (1 − its row's leverage) to this power

    def correction(self, rows: int, parameters: int) -> float:
        """The factor on the covariance, for the fit's having shrunk the residuals."""
        return 1.0

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        if self.leverage_power and not fit.design.has_leverage:
            instead = f"{option('errors', HC1.name)} or {option('cluster')}"
            raise ValueError(f"{option('errors', self.name)} takes one large category at most: use {instead}")
        meat = meat_of(fit, self.leverage_power)
        covariance = meat.covariance(fit.curved, fit.scores.unit).times(self.correction(fit.rows, fit.parameters))
        return Sandwich(self.name, covariance, fit.rows - fit.parameters, np.flatnonzero(lone.in_rows(fit, meat)))


class HC0(Heteroskedastic):
    """White's errors, with no correction."""

    name, any_loss = "HC0", True


class HC1(Heteroskedastic):
    """White's errors, corrected for the degrees of freedom."""

    name, any_loss = "HC1", True

    def correction(self, rows: int, parameters: int) -> float:
        return rows / (rows - parameters)


class HC2(Heteroskedastic):
    """Each squared residual is divided by 1 − its row's leverage, which makes it unbiased under even noise."""

    name, leverage_power = "HC2", 0.5


class HC3(Heteroskedastic):
    """The jackknife: each residual is what it would be, were its row left out of the fit."""

    name, leverage_power = "HC3", 1


@dataclass(frozen=True)
class Clustered(Robust):
    """Rows that share shocks within clusters, whose scores are added up before they are squared.

    Two ways, the covariance is that by the first, plus that by the second, less that by their pairs (Cameron, Gelbach
    and Miller, 2011).
    """

    name, any_loss = HC1.name, True  # which it is, for clusters of one row
    ways: tuple[str, ...]  # what to call each way of clustering

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        ways = list(label_options({"cluster": options["cluster"]}).values())
        names = [way if is_label(way) else getattr(way, "name", None) for way in ways]
        spares = ["the given labels"] if len(ways) == 1 else ["the first labels", "the second labels"]
        return cls(tuple(spare if name in (None, "") else str(name) for name, spare in zip(names, spares, strict=True)))

    def correction(self, rows: int, parameters: int, clusters: int) -> float:
        """The factor on the covariance by one way, or by the pairs."""
        return clusters / (clusters - 1) * (rows - 1) / (rows - parameters)

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        roles, categories = ROLES[: len(self.ways)], [term.features for term in fit.categories]
        labels = {role: len(fit.data.labels[role]) for role in roles}
        clusterings = fit.source.reduce(ClusteringsOf(fit.scores, fit.curved, labels, categories))
        ways = clusterings[: len(roles)]
        counts = tuple(len(way.sums.keys) for way in ways)
        self._check(counts)
        parameters = max(fit.parameters - nested_parameters(ways), int(fit.design.fit_bias))
        as_fixest = any(term.fixed for term in fit.categories)  # which corrects every part by the fewest clusters
        signed = (
            sums.covariance(fit.curved, fit.scores.unit).times(
                sign * self.correction(fit.rows, parameters, min(counts) if as_fixest else len(sums.keys))
            )
            for (sums, _), sign in zip(clusterings, (1, 1, -1), strict=False)
        )
        covariance = reduce(ParameterCovariance.plus, signed)
        is_lone = np.any([lone.in_clusters(fit, way, role) for way, role in zip(ways, roles, strict=True)], axis=0)
        nested = tuple(category for category in categories if any(category in way.nested for way in ways))
        name = f"clustered by {' and '.join(self.ways)}"
        return Sandwich(name, covariance, min(counts) - 1, np.flatnonzero(is_lone), counts, nested)

    def _check(self, counts: tuple[int, ...]) -> None:
        for name, count in zip(self.ways, counts, strict=True):
            if count < 2:
                raise ValueError(f"clustered errors need two clusters or more, and there is one in {printable(name)}")
            if count < FEW_CLUSTERS:
                advice = f"with fewer than about {FEW_CLUSTERS}, clustered errors tend to be too small"
                warn(f"only {count} clusters in {printable(name)}: {advice}", DataWarning)


@dataclass(frozen=True)
class HAC(Robust):
    """Newey and West's errors, for noise that is uneven, and correlated between rows that are near in time."""

    name, any_loss = "HAC", True
    lags: int | None  # None leaves them to the usual rule

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        lags = options.get("lags")
        return cls(None if lags is None else as_count(lags, "lags", MOST_LAGS))

    def sandwich(self, fit: ScoredFit) -> Sandwich:
        source, df, categories = fit.data.source, fit.rows - fit.parameters, [term.features for term in fit.categories]
        if TIME in fit.data.labels:
            (times,) = source.reduce(
                ClusteringsOf(fit.scores, fit.curved, {TIME: len(fit.data.labels[TIME])}, categories)
            )
            steps = Steps.of(times.sums)
            windows = self._windows(fit, len(steps), "times")
            series, is_lone, df = windows.within(steps), lone.in_clusters(fit, times, TIME), min(df, len(steps) - 1)
        else:
            windows = self._windows(fit, int(fit.solution.moments.counted), "rows")
            series, meat = source.reduce(InRowOrder(fit.scores, windows))
            is_lone = lone.in_rows(fit, meat)
        covariance = windows.covariance(series).times(HC1().correction(fit.rows, fit.parameters))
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
        return Windows(lags, fit.curved, fit.scores.unit)


KINDS: tuple[type[ErrorKind], ...] = (Classical, HC0, HC1, HC2, HC3, HAC)  # those that the option `errors` names
ErrorsName: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]  # the same, for a type checker
KIND_NAMES = ", ".join(kind.name for kind in KINDS)


def error_kind(options: Mapping[str, Any], loss: RowLoss) -> ErrorKind:
    """The kind that the options `errors`, `lags` and `cluster` ask for."""
    errors, is_clustered = options.get("errors"), options.get("cluster") is not None
    if options.get("lags") is not None and str(errors).upper() != HAC.name:
        raise ValueError(f"{option('lags')} is for {option('errors', HAC.name)}")
    if errors is None:
        return Clustered.of(options) if is_clustered else Classical()
    kind = next((kind for kind in KINDS if isinstance(errors, str) and kind.name.lower() == errors.lower()), None)
    if kind is None:
        advice = f"To cluster, give {option('cluster')}"
        raise ValueError(f"{option('errors')} must be one of {KIND_NAMES}, not {errors!r:.60}. {advice}")
    if is_clustered and kind.name != Clustered.name:
        raise ValueError(f"{option('errors', errors)} takes no clusters, so leave it out to cluster the rows")
    if not (kind.any_loss or loss.quadratic):
        instead = f"{option('errors', HC1.name)} or {option('cluster')}"
        raise ValueError(f"{option('errors', errors)} is for squared loss. Huber and quantile fits take {instead}")
    return Clustered.of(options) if is_clustered else kind.of(options)
