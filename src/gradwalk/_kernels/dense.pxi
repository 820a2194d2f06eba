# Rows in a float32 or float64 array whose rows, or whose columns, are contiguous.

cdef struct Layout:
    Py_ssize_t d, row_step, column_step  # steps count numbers; one of the two is 1


cdef inline void multiply(
    const real* x, Layout at, Py_ssize_t count, bint transposed, const double* v, double* out
) noexcept nogil:
    """out += X·v or Xᵀ·v. Short rows get their length as a constant, so that their loops unroll."""
    if at.row_step == 1:
        multiply_lines(x, at.d, count, at.column_step, count * sizeof(real), transposed, v, out)
        return
    cdef Py_ssize_t ahead = count * at.row_step * sizeof(real)
    if at.d == 2:
        multiply_lines(x, count, 2, at.row_step, ahead, not transposed, v, out)
    elif at.d == 3:
        multiply_lines(x, count, 3, at.row_step, ahead, not transposed, v, out)
    else:
        multiply_lines(x, count, at.d, at.row_step, ahead, not transposed, v, out)


cdef inline void multiply_lines(
    const real* x, Py_ssize_t count, Py_ssize_t length, Py_ssize_t stride, Py_ssize_t ahead,
    bint along, const double* v, double* out,
) noexcept nogil:
    if along:
        add_dots(x, count, length, stride, ahead, v, out)
    else:
        add_multiples(x, count, length, stride, ahead, v, out)


cdef inline void copy_column(
    const real* x, Py_ssize_t step, Py_ssize_t count, double origin, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if step == 1:
        for i in range(count):
            out[i] = x[i] - origin
        for i in range(0, count, 8):
            prefetch(x + i, count * sizeof(real))
    else:
        for i in range(count):
            out[i] = x[i * step] - origin


cdef class Dense(Rows):
    cdef Py_buffer X
    cdef Layout at
    cdef bint single

    def __cinit__(self, X, y, s):
        self.hold(y, s)
        PyObject_GetBuffer(X, &self.X, PyBUF_STRIDES)
        self.n, self.d, self.single = self.X.shape[0], self.X.shape[1], self.X.itemsize == sizeof(float)
        self.at = Layout(self.d, self.X.strides[0] // self.X.itemsize, self.X.strides[1] // self.X.itemsize)
        # In C order a tile of about 8 kB stays in the first cache beside the next one. In Fortran order,
        # long runs down each column matter more.
        self.height = TILE if self.at.row_step == 1 else max(4, min(<Py_ssize_t> TILE, 1024 // self.d & ~15))

    def __dealloc__(self):
        PyBuffer_Release(&self.X)

    cdef inline void product(self, Tile tile, bint transposed, const double* v, double* out) noexcept nogil:
        cdef Py_ssize_t start = tile.first * self.at.row_step
        if self.single:
            multiply(<const float*> self.X.buf + start, self.at, tile.count, transposed, v, out)
        else:
            multiply(<const double*> self.X.buf + start, self.at, tile.count, transposed, v, out)

    cdef void add_times(self, Tile tile, const double* w, double* r) noexcept nogil:
        self.product(tile, False, w, r)

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        self.product(tile, True, g, out)

    cdef inline void feature(self, Tile tile, Py_ssize_t j, double origin, double* out) noexcept nogil:
        cdef Py_ssize_t start = tile.first * self.at.row_step + j * self.at.column_step
        if self.single:
            copy_column(<const float*> self.X.buf + start, self.at.row_step, tile.count, origin, out)
        else:
            copy_column(<const double*> self.X.buf + start, self.at.row_step, tile.count, origin, out)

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
                        copy_column(y, 1, tile.count, origin[j], x)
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
