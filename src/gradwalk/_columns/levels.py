"""The levels of a category: counting its spellings, naming and ordering them, and finding a cell's level."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeAlias, overload

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._io.arrow import from_numpy, from_texts, pc, to_numpy
from .._io.cells import Kind, interpret, pandas_reads_as_missing, spell
from .._io.names import key, show, show_all, tidy
from .._plain.spelling import option
from .._runtime.cached import cached_property
from .._runtime.codec import Shape
from .._runtime.numbers import Floats, Indices, Mask
from .batch import EXACT, ColumnError, Rules, TextColumn
from .texts import BLANK, Codes, TextIndex, Texts, are_blank, pick

MAX_LEVELS = 5_000_000
MOST_IN_SQL = 10_000  # levels: a database tries a CASE's branches one by one, for every row
MISSING, UNSEEN = -1, -2  # in place of a level's number
MERGES_SHOWN = 3  # examples of merged spellings that a model keeps for its summary
_WHOLE_FLOAT = r"^(-?\d+)\.0+$"  # how pandas writes whole numbers beside a missing value
_RESPELLINGS = ("(?i)^true$", "1"), ("(?i)^false$", "0"), (r"^(\d{4}-\d\d-\d\d)[ T]00:00:00$", r"\1")
_EVERYDAY = ("no", "ok", "y", "n", "m", "f", "t")  # short words whose letter case means nothing

MakeKeys: TypeAlias = Callable[[Texts, str | None, Rules], Texts]  # of cells, their decimal mark and the rules


class SavedLevels(NamedTuple):
    names: tuple[str, ...]
    exact: bool
    shares: Annotated[Floats, Shape(None)] | None
    merged: tuple[str, ...]
    spellings: tuple[str, ...]


@dataclass(eq=False, repr=False)
class Levels(Sequence[str]):
    """A category's levels. The first is the baseline, if there is one, and a blank stands for missing values."""

    names: Texts
    exact: bool = False  # other spellings are other levels
    shares: Floats | None = None  # of the training weight, if an unseen level is to get the average effect
    merged: tuple[str, ...] = ()  # some spellings that were taken for a level of another name
    spellings: tuple[str, ...] = ()  # all the others that training saw, if there are few enough levels for SQL
    _keys: dict[MakeKeys, tuple[TextIndex, Codes]] = field(default_factory=dict)  # made when a cell first needs them

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        found: str | list[str] = self.names[at].to_pylist() if isinstance(at, slice) else self.names[at].as_py()
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self[:])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)

    def __hash__(self) -> int:
        return len(self)

    def __reduce__(self) -> tuple[object, ...]:
        return Levels, (self.names, self.exact, self.shares, self.merged, self.spellings)

    def to_saved(self) -> SavedLevels | None:
        return SavedLevels(tuple(self), self.exact, self.shares, self.merged, self.spellings) if self else None

    @classmethod
    def from_saved(cls, saved: SavedLevels | None) -> "Levels":
        if saved is None:
            return NO_LEVELS
        levels, count = cls(from_texts(saved.names), *saved[1:]), len(saved.names)
        has_shares_for_all = saved.shares is None or len(saved.shares) == count
        if count > MAX_LEVELS or levels.by_name.count != count or not has_shares_for_all:
            raise ValueError("a category's levels are repeated, are too many, or do not match their shares")
        return levels

    def __repr__(self) -> str:
        return f"Levels({self[:10]}{f' and {len(self) - 10:,} more' if len(self) > 10 else ''})"

    def values(self) -> NDArray[Any]:
        """The levels as numbers or truths if that loses nothing of how they are written, and otherwise text."""
        for kind in (pa.int64(), pa.float64()):
            if (numbers := _cast(self.names, kind)) and numbers.cast(pa.large_string()).equals(self.names):
                return to_numpy(numbers)
        names = np.array(list(self), object)
        return names == "True" if len(self) <= 2 and {*names} <= {"False", "True"} else names

    @cached_property
    def by_name(self) -> TextIndex:
        return TextIndex(self.names)

    @cached_property
    def blank_level(self) -> int:
        """The level of missing values, or MISSING."""
        return int(self.by_name.find(BLANK)[0])

    @cached_property
    def na_level(self) -> int:
        """The one level that pandas would read as a missing value, or MISSING."""
        short = np.flatnonzero(to_numpy(pc.match_substring_regex(self.names, r"(?i)^\W?(n|1\.#).{1,7}$")))
        found = [level for level in short.tolist() if pandas_reads_as_missing(self[level])]
        return found[0] if len(found) == 1 else MISSING

    def codes(self, text: TextColumn, decimal: str | None, rules: Rules, predicting: bool = False) -> Codes:
        """Each row's level, or MISSING, or UNSEEN."""
        codes = self.by_name.find(text.cells)
        if not (unknown := codes < 0).any():
            return text.by_row(codes)
        others = TextColumn(pick(text.cells, unknown)).distinct()
        codes[unknown] = others.by_row(self._respelt(others.cells, text.spelt, decimal, rules, predicting))
        codes = text.by_row(codes)
        if predicting and rules.null_matches_na and text.nulls is not None:
            codes[text.nulls & (codes == MISSING)] = self.na_level
        return codes

    def _respelt(self, cells: Texts, spelt: bool, decimal: str | None, rules: Rules, predicting: bool) -> Codes:
        """The codes of cells that are no level's name."""
        cells = pc.utf8_trim_whitespace(cells)
        blank = are_blank(cells)
        codes = self.by_name.find(cells)
        for make_keys in (_code_keys, level_keys) if spelt or not self.exact else (_code_keys,):
            if (unknown := (codes < 0) & ~blank).any():
                codes[unknown] = self._by_key(make_keys, pick(cells, unknown), decimal, rules)
        if predicting and rules.codes_by_meaning and not self.exact:
            for at in np.flatnonzero((codes >= 0) & (to_numpy(pc.binary_length(cells)) == 2)).tolist():
                pair = {cells[at].as_py(), self[codes[at]]}
                codes[at] = UNSEEN if any(map(str.istitle, pair)) and _may_differ(pair) else codes[at]
        unknown = codes < 0
        missing = interpret(pick(cells, unknown), decimal).kinds <= Kind.MISSING
        codes[unknown] = np.where(missing, self.blank_level, UNSEEN)
        if predicting and rules.blank_matches_na and (blank := blank & (codes == MISSING)).any():
            codes[blank] = self.na_level
        return codes

    def _by_key(self, make_keys: MakeKeys, cells: Texts, decimal: str | None, rules: Rules) -> Codes:
        """The level that has each cell's key, or -1 if none or several do."""
        if make_keys not in self._keys:
            index = TextIndex(make_keys(self.names, None, rules))
            levels = np.where(np.bincount(index.codes) == 1, index.firsts, -1)
            self._keys[make_keys] = index, np.append(levels, -1).astype(np.int32)
        index, levels = self._keys[make_keys]
        return levels[index.find(make_keys(cells, decimal, rules))]


