"""Parsed batches, kept for later passes: in memory up to a budget, and past it in a file with no name."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from .batch import Batch, NumberColumn, ParsedColumn, TextColumn

BUDGET = 32 << 20  # bytes: more saves a copy to the system's cache and back, and adds to the peak memory


class Record(NamedTuple):
    """An object whose arrays are in the file."""

    pickled: bytes
    position: int
    sizes: list[int]  # of its arrays


class Spill:
    """Any thread may keep a batch or fetch one."""

    def __init__(self) -> None:
        self.unwanted: set[str] = set()  # columns of text that need not be fetched
        self._held = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, batch: Batch) -> Callable[[], Batch]:
        """Store a batch, and return a function that gets it back."""
        with self._lock:
            self._held += _size(batch)
            if self._held <= BUDGET:
                return lambda: batch
        texts = {key: column for key, column in batch.columns.items() if isinstance(column, TextColumn)}
        numbers = {key: column for key, column in batch.columns.items() if isinstance(column, NumberColumn)}
        # Only a contiguous array stays out of the pickle, which is held in memory.
        rest = replace(
            batch,
            columns={key: each._replace(values=np.ascontiguousarray(each.values)) for key, each in numbers.items()},
            matrix=None if batch.matrix is None else np.asfortranarray(batch.matrix),
        )
        try:
            return partial(self._fetch, self._write(rest), {key: self._write(_trimmed(texts[key])) for key in texts})
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot keep the parsed rows in a temporary file ({error.strerror});"
                " set TMPDIR to a folder with about as much room as the data takes",
            ) from None

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                _discard(self._file)

    def _write(self, value: Batch | ParsedColumn) -> Record:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            position = self._file.seek(0, 2)
            sizes = [self._file.write(buffer.raw()) for buffer in buffers]
            self._file.flush()
        return Record(pickled, position, sizes)

    def _read(self, record: Record) -> Any:
        buffers = [np.empty(size, np.uint8) for size in record.sizes]
        with self._lock:
            file: Any = self._file
            file.seek(record.position)
            for buffer in buffers:
                file.readinto(buffer)
        return pickle.loads(record.pickled, buffers=buffers)  # only ever what this process wrote

    def _fetch(self, rest: Record, texts: dict[str, Record]) -> Batch:
        batch: Batch = self._read(rest)
        return batch.plus({key: self._read(record) for key, record in texts.items() if key not in self.unwanted})


def _trimmed(text: TextColumn) -> TextColumn:
    """A slice of an Arrow array would be written with all that it was cut from."""
    return text._replace(cells=pa.concat_arrays([text.cells]))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing flushes, which fails again on a full disk
        file.close()


def _size(batch: Batch) -> int:
    arrays = [batch.matrix]
    for column in batch.columns.values():
        arrays += [column.values] if isinstance(column, NumberColumn) else [column.cells, column.codes]
    return sum(array.nbytes for array in arrays if array is not None)
