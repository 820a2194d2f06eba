"""Columns that cannot be read, refused all at once, with the options that would cure every one of them."""

from collections.abc import Iterable, Mapping

from .._plain.spelling import option
from .batch import MOST_STRAYS, ColumnError, name_of
from .roles import Roles

MOST_REPORTED = 20  # columns whose cause is spelt out


def refuse(errors: Mapping[str, ColumnError], order: Iterable[str], roles: Roles | None = None) -> None:
    """Raise one error for all these columns, if any, in this order. New rows have no `roles`, and take no options."""
    if not errors:
        return
    errors = {key: errors[key] for key in (*order, *errors) if key in errors}
    causes = [str(error) for error in errors.values()][:MOST_REPORTED]
    count = f"{len(errors):,} columns cannot be read: " if len(errors) > 1 else ""
    remedies = ", or ".join(_remedies(errors, roles)) if roles else ""
    raise ValueError(count + "; ".join(causes) + (f". Mend the table, or give {remedies}" if remedies else ""))


def _remedies(errors: Mapping[str, ColumnError], roles: Roles) -> list[str]:
    """The options that each cure every column. A value includes what the user gave already, as it will replace that."""
    remedies, keys, rules = [], list(errors), roles.rules
    if all(0 < len(error.strays) <= MOST_STRAYS for error in errors.values()):
        strays = (cell for error in errors.values() for cell in error.strays)
        codes = [*dict.fromkeys([*rules.missing_numbers, *rules.missing_texts, *strays])]
        remedies.append(f"{option('missing', codes)} if such cells are missing values")
    if any(key != name_of(key) or key in roles.keys.values() for key in keys):
        return remedies
    if all(error.as_category and key not in roles.in_functions for key, error in errors.items()):
        remedies.append(f"{option('categorical', [*sorted(roles.categorical), *keys])} for levels as they are written")
    if len(keys) < len(roles.candidates) and not (roles.formula and roles.formula.named.intersection(keys)):
        remedies.append(f"{option('drop', [*sorted(roles.dropped), *keys])} to do without")
    return remedies