NO_LEVELS = Levels(from_texts([]))


def _code_keys(cells: Texts, _: str | None, rules: Rules) -> Texts:
    """Keys that are equal for one code as programs variously write it: 7 and 7.0, 1 and True, a day and its 00:00."""
    keys = pc.replace_substring_regex(cells, _WHOLE_FLOAT, r"\1")
    for spelling, usual in _RESPELLINGS if rules.codes_by_meaning else ():
        keys = pc.replace_substring_regex(keys, spelling, usual)
    return keys


def _one_spelling(cells: Texts, rules: Rules) -> Texts:
    """Distinct codes, respelt where two programs wrote one differently. Beside 1.10, though, 1.0 is as written."""
    if len(cells) <= 12 and any(cell.lower() in ("true", "false") for cell in cells.to_pylist()):
        digits = _code_keys(cells, None, rules).to_pylist()
        if set(digits) <= {"0", "1"} and len(set(digits)) < len(cells):
            return from_texts([str(digit == "1") for digit in digits])
    if not pc.ends_with(cells, "0").true_count or not pc.match_substring(cells, ".0").true_count:
        return cells
    wholes = pc.replace_substring_regex(cells, _WHOLE_FLOAT, r"\1")
    if not pc.match_substring_regex(cells, r"^-?\d*\.\d*[1-9]").true_count:
        return wholes
    if pc.match_substring_regex(cells, r"\.\d+0$").true_count:
        return cells
    return pc.if_else(from_numpy(TextIndex(cells).find(wholes) >= 0), wholes, cells)


def _may_differ(spellings: Collection[str]) -> bool:
    """Whether spellings of one key may be different codes, as Co and CO, AaBb and AABB, or 1.1 and 1.10 are."""
    signs = {re.sub(r"[\d.,]", "", key(each)) for each in spellings}  # $5 and €5 have one number
    if len(signs) > 1 or any(re.fullmatch(r"\d+\.\d*[1-9]0+", each) for each in spellings):
        return True
    words = {word for word in (each.replace(" ", "").removesuffix(".") for each in spellings) if word.isascii()}
    if len(words) < 2:
        return False
    letters = min(words).lower()
    if letters.isalpha() and letters not in _EVERYDAY and (len(letters) <= 2 or letters[::2] == letters[1::2]):
        return True
    return sum(" " not in each and each not in (each.lower(), each.upper(), each.title()) for each in spellings) > 1


