"""Arrays of Arrow text with no nulls: their hashes, their distinct values, and looking one up in another."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._io.arrow import from_numpy, from_texts
from .._kernels import native
from .._runtime.numbers import Indices, Mask

Texts: TypeAlias = pa.LargeStringArray
Codes: TypeAlias = NDArray[np.int32]

BLANK = from_texts([""])
_NO_BYTES = np.zeros(1, np.uint8)


def as_texts(array: pa.Array) -> Texts:
    """Any Arrow array as text, with a blank for a null."""
    texts = array if array.type == pa.large_string() else array.cast(pa.large_string())
    return texts.fill_null(BLANK[0]) if texts.null_count else texts


def pick(texts: Texts, rows: Indices | Mask) -> Texts:
    """The texts at some positions, or under a mask."""
    if rows.dtype != np.bool_:
        return texts.take(from_numpy(rows))
    return texts if rows.all() else texts.filter(from_numpy(rows))


def hashes(texts: Texts) -> NDArray[np.uint64]:
    """Each text's hash, which is the same on every run and machine, and zero for a blank."""
    out = np.empty(len(texts), np.uint64)
    native.hash_texts(*_buffers(texts), out)
    return out


def are_blank(texts: Texts) -> Mask:
    starts, _ = _buffers(texts)
    return np.equal(starts[1:], starts[:-1])


class TextIndex:
    """A code for each distinct text, in order of appearance, unless there are more than `most`."""

    def __init__(self, texts: Texts, most: int | None = None) -> None:
        room = max(min(len(texts), most or len(texts)), 1)
        self._texts, self._buffers, self.codes = texts, _buffers(texts), np.empty(len(texts), np.int32)
        self._slots = np.full(2 << room.bit_length(), -1, np.int32)
        self._hashes, self._firsts = np.empty(room, np.uint64), np.empty(room, np.int64)
        self.count: int = native.index_texts(*self._buffers, self._slots, self._hashes, self._firsts, self.codes)

    @property
    def overflowed(self) -> bool:
        return self.count < 0

    @property
    def firsts(self) -> NDArray[np.int64]:
        """Where each distinct text first appears."""
        return self._firsts[: self.count]

    def distinct(self) -> Texts:
        return self._texts if self.count == len(self._texts) else pick(self._texts, self.firsts)

    def find(self, sought: Texts) -> Codes:
        """Each text's code, or -1."""
        codes = np.empty(len(sought), np.int32)
        native.find_texts(*self._buffers, self._slots, self._hashes, self._firsts, *_buffers(sought), codes)
        return codes


def _buffers(texts: Texts) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    if not len(texts):
        return np.zeros(1, np.int64), _NO_BYTES
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return starts if starts.flags.aligned else starts.copy(), np.frombuffer(data, np.uint8) if data else _NO_BYTES
