# Rows as terms: each column of numbers in an array of its own, and each entry of a coded term as one code a row.
# Code k puts the entry's value (1 for a category) in the k-th column from its place. A negative code puts none.

cdef enum:
    RUN = 4  # the most entries that are added side by side


cdef const void* start_of(values) except? NULL:
    """The address of a contiguous array that the caller keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
    cdef const void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef struct Placed:
    const void* values
    Py_ssize_t place
    const double* factors  # for codes: each row's value, or NULL for ones
    Py_ssize_t run  # how many entries from this one on have its codes and the next places


cdef class Columns:
    """Some arrays, each with its place: a feature, or for codes, what code 0 stands for."""

    cdef Placed* each
    cdef Py_ssize_t count
    cdef object arrays

    def __cinit__(self, arrays, places, factors=()):
        cdef Py_ssize_t k
        self.arrays, self.count = (tuple(arrays), tuple(factors)), len(arrays)
        self.each = <Placed*> PyMem_Malloc(sizeof(Placed) * (self.count + 1))
        if not self.each:
            raise MemoryError
        for k, (values, place) in enumerate(zip(arrays, places)):
            self.each[k] = Placed(start_of(values), place, NULL, 1)
        for k, values in enumerate(factors):
            if values is not None:
                self.each[k].factors = <const double*> start_of(values)
        for k in reversed(range(self.count - 1)):
            if self.each[k + 1].values == self.each[k].values and self.each[k + 1].place == self.each[k].place + 1:
                self.each[k].run = min(self.each[k + 1].run + 1, <Py_ssize_t> RUN)

    def __dealloc__(self):
        PyMem_Free(self.each)

    cdef inline const double* numbers(self, Py_ssize_t k, Py_ssize_t first) noexcept nogil:
        return <const double*> self.each[k].values + first

    cdef inline const int32_t* codes(self, Py_ssize_t k, Py_ssize_t first) noexcept nogil:
        return <const int32_t*> self.each[k].values + first

    cdef inline const double* factors(self, Py_ssize_t k, Py_ssize_t first) noexcept nogil:
        """Entry k's values for a tile of rows."""
        return self.each[k].factors + first if self.each[k].factors else ONES


cdef class TermRows(Rows):
    cdef Columns numeric, coded
    cdef readonly object sample_weights

    def __cinit__(self, Py_ssize_t n, Py_ssize_t d, Columns numeric, Columns coded, y, s):
        self.hold(y, s)
        self.sample_weights = s
        self.n, self.d, self.numeric, self.coded = n, d, numeric, coded
        self.stored = n * (numeric.count + coded.count)
        self.height, self.tallest = SHORT, TILE
        self.readable = self.holds_columns()

    cdef void add_times(self, Tile tile, Portion ahead, const double* w, double* r) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const int32_t* codes
        cdef const double* effects
        cdef const double* x
        for k in range(self.numeric.count):
            for i in range(tile.next // 8):
                prefetch(self.numeric.numbers(k, tile.first + tile.count), 64 * i)
            add_multiple(self.numeric.numbers(k, tile.first), w[self.numeric.each[k].place], tile.count, r)
        for k in range(self.coded.count):
            codes, effects = self.coded.codes(k, tile.first), w + self.coded.each[k].place
            x = self.coded.factors(k, tile.first)
            for i in range(tile.count):
                r[i] += (effects + codes[i] if codes[i] >= 0 else <const double*> NOUGHTS)[0] * x[i]

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const int32_t* codes
        cdef const double* x
        cdef double* sums
        cdef double[1] discarded
        discarded[0] = 0
        for k in range(self.numeric.count):
            out[self.numeric.each[k].place] += dot(self.numeric.numbers(k, tile.first), g, tile.count)
        for k in range(self.coded.count):
            codes, sums = self.coded.codes(k, tile.first), out + self.coded.each[k].place
            x = self.coded.factors(k, tile.first)
            for i in range(tile.count):
                (sums + codes[i] if codes[i] >= 0 else &discarded[0])[0] += g[i] * x[i]

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef const double* x
        cdef const int32_t* codes
        cdef const double* effects
        cdef double[SHORT] gathered
        cdef double by
        for k in range(self.numeric.count):
            x, by = self.numeric.numbers(k, tile.first), w[self.numeric.each[k].place]
            for i in range(tile.count):
                add_product_exactly(r + i, low + i, x[i], by, 0)
        for k in range(self.coded.count):
            codes, effects = self.coded.codes(k, tile.first), w + self.coded.each[k].place
            x = self.coded.factors(k, tile.first)
            for i in range(tile.count):
                gathered[i] = (effects + codes[i] if codes[i] >= 0 else <const double*> NOUGHTS)[0]
            for i in range(tile.count):
                add_product_exactly(r + i, low + i, x[i], gathered[i], 0)

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        cdef Py_ssize_t i, j, k
        cdef const int32_t* codes
        cdef const double* x
        for k in range(self.numeric.count):
            j = self.numeric.each[k].place
            add_dot_exactly(out + j, low + j, self.numeric.numbers(k, tile.first), g, g_low, tile.count)
        for k in range(self.coded.count):
            codes, x = self.coded.codes(k, tile.first), self.coded.factors(k, tile.first)
            for i in range(tile.count):
                if codes[i] >= 0:
                    j = self.coded.each[k].place + codes[i]
                    add_product_exactly(out + j, low + j, x[i], g[i], g_low[i])

    cdef void features(
        self, Tile tile, Py_ssize_t first, Py_ssize_t count, const double* origin, double* z, Py_ssize_t stride
    ) noexcept nogil:
        """Some columns less their origins, for rows with no coded terms."""
        cdef Py_ssize_t j
        for j in range(count):
            copy_column(self.numeric.numbers(first + j, tile.first), 1, tile, origin[j], z + j * stride)

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t i, j, k
        cdef const int32_t* codes
        cdef const double* x
        for j in range(self.d if self.coded.count else 0):
            for i in range(tile.count):
                z[j * stride + i] = -origin[j]
        for k in range(self.numeric.count):
            j = self.numeric.each[k].place
            copy_column(self.numeric.numbers(k, tile.first), 1, tile, origin[j], z + j * stride)
        for k in range(self.coded.count):
            codes, x = self.coded.codes(k, tile.first), self.coded.factors(k, tile.first)
            for i in range(tile.count):
                if codes[i] >= 0:
                    z[(self.coded.each[k].place + codes[i]) * stride + i] += x[i]


def add_coded_times(Columns coded, Py_ssize_t first, const double[:, ::1] matrix, double[:, ::1] out):
    """out += X·matrix, where X has only these entries, from their `first` row on."""
    cdef Py_ssize_t i, k, code
    cdef double value
    if not out.shape[1]:
        return
    with nogil:
        for i in range(out.shape[0]):
            for k in range(coded.count):
                code, value = coded.codes(k, first + i)[0], coded.factors(k, first + i)[0]
                if code >= 0:
                    add_multiple(&matrix[coded.each[k].place + code, 0], value, out.shape[1], &out[i, 0])
