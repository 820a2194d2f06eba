"""Several models on one plot: their labels and their pens, whether they come in one call or one by one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary, WeakSet

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._model.model import Model
from .._runtime.text import steps
from ..reference import DivergenceError
from ._style import BLUE, VERMILION, Pen, legend_label, pens

Outcome: TypeAlias = Model | DivergenceError
OneOrMoreModels: TypeAlias = Model | Sequence[Model] | Mapping[Any, Model]
Outcomes: TypeAlias = Outcome | Sequence[Outcome] | Mapping[Any, Outcome]
Labels: TypeAlias = str | Sequence[str] | None

MOST_MODELS = len(pens())  # each has a pen of its own


class DrawnRun(NamedTuple):
    """A descent to draw."""

    outcome: Outcome
    label: str  # empty if the user gave none
    pen: Pen

    @property
    def diverged(self) -> bool:
        return isinstance(self.outcome, DivergenceError)

    @property
    def model(self) -> Model | None:
        return model_of(self.outcome)


_RUN_OF_LINE: WeakKeyDictionary[Line2D, DrawnRun] = WeakKeyDictionary()
_LABEL_OF_LINE: WeakKeyDictionary[Line2D, object] = WeakKeyDictionary()  # as we left it
_BACKDROPS: WeakSet[Artist] = WeakSet()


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


def as_runs(outcomes: Sequence[tuple[str, Outcome]], ax: Axes) -> list[DrawnRun]:
    """The outcomes as runs, with pens that these axes have not used yet. A lone run that diverges is red."""
    used = [run.pen for run in drawn_runs(ax)]
    lone_divergence = not used and len(outcomes) == 1 and isinstance(outcomes[0][1], DivergenceError)
    free = sorted(pens(VERMILION if lone_divergence else BLUE), key=used.count)
    return [DrawnRun(outcome, text, pen) for (text, outcome), pen in zip(outcomes, free, strict=False)]


def draw_run(ax: Axes, run: DrawnRun, x: Any, y: Any, **style: Any) -> None:
    (line,) = ax.plot(x, y, color=run.pen.colour, linestyle=run.pen.dashes, **style)
    _RUN_OF_LINE[line] = run
    _LABEL_OF_LINE[line] = line.get_label()


def drawn_runs(ax: Axes) -> list[DrawnRun]:
    return [_RUN_OF_LINE[line] for line in ax.lines if line in _RUN_OF_LINE]


def label_runs(ax: Axes, describe: Callable[[DrawnRun], str]) -> None:
    """Name each run in the legend: by its label, else by what sets it apart or, if it is alone, by `describe`."""
    lines = [line for line in ax.lines if line in _RUN_OF_LINE]
    runs = drawn_runs(ax)
    for line, run, difference in zip(lines, runs, differences([run.outcome for run in runs]), strict=True):
        if line.get_label() != _LABEL_OF_LINE[line]:  # the user has set it since
            continue
        text = (run.label or difference) + (" (diverges)" if run.diverged else "")
        _LABEL_OF_LINE[line] = text if run.label or len(runs) > 1 else describe(run)
        line.set_label(_LABEL_OF_LINE[line])


@contextmanager
def backdrop(ax: Axes) -> Iterator[None]:
    """A context for drawing what all runs share, such as the optimum. It replaces that of an earlier call."""
    for artist in ax.get_children():
        if artist in _BACKDROPS:
            artist.remove()
    before = set(ax.get_children())
    yield
    _BACKDROPS.update(set(ax.get_children()) - before)


class Description(NamedTuple):
    """How a model was made, in words. A default that goes without saying is empty."""

    rate: str = ""
    optimizer: str = ""
    batches: str = ""
    scaling: str = ""
    decay: str = ""
    loss: str = ""
    l1: str = ""
    l2: str = ""
    bias: str = ""
    errors: str = ""

    @classmethod
    def of(cls, outcome: Outcome) -> "Description":
        settings = cls(rate=f"rate {outcome.lr:.4g}" if outcome.lr else "")
        if model := model_of(outcome):
            objective = model.objective
            settings = settings._replace(
                loss=str(objective.row_loss),
                l1=f"l1 {objective.l1:.3g}" if objective.l1 else "",
                l2=f"l2 {objective.l2:.3g}" if objective.l2 else "",
                bias="" if model.fit_bias else "no bias",
                errors=model.errors or "",
            )
        if model and (schedule := model.schedule):
            settings = settings._replace(
                optimizer=str(schedule.optimizer or ""),
                batches=f"batches of {schedule.batch_size:,}" if schedule.batch_size else "",
                scaling="standardized" if schedule.standardize else "",
                decay=f"decay {schedule.decay:g}" if schedule.decay else "",
            )
        return settings


def differences(outcomes: Sequence[Outcome]) -> list[str]:
    """Labels from the settings that vary. Where those do not tell all apart, the steps or a number does."""
    settings = [Description.of(outcome) for outcome in outcomes]
    varying = [kind for kind in zip(*settings, strict=True) if len(set(kind)) > 1]
    lengths = tuple(steps(each.iterations) if isinstance(each, Model) and each.lr else "" for each in outcomes)
    numbers = tuple(f"model {place + 1}" for place in range(len(outcomes)))
    for kinds in (varying, [*varying, lengths], [numbers, *varying]):
        labels = [", ".join(filter(None, words)) or "plain" for words in zip(*kinds, strict=True)]
        if len(set(labels)) == len(outcomes):
            break
    return list(map(legend_label, labels))
