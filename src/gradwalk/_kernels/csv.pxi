# Lines of text as cells. The text ends in a line break and holds no NUL, so a scan along one line needs no bound.

from libc.string cimport strchr, strspn

cdef enum:  # what a column is to become. One of whole numbers becomes one of fractions at its first decimal mark
    BLANK_CELLS, UNREAD_CELLS, TEXT_CELLS, LONG_CELLS, WHOLE_CELLS, FRACTION_CELLS

cdef enum:
    MOST_DIGITS = 19  # that 64 bits hold

# A float holds each of these, and any whole number below 2^53, so their quotient is rounded correctly (Clinger, 1990).
cdef double[MOST_DIGITS + 1] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19
]

ctypedef const uint8_t* Cursor


cdef inline Cursor past_spaces(Cursor at) noexcept nogil:
    while at[0] == c" ":
        at += 1
    return at


cdef inline bint ends_cell(Cursor at, uint8_t mark) noexcept nogil:
    return at[0] == mark or at[0] == c"\n"


cdef inline Cursor read_digits(Cursor at, uint64_t* digits) noexcept nogil:
    """Append a run of digits to a whole number, and return its end."""
    cdef uint64_t value = digits[0]
    while <uint8_t> (at[0] - c"0") < 10:
        value = 10 * value + (at[0] - c"0")
        at += 1
    digits[0] = value
    return at


cdef inline Cursor read_number(Cursor at, uint8_t mark, uint8_t point, double* value, uint8_t* kind) noexcept nogil:
    """The end of a cell that is empty, NA or a short number, whose value is stored. For any other cell, NULL."""
    cdef uint64_t digits = 0
    cdef Py_ssize_t count, decimals = 0
    cdef Cursor start = past_spaces(at)
    at = start + 2 if start[0] == c"N" and start[1] == c"A" else start
    if ends_cell(at, mark):
        value[0] = NAN
        return at
    cdef bint quoted = start[0] == c'"'
    cdef bint negative = start[quoted] == c"-"
    at = read_digits(start + quoted + negative, &digits)
    count = at - (start + quoted + negative)
    if at[0] == point and point != mark:
        start = at + 1
        at = read_digits(start, &digits)
        decimals = at - start
        if count + decimals:
            kind[0] = FRACTION_CELLS
    elif count and (at[0] == c"e" or at[0] == c"E"):
        kind[0] = FRACTION_CELLS
    if not 0 < count + decimals <= MOST_DIGITS or digits >> 53:
        return NULL
    if (quoted and at[0] != c'"') or not ends_cell(at + quoted, mark):
        return NULL
    value[0] = (1 - 2 * negative) * (<double> <int64_t> digits / POWERS_OF_TEN[decimals])
    return at + quoted


cdef inline Cursor closing_quote(Cursor at, Cursor end, uint8_t mark) noexcept nogil:
    """The quote that closes the one at `at`, or NULL. On a later line it must end a cell, or a stray would eat rows."""
    cdef bint spans_lines = False
    at += 1
    while at < end and (at[0] != c'"' or at[1] == c'"'):
        spans_lines |= at[0] == c"\n"
        at += 1 + (at[0] == c'"')
    if at == end or (spans_lines and not (ends_cell(at + 1, mark) or ends_cell(past_spaces(at + 1), mark))):
        return NULL
    return at


cdef inline Cursor copy_cell(Cursor at, Cursor end, uint8_t mark, uint8_t** text, int64_t* line) noexcept nogil:
    """The end of a cell, which is appended to the `text` without its quotes."""
    cdef uint8_t* out = text[0]
    cdef Cursor opening = past_spaces(at)
    cdef Cursor closing = closing_quote(opening, end, mark) if opening[0] == c'"' else NULL
    if closing:
        at = opening + 1
        while at < closing:
            out[0] = at[0]
            line[0] += at[0] == c"\n"
            out, at = out + 1, at + 1 + (at[0] == c'"')
        at += 1
    while not ends_cell(at, mark):
        out[0] = at[0]
        out, at = out + 1, at + 1
    text[0] = out
    return at


cdef inline bint is_made_of(Cursor at, Cursor end, const char* padding) noexcept nogil:
    """Whether the bytes up to `end` are all `padding`, and leave no quote open."""
    cdef bint is_open = False
    while at < end and strchr(padding, at[0]):
        is_open ^= at[0] == c'"'
        at += 1
    return at == end and not is_open


def read_cells(
    bytes data, uint8_t mark, uint8_t point, const char* padding, uint8_t[::1] kinds,
    double[:, ::1] numbers, int64_t[::1] lines, uint8_t[::1] text, int32_t[::1] offsets, int64_t[::1] unusual,
):
    """The counts of rows, of cells in the `text` and of `unusual` cells; and whether the next row has the wrong cells.

    `numbers` is (columns, rows). For a cell that is wanted as text, or is no short number, it has the cell's position
    in the `offsets`, and `unusual` lists the places of the latter. `lines` gets each row's line, from 0. A line of
    nothing but `padding` is no row, unless that is empty. A `mark` that is a space stands for any run of them.
    """
    cdef Cursor stop, at = data, end = at + len(data)
    cdef uint8_t* out = &text[0]
    cdef uint8_t kind
    cdef Py_ssize_t j, row = 0, cells = 0, count = 0, width = kinds.shape[0]
    cdef int64_t line = 0
    cdef bint ragged = False
    offsets[0] = 0
    with nogil:
        while at < end and not ragged:
            stop = at + strspn(<const char*> at, padding)
            if padding[0] and stop[0] == c"\n" and is_made_of(at, stop, padding):
                at, line = stop + 1, line + 1
                continue
            lines[row], j = line, 0
            while (j < width or at[0] != c"\n") and not ragged:
                at = past_spaces(at) if mark == c" " else at + (j > 0 and at[0] == mark)
                ragged = mark == c" " and at[0] == c"\n" and j < width
                kind = kinds[j] if j < width else <uint8_t> BLANK_CELLS
                stop = read_number(at, mark, point, &numbers[j, row], &kinds[j]) if kind >= WHOLE_CELLS else NULL
                at = stop if stop else copy_cell(at, end, mark, &out, &line)
                if kind < TEXT_CELLS:
                    ragged |= kind == BLANK_CELLS and not is_made_of(&text[offsets[cells]], out, b" \t\n")
                    out = &text[offsets[cells]]
                elif not stop:
                    if kind >= WHOLE_CELLS:
                        unusual[count], count = j * numbers.shape[1] + row, count + 1
                    numbers[j, row], offsets[cells + 1], cells = cells, <int32_t> (out - &text[0]), cells + 1
                j += 1
            at, line, row = at + 1, line + 1, row + (not ragged)
    return row, cells, count, ragged
