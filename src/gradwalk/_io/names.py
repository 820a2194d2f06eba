"""Names of columns and of levels: comparing them as a person would, and showing them in messages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from .._runtime.cached import cached_property
from .._runtime.text import listed


def tidy(text: str) -> str:
    """The text with single spaces inside, none around, and its accents composed."""
    return normalize("NFC", " ".join(text.split()))


def key(text: str) -> str:
    """The text without what a reader would overlook: spaces, letter case, Unicode form or a final full stop."""
    bare = "".join(normalize("NFKC", text).casefold().split())
    return bare.removesuffix(".") or bare


def show(value: object) -> str:
    """A user's text, safe and short enough for a one-line message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def show_all(values: Sequence[object]) -> str:
    return listed([show(value) for value in values], 30)


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"x{i}" for i in range(1, count + 1)]


class Names:
    """The columns of a table, looked up exactly if possible, and otherwise by `key`."""

    def __init__(self, names: Sequence[str]) -> None:
        self.all = names
        self._exact = _positions(names)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _positions(map(key, self.all))

    def matches(self, label: object) -> list[int]:
        return self._exact.get(str(label)) or self._loose.get(key(str(label)), [])

    def position(self, label: object) -> int:
        found = self.matches(label)
        if not found:
            raise ValueError(f"there is no column {show(label)}; the columns are {show_all(self.all)}")
        if len(found) > 1:
            raise ValueError(f"columns {found[0] + 1} and {found[1] + 1} are both named {show(label)}; rename one")
        return found[0]

    def spelling(self, label: object) -> str:
        """The table's own spelling of a name."""
        return self.all[self.position(label)]


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions
