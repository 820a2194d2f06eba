"""Parsed batches, kept for later passes: in memory up to a budget, and past it in a file with no name."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BufferedRandom

import numpy as np
import pyarrow as pa

from .batch import Batch, NumberColumn

BUDGET = 32 << 20  # bytes: more saves a copy to the system's cache and back, and adds to the peak memory


class Spill:
    """A store of batches, which any thread may add to or read."""

    def __init__(self) -> None:
        self._held = 0
        self._file: BufferedRandom | None = None
        self._lock = threading.Lock()

    def keep(self, batch: Batch) -> Callable[[], Batch]:
        """A function that gets the batch back."""
        with self._lock:
            self._held += _size(batch)
            if self._held <= BUDGET:
                return lambda: batch
        try:
            return self._write(_compact(batch))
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

    def _write(self, batch: Batch) -> Callable[[], Batch]:
        with self._lock:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            position = self._file.seek(0, 2)
            pickle.dump(batch, self._file, protocol=5)  # which copies no large array on the way there or back
            self._file.flush()
        return partial(self._read, self._file, position)

    def _read(self, file: BufferedRandom, position: int) -> Batch:
        with self._lock:
            file.seek(position)
            batch: Batch = pickle.load(file)  # only ever what this process wrote
        return batch


def _compact(batch: Batch) -> Batch:
    """The batch in arrays of its own. A strided one would be copied, and a slice would bring its parent."""
    columns = {
        key: column._replace(values=np.ascontiguousarray(column.values))
        if isinstance(column, NumberColumn)
        else column._replace(cells=pa.concat_arrays([column.cells]))
        for key, column in batch.columns.items()
    }
    return replace(batch, columns=columns, matrix=None if batch.matrix is None else np.asfortranarray(batch.matrix))


def _discard(file: BufferedRandom) -> None:
    with suppress(OSError):  # closing flushes, which fails again on a full disk
        file.close()


def _size(batch: Batch) -> int:
    arrays = [batch.matrix]
    for column in batch.columns.values():
        arrays += [column.values] if isinstance(column, NumberColumn) else [column.cells, column.codes]
    return sum(array.nbytes for array in arrays if array is not None)
