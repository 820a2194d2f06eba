# Lines of text as a matrix of floats, in one pass. Whatever is not a plain number is handed back as text.

cimport cython
from libc.float cimport LDBL_EPSILON
from libc.stdint cimport uint8_t, uint64_t

cpdef enum:  # the role of each cell of a row
    NUMBER, TEXT, UNREAD, EMPTY

cdef enum:
    TAB = 9
    NEWLINE = 10
    RETURN = 13
    SPACE = 32
    QUOTE = 34
    MOST_DIGITS = 19  # fit in 64 bits
    MOST_POWER = 22  # of ten that a float holds exactly

cdef uint64_t EXACT = (<uint64_t> 1) << 53  # a float holds every whole number below this
cdef double POWERS[MOST_POWER + 1]
POWERS[:] = [float(10 ** <object> power) for power in range(MOST_POWER + 1)]

ctypedef const uint8_t* Cursor


cdef inline Cursor add_digits(Cursor at, uint64_t* total) noexcept nogil:
    cdef uint64_t digits = total[0]
    while <uint8_t> (at[0] - c'0') < 10:
        digits = 10 * digits + (at[0] - c'0')
        at += 1
    total[0] = digits
    return at


cdef inline double decimal_to_float(uint64_t digits, int power) noexcept nogil:
    """digits × 10^power, correctly rounded, or NaN where that is not certain."""
    cdef long double wide, margin
    if digits < EXACT:  # one operation on two exact floats rounds once (Clinger, 1990)
        return <double> digits / POWERS[-power] if power < 0 else <double> digits * POWERS[power]
    wide = <long double> digits / POWERS[-power] if power < 0 else <long double> digits * POWERS[power]
    margin = 2 * LDBL_EPSILON * wide
    return <double> wide if <double> (wide - margin) == <double> (wide + margin) else NAN


cdef inline Cursor read_number(Cursor at, uint8_t point, double* value, uint8_t* fractional) noexcept nogil:
    """Where the number ends, or NULL if none can be read exactly here."""
    cdef uint64_t digits = 0, exponent = 0
    cdef bint negative = at[0] == c'-', whole = True, small
    cdef Cursor start = at + negative, mark
    cdef Py_ssize_t count, power = 0
    at = add_digits(start, &digits)
    count = at - start
    if at[0] == point:
        mark, whole = at + 1, False
        at = add_digits(mark, &digits)
        power = mark - at
        count -= power
    if not count:
        return NULL
    while count > MOST_DIGITS and (start[0] == c'0' or start[0] == point):  # leading zeros take no room
        count -= start[0] == c'0'
        start += 1
    if at[0] == c'e' or at[0] == c'E':
        small, whole = at[1] == c'-', False
        mark = at + 1 + (small or at[1] == c'+')
        at = add_digits(mark, &exponent)
        if not 0 < at - mark < 4:
            return NULL
        power += -<Py_ssize_t> exponent if small else <Py_ssize_t> exponent
    if count > MOST_DIGITS or not -MOST_POWER <= power <= MOST_POWER or (whole and digits >= EXACT):
        return NULL
    value[0] = decimal_to_float(digits, power) * (1 - 2 * negative)
    fractional[0] |= not whole
    return at if value[0] == value[0] else NULL


