"""Lines of plain CSV, parsed by a kernel into the same columns that Arrow would take three times as long to make."""

from collections.abc import Set

import numpy as np
import pyarrow as pa

from .._kernels import native
from .arrow import from_numpy
from .lines import NEWLINE, count_bytes

UNREAD, TEXT, WHOLE = range(3)  # the kernel's kinds of column
MOST_TEXTS = 16  # columns: room for all the bytes is set aside for each, though only its own are touched


def plain_columns_of(
    data: bytes, marks: tuple[str, str], width: int, as_text: Set[int], unread: Set[int]
) -> list[pa.Array] | None:
    """The columns; or None if there is a quote, a short row, or anything but a short number where text is not wanted.

    `marks` are the separator and the decimal mark.
    """
    kinds = np.array([UNREAD if at in unread else TEXT if at in as_text else WHOLE for at in range(width)])
    is_text, is_number = kinds == TEXT, kinds == WHOLE
    is_bare = data.endswith(b"\n") and b'"' not in data and b"\r" not in data
    if not (is_bare and is_number.any() and is_text.sum() <= MOST_TEXTS and marks[0] not in (marks[1], "-")):
        return None
    columns = np.column_stack([kinds, np.where(is_text, is_text.cumsum(), is_number.cumsum()) - 1]).astype(np.int32)
    rows = count_bytes(data, NEWLINE)
    if rows * width > len(data):
        return None
    numbers, offsets = np.empty((is_number.sum(), rows)), np.zeros((is_text.sum(), rows + 1), np.int32)
    texts = np.empty((len(offsets), len(data)), np.uint8)
    if not native.read_plain_csv(data, ord(marks[0]), ord(marks[1]), columns, numbers, offsets, texts):
        return None

    def column(kind: int, slot: int) -> pa.Array:
        if kind == UNREAD:
            return pa.nulls(rows)
        if kind != TEXT:
            return from_numpy(numbers[slot].astype(np.int64) if kind == WHOLE else numbers[slot])
        joined = texts[slot, : offsets[slot, -1]].tobytes()
        cells = pa.Array.from_buffers(pa.string(), rows, [None, pa.py_buffer(offsets[slot]), pa.py_buffer(joined)])
        if not joined.isascii():
            cells.validate(full=True)  # as UTF-8
        return cells

    return [column(kind, slot) for kind, slot in columns.tolist()]
