"""Records come back from JSON as they were, and any wrong value is refused by its place."""

import json
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pytest

from gradwalk._runtime.codec import UNSAVED, Shape, Within, decode, encode


@dataclass
class Circle:
    tag: ClassVar[str] = "circle"
    size: float


@dataclass
class Square:
    tag: ClassVar[str] = "square"
    size: float

    def check(self, sizes):
        if self.size < 0:
            raise ValueError("a square's size is negative")


class Word:
    def __init__(self, letters):
        self.letters = letters

    def to_saved(self):
        return "".join(self.letters)

    @classmethod
    def from_saved(cls, saved: str):
        return cls(list(saved))


class Arrays(NamedTuple):
    matrix: Annotated[Any, Shape("features", "rank")]
    limits: Annotated[Any, Shape("rank", null=math.inf)]
    counts: Annotated[Any, Shape(None, counts=True)]


@dataclass
class Everything:
    arrays: Arrays
    figures: tuple[Circle | Square, ...]
    pair: tuple[str, bool]
    names: tuple[str, ...]
    table: dict[str, int]
    side: Literal["left", "right"]
    run: range
    position: Annotated[int, Within(below="features")]
    word: Word
    maybe: float | None
    cache: object = field(default=None, metadata=UNSAVED)


ARRAYS = Arrays(np.arange(6).reshape(3, 2) / 7, np.array([1, np.inf]), np.array([0, 2**62]))
RECORD = Everything(
    ARRAYS,
    (Square(1.5), Circle(2)),
    ("a", True),
    ("b", "c"),
    {"d": 1},
    "left",
    range(1, 3),
    2,
    Word(["h", "i"]),
    None,
    id,
)


def saved():
    return json.loads(json.dumps(encode(RECORD), allow_nan=False))


def test_every_kind_of_field_comes_back():
    record = decode(Everything, saved(), {})
    for found, expected in zip(record.arrays, ARRAYS, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
    for name in ("figures", "pair", "names", "table", "side", "run", "position", "maybe"):
        assert getattr(record, name) == getattr(RECORD, name)
    assert (record.word.letters, record.cache) == (["h", "i"], None)


def test_an_array_with_no_columns_keeps_its_rows():
    assert decode(Arrays, encode(Arrays(np.empty((3, 0)), np.empty(0), np.arange(0))), {}).matrix.shape == (3, 0)


@pytest.mark.parametrize(
    ("key", "wrong"),
    [
        ("figures", [{"kind": "triangle", "size": 1}]),
        ("figures", [{"kind": "circle", "size": math.nan}]),
        ("pair", ["a"]),
        ("pair", ["a", 1]),
        ("names", ["b", 1]),
        ("names", "bc"),
        ("table", {"d": -1}),
        ("table", {"d": 2**63}),
        ("side", "up"),
        ("run", [2, 1]),
        ("run", [0, 4]),
        ("position", 3),
        ("position", True),
        ("word", None),
        ("maybe", 10**400),
    ],
)
def test_a_wrong_value_is_refused_by_its_place(key, wrong):
    with pytest.raises(ValueError, match=f"^'{key}"):
        decode(Everything, saved() | {key: wrong}, {})


@pytest.mark.parametrize(
    ("key", "wrong"),
    [
        ("matrix", [[1, 2], [3], [4, 5]]),
        ("matrix", [1, 2, 3]),
        ("matrix", [[1, 2]] * 4),
        ("matrix", [[1, None]] * 3),
        ("matrix", [[1, "2"]] * 3),
        ("matrix", [[1, math.inf]] * 3),
        ("matrix", [[1, 10**400]] * 3),
        ("limits", [1, 2, 3]),
        ("counts", [1.5]),
        ("counts", [-1]),
    ],
)
def test_a_wrong_array_is_refused_by_its_place(key, wrong):
    with pytest.raises(ValueError, match=f"^'arrays.{key}'"):
        decode(Everything, saved() | {"arrays": saved()["arrays"] | {key: wrong}}, {"features": 3})


def test_a_record_checks_its_fields_against_each_other():
    with pytest.raises(ValueError, match="negative"):
        decode(Circle | Square, {"kind": "square", "size": -1}, {})
