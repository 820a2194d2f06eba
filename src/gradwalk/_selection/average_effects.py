"""A level that the training rows lack gets the average effect of those that they have, in every term that it is in.

The weights of a term are taken as an array with an axis for each factor, in which a baseline has zeros.
"""

from collections.abc import Hashable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._columns.recipe import Term
from .._rows.moments import Moments
from .._runtime.numbers import Floats
from .._solvers.paths.problem import Lines

ABSENT = 1e-13  # a level with less than this share of the weight has none, but for rounding


class Axis(NamedTuple):
    """One factor of a term."""

    name: str
    is_category: bool
    input_key: Hashable  # an event study's category has the column's name, and may have fewer levels


class TermArray(NamedTuple):
    """The layout of a term's weights as an array."""

    features: slice
    axes: tuple[Axis, ...]  # the slowest first
    widths: tuple[int, ...]
    baselines: tuple[int, ...]  # for each axis, 1 if it has one

    @classmethod
    def of(cls, term: Term) -> "TermArray":
        factors = term.factors[::-1]
        return cls(
            slice(term.features.start, term.features.stop),
            tuple(Axis(factor.name, factor.input.kind == "category", factor.input.key) for factor in factors),
            tuple(factor.width for factor in factors),
            tuple(int(factor.input.kind == "category" and not factor.full) for factor in factors),
        )

    @property
    def numbers(self) -> set[Axis]:
        return {axis for axis in self.axes if not axis.is_category}

    @property
    def own_cells(self) -> tuple[slice, ...]:
        """The index of the cells that have a feature, which are all but the baselines'."""
        return slice(None), *(slice(first, None) for first in self.baselines)

    def cells(self, weights: Floats) -> Floats:
        """The term's weights for each line, as an array of shape (lines, *axes)."""
        cells = np.zeros((len(weights), *np.add(self.widths, self.baselines)))
        cells[self.own_cells] = weights[:, self.features].reshape(len(weights), *self.widths)
        return cells


class AverageEffects:
    """The levels that some training rows lack, and the shares by which the other levels are averaged."""

    def __init__(self, terms: Sequence[Term], training: Moments) -> None:
        self.terms, self.columns = list(map(TermArray.of, terms)), len(training.x.mean)
        squares = training.x.variance + training.x.mean**2
        firsts: dict[Axis, TermArray] = {}  # for each category, a term that covers all the levels of any others in it
        for term in sorted(self.terms, key=lambda term: bool(term.numbers)):
            firsts = dict.fromkeys(set(term.axes) - term.numbers, term) | firsts
        shares = {category: self._shares(category, firsts[category], squares) for category in sorted(firsts, key=str)}
        self.lacking = {category: of_levels for category, of_levels in shares.items() if of_levels.min() < ABSENT}

    def _shares(self, category: Axis, term: TermArray, squares: Floats) -> Floats:
        """Each level's share of the sample weight; or of a number's square, if it enters only times that number."""
        at = term.axes.index(category)
        total = squares[(self._spanning(tuple(term.numbers)) or term).features].sum() if term.numbers else 1.0
        cells = squares[term.features].reshape(term.widths).swapaxes(0, at)
        shares = cells.sum(axis=tuple(range(1, cells.ndim))) / (total or 1)
        if not term.baselines[at]:
            return np.asarray(shares)
        rest = 1 - shares.sum()
        return np.append(rest if rest >= ABSENT * len(shares) else 0, shares)

    def _spanning(self, axes: tuple[Axis, ...]) -> TermArray | None:
        """The first term that has these factors, and besides them only categories with all their levels.

        An event study may have none, as its reference's effect is held at zero.
        """
        for term in self.terms:
            with_baseline = set(compress(term.axes, term.baselines))
            if term.numbers | with_baseline <= set(axes) <= set(term.axes):
                return term
        return None

    def given_to(self, lines: Lines) -> Lines:
        """These lines, with the average effect for each level that is lacking."""
        if not self.lacking:
            return lines
        weights, bias, _ = lines.widened(self.columns)
        lines = Lines(weights.copy(), bias.copy())
        for term in self.terms:
            for at, category in enumerate(term.axes, 1):
                if (shares := self.lacking.get(category)) is not None:
                    effects = term.cells(lines.weights).swapaxes(at, -1)
                    change = ((effects @ shares)[..., None] - effects) * (shares < ABSENT)
                    self._add(change.swapaxes(at, -1), term, lines)
        return lines

    def _add(self, cells: Floats, term: TermArray, lines: Lines) -> None:
        """Add cells to a term's weights. A baseline has none, so its part goes to the term without that category."""
        for at in np.flatnonzero(term.baselines):
            of_baseline, others = np.asarray(cells.take(0, at + 1)), term.axes[:at] + term.axes[at + 1 :]
            if of_baseline.any() and (not others or self._spanning(others)):
                cells = cells - np.expand_dims(of_baseline, at + 1)
                self._add_by_axes(of_baseline, others, lines)
        lines.weights[:, term.features] += cells[term.own_cells].reshape(len(cells), -1)

    def _add_by_axes(self, cells: Floats, axes: tuple[Axis, ...], lines: Lines) -> None:
        """Add cells to the term that spans these axes, or to the bias if there are none."""
        if not axes:
            lines.bias[:] += cells
        elif cells.any() and (term := self._spanning(axes)):
            order = [1 + axes.index(axis) for axis in term.axes if axis in axes]
            others = [at for at, axis in enumerate(term.axes, 1) if axis not in axes]
            aligned = np.expand_dims(cells.transpose(0, *order), others)
            self._add(np.broadcast_to(aligned, term.cells(lines.weights).shape), term, lines)
