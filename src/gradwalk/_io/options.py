"""The options for reading a file."""

from typing import TypedDict


class ReadingOptions(TypedDict, total=False):
    """How a file is laid out. None means "work it out"."""

    encoding: str  # default "utf-8"
    sep: str | None
    decimal: str | None
    header: bool | None
    sheet: str | int | None