@cython.final
cdef class TextParser:
    """Fills the `arrays` that it is given, which `_io/parsing.py` describes."""

    cdef const uint8_t[::1] roles
    cdef double[:, ::1] values
    cdef uint8_t[::1] fractional, text
    cdef int32_t[::1] lines, offsets, homes
    cdef uint8_t point, bare_point
    cdef bint spaced, empty_rows
    cdef uint8_t ends_cell[256]
    cdef uint8_t is_space[256]
    cdef Cursor end
    cdef Py_ssize_t line
    cdef readonly Py_ssize_t rows, texts

    def __init__(self, uint8_t mark, uint8_t point, bint empty_rows, roles, arrays):
        """A `mark` of one space stands for any run of spaces and tabs. `empty_rows` keeps rows of bare marks."""
        self.spaced, self.empty_rows = mark == SPACE, empty_rows
        self.point, self.bare_point = point, 0 if point == mark else point  # outside quotes, a comma may end the cell
        self.roles, self.values, self.fractional, self.lines = roles, arrays.values, arrays.fractional, arrays.lines
        self.text, self.offsets, self.homes = arrays.text, arrays.offsets, arrays.homes
        self.offsets[0] = 0
        self.is_space[SPACE], self.is_space[TAB] = True, mark != TAB
        self.ends_cell[TAB] = self.spaced
        self.ends_cell[mark] = self.ends_cell[NEWLINE] = self.ends_cell[RETURN] = True

    def parse(self, const uint8_t[::1] data):
        """False if a row does not fit the roles or the arrays, or has a stray quote.

        `data` ends in a line feed, and holds no NUL.
        """
        cdef Cursor at = &data[0]
        self.end = at + data.shape[0]
        with nogil:
            while at and at < self.end:
                at = self.read_row(at) if self.rows < self.lines.shape[0] else NULL
        return at != NULL

    cdef Cursor read_row(self, Cursor at) noexcept nogil:
        cdef Py_ssize_t column = 0, width = self.roles.shape[0], texts = self.texts
        cdef bint filled = False
        self.lines[self.rows] = self.line
        while True:
            at = self.read_cell(self.past_spaces(at), column, &filled)
            if not at:
                return NULL
            column += 1
            if self.spaced:
                at = self.past_spaces(at)
            if at[0] == NEWLINE or at[0] == RETURN:
                break
            at += not self.spaced
        at += at[0] == RETURN
        if at[0] != NEWLINE or (self.spaced and filled and column != width):
            return NULL
        self.line += 1
        if filled or (self.empty_rows and (column > 1 or width == 1)):
            for column in range(column, width):
                self.read_cell(at, column, &filled)  # the line's end reads as a blank
            self.rows += 1
        else:
            self.texts = texts
        return at + 1

    cdef inline Cursor past_spaces(self, Cursor at) noexcept nogil:
        while self.is_space[at[0]]:
            at += 1
        return at

    cdef inline Cursor read_cell(self, Cursor at, Py_ssize_t column, bint* filled) noexcept nogil:
        """Where the cell ends, or NULL if it cannot be read."""
        cdef uint8_t role = self.roles[column] if column < self.roles.shape[0] else EMPTY
        cdef Cursor after
        cdef double* value
        if role == NUMBER and not self.ends_cell[at[0]]:
            value = &self.values[column, self.rows]
            if at[0] == QUOTE:
                after = read_number(at + 1, self.point, value, &self.fractional[column])
                after = after + 1 if after and after[0] == QUOTE else NULL
            else:
                after = read_number(at, self.bare_point, value, &self.fractional[column])
            if after and not self.ends_cell[after[0]]:
                after = self.past_spaces(after)
            if after and self.ends_cell[after[0]]:
                filled[0] = True
                return after
        return self.read_text(at, column, role, filled)

    cdef Cursor read_text(self, Cursor at, Py_ssize_t column, uint8_t role, bint* filled) noexcept nogil:
        cdef uint8_t* start = &self.text[self.offsets[self.texts]]
        cdef uint8_t* out = start
        cdef const uint8_t* ends_cell = self.ends_cell
        cdef Py_ssize_t line = self.line
        cdef bint blank
        if at[0] == QUOTE:
            at += 1
            while at[0] != QUOTE or at[1] == QUOTE:  # inside quotes, a quote is doubled
                self.line += at[0] == NEWLINE
                out[0] = at[0]
                out, at = out + 1, at + 1 + (at[0] == QUOTE)
                if at == self.end:
                    return NULL
            at += 1
            # Quotes span lines only if they close at the end of a cell. A stray one must not swallow rows.
            if (self.line > line or self.spaced) and not ends_cell[at[0]]:
                return NULL
        while not ends_cell[at[0]]:
            out[0] = at[0]
            out, at = out + 1, at + 1
        out[0] = 0  # it stops the search for something other than spaces
        blank = self.past_spaces(start) == out
        filled[0] |= not blank
        if role == EMPTY:
            return at if blank else NULL
        if role == TEXT or (role == NUMBER and not blank):
            self.values[column, self.rows] = self.texts
            self.homes[self.texts] = -1 if role == TEXT else column * self.values.shape[1] + self.rows
            self.offsets[self.texts + 1] = self.offsets[self.texts] + (out - start)
            self.texts += 1
        elif role == NUMBER:
            self.values[column, self.rows] = NAN
        return at
