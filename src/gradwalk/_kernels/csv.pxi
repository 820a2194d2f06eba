# Plain CSV: no quotes, no blanks among numbers, and numbers so short that one division rounds them correctly (Clinger).

cdef enum:  # what a column is to become. One of whole numbers becomes one of fractions at its first decimal mark
    UNREAD_CELLS, TEXT_CELLS, WHOLE_CELLS, FRACTION_CELLS

cdef enum:
    MOST_DIGITS = 15  # they fit a float exactly, as does the power of ten that divides them

cdef double[MOST_DIGITS + 1] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]


cdef inline const uint8_t* read_digits(const uint8_t* at, uint64_t* digits) noexcept nogil:
    """Append a run of digits to a whole number, and return its end."""
    cdef uint64_t value = digits[0]
    while <uint8_t> (at[0] - c"0") < 10:
        value = 10 * value + (at[0] - c"0")
        at += 1
    digits[0] = value
    return at


cdef bint read_rows(
    const uint8_t* at, uint8_t mark, uint8_t point, int32_t[:, ::1] columns,
    double[:, ::1] numbers, int32_t[:, ::1] offsets, uint8_t[:, ::1] texts,
) noexcept nogil:
    cdef Py_ssize_t i, j, slot, count, decimals, last = columns.shape[0] - 1
    cdef const uint8_t* start
    cdef uint64_t digits
    cdef int negative
    for i in range(numbers.shape[1]):
        for j in range(last + 1):
            start, slot = at, columns[j, 1]
            if columns[j, 0] >= WHOLE_CELLS:
                negative, digits, decimals = at[0] == c"-", 0, 0
                at = read_digits(at + negative, &digits)
                count = at - start - negative
                if at[0] == point:
                    start, columns[j, 0] = at + 1, FRACTION_CELLS
                    at = read_digits(start, &digits)
                    decimals = at - start
                if not count or count + decimals > MOST_DIGITS:
                    return False
                numbers[slot, i] = (1 - 2 * negative) * (<double> <int64_t> digits / POWERS_OF_TEN[decimals])
            else:
                while at[0] != mark and at[0] != c"\n":
                    at += 1
                if columns[j, 0] == TEXT_CELLS:
                    memcpy(&texts[slot, offsets[slot, i]], start, at - start)
                    offsets[slot, i + 1] = offsets[slot, i] + <int32_t> (at - start)
            if at[0] != (c"\n" if j == last else mark):
                return False
            at += 1
    return True


def read_plain_csv(
    const uint8_t[::1] data, uint8_t mark, uint8_t point, int32_t[:, ::1] columns,
    double[:, ::1] numbers, int32_t[:, ::1] offsets, uint8_t[:, ::1] texts,
):
    """Whether the lines are plain. Each column has its kind, and its slot among the `numbers` or among the `texts`."""
    cdef bint plain
    with nogil:
        plain = read_rows(&data[0], mark, point, columns, numbers, offsets, texts)
    return plain
