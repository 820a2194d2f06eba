"""Records to JSON and back, driven by their type annotations. Decoding checks every value, and never runs any.

A record is a dataclass or a named tuple. Its fields may be numbers, text, literals, ranges, arrays, tuples, dicts,
other records, or unions of those. A float must be finite, and an int is a count.

- An array names its dimensions, as in `Annotated[Floats, Shape("features", "rank")]`. A name has one size in a file.
- Records in a union each have a class attribute `tag`, which is saved as "kind". Such a class also stands for all
  its subclasses.
- An annotation is quoted only where a dataclass holds records of its own kind.
- A dataclass's field with `metadata=UNSAVED` is left out, and comes back as its default.
- A record with a method `check(sizes)` raises a ValueError there if its fields disagree.
- A class that is saved as something else has `to_saved()`, and a class method `from_saved(saved)`, whose annotation
  says what that is. As `object`, it gets whatever the file holds, and must check that itself.
"""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from inspect import isabstract
from itertools import chain
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np

Sizes: TypeAlias = dict[str, int]  # of the named dimensions that have been met
LARGEST_COUNT = (1 << 63) - 1
UNSAVED = {"saved": False}
_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


class Shape:
    """The dimensions of an array of floats, or of `counts`. None allows any size. JSON's null stands for `null`."""

    def __init__(self, *dimensions: str | None, null: float | None = None, counts: bool = False) -> None:
        self.dimensions, self.null, self.counts = dimensions, null, counts


class Within(NamedTuple):
    """The range of a number. `below` names a dimension, of which the number is then a position."""

    least: float = 0
    below: str | None = None


