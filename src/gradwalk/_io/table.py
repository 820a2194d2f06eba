"""What every kind of table looks like once it is open: names, and chunks of rows to be had on any thread."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._runtime.numbers import Indices
from .._runtime.parallel import ordered_map
from .arrow import RawColumn, is_numeric
from .names import show
from .types import simplified

Result = TypeVar("Result")


class Expected(NamedTuple):
    """What is known of a file beforehand, such as a model's columns. It settles what the first lines leave open."""

    names: frozenset[str] = frozenset()  # by their keys
    widths: tuple[int, ...] = ()
    missing: frozenset[str] = frozenset()  # texts that the user says are missing values
    marks_by_column: bool = False  # in a sheet, no column of text shows the decimal mark of another
    decimal: str | None = None  # the decimal mark, unless the file's own numbers show one
    doubts_points: bool = True  # 1.200 beside 950 is ambiguous, and not 1.2


class Cell(NamedTuple):
    """A cell of text, with its column's name and its place for a message."""

    column: str
    place: str
    text: str


@dataclass
class Findings:
    """What reading a table has shown. It is complete once every chunk has been read."""

    marks: set[str] = field(default_factory=set)  # the decimal mark of each file that has one
    notes: list[str] = field(default_factory=list)  # sentences on the rows that were passed over
    points: list[Cell] = field(default_factory=list)  # numbers like 1.200 in files that showed no mark
    wholes: set[str] = field(default_factory=set)  # the keys of their columns that hold numbers like 950

    @property
    def decimal(self) -> str | None:
        """The table's decimal mark, unless it has none or its files differ."""
        marks = self.marks or ({"."} if self.points else set())
        return min(marks) if len(marks) == 1 else None

    def add(self, other: "Findings", file: str) -> None:
        """Take in the findings of one of several files."""
        self.marks |= other.marks
        self.wholes |= other.wholes
        self.notes += [f"{show(file)}: {note}" for note in other.notes]
        self.points += [cell._replace(place=f"{show(file)}, {cell.place}") for cell in other.points]


@dataclass
class Wanted:
    """How a reader should treat some columns, given by position, and empty rows, where its format leaves a choice."""

    as_text: set[int] = field(default_factory=set)  # as written, so that 007 is not 7
    unread: set[int] = field(default_factory=set)
    empty_rows: bool = False  # keep rows of bare separators, so that predictions line up with them


@dataclass(frozen=True)
class Places:
    """The places of some rows in the user's terms, for messages. It holds no cells."""

    labels: Any  # one a row: a range, an array or a pandas index
    unit: str = "row"  # or "line"
    file: str = ""  # one of several

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Indices) -> "Places":
        labels = self.labels
        is_arithmetic = isinstance(labels, range) and not isinstance(rows, slice)
        return Places(labels.start + labels.step * rows if is_arithmetic else labels[rows], self.unit, self.file)

    def row(self, row: int) -> str:
        label = self.labels[row]
        place = f"{self.unit} {show(label.item() if isinstance(label, np.generic) else label)}"
        return f"{show(self.file)}, {place}" if self.file else place

    def cell(self, row: int, name: str) -> str:
        return f"{self.row(row)}, column {show(name)}"


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. In a text file, a column may be numbers in one chunk and text in the next."""

    cells: Any  # an Arrow record batch or table, unless a subclass says otherwise
    places: Places
    decimal: str | None = None  # the decimal mark of numbers that are still text, if it is known
    ends_sheet: bool = False  # the bottom of a file that a person may have added totals to
    typed: bool = True  # its source knows its types, so digits that are text were made so on purpose
    from_pandas: bool = False  # so a null may have been a word such as NA in the file that pandas read

    def __len__(self) -> int:
        return len(self.places)

    def column(self, position: int) -> RawColumn:
        """The column at this position. One that is unread may hold anything."""
        return simplified(self.cells.column(position), self.cells.field(position))

    def numeric(self) -> list[int]:
        """The positions of the columns of plain numbers, found without touching each."""
        return [position for position, kind in enumerate(self.cells.schema.types) if is_numeric(kind)]

    def matrix(self, positions: Sequence[int]) -> NDArray[Any]:
        """Some `numeric` columns as floats, (rows, columns), with NaN for a missing value. Do not write to it."""
        batch = self.cells.select(positions)
        if not len(batch):
            return np.empty((0, len(positions)))
        if isinstance(batch, pa.Table):
            [batch] = batch.combine_chunks().to_batches()
        if pa.float64() not in batch.schema.types:  # the widest type decides that of the tensor
            batch = batch.set_column(0, "", batch.column(0).cast(pa.float64(), safe=False))
        return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())


@dataclass(frozen=True)
class Table:
    """An open table: its columns' names, and its rows in pieces that any thread can parse."""

    names: Sequence[str]
    pieces: Callable[[Wanted], Iterable[Callable[[], Chunk]]]  # at least one; a file's can be had only once
    headless: bool = False
    in_memory: bool = False  # its chunks are held already, perhaps in the user's own memory
    brief: bool = False  # one piece that is small or held, which a hand-off to another thread would only slow
    index: Sequence[str] = ()  # the columns that pandas saved from a named index, which are used only if named
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def of(cls, names: Sequence[str], chunks: Sequence[Chunk], headless: bool = False, **others: Any) -> "Table":
        """The table of chunks that are in memory already."""
        pieces = [partial(chunks.__getitem__, at) for at in range(len(chunks))]
        return cls(names, lambda _: pieces, headless, in_memory=True, brief=len(chunks) == 1, **others)

    def map(self, work: Callable[[Chunk], Result], wanted: Wanted) -> Iterator[Result]:
        """Parse and work on every chunk, on all threads, and yield the results in order."""
        each = map if self.in_memory or self.brief else ordered_map
        return each(lambda piece: work(piece()), self.pieces(wanted))