def level_keys(cells: Texts, decimal: str | None, rules: Rules) -> Texts:
    """Keys that are equal whatever a cell's spaces, case, Unicode form, final full stop or way to write a number."""
    keys = pc.replace_substring(pc.ascii_lower(cells), " ", "")
    simple = r"^(?:[A-Za-z](?:[ -~]*[!-\-/-~])?|[1-9]\d*|)$"  # a word in ASCII with no final stop, or a whole number
    special = pc.invert(pc.match_substring_regex(cells, simple))
    if not special.true_count:
        return keys
    tidied = _canonical(cells.filter(special), decimal, rules)
    return pc.replace_with_mask(keys, special, from_texts([*map(key, tidied)]))


def _canonical(cells: Texts, decimal: str | None, rules: Rules, units_too: bool = True) -> list[str]:
    """The cells tidied, and each number in its one spelling."""
    texts = list(map(tidy, cells.to_pylist()))
    kinds, values, units = interpret(cells, decimal, rules.whole_percent)
    for at in np.flatnonzero((kinds == Kind.NUMBER) & ((units == "") | units_too)).tolist():
        long_code = abs(values[at]) >= EXACT and texts[at].removeprefix("-").isdecimal()  # a float would merge them
        texts[at] = texts[at].lstrip("0") if long_code else spell(float(values[at]))
    return texts


class Spellings(NamedTuple):
    """Cells with the weight of their rows. A cell may be listed more than once, until they are compacted."""

    cells: tuple[Texts, ...]
    weights: tuple[Floats, ...]

    @classmethod
    def of(cls, text: TextColumn, weights: Floats | Mask | None = None) -> "Spellings":
        """The spellings in a column's rows of positive weight."""
        text = text.distinct()
        totals = text.totals(weights)
        return cls((pick(text.cells, totals > 0),), (totals[totals > 0],))

    def merge(self, other: "Spellings") -> "Spellings":
        """The spellings of both. They are compacted whenever they treble, which takes linear time and little memory."""
        cells, weights = self.cells + other.cells, self.weights + other.weights
        if sum(map(len, cells)) <= 3 * max(map(len, cells)):
            return Spellings(cells, weights)
        return Spellings.of(TextColumn(pa.concat_arrays(cells)), np.concatenate(weights))


class Naming(NamedTuple):
    """What decides how a column's spellings become levels."""

    exact: bool = False
    spelt: bool = False  # each value has one spelling already
    numeric: bool = False  # so NA is a missing value, and no level
    order: Texts | None = None  # as declared
    decimal: str | None = None

    def missing(self, cells: Texts) -> Mask:
        """Which of the cells stand for a missing value."""
        if self.numeric and not self.spelt:
            return np.asarray(interpret(cells, self.decimal).kinds <= Kind.MISSING)
        return are_blank(cells if self.spelt else pc.utf8_trim_whitespace(cells))


def name_levels(
    column: str, found: Spellings, naming: Naming, rules: Rules, impute: bool = False, baseline: object = None
) -> Levels:
    """A column's levels: in their declared order, or else numbers by size and then words."""
    cells, weights = pa.concat_arrays(found.cells), np.concatenate(found.weights)
    missing = naming.missing(cells)
    missing_weight = weights[missing].sum()
    cells = pick(cells, ~missing)
    if naming.order is None and not naming.spelt:
        cells = pc.utf8_trim_whitespace(cells)
    (cells,), (weights,) = Spellings.of(TextColumn(cells), weights[~missing])
    if len(cells) > MAX_LEVELS:
        raise ColumnError(f"column {show(column)} has more than {MAX_LEVELS:,} categories, which is the limit")
    exact = naming.exact and not naming.spelt
    merged: tuple[str, ...] = ()
    as_written = cells
    order: Indices
    if naming.order is not None:
        order = TextIndex(naming.order).find(cells).argsort()
    elif naming.spelt or exact:
        if (respelt := _one_spelling(cells, rules)) is not cells:
            (cells,), (weights,) = Spellings.of(TextColumn(respelt), weights)
        order = _sorted(cells, None)
    else:
        keys = TextIndex(level_keys(cells, naming.decimal, rules))
        exact = keys.count == 1 < len(cells)  # all that tells the rows apart is the spelling
        if not exact:
            _refuse_merging_codes(column, cells, keys)
            cells, weights, merged = _merged(cells, weights, keys, naming.decimal, rules)
        order = _sorted(cells, None if exact else keys.distinct())
    cells, weights = pick(cells, order), weights[order]
    if impute and missing_weight:
        cells, weights = pa.concat_arrays([cells, BLANK]), np.append(weights, missing_weight)
    if baseline is not None:
        first = _baseline(column, Levels(cells, exact), baseline, rules)
        order = np.append(first, np.delete(np.arange(len(cells)), first))
        cells, weights = pick(cells, order), weights[order]
    others = pick(as_written, TextIndex(cells).find(as_written) < 0).to_pylist() if len(cells) <= MOST_IN_SQL else []
    shares = weights / weights.sum() if impute and len(cells) else None
    return Levels(cells, exact, shares, merged, tuple(sorted(others)))