def encode(value: Any) -> Any:
    """The value as lists, dicts, numbers and text."""
    if hasattr(value, "to_saved"):
        return encode(value.to_saved())
    if isinstance(value, np.ndarray | np.generic):
        return (value if np.isfinite(value).all() else np.where(np.isfinite(value), value, np.array(None))).tolist()
    if isinstance(value, range):
        return [value.start, value.stop]
    if is_dataclass(value) or hasattr(value, "_fields"):
        tag = {"kind": value.tag} if hasattr(value, "tag") else {}
        return tag | {name: encode(getattr(value, name)) for name in _fields(type(value))}
    if isinstance(value, dict):
        return {key: encode(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return list(value) if _are_texts(value) else list(map(encode, value))
    return value


def decode(kind: Any, saved: Any, sizes: Sizes, place: str = "") -> Any:
    """The value of this type that was saved. A ValueError names the place of the first thing that is wrong."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _annotated(arguments[0], arguments[1], saved, sizes, place)
    if origin in (Union, UnionType):
        return _one_of(arguments, saved, sizes, place)
    if origin is Literal:
        _require(saved in arguments, place, f"one of {', '.join(map(repr, arguments))}")
        return saved
    if origin is tuple:
        _require(type(saved) is list, place, "a list")
        if arguments == (str, ...) and _are_texts(saved):
            return tuple(saved)
        kinds = arguments[:1] * len(saved) if arguments[-1] is ... else arguments
        _require(len(saved) == len(kinds), place, f"a list of {len(kinds)}")
        return tuple(decode(each, item, sizes, place) for each, item in zip(kinds, saved, strict=True))
    if origin is dict:
        _require(type(saved) is dict, place, "an object")
        return {key: decode(arguments[1], item, sizes, place) for key, item in saved.items()}
    if kind is object:
        return saved
    if kind is range:
        start, stop = decode(tuple[int, int], saved, sizes, place)
        _require(start <= stop <= sizes["features"], place, "a run of features")
        return range(start, stop)
    if kind in (bool, int, float, str, list, NoneType):
        return _scalar(kind, saved, place)
    if hasattr(kind, "from_saved"):
        return kind.from_saved(decode(kind.from_saved.__annotations__["saved"], saved, sizes, place))
    return _record(_tagged(kind, saved, place) if hasattr(kind, "tag") else kind, saved, sizes, place)


def _tagged(base: Any, saved: Any, place: str) -> Any:
    """The record, of this class and those that derive from it, whose tag was saved."""
    tag = saved.get("kind") if type(saved) is dict else None
    found = [kind for kind in _family(base) if kind.tag == tag and not isabstract(kind)]
    _require(found, place, "of a known kind")
    return found[-1]


def _family(base: type) -> list[Any]:
    return [base, *chain.from_iterable(map(_family, base.__subclasses__()))]


def _fields(kind: Any) -> dict[str, Any]:
    """The type of each field that a record saves."""
    if is_dataclass(kind):
        saved = {field.name: field.type for field in fields(kind) if field.metadata != UNSAVED}
        return {name: _type_hints(kind)[name] if isinstance(each, str) else each for name, each in saved.items()}
    return dict(kind.__annotations__)


def _are_texts(items: tuple[Any, ...] | list[Any]) -> bool:
    """Whether all are strings. A category's millions of levels are checked at once, and not one by one."""
    return set(map(type, items)) <= {str}


def _require(holds: object, place: str, expected: str) -> None:
    if not holds:
        raise ValueError(f"{place!r:.80} is missing, or is not {expected}")


def _scalar(kind: type, saved: Any, place: str) -> Any:
    if kind is float and type(saved) is int and abs(saved) <= sys.float_info.max:
        saved = float(saved)
    _require(type(saved) is kind, place, f"a valid {kind.__name__}")
    _require(kind is not float or math.isfinite(saved), place, "a finite number")
    _require(kind is not int or 0 <= saved <= LARGEST_COUNT, place, "a count")
    return saved


def _one_of(kinds: tuple[Any, ...], saved: Any, sizes: Sizes, place: str) -> Any:
    if saved is None and NoneType in kinds:
        return None
    tag = saved.get("kind") if type(saved) is dict else None
    candidates = [kind for kind in kinds if kind is not NoneType and getattr(kind, "tag", tag) == tag]
    _require(candidates, place, "of a known kind")
    for kind in candidates[:-1]:
        with suppress(ValueError):
            return decode(kind, saved, sizes, place)
    return decode(candidates[-1], saved, sizes, place)


def _record(kind: Any, saved: Any, sizes: Sizes, place: str) -> Any:
    _require(type(saved) is dict, place, "an object")
    prefix = f"{place}." if place else ""
    record = kind(**{name: decode(each, saved.get(name), sizes, prefix + name) for name, each in _fields(kind).items()})
    if hasattr(record, "check"):
        record.check(sizes)
    return record


def _annotated(kind: Any, rule: Shape | Within, saved: Any, sizes: Sizes, place: str) -> Any:
    if isinstance(rule, Shape):
        return _array(rule, saved, sizes, place)
    number = decode(kind, saved, sizes, place)
    _require(rule.least <= number < (sizes[rule.below] if rule.below else math.inf), place, "within its range")
    return number


def _array(shape: Shape, saved: Any, sizes: Sizes, place: str) -> Any:
    items = [saved]
    lengths: list[int] = []
    for name in shape.dimensions:
        _require(all(type(item) is list for item in items), place, f"an array of {len(shape.dimensions)} dimension(s)")
        length = len(items[0]) if items else sizes.get(name or "", 0)
        length = sizes.setdefault(name, length) if name and items else length
        _require(all(len(item) == length for item in items), place, f"a list of {length} number(s) or rows")
        items, lengths = list(chain.from_iterable(items)), [*lengths, length]
    if shape.counts:
        _require(all(type(item) is int and 0 <= item <= LARGEST_COUNT for item in items), place, "an array of counts")
        return np.array(items, np.int64).reshape(lengths)
    allowed = {int, float} if shape.null is None else {int, float, NoneType}
    _require(set(map(type, items)) <= allowed, place, "an array of numbers")
    try:
        array = np.array(items, np.float64)  # null becomes NaN
    except OverflowError:
        raise ValueError(f"{place!r:.80} holds a number too large for floating point") from None
    _require(np.count_nonzero(~np.isfinite(array)) == items.count(None), place, "an array of finite numbers")
    array[np.isnan(array)] = shape.null
    return array.reshape(lengths)
