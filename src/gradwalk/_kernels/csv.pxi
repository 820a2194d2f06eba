# Plain CSV: no quotes, no blanks among numbers, and numbers so short that one division rounds them correctly (Clinger).

from libc.math cimport floor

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


cdef inline int64_t shortest_digits(double x, int* decimals) noexcept nogil:
    """The nearest of the shortest decimals that read back as x, as digits / 10^decimals; or 0 in a near tie.

    x is from 1e-5 to 1e10, so x·10^decimals has 17 whole digits for an exact power of ten, and is exact in two floats.
    """
    cdef double power = 1e7, high, low, reach, distance
    cdef int64_t whole, below, unit = 100
    cdef uint64_t bits
    decimals[0] = 7
    while x * power < 1e16:
        power, decimals[0] = 10 * power, decimals[0] + 1
    high = x * power
    low = fma(x, power, -high)
    whole, low = <int64_t> high + <int64_t> floor(low), low - floor(low)
    memcpy(&bits, &x, 8)
    bits &= 0x7FFULL << 52
    memcpy(&reach, &bits, 8)
    reach *= power * (DBL_EPSILON / 2)  # half the way to the next float
    while True:
        below = whole % 100 if unit == 100 else whole % 10 if unit == 10 else 0
        distance = min(below + low, unit - below - low)
        if fabs(distance - reach) < 1e-9 or fabs(2 * distance - unit) < 1e-9:
            return 0
        if distance < reach:
            return whole - below + (unit if 2 * (below + low) > unit else 0)
        unit //= 10


def spell_floats(const double[::1] values, int64_t[::1] offsets, uint8_t[::1] text):
    """Write each number of ordinary size with the fewest digits and a point. Any other gets no text."""
    cdef uint8_t[24] digits
    cdef Py_ssize_t i, first, last, end = 0
    cdef int j, decimals, point
    cdef uint64_t whole
    cdef uint32_t upper, lower
    with nogil:
        memset(digits, c"0", 24)
        for i in range(values.shape[0]):
            whole = shortest_digits(fabs(values[i]), &decimals) if 1e-5 <= fabs(values[i]) < 1e10 else 0
            if whole:
                upper, lower = whole // 1_000_000_000, whole % 1_000_000_000
                for j in range(9):
                    digits[14 - j], digits[23 - j] = c"0" + upper % 10, c"0" + lower % 10
                    upper, lower = upper // 10, lower // 10
                point, last = 24 - decimals, 24
                first = min(6 if digits[6] != c"0" else 7 if digits[7] != c"0" else 8, point - 1)
                while last > point + 1 and digits[last - 1] == c"0":
                    last -= 1
                text[end] = c"-"
                end += values[i] < 0
                memcpy(&text[end], digits + first, point - first)
                end += point - first
                text[end] = c"."
                memcpy(&text[end + 1], digits + point, last - point)
                end += 1 + last - point
            offsets[i + 1] = end