def _refuse_merging_codes(column: str, cells: Texts, keys: TextIndex) -> None:
    shared = np.bincount(keys.codes)[keys.codes] > 1
    alike = defaultdict(list)
    for code, cell in zip(keys.codes[shared].tolist(), pick(cells, shared).to_pylist(), strict=True):
        alike[code].append(cell)
    if doubtful := min(map(sorted, filter(_may_differ, alike.values())), default=None):
        raise ColumnError(
            f"in column {show(column)}, {show_all(doubtful)} may be one level or several (if one, spell them alike)",
            as_category=True,
        )


def _merged(
    cells: Texts, weights: Floats, keys: TextIndex, decimal: str | None, rules: Rules
) -> tuple[Texts, Floats, tuple[str, ...]]:
    """For each key its commonest spelling and its weight, and some examples of what was merged."""
    names, untidy = cells, pc.match_substring_regex(cells, r"^[^A-Za-z]|[^ -~]|  ")
    if untidy.true_count:
        tidied = from_texts(_canonical(cells.filter(untidy), decimal, rules, units_too=False))
        names = pc.replace_with_mask(cells, untidy, tidied)
    if keys.count == len(cells):
        return names, weights, ()
    alike = TextIndex(names).codes
    ranked = np.lexsort([to_numpy(pc.rank(names)), np.bincount(alike, weights)[alike], keys.codes])
    spellings = np.bincount(keys.codes)  # of each key
    commonest = ranked[np.cumsum(spellings) - 1]
    respelt = to_numpy(pc.not_equal(cells, pick(names, commonest[keys.codes])))
    others = np.flatnonzero(respelt & (spellings[keys.codes] > 1))
    shown = others[to_numpy(pc.sort_indices(pick(cells, others)))[:MERGES_SHOWN]]
    examples = [f"{show(cells[at].as_py())} as {show(names[commonest[keys.codes[at]]].as_py())}" for at in shown]
    return pick(names, commonest), np.bincount(keys.codes, weights).astype(np.float64), tuple(examples)


def _cast(cells: Texts, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        cells[-10:].cast(kind)  # Arrow would word an error for each of a million cells
        return cells.cast(kind)
    return None


def _sorted(cells: Texts, keys: Texts | None) -> Indices:
    """The order of the cells: numbers by size, and then words by their keys."""
    if parsed := _cast(cells, pa.float64()):
        numbers = to_numpy(parsed)
        order = numbers.argsort()
        if (np.diff(numbers[order]) > 0).all():
            return order
    numerals = pc.match_substring_regex(cells, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    sizes = np.full(len(cells), np.inf)
    sizes[to_numpy(numerals)] = to_numpy(cells.filter(numerals).cast(pa.float64()))
    ranks = [from_numpy(sizes), pc.utf8_lower(cells) if keys is None else keys, cells]
    table = pa.RecordBatch.from_arrays(ranks, ["size", "key", "name"])
    return to_numpy(pc.sort_indices(table, [(name, "ascending") for name in table.schema.names])).astype(np.intp)


def _baseline(column: str, levels: Levels, level: object, rules: Rules) -> int:
    """The position of the level that the user chose as the baseline."""
    code = int(levels.codes(TextColumn(from_texts([str(level)]), spelt=not isinstance(level, str)), None, rules)[0])
    if code < 0:
        raise ValueError(
            f"{option('baseline')}: no row that is used has the level {show(level)} in column {show(column)};"
            f" its levels are {', '.join(map(repr, levels[:20]))}{' and more' if len(levels) > 20 else ''}"
        )
    return code
