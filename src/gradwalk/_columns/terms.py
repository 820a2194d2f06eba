"""The terms of a model, with each category coded so that the features span what was asked for, and no more."""

from collections.abc import Sequence
from math import prod

from .._io.names import show
from .formula import Call
from .functions import BASES, Polynomial, applied
from .levels import MAX_LEVELS
from .recipe import Factor, Input, Term
from .roles import Roles
from .row_counts import RowCounts


def code_terms(
    roles: Roles, inputs: Sequence[Input], row_counts: RowCounts, fit_bias: bool, penalised: bool
) -> tuple[tuple[Factor, ...], ...]:
    """Each term's factors, with indicators of missing values last. A term goes if one of its columns was left out."""
    if roles.formula:
        by_kind = {(each.name, each.kind == "category"): each for each in inputs}
        terms = [[_factor(call, by_kind, row_counts) for call in calls] for calls in roles.formula.products]
        complete = (tuple(dict.fromkeys(filter(None, factors))) for factors in terms if all(factors))
        products = list({frozenset(factors): factors for factors in complete}.values())
    else:
        products = [(Factor(each),) for each in inputs]
    if any(each.levels for each in inputs):
        products = _with_baselines(products, fit_bias, penalised)
    indicators = [
        (Factor(each, indicator=True),) for each in inputs if each.fill is not None and row_counts.filled[each.name]
    ]
    return (*products, *indicators)


def check_without_bias(terms: Sequence[Term]) -> None:
    """Refuse polynomials unless a category stands in for the bias. They are centred, so would miss the origin."""
    if any(term.is_categorical for term in terms):
        return
    for factor in (factor for term in terms for factor in term.factors):
        if isinstance(factor.basis, Polynomial):
            raise ValueError(
                f"{factor.name} needs an intercept, as its polynomials are centred and would miss the origin;"
                " keep the intercept, or give the powers as columns"
            )


def _factor(call: Call, inputs: dict[tuple[str, bool], Input], row_counts: RowCounts) -> Factor | None:
    source = inputs.get((call.column, call.categorical)) or inputs.get((call.column, True))
    if source is None:
        return None
    if source.kind == "category" and (call.transforms or call.basis):
        function = call.transforms[0] if call.transforms else call.basis
        raise ValueError(f"{function} takes numbers, but column {show(call.column)} is a category")
    if not call.basis:
        return Factor(source, call.transforms)
    found = row_counts.distributions[call.column, call.transforms]
    if len(found.lows) <= call.degree:
        raise ValueError(
            f"{call.basis}({applied(call.transforms, call.column)}, {call.degree}) needs more than {call.degree}"
            f" distinct values, and the rows that are used have {len(found.lows)}"
        )
    return Factor(source, call.transforms, BASES[call.basis].of(found, call.degree))


def _with_baselines(products: list[tuple[Factor, ...]], fit_bias: bool, penalised: bool) -> list[tuple[Factor, ...]]:
    """The terms coded by R's rule: a category has a baseline where an earlier term spans the term without it.

    The bias is the empty term. Under a penalty none has, or the baseline alone would escape being shrunk.
    """
    earlier: dict[frozenset[Factor], list[set[Factor]]] = {frozenset(): [set()]} if fit_bias else {}
    coded = []
    waiting = products[::-1]
    while waiting:
        factors = waiting.pop()
        categories = {factor for factor in factors if factor.input.levels}
        alike = earlier.setdefault(frozenset(factors) - categories, [])  # the categories beside the same numbers
        full = {
            factor for factor in categories if penalised or not any(categories - {factor} <= seen for seen in alike)
        }
        if len(full) > 1 and alike and not penalised and all(map(categories.isdisjoint, alike)):
            # All the cells of a:b add up to the bias. R leaves one without an estimate; b + a:b spans the same.
            first = next(factor for factor in factors if factor in full)
            waiting += [factors, tuple(factor for factor in factors if factor != first)]
            continue
        alike.append(categories)
        coded.append(tuple(factor._replace(full=True) if factor in full else factor for factor in factors))
        if len(factors) > 1 and (width := prod(factor.width for factor in coded[-1])) > MAX_LEVELS:
            name = ":".join(factor.name for factor in factors)
            raise ValueError(f"the term {show(name)} would have {width:,} features, and the limit is {MAX_LEVELS:,}")
    return coded
