"""`read`: a whole file as a pandas frame, whose columns a trainer then reads as it would the file's."""

from functools import reduce
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from .._io import arrow
from .._io.arrow import pc
from .._io.cells import Kind
from .._io.frames import HEADLESS, NOTES
from .._io.options import ReadingOptions
from .._io.sources import Paths, open_table, scan
from .._io.table import Chunk, Wanted
from .._io.totals import map_without_totals
from .batch import Batch, Rules, load, to_text
from .encoder import Encoding
from .profile import Contents, Profile
from .recipe import Input
from .texts import are_blank, as_texts, pick

RARE = 0.05  # words among numbers are slips up to this share. More may be meant, and matter only if the column is used


def read(path: Paths, **reading: Unpack[ReadingOptions]) -> pd.DataFrame:
    """Read a whole file, working out its layout. Numbers become numbers, however they are written."""
    with open_table(scan(path, **reading)) as table:
        keys = {f"{position}\0{name}": position for position, name in enumerate(table.names)}

        def understand(chunk: Chunk) -> tuple[Chunk, Batch, Profile]:
            batch = load(chunk, keys, Rules())
            return chunk, batch, Profile.of(batch, frozenset())

        chunks, batches, profiles = zip(*map_without_totals(table, understand, Wanted()), strict=True)
    profile = reduce(Profile.merge, profiles)
    filled = [at for at, chunk in enumerate(chunks) if len(chunk)] or [0]
    columns = {}
    for key, position in keys.items():
        raw = [chunks[at].column(position) for at in filled]
        if (counts := profile.columns.get(key)) and counts.texts and not (counts.declared or counts.spelt):
            contents = Contents(key, counts, profile, Rules())
            columns[position] = _from_text(key, contents, [batches[at] for at in filled], raw)
        else:
            columns[position] = _as_typed(raw)
    frame = pd.DataFrame(columns, copy=False)
    frame.columns = pd.Index(table.names)
    if table.headless:
        frame.attrs[HEADLESS] = True
    if table.findings.notes:
        frame.attrs[NOTES] = tuple(table.findings.notes)
    return frame.set_index([*dict.fromkeys(table.index)]) if table.index else frame


def _as_typed(pieces: list[arrow.RawColumn]) -> Any:
    """A column that no chunk holds as plain text, in the type that it came in."""
    if all(
        isinstance(piece, np.ndarray) or piece.type == pa.null() or arrow.is_numeric(piece.type) for piece in pieces
    ):
        values = np.concatenate(list(map(arrow.to_numpy, pieces)))
        whole = all(not isinstance(piece, np.ndarray) and not pa.types.is_floating(piece.type) for piece in pieces)
        if whole and values.dtype.kind == "f" and (np.abs(values) >= 2**53).any():  # floats would merge long ids
            kind = pa.uint64() if any(piece.type == pa.uint64() for piece in pieces) else pa.int64()
            exact = pa.chunked_array([piece.cast(kind) for piece in pieces])
            return exact.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
        return values
    series = [pd.Series(piece) if isinstance(piece, np.ndarray) else piece.to_pandas() for piece in pieces]
    if all(isinstance(each.dtype, pd.CategoricalDtype) for each in series):
        return pd.api.types.union_categoricals(series, ignore_order=not series[0].cat.ordered)
    return pd.concat(series, ignore_index=True)


def _from_text(key: str, contents: Contents, batches: list[Batch], raw: list[arrow.RawColumn]) -> Any:
    """A column of text as the numbers or truths that it spells, or else as trimmed text."""
    words = contents.by_kind[Kind.WORD] + contents.by_kind[Kind.QUANTITY]
    truths = contents.filled and contents.by_kind[Kind.TRUTH] == contents.filled
    has_unit = contents.by_kind[Kind.QUANTITY] == contents.filled > 0  # it stays text, which keeps the unit
    if contents.amounts and not has_unit and words <= max(1, RARE * contents.filled):
        source = Input(key, unit="" if words else contents.unit)
        values = np.concatenate([Encoding.of(batch, [source], Rules(), predicting=False)[source] for batch in batches])
        if truths:
            return pd.Series(values == 1).where(~np.isnan(values)).infer_objects()
        if not (np.abs(values) >= 2**53).any() or contents.unit or contents.decimal == ",":
            return values
    pieces = []
    for text in map(to_text, raw):  # a date that one file has typed is written as the others write it
        cells = pc.utf8_trim_whitespace(as_texts(text.cells))
        cells = pc.if_else(arrow.from_numpy(are_blank(cells)), None, cells)
        pieces.append(cells if text.codes is None else pick(cells, text.codes))
    return pa.chunked_array(pieces).to_pandas()
