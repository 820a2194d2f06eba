# Rows in compressed sparse row form, with no index repeated within a row.

cdef enum:
    FEW = 6  # entries a row, below which rows count as short

ctypedef fused index:
    int32_t
    int64_t


cdef inline void scatter(
    const index* columns, const double* values, Py_ssize_t count, double by, double* out, Py_ssize_t ahead
) noexcept nogil:
    """out[columns] += by·values. Loads go before stores, as many processors make a load wait for those."""
    cdef Py_ssize_t j, k = 0
    cdef Py_ssize_t[4] at
    cdef double[4] sums
    while k + 4 <= count:
        prefetch(values + k, sizeof(double) * ahead)
        prefetch(columns + k, sizeof(index) * ahead)
        for j in range(4):
            at[j] = columns[k + j]
            sums[j] = out[at[j]] + by * values[k + j]
        for j in range(4):
            out[at[j]] = sums[j]
        k += 4
    for j in range(k, count):
        out[columns[j]] += by * values[j]


cdef inline void multiply_sparse(
    const index* ends, const index* columns, const double* values, Tile tile, bint transposed,
    const double* v, double* out,
) noexcept nogil:
    """out += X·v or Xᵀ·v"""
    cdef Py_ssize_t i, j, k, end, ahead = ends[tile.next] - ends[0]
    cdef double[4] sums
    if ends[tile.count] - ends[0] < FEW * tile.count:
        multiply_short_rows(ends, columns, values, tile.count, transposed, v, out)
        return
    for i in range(tile.count):
        k, end = ends[i], ends[i + 1]
        if transposed:
            scatter(columns + k, values + k, end - k, v[i], out, ahead)
        else:
            sums[0], sums[1], sums[2], sums[3] = out[i], 0, 0, 0
            while k + 4 <= end:
                for j in range(4):
                    sums[j] += values[k + j] * v[columns[k + j]]
                k += 4
            for j in range(k, end):
                sums[0] += values[j] * v[columns[j]]
            out[i] = (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void multiply_short_rows(
    const index* ends, const index* columns, const double* values, Py_ssize_t count, bint transposed,
    const double* v, double* out,
) noexcept nogil:
    """`multiply_sparse` in one loop over all the entries. A loop for each row would end at a mispredicted branch."""
    cdef unsigned char[FEW * SHORT] begins  # at a row's first entry, the row; elsewhere 0
    cdef Py_ssize_t i, k, row = 0, first = ends[0], entries = ends[count] - first
    memset(begins, 0, entries)
    for i in range(count):
        begins[ends[i] - first] = i
    for k in range(entries):
        row = max(row, <Py_ssize_t> begins[k])
        if transposed:
            out[columns[first + k]] += values[first + k] * v[row]
        else:
            out[row] += values[first + k] * v[columns[first + k]]


cdef inline Py_ssize_t entry(const Py_buffer* indices, Py_ssize_t k) noexcept nogil:
    return (<const int32_t*> indices.buf)[k] if indices.itemsize == 4 else (<const int64_t*> indices.buf)[k]


cdef bint holds_indices(const Py_buffer* values, Py_ssize_t length) noexcept:
    """Whether a buffer holds so many native, aligned and contiguous integers of 32 or 64 bits."""
    return values.format[0] in b"ilq" and not values.format[1] and is_packed(values) and values.shape[0] == length


cdef class SparseRows(Rows):
    cdef Py_buffer ends  # row i holds the entries from ends[i] up to ends[i + 1]
    cdef Py_buffer columns  # of the same type
    cdef Py_buffer X
    cdef bint indexed  # whether the indices can be read as they are, whatever the values' type

    def __cinit__(self, X, y, s):
        self.hold(y, s)
        PyObject_GetBuffer(X.indptr, &self.ends, PyBUF_RECORDS_RO)
        PyObject_GetBuffer(X.indices, &self.columns, PyBUF_RECORDS_RO)
        PyObject_GetBuffer(X.data, &self.X, PyBUF_RECORDS_RO)
        self.n, self.d = X.shape
        self.stored = self.X.len // self.X.itemsize
        self.height = self.tallest = SHORT if self.stored < FEW * self.n else 32
        self.indexed = (
            holds_indices(&self.ends, self.n + 1) and holds_indices(&self.columns, self.stored)
            and self.ends.itemsize == self.columns.itemsize and self.X.ndim == 1
        )
        self.readable = self.indexed and self.d > 0 and is_vector(&self.X, self.stored) and self.holds_columns()

    def __dealloc__(self):
        PyBuffer_Release(&self.ends)
        PyBuffer_Release(&self.columns)
        PyBuffer_Release(&self.X)

    cdef inline Py_ssize_t start(self, Py_ssize_t row) noexcept nogil:
        return entry(&self.ends, row)

    cdef inline Py_ssize_t column_of(self, Py_ssize_t k) noexcept nogil:
        return entry(&self.columns, k)

    cdef inline double value(self, Py_ssize_t k) noexcept nogil:
        return (<const double*> self.X.buf)[k]

    cdef inline void product(self, Tile tile, bint transposed, const double* v, double* out) noexcept nogil:
        cdef const double* values = <const double*> self.X.buf
        cdef const void* ends = <const char*> self.ends.buf + tile.first * self.ends.itemsize
        if self.ends.itemsize == 4:
            multiply_sparse(<const int32_t*> ends, <const int32_t*> self.columns.buf, values, tile, transposed, v, out)
        else:
            multiply_sparse(<const int64_t*> ends, <const int64_t*> self.columns.buf, values, tile, transposed, v, out)

    cdef void add_times(self, Tile tile, Portion ahead, const double* w, double* r) noexcept nogil:
        self.product(tile, False, w, r)

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        self.product(tile, True, g, out)

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        cdef Py_ssize_t i, k
        for i in range(tile.count):
            for k in range(self.start(tile.first + i), self.start(tile.first + i + 1)):
                add_product_exactly(r + i, low + i, self.value(k), w[self.column_of(k)], 0)

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        cdef Py_ssize_t i, j, k
        for i in range(tile.count):
            for k in range(self.start(tile.first + i), self.start(tile.first + i + 1)):
                j = self.column_of(k)
                add_product_exactly(out + j, low + j, self.value(k), g[i], g_low[i])

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t i, j, k
        for j in range(self.d):
            for i in range(tile.count):
                z[j * stride + i] = -origin[j]
        for i in range(tile.count):
            for k in range(self.start(tile.first + i), self.start(tile.first + i + 1)):
                z[self.column_of(k) * stride + i] += self.value(k)
