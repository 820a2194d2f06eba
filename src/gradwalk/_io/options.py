"""The options for reading a file."""

from typing import Annotated, TypedDict

from .._runtime.options import Flag, read_count


def _read_decimal_mark(text: str) -> str:
    if text not in (".", ","):
        raise ValueError(f"{text!r} is not . or ,")
    return text


class ReadingOptions(TypedDict, total=False):
    """How a file is laid out. None means "work it out"."""

    encoding: Annotated[str, Flag("default: utf-8")]
    sep: Annotated[str | None, Flag("such as ; or tab")]
    decimal: Annotated[str | None, Flag(". or ,", "MARK", _read_decimal_mark)]
    header: Annotated[bool | None, Flag("whether a row names the columns")]
    sheet: Annotated[str | int | None, Flag("a workbook's sheet, by name or by number from 0")]
    skip: Annotated[int, Flag("lines to pass over at the top", "N", read_count)]
