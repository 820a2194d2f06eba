# Rows in a float32 or float64 array whose rows, or whose columns, are contiguous.

cdef inline void multiply(
    const real* x, Layout at, Tile tile, bint transposed, const double* v, double* out
) noexcept nogil:
    """out += X·v or Xᵀ·v. Short rows get their length as a constant, so that their loops unroll."""
    cdef Py_ssize_t count = tile.count, ahead = tile.next * at.row_step * sizeof(real)
    if at.wide:  # too large to prefetch whole, so look only four columns on
        ahead = 4 * at.column_step * sizeof(real)
        multiply_lines(x, Lines(at.d - 4, count, at.column_step, ahead, False), transposed, v, out)
        x += (at.d - 4) * at.column_step
        v, out = v + (not transposed) * (at.d - 4), out + transposed * (at.d - 4)
        multiply_lines(x, Lines(4, count, at.column_step, 0, False), transposed, v, out)
    elif at.row_step == 1:
        multiply_lines(x, Lines(at.d, count, at.column_step, ahead, False), transposed, v, out)
    elif at.d == at.row_step == 2:
        multiply_lines(x, Lines(count, 2, 2, ahead, True), not transposed, v, out)
    elif at.d == at.row_step == 3:
        multiply_lines(x, Lines(count, 3, 3, ahead, True), not transposed, v, out)
    else:
        multiply_lines(x, Lines(count, at.d, at.row_step, ahead, True), not transposed, v, out)


cdef inline void multiply_lines(const real* x, Lines tile, bint along, const double* v, double* out) noexcept nogil:
    if along:
        add_dots(x, tile, v, out)
    else:
        add_multiples(x, tile, v, out)


cdef class Dense(Rows):
    cdef Py_buffer X
    cdef Layout at
    cdef bint single
    cdef readonly bint readable  # whether all three arrays can be read as they are; if not, nothing may run

    def __cinit__(self, X, y, s):
        self.hold(y, s)
        PyObject_GetBuffer(X, &self.X, PyBUF_RECORDS_RO)
        if not (holds_floats(&self.X) and 1 <= self.X.ndim <= 2):
            return
        cdef Py_ssize_t size = self.X.itemsize, down = self.X.strides[0]
        cdef Py_ssize_t across = self.X.strides[1] if self.X.ndim == 2 else size
        self.n, self.d, self.single = self.X.shape[0], self.X.shape[1] if self.X.ndim == 2 else 1, size == 4
        self.readable = (
            self.d > 0 and (down == size or across == size or self.d == 1)
            and (y is None or is_column(&self.y, self.n)) and (s is None or is_column(&self.s, self.n))
        )
        self.at = Layout(self.d, down // size, across // size, down == size and TILE * self.d * size > 1 << 20)
        if down == size:  # long runs down each column matter more than a small tile
            self.height = 1024 // size if self.at.wide or 4 <= self.d <= 16 else TILE
        else:  # about 16 kB, so that it and the next one share the first cache
            self.height = max(8, min(<Py_ssize_t> TILE, 2048 // max(self.d, 1) & ~15))

    def __dealloc__(self):
        PyBuffer_Release(&self.X)

    cdef inline void product(self, Tile tile, bint transposed, const double* v, double* out) noexcept nogil:
        cdef Py_ssize_t start = tile.first * self.at.row_step
        if self.single:
            multiply(<const float*> self.X.buf + start, self.at, tile, transposed, v, out)
        else:
            multiply(<const double*> self.X.buf + start, self.at, tile, transposed, v, out)

    cdef void add_times(self, Tile tile, const double* w, double* r) noexcept nogil:
        self.product(tile, False, w, r)

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        self.product(tile, True, g, out)

    cdef Py_ssize_t fused_slope(self, Loss loss, const double* w, double b, double* out) noexcept nogil:
        cdef Py_ssize_t size = self.X.itemsize
        if self.s.buf or not (self.y.buf and self.y.itemsize == self.y.strides[0] == size):
            return 0
        if self.single:
            return narrow_slope(<const float*> self.X.buf, <const float*> self.y.buf, self.at, self.n, loss, w, b, out)
        return narrow_slope(<const double*> self.X.buf, <const double*> self.y.buf, self.at, self.n, loss, w, b, out)

    cdef inline void feature(self, Tile tile, Py_ssize_t j, double origin, double* out) noexcept nogil:
        cdef Py_ssize_t start = tile.first * self.at.row_step + j * self.at.column_step
        if self.single:
            copy_column(<const float*> self.X.buf + start, self.at.row_step, tile, origin, out)
        else:
            copy_column(<const double*> self.X.buf + start, self.at.row_step, tile, origin, out)

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.d):
            self.feature(tile, j, origin[j], z + j * stride)

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        cdef double[TILE] x
        cdef double by
        cdef Py_ssize_t i, j
        for j in range(self.d):
            self.feature(tile, j, 0, x)
            by = w[j]
            for i in range(tile.count):
                add_product_exactly(r + i, low + i, x[i], by, 0)

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        cdef double[TILE] x
        cdef Py_ssize_t j
        for j in range(self.d):
            self.feature(tile, j, 0, x)
            add_dot_exactly(out + j, low + j, x, g, g_low, tile.count)

    def squares(self, const double[::1] origin, double[:, ::1] out):
        """Add the last row of ZᵀZ to out[0], and its diagonal to out[1]."""
        cdef double[TILE] x, weighted, spare
        cdef const double* s
        cdef const double* y
        cdef Py_ssize_t i, j
        cdef Tile tile = self.tile_at(0, TILE if self.at.row_step == 1 else STAGE)
        with nogil:
            while tile.count > 0:
                s = column(&self.s, tile, spare) if self.s.buf else ONES
                for j in range(self.d + 1):
                    if j < self.d:
                        self.feature(tile, j, origin[j], x)
                    else:
                        y = column(&self.y, tile, weighted)
                        copy_column(y, 1, tile, origin[j], x)
                    for i in range(tile.count):
                        weighted[i] = s[i] * x[i]
                    out[0, j] += dot(weighted, ONES, tile.count)
                    out[1, j] += dot(weighted, x, tile.count)
                out[0, self.d + 1] += dot(s, ONES, tile.count)
                tile = self.tile_at(tile.first + tile.count, tile.count)

    def products(self, const double[::1] origin, double[:, ::1] z, double[:, ::1] out):
        """out = ZᵀZ, padded to a multiple of 3. It and the working space z start at zero."""
        cdef Py_ssize_t i, j, length, stride = z.shape[1], size = out.shape[0]
        cdef Py_ssize_t row_bytes = self.X.strides[0]
        cdef Tile tile = self.tile_at(0, stride - 8)
        with nogil:
            while tile.count > 0:
                self.stage_tile(tile, &origin[0], &z[0, 0], stride)
                length = (tile.count + LANES - 1) // LANES * LANES
                for i in range(tile.count, length):
                    for j in range(size):
                        z[j, i] = 0
                tile = self.tile_at(tile.first + tile.count, tile.count)
                add_products(
                    &z[0, 0], size, length, stride, &out[0, 0],
                    <const char*> self.X.buf + tile.first * row_bytes, tile.count * row_bytes,
                )
            for i in range(size):
                for j in range(i):
                    out[i, j] = out[j, i]
