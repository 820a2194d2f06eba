"""Opening anything that holds a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .frames import frame_table
from .table import Expected, Table


@contextmanager
def open_table(data: Any, expected: Expected | None = None) -> Iterator[Table]:
    yield frame_table(data)
