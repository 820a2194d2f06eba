# The passes over a block of rows, written once for every kind of storage.
# Each goes tile by tile, so that X comes from memory once and is used again from the cache.

cdef double[TILE] ONES
cdef double[TILE] NOUGHTS
for _row in range(TILE):
    ONES[_row] = 1


cdef bint holds_floats(const Py_buffer* values) noexcept:
    """Native, aligned float32 or float64. NumPy prefixes the format of any other kind."""
    return values.format[0] in b"fd" and not values.format[1]


cdef bint is_column(const Py_buffer* values, Py_ssize_t length) noexcept:
    return holds_floats(values) and values.ndim == 1 and values.shape[0] == length


cdef const double* column(const Py_buffer* values, Tile tile, double* spare) noexcept nogil:
    """A tile of y or s as padded doubles, in place where possible. NULL if there is no such column."""
    if not values.buf:
        return NULL
    cdef Py_ssize_t step = values.strides[0]
    cdef const char* start = <const char*> values.buf + tile.first * step
    if step == values.itemsize == sizeof(double) and tile.count % (2 * LANES) == 0:
        return <const double*> start
    if values.itemsize == sizeof(double):
        copy_column(<const double*> start, step // <Py_ssize_t> sizeof(double), tile, 0, spare)
    else:
        copy_column(<const float*> start, step // <Py_ssize_t> sizeof(float), tile, 0, spare)
    pad(spare, tile.count)
    return spare


cdef class Rows:
    """n rows of d features, with targets y and sample weights s where given. Subclasses know the storage.

    The passes that need more than a line's residuals see each row as z = √s·([x, y] − origin, 1).
    """

    cdef readonly Py_ssize_t n, d
    cdef Py_ssize_t height  # rows in a tile
    cdef Py_buffer y, s

    cdef int hold(self, y, s) except -1:
        if y is not None:
            PyObject_GetBuffer(y, &self.y, PyBUF_RECORDS_RO)
        if s is not None:
            PyObject_GetBuffer(s, &self.s, PyBUF_RECORDS_RO)
        return 0

    def __dealloc__(self):
        PyBuffer_Release(&self.y)
        PyBuffer_Release(&self.s)

    cdef void add_times(self, Tile tile, const double* w, double* r) noexcept nogil:
        """r += X·w"""

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        """out += Xᵀ·g"""

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        """r + low += X·w"""

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        """out + low += Xᵀ·(g + g_low)"""

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        """z[j·stride + i] = X[i, j] − origin[j]"""

    cdef Py_ssize_t fused_slope(self, Loss loss, const double* w, double b, double* out) noexcept nogil:
        """Start a `slope` by a shortcut, if this storage has one. Returns how many rows that covered."""
        return 0

    cdef inline Tile tile_at(self, Py_ssize_t first, Py_ssize_t height) noexcept nogil:
        return Tile(first, min(height, self.n - first), height if first + 2 * height <= self.n else 0)

    cdef inline void predict_tile(self, Tile tile, const double* w, double b, double* r) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.count):
            r[i] = b
        self.add_times(tile, w, r)

    cdef void slope_into(self, Loss loss, const double* w, double b, bint gradient, double* out) noexcept nogil:
        cdef double[TILE] r, y_spare, s_spare
        cdef const double* y
        cdef const double* s
        cdef Py_ssize_t j
        for j in range(self.d + 3):
            out[j] = 0
        cdef Tile tile = self.tile_at(self.fused_slope(loss, w, b, out), self.height)
        while tile.count > 0:
            self.predict_tile(tile, w, b, r)
            pad(r, tile.count)
            y = column(&self.y, tile, y_spare) if self.y.buf else NOUGHTS
            s = column(&self.s, tile, s_spare)
            apply_loss(loss, y, s, tile.count, tile.next * sizeof(double), r, out + self.d)
            out[self.d + 2] += total_weight(s, tile.count) if s else tile.count
            if gradient:
                self.add_transposed(tile, r, out)
            tile = self.tile_at(tile.first + tile.count, self.height)

    cdef void mean_slope_into(self, Loss loss, const double* w, double b, bint gradient, double* out) noexcept nogil:
        cdef Py_ssize_t j
        self.slope_into(loss, w, b, gradient, out)
        for j in range(self.d + 2):
            out[j] /= out[self.d + 2]

    cdef void stage_tile(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        cdef double[TILE] spare
        cdef double* root = z + (self.d + 1) * stride
        cdef const double* values = column(&self.y, tile, spare)
        cdef Py_ssize_t i, j
        self.copy_shifted(tile, origin, z, stride)
        for i in range(tile.count):
            z[self.d * stride + i] = values[i] - origin[self.d]
        values = column(&self.s, tile, spare)
        for i in range(tile.count):
            root[i] = sqrt(values[i]) if values else 1
        if values:
            for j in range(self.d + 1):
                for i in range(tile.count):
                    z[j * stride + i] *= root[i]

    def slope(self, Loss loss, const double[::1] w, double b, bint gradient, double[::1] out):
        """out = Σ s·(ℓ′·x, ℓ′, ℓ, 1): the gradient for w and for b, the loss, and the total weight."""
        with nogil:
            self.slope_into(loss, &w[0], b, gradient, &out[0])

    def residuals(self, const double[::1] w, double b, double[::1] out):
        """out = X·w + b, less y if there is one. Returns whether all are finite."""
        return self.residuals_into(&w[0], b, out)

    cdef bint residuals_into(self, const double* w, double b, double[::1] out) noexcept:
        cdef double[TILE] spare
        cdef const double* y
        cdef double poison = 0
        cdef Py_ssize_t i
        cdef Tile tile = self.tile_at(0, self.height)
        with nogil:
            while tile.count > 0:
                self.predict_tile(tile, w, b, &out[tile.first])
                y = column(&self.y, tile, spare)
                for i in range(tile.count if y else 0):
                    out[tile.first + i] -= y[i]
                poison += dot(&out[tile.first], NOUGHTS, tile.count)
                tile = self.tile_at(tile.first + tile.count, self.height)
        return poison == 0

    def exact_slope(self, const double[::1] w, double b, double[:, ::1] out):
        """Like `slope` with ℓ′ = r and ℓ = r², in double-double: out[0] + out[1], which start at zero."""
        cdef double[TILE] r, r_low, g, g_low, y_spare, s_spare
        cdef const double* y
        cdef const double* s
        cdef double rounding
        cdef Py_ssize_t i, d = self.d
        cdef Tile tile = self.tile_at(0, TILE)
        with nogil:
            while tile.count > 0:
                y = column(&self.y, tile, y_spare)
                s = column(&self.s, tile, s_spare) if self.s.buf else ONES
                for i in range(tile.count):
                    r[i], r_low[i], g[i], g_low[i] = b, 0, 0, 0
                    add_exactly(r + i, r_low + i, -y[i])
                self.add_times_exactly(tile, &w[0], r, r_low)
                for i in range(tile.count):
                    rounding, r_low[i] = r_low[i], 0
                    add_exactly(r + i, r_low + i, rounding)
                    add_product_exactly(g + i, g_low + i, s[i], r[i], r_low[i])
                self.add_transposed_exactly(tile, g, g_low, &out[0, 0], &out[1, 0])
                add_dot_exactly(&out[0, d], &out[1, d], ONES, g, g_low, tile.count)
                add_exactly(&out[0, d + 1], &out[1, d + 1], dot(g, r, tile.count))
                add_exactly(&out[0, d + 2], &out[1, d + 2], dot(s, ONES, tile.count))
                tile = self.tile_at(tile.first + tile.count, TILE)

    def stage(self, Py_ssize_t first, Py_ssize_t count, const double[::1] origin, double[:, ::1] out):
        """Write z for `count` rows, as the columns of `out`."""
        cdef Py_ssize_t done = 0
        with nogil:
            while done < count:
                self.stage_tile(
                    self.tile_at(first + done, min(<Py_ssize_t> STAGE, count - done)),
                    &origin[0], &out[0, done], out.shape[1],
                )
                done += STAGE

    def typical(self, double[:, ::1] work):
        """work[0] = the median of three rows of [x, y]: near the mean, and exact for a constant column."""
        cdef double[2 * LANES] spare
        cdef Py_ssize_t j, k
        cdef Tile row
        for k in range(1, 4):
            row = Tile((self.n - 1) * (k - 1) // 2, 1, 0)
            self.copy_shifted(row, &work[0, 0], &work[k, 0], 1)
            work[k, self.d] = column(&self.y, row, spare)[0]
        for j in range(self.d + 1):
            work[0, j] = max(min(work[1, j], work[2, j]), min(max(work[1, j], work[2, j]), work[3, j]))
