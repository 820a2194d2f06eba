"""A model as arithmetic on one row's raw values, from which both SQL and the one-row program are written.

Each term becomes a table. Some of its factors *select* a cell: a category by its level, and a curve by the interval
between two knots. The cell holds a polynomial in the other factors, and in the places within the intervals.
"""

import re
from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from .._columns.combinations import SEPARATOR
from .._columns.expression import COMBINE, Among, Call, Column, Expression, call, children, is_call, rewritten, walk
from .._columns.functions import Polynomial
from .._columns.pieces import Pieces
from .._columns.recipe import Factor, Input, Recipe, Term
from .._runtime.numbers import Floats
from .primitives import primitive

FITTED = Call("fitted")  # stands for the sum of the terms, in the tree that restores the target's unit


class ByLevel(NamedTuple):
    """A cell for each level of a column, and a last one for any other."""

    source: Input


class ByValue(NamedTuple):
    """A cell for each of these rising values of a computed category, and a last one for any other."""

    variable: Expression
    values: tuple[float, ...]


class ByInterval(NamedTuple):
    """A cell for each piece of a curve."""

    variable: Expression
    pieces: Pieces


Selector: TypeAlias = ByLevel | ByValue | ByInterval


class Place(NamedTuple):
    """A power of (x − start) / length, in the piece that one of the term's selectors chose."""

    selector: int
    power: int


Monomial: TypeAlias = tuple[Expression | Place, ...]  # their product, which is 1 if there are none


class TermTable(NamedTuple):
    """A term, or a factor. A factor's coefficients have one more axis, for its features."""

    selectors: tuple[Selector, ...]
    monomials: list[Monomial]
    coefficients: Floats  # an axis for each selector, then one for the monomials. NaN where there is no prediction


