"""Several models on one plot: their labels and their pens, whether they come in one call or one by one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, TypeAlias
from weakref import WeakSet

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._model.model import Model
from .._model.schedule import Schedule
from .._runtime.text import steps
from ..reference import DivergenceError
from ._style import BLUE, VERMILION, Pen, legend_label, pens

Outcome: TypeAlias = Model | DivergenceError
OneOrMoreModels: TypeAlias = Model | Sequence[Model] | Mapping[Any, Model]
Outcomes: TypeAlias = Outcome | Sequence[Outcome] | Mapping[Any, Outcome]
Labels: TypeAlias = str | Sequence[str] | None

MOST_MODELS = len(pens())  # each has a pen of its own
_BACKDROPS: WeakSet[Artist] = WeakSet()


class Run(Line2D):
    """The line of one descent. It keeps the outcome, so that a later call on the same axes can take it into account."""

    def __init__(self, outcome: Outcome, key: str, pen: Pen) -> None:
        super().__init__([], [], color=pen.colour, linestyle=pen.dashes, label="_run")
        self.outcome, self.model, self.diverged = outcome, model_of(outcome), isinstance(outcome, DivergenceError)
        self.key, self.pen = key, pen  # the key is the user's word for it, or is empty
        self.our_label = self.get_label()  # which the user may replace

    def add_to(self, ax: Axes, x: Any, y: Any, **style: Any) -> None:
        self.set(data=(x, y), **style)
        ax.add_line(self)
        ax.autoscale_view()


def model_of(outcome: Outcome) -> Model | None:
    """The outcome's model. A walk that diverged has one as far as it got, unless it was the reference's."""
    return outcome.model if isinstance(outcome, DivergenceError) else outcome


def has_walk(model: Model) -> bool:
    return len(model.history) == model.iterations


def labelled(given: Any, label: Labels, kinds: tuple[type, ...] = (Model,)) -> list[tuple[str, Any]]:
    """Each model with its label: `label`'s, else its key in a dict, else an empty one."""
    models = list(given.values()) if isinstance(given, Mapping) else _as_list(given)
    if not 1 <= len(models) <= MOST_MODELS:
        raise ValueError(f"one plot shows 1 to {MOST_MODELS} models, and there are {len(models):,}")
    for model in models:
        if not isinstance(model, kinds):
            wanted = " or a ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"give a {wanted}, or a list or a dict of them; not a {type(model).__name__}")
    if label is None and not isinstance(given, Mapping):
        return [("", model) for model in models]
    keys = list(given) if label is None else _as_list(label)
    if len(keys) != len(models):
        raise ValueError(f"label has {len(keys)} text(s), for {len(models)} model(s)")
    return list(zip(map(legend_label, keys), models, strict=True))


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def walks(given: Outcomes, label: Labels) -> list[tuple[str, Outcome]]:
    """Each outcome with its label, once it is known to hold the history and the path of its walk."""
    outcomes = labelled(given, label, (Model, DivergenceError))
    if any(isinstance(outcome, Model) and not has_walk(outcome) for _, outcome in outcomes):
        raise ValueError("a saved model does not keep its history or its path: train it again to plot them")
    return outcomes


def as_runs(outcomes: Sequence[tuple[str, Outcome]], ax: Axes) -> list[Run]:
    """The outcomes as runs, with pens that these axes have not used yet. A lone run that diverges is red."""
    used = [run.pen for run in drawn_runs(ax)]
    lone_divergence = not used and len(outcomes) == 1 and isinstance(outcomes[0][1], DivergenceError)
    free = sorted(pens(VERMILION if lone_divergence else BLUE), key=used.count)
    return [Run(outcome, key, pen) for (key, outcome), pen in zip(outcomes, free, strict=False)]


def drawn_runs(ax: Axes) -> list[Run]:
    return [line for line in ax.lines if isinstance(line, Run)]


def label_runs(runs: Sequence[Run], describe: Callable[[Run], str]) -> None:
    """Name each run in the legend: by its key, else by what sets it apart or, if it is alone, by `describe`."""
    for run, difference in zip(runs, differences([run.outcome for run in runs]), strict=True):
        if run.get_label() == run.our_label:
            text = (run.key or difference) + (" (diverges)" if run.diverged else "")
            run.our_label = text if run.key or len(runs) > 1 else describe(run)
            run.set_label(run.our_label)


@contextmanager
def backdrop(ax: Axes) -> Iterator[None]:
    """A context for drawing what all runs share, such as the optimum. It replaces that of an earlier call."""
    for artist in ax.get_children():
        if artist in _BACKDROPS:
            artist.remove()
    before = set(ax.get_children())
    yield
    _BACKDROPS.update(set(ax.get_children()) - before)


def _settings(outcome: Outcome) -> Iterator[str]:
    """How a model was made, in words, always in one order. A default that goes without saying is empty."""
    yield f"rate {outcome.lr:.4g}" if outcome.lr else ""
    if model := model_of(outcome):
        schedule, objective = model.schedule or Schedule(), model.objective
        yield str(schedule.optimizer or "")
        yield f"batches of {schedule.batch_size:,}" if schedule.batch_size else ""
        yield "standardized" if schedule.standardize else ""
        yield f"decay {schedule.decay:g}" if schedule.decay else ""
        yield str(objective.row_loss)
        yield f"l1 {objective.l1:.3g}" if objective.l1 else ""
        yield f"l2 {objective.l2:.3g}" if objective.l2 else ""
        yield "" if model.fit_bias else "no bias"
        yield model.errors or ""


def differences(outcomes: Sequence[Outcome]) -> list[str]:
    """Labels from the settings that vary. Where those do not tell all apart, the steps or a number does."""
    varying = [kind for kind in zip_longest(*map(_settings, outcomes), fillvalue="") if len(set(kind)) > 1]
    lengths = tuple(steps(each.iterations) if isinstance(each, Model) and each.lr else "" for each in outcomes)
    numbers = tuple(f"model {place + 1}" for place in range(len(outcomes)))
    for kinds in (varying, [*varying, lengths], [numbers, *varying]):
        labels = [", ".join(filter(None, words)) or "plain" for words in zip(*kinds, strict=True)]
        if len(set(labels)) == len(outcomes):
            break
    return list(map(legend_label, labels))
