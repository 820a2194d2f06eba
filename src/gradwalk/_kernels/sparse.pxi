# Rows in compressed sparse row form, with no index repeated within a row.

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
    const int64_t* ends, const index* columns, const double* values, Tile tile, bint transposed,
    const double* v, double* out,
) noexcept nogil:
    """out += X·v or Xᵀ·v"""
    cdef Py_ssize_t i, j, k, end, ahead = ends[tile.next] - ends[0]
    cdef double[4] sums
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


cdef class Sparse(Rows):
    cdef const int64_t[::1] ends  # row i holds the entries from ends[i] up to ends[i + 1]
    cdef const double[::1] values
    cdef Py_buffer columns

    def __cinit__(self, const int64_t[::1] ends, columns, const double[::1] values, Py_ssize_t d, y, s):
        self.hold(y, s)
        PyObject_GetBuffer(columns, &self.columns, PyBUF_RECORDS_RO)
        self.ends, self.values = ends, values
        self.n, self.d, self.height = ends.shape[0] - 1, d, 32

    def __dealloc__(self):
        PyBuffer_Release(&self.columns)

    cdef inline Py_ssize_t column_of(self, Py_ssize_t k) noexcept nogil:
        if self.columns.itemsize == sizeof(int32_t):
            return (<const int32_t*> self.columns.buf)[k]
        return (<const int64_t*> self.columns.buf)[k]

    cdef inline void product(self, Tile tile, bint transposed, const double* v, double* out) noexcept nogil:
        cdef const int64_t* ends = &self.ends[tile.first]
        if ends[0] == ends[tile.count]:
            return
        if self.columns.itemsize == sizeof(int32_t):
            multiply_sparse(ends, <const int32_t*> self.columns.buf, &self.values[0], tile, transposed, v, out)
        else:
            multiply_sparse(ends, <const int64_t*> self.columns.buf, &self.values[0], tile, transposed, v, out)

    cdef void add_times(self, Tile tile, const double* w, double* r) noexcept nogil:
        self.product(tile, False, w, r)

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        self.product(tile, True, g, out)

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        cdef Py_ssize_t i, k
        for i in range(tile.count):
            for k in range(self.ends[tile.first + i], self.ends[tile.first + i + 1]):
                add_product_exactly(r + i, low + i, self.values[k], w[self.column_of(k)], 0)

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        cdef Py_ssize_t i, j, k
        for i in range(tile.count):
            for k in range(self.ends[tile.first + i], self.ends[tile.first + i + 1]):
                j = self.column_of(k)
                add_product_exactly(out + j, low + j, self.values[k], g[i], g_low[i])

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t i, j, k
        for j in range(self.d):
            for i in range(tile.count):
                z[j * stride + i] = -origin[j]
        for i in range(tile.count):
            for k in range(self.ends[tile.first + i], self.ends[tile.first + i + 1]):
                z[self.column_of(k) * stride + i] += self.values[k]

    def products(
        self, const double[::1] origin, bint full, int64_t[:, ::1] places, double[::1] z, double[:, ::1] out
    ):
        """Add half of ZᵀZ to `out`, which its transpose completes. If not `full`, as in Dense.squares.

        A row of Z is as sparse as a row of X, but for the few crowded columns whose origin is not zero.
        `places` (2 by d + 2) and `z` (d + 2) are working space.
        """
        cdef int64_t[::1] where = places[0], slot = places[1]
        cdef double[TILE] y_spare, s_spare
        cdef const double* y = NULL
        cdef const double* s = ONES
        cdef double a
        cdef Py_ssize_t i, j, k, used, crowded = 0, d = self.d
        with nogil:
            for j in range(d):
                if origin[j]:
                    where[crowded], slot[j] = j, crowded
                    crowded += 1
            for i in range(self.n):
                if i % TILE == 0:
                    y = column(&self.y, self.tile_at(i, TILE), y_spare)
                    s = column(&self.s, self.tile_at(i, TILE), s_spare) if self.s.buf else ONES
                for k in range(crowded):
                    z[k] = -origin[where[k]]
                used = crowded
                for k in range(self.ends[i], self.ends[i + 1]):
                    j = self.column_of(k)
                    if crowded and origin[j]:
                        z[slot[j]] += self.values[k]
                    else:
                        where[used], z[used] = j, self.values[k]
                        used += 1
                where[used], z[used] = d, y[i % TILE] - origin[d]
                where[used + 1], z[used + 1] = d + 1, 1
                for k in range(used + 2):
                    j, a = where[k], s[i % TILE] * z[k]
                    if full:
                        out[j, j] += 0.5 * a * z[k]
                        scatter(&where[k] + 1, &z[k] + 1, used + 1 - k, a, &out[j, 0], 0)
                    else:
                        out[0, j] += a
                        out[1, j] += a * z[k]
