"""Parsed batches, kept for later passes: in memory up to a budget, and past it in a file with no name."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from .batch import Batch, Numbers

BUDGET = 32 << 20  # bytes. Reading back from the system's cache costs little more than a copy.


class Spill:
    def __init__(self) -> None:
        self._held = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, batch: Batch) -> Callable[[], Batch]:
        """Store a batch, and return a function that gets it back on any thread."""
        self._held += _size(batch)
        if self._held <= BUDGET:
            return lambda: batch
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            position = self._file.tell()
            pickle.dump(batch, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot keep the parsed rows in a temporary file ({error.strerror});"
                " set TMPDIR to a folder with about as much room as the data takes",
            ) from None
        return partial(self._fetch, self._file, position)

    def close(self) -> None:
        if self._file is not None:
            with self._lock:
                _discard(self._file)

    def _fetch(self, file: IO[bytes], position: int) -> Batch:
        with self._lock:
            file.seek(position)
            batch: Batch = pickle.load(file)  # only ever what this process wrote
        return batch


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing flushes, which fails again on a full disk
        file.close()


def _size(batch: Batch) -> int:
    arrays = [batch.matrix]
    for column in batch.columns.values():
        arrays += [column.values] if isinstance(column, Numbers) else [column.cells, column.codes]
    return sum(array.nbytes for array in arrays if array is not None)
