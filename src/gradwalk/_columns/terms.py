"""The terms of a model, with each category coded so that the features span what was asked for, and no more."""

from collections.abc import Mapping, Sequence
from math import prod

from .._io.names import show
from .formula import Formula
from .functions import Polynomial
from .levels import MAX_LEVELS
from .plan import Coding
from .recipe import Factor, Input, Term
from .row_counts import RowCounts
from .smooth import Smooth
from .variables import Variable


def code_terms(
    formula: Formula | None,
    factors: Mapping[Variable, Factor],
    inputs: Sequence[Input],
    row_counts: RowCounts,
    coding: Coding,
) -> tuple[tuple[Factor, ...], ...]:
    """Each term's factors, then indicators of missing values, then fixed effects.

    A term goes if one of its columns was left out.
    """
    products, pinned = _of_formula(formula, factors) if formula else ([(Factor(each),) for each in inputs], set())
    if any(factor.input.kind == "category" for term in products for factor in term):
        products = _with_baselines(products, pinned, coding)
    if row_counts.filled:
        filled = [each for each in inputs if each.fill is not None and each.name in row_counts.filled]
        by_level = {first.name for first, *others in products if first.input.levels and not others}  # blank is a level
        products += [(Factor(each, indicator=True),) for each in filled if each.name not in by_level]
    return tuple(sorted(products, key=lambda term: term[0].fixed) if formula else products)


def _of_formula(
    formula: Formula, factors: Mapping[Variable, Factor]
) -> tuple[list[tuple[Factor, ...]], set[tuple[Factor, ...]]]:
    """The distinct terms, with the fixed effects first; and those whose coding the formula itself decides."""
    distinct: dict[frozenset[object], tuple[Factor, ...]] = {}
    pinned = set()
    for variables in sorted(formula.products, key=lambda each: not each[0].fixed):
        if all(variable in factors for variable in variables):
            term = tuple(dict.fromkeys(factors[variable] for variable in variables))
            distinct.setdefault(frozenset((factor.input.key, factor.basis) for factor in term), term)
            if any(each.full is not None and each.categorical for each in variables):
                pinned.add(term)
    return list(distinct.values()), pinned


def check_without_bias(terms: Sequence[Term]) -> None:
    """Refuse centred curves, which would miss the origin, unless a category stands in for the bias."""
    if any(term.is_categorical for term in terms):
        return
    for factor in (factor for term in terms for factor in term.factors):
        if isinstance(factor.basis, Smooth):
            raise ValueError(f"{factor.name} needs an intercept, as its curve is centred; keep the intercept")
        if isinstance(factor.basis, Polynomial):
            raise ValueError(
                f"{factor.name} needs an intercept, as its polynomials are centred and would miss the origin;"
                " keep the intercept, or give the powers as columns"
            )


def _with_baselines(
    products: list[tuple[Factor, ...]], pinned: set[tuple[Factor, ...]], coding: Coding
) -> list[tuple[Factor, ...]]:
    """The terms coded by R's rule: a category has a baseline where an earlier term spans the term without it.

    The bias is the empty term. No category that a penalty shrinks has one, or that level alone would escape.
    The `pinned` terms, such as i(year, treated, ref=2005), are coded as the formula says.
    """
    earlier: dict[frozenset[Factor], list[set[object]]] = {frozenset(): [set()]} if coding.fit_bias else {}
    coded = []
    waiting = products[::-1]
    while waiting:
        factors = waiting.pop()
        categories: set[object] = {factor.input.key for factor in factors if factor.input.levels}
        numbers = frozenset(factor._replace(penalty=1.0) for factor in factors if not factor.input.levels)
        alike = earlier.setdefault(numbers, [])  # the categories beside the same numbers
        penalised = coding.penalised and not any(factor.fixed for factor in factors)
        full = {key for key in categories if penalised or not any(categories - {key} <= seen for seen in alike)}
        if factors in pinned:
            full = set()
        if len(full) > 1 and alike and not penalised and all(map(categories.isdisjoint, alike)):
            # All the cells of a:b add up to the bias. R leaves one without an estimate; b + a:b spans the same.
            first = next(factor for factor in factors if factor.input.key in full)
            waiting += [factors, tuple(factor for factor in factors if factor != first)]
            continue
        alike.append(categories)
        coded.append(tuple(factor._replace(full=True) if factor.input.key in full else factor for factor in factors))
        if len(factors) > 1 and (width := prod(factor.width for factor in coded[-1])) > MAX_LEVELS:
            name = ":".join(factor.name for factor in factors)
            raise ValueError(f"the term {show(name)} would have {width:,} features, and the limit is {MAX_LEVELS:,}")
    return coded