class Lowering:
    """Turns a recipe's parts into trees of primitives, whose columns are raw: neither imputed nor screened."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.inputs = {Column(source.name, source.kind): source for source in recipe.inputs}

    def value(self, tree: Expression) -> Expression:
        return rewritten(tree, lambda node: self._filled(node) if isinstance(node, Column) else primitive(node))

    def _screened(self, column: Column) -> Expression:
        """A column, in which the user's codes for a missing value are missing."""
        screened: Expression = column
        for code in self.recipe.rules.missing_numbers if column.read_as == "number" else ():
            screened = call("nullif", screened, code)
        return screened

    def _filled(self, column: Column) -> Expression:
        fill = self.inputs[column].fill
        return self._screened(column) if fill is None else call("coalesce", self._screened(column), fill)

    def required(self) -> list[Expression]:
        """Values without which a row has no prediction, though its terms might pass over them."""
        required: list[Expression] = []
        for source in self.recipe.computed:
            assert source.expression
            choices = [step for step in walk(source.expression) if is_call(step, "ifelse")]
            required += [leaf for step in choices for leaf in _leaves(step)]
            if source.levels.shares is not None:
                required += [part for part in _parts(source.expression) if part not in self.inputs]
        return list(map(self.value, dict.fromkeys(required)))

    def restored(self) -> Expression:
        """The prediction, as a tree of FITTED."""
        inverse = self.recipe.inverse or FITTED
        return rewritten(inverse, lambda node: FITTED if isinstance(node, Column) else primitive(node))

    def cells(self) -> int:
        """About how many cells the tables have in all. Every combination of levels has one, if it occurs or not."""
        return sum(prod(map(self._cells, term.factors)) for term in self.recipe.terms)

    def _cells(self, factor: Factor) -> int:
        source = factor.input
        if not (source.expression and is_call(source.expression, COMBINE)):
            return factor.width + 1
        return prod(len(set(names)) + 1 for names in zip(*map(_split, source.levels), strict=True))

    def tables(self, weights: Floats) -> list[TermTable]:
        """The table of each term, under these weights."""
        return [self._table(term, weights[term.features.start : term.features.stop]) for term in self.recipe.terms]

    def _table(self, term: Term, weights: Floats) -> TermTable:
        table = TermTable((), [()], weights.reshape([1, *(factor.width for factor in term.factors)], order="F"))
        for factor in term.factors:
            table = self._times(table, factor)
        return table

    def _times(self, table: TermTable, factor: Factor) -> TermTable:
        """The table with one more factor, whose features are the first axis after the monomials."""
        depth, source = len(table.selectors), factor.input
        weights = np.moveaxis(table.coefficients, depth + 1, -1)
        if source.kind == "category":
            selectors, cells = self._levels(source)
            of_levels = np.concatenate([np.zeros((*weights.shape[:-1], 0 if factor.full else 1)), weights], axis=-1)
            shares = source.levels.shares
            unseen = np.full(weights.shape[:-1], np.nan) if shares is None else of_levels @ shares
            chosen = np.concatenate([of_levels, unseen[..., None]], axis=-1)[..., cells]
            moved = np.moveaxis(chosen, range(-cells.ndim, 0), range(depth, depth + cells.ndim))
            return TermTable((*table.selectors, *selectors), table.monomials, moved)
        own = self._numbers(factor, depth)
        count = len(own.selectors)
        mixed = np.tensordot(weights, own.coefficients, (-1, -1))
        mixed = np.moveaxis(mixed, range(-count - 1, 0), [*range(depth, depth + count), depth + count + 1])
        monomials = [left + right for left, right in product(table.monomials, own.monomials)]
        shape = (*mixed.shape[: depth + count], len(monomials), *mixed.shape[depth + count + 2 :])
        return TermTable((*table.selectors, *own.selectors), monomials, mixed.reshape(shape))

    def _numbers(self, factor: Factor, position: int) -> TermTable:
        """A factor that is no category. Its selector, if it has one, will stand at this position in the term."""
        source, basis = factor.input, factor.basis
        column = Column(source.name, source.kind)
        if factor.indicator:
            return TermTable((), [(call("coalesce", call("*", 0, self._screened(column)), 1),)], np.eye(1))
        x = self.value(source.expression or column)
        if basis is None:
            return TermTable((), [(x,)], np.eye(1))
        if isinstance(basis, Polynomial):
            return TermTable((), _polynomials(basis, x), np.eye(basis.width))
        pieces, features = basis.pieces()
        count = pieces.coefficients.shape[2]  # of B-splines in a piece, and so of powers
        firsts = np.clip(np.arange(len(pieces.starts)) - 1, 0, len(pieces.knots) - 2)
        coefficients = pieces.coefficients[:, :count] @ features[firsts[:, None] + np.arange(count)]
        powers: list[Monomial] = [(), *((Place(position, power),) for power in range(1, count))]
        return TermTable((ByInterval(x, pieces),), powers, coefficients)

    def _levels(self, source: Input) -> tuple[list[Selector], np.ndarray]:
        """A category's selectors, and the level in each of their cells. One past the last level stands for none."""
        if not source.expression:
            return [ByLevel(source)], np.arange(len(source.levels) + 1)
        selectors: list[Selector] = []
        positions, sizes = [], []
        for part, names in zip(_parts(source.expression), zip(*map(_split, source.levels), strict=True), strict=True):
            if isinstance(part, Column) and part.read_as == "category":
                known: Sequence[object] = list(self.inputs[part].levels)
                selectors.append(ByLevel(self.inputs[part]))
            else:
                names = tuple(float({"True": 1, "False": 0}.get(name, name)) for name in names)
                selectors.append(ByValue(self.value(part), known := tuple(sorted(set(names)))))
            places = {each: place for place, each in enumerate(known)}
            positions.append([places[name] for name in names])
            sizes.append(len(known) + 1)
        cells = np.full(sizes, len(source.levels))
        cells[tuple(positions)] = range(len(source.levels))
        return selectors, cells


def _parts(category: Expression) -> tuple[Expression, ...]:
    """What a computed category combines."""
    return children(category) if is_call(category, COMBINE) else (category,)


def _split(level: str) -> list[str]:
    """The names that a combination's level is made of."""
    parts = re.findall(rf"((?:\\.|[^\\{SEPARATOR}])*)\{SEPARATOR}", level + SEPARATOR, re.DOTALL)
    return [re.sub(r"\\(.)", r"\1", part) for part in parts]


def _leaves(tree: Expression) -> list[Expression]:
    """The columns of numbers in a tree, and its tests of text."""
    nodes = (node for node in walk(tree) if isinstance(node, Column | Among))
    return [node for node in nodes if isinstance(node, Among) or node.read_as != "category"]


def _polynomials(basis: Polynomial, x: Expression) -> list[Monomial]:
    """Each polynomial as a product over its roots, which loses no digits at any degree.

    The roots are the eigenvalues of the recurrence's tridiagonal matrix (Golub and Welsch).
    """
    centre, scales = basis.centres[0], basis.scales
    centred, matrix = call("-", x, centre), np.diag(np.subtract(basis.centres, centre)) + np.diag(scales[:-1], -1)
    roots = (np.linalg.eigvalsh(matrix[:degree, :degree]).tolist() for degree in range(1, basis.width + 1))
    return [
        tuple(call("/", call("-", centred, root), scale) for root, scale in zip(each, scales, strict=False))
        for each in roots
    ]
