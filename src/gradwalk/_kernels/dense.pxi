# Rows in a float32 or float64 array whose rows, or whose columns, are contiguous.

cdef enum:
    CACHED = 1 << 21  # bytes that two cores keep in their second caches


cdef inline void multiply(
    const real* x, Lines lines, Fetch fetch, bint along, const double* v, double* out
) noexcept nogil:
    """out += the lines' dot products with v if `along`; else their multiples by v."""
    if along and lines.length == 1:
        add_short_dots(x, lines, 1, fetch, v, out)
    elif along and lines.length == 2:
        add_short_dots(x, lines, 2, fetch, v, out)
    elif along and lines.length == 3:
        add_short_dots(x, lines, 3, fetch, v, out)
    elif along:
        add_dots(x, lines, fetch, v, out)
    else:
        add_multiples(x, lines, fetch, v, out)


cdef class DenseRows(Rows):
    cdef Py_buffer X
    cdef Strides at
    cdef bint single

    def __cinit__(self, X, y, s):
        self.hold(y, s)
        PyObject_GetBuffer(X, &self.X, PyBUF_RECORDS_RO)
        if not (holds_floats(&self.X) and 1 <= self.X.ndim <= 2):
            return
        cdef Py_ssize_t size = self.X.itemsize, down = self.X.strides[0]
        cdef Py_ssize_t across = self.X.strides[1] if self.X.ndim == 2 else size
        self.n, self.d, self.single = self.X.shape[0], self.X.shape[1] if self.X.ndim == 2 else 1, size == 4
        self.readable = self.d > 0 and (down == size or across == size or self.d == 1) and self.holds_columns()
        self.at, self.stored = Strides(self.d, down // size, across // size), self.n * self.d
        if down == size:  # memory serves runs of under 2 kB slowly
            self.height, self.tallest = 2048 // size, TILE
        else:  # about 16 kB, so that it and the next one share the first cache
            self.height = self.tallest = max(16, min(<Py_ssize_t> SHORT, 16384 // size // max(self.d, 1) & ~15))

    def __dealloc__(self):
        PyBuffer_Release(&self.X)

    cdef inline Lines lines(self, Tile tile, Py_ssize_t d) noexcept nogil:
        """A tile's first d columns, as lines that run the way memory does."""
        cdef Lines lines = Lines(tile.count, d, self.at.row_step, tile.count)
        if self.at.row_step == 1:
            lines = Lines(d, tile.count, self.at.column_step, d)
        if lines.length % LANES and lines.stride <= 0:
            lines.roomy = 0
        elif lines.length % LANES and tile.first + tile.count + LANES > self.n:
            lines.roomy = max(0, lines.count - (LANES - 2) // lines.stride - 1)
        return lines

    cdef inline Fetch fetch(self, const char* x, Tile tile, Lines lines, Portion portion) noexcept nogil:
        """What to prefetch during one product on the tile at x. It changes the time, and never the result."""
        cdef Py_ssize_t size = self.X.itemsize, line = lines.stride * size, parts = 1 if portion == WHOLE else 2
        cdef Py_ssize_t ahead = tile.next * self.X.strides[0], step
        cdef bint by_columns = self.at.row_step == 1, one_stream = not by_columns and 0 < lines.stride <= self.d + 8
        if self.stored * size < CACHED:
            return nothing()
        if portion == WHOLE and lines.length > 128 and not (self.single or one_stream):
            return nothing()  # on long runs, read once, the processor's own guesses do better
        if by_columns and self.d * size * tile.count > CACHED // 4:  # no room for another tile: take the next columns
            return Fetch(x + GROUP * line, line, LANES * size, line, GROUP, lines.count - 2 * GROUP + 1)
        if not one_stream:
            ahead += (portion == SECOND_HALF) * GROUP // 2 * line
            return Fetch(x + ahead, line, LANES * size, line, GROUP // parts, lines.count if tile.next else 0)
        # Rows that follow each other go as one stream, which memory serves fastest.
        step = GROUP * line // parts // ((lines.length + LANES - 1) // LANES)
        ahead += (portion == SECOND_HALF) * tile.count * line // 2
        return Fetch(x + ahead, line // parts, step, 64, (step + 63) // 64, tile.next)

    cdef Upcoming upcoming(self, Tile tile) noexcept nogil:
        cdef Py_ssize_t down = self.X.strides[0]
        return Upcoming(<const char*> self.X.buf + (tile.first + tile.count) * down, tile.next * down)

    cdef void product(self, Tile tile, bint transposed, Portion ahead, const double* v, double* out) noexcept nogil:
        cdef const char* start = <const char*> self.X.buf + tile.first * self.X.strides[0]
        cdef Lines lines = self.lines(tile, self.d)
        cdef Fetch fetch = self.fetch(start, tile, lines, ahead)
        cdef bint along = transposed == (self.at.row_step == 1)
        if self.single:
            multiply(<const float*> start, lines, fetch, along, v, out)
        else:
            multiply(<const double*> start, lines, fetch, along, v, out)

    cdef void add_times(self, Tile tile, Portion ahead, const double* w, double* r) noexcept nogil:
        self.product(tile, False, ahead, w, r)

    cdef void add_transposed(self, Tile tile, const double* g, double* out) noexcept nogil:
        self.product(tile, True, SECOND_HALF, g, out)

    cdef Py_ssize_t fused_sums(self, Py_ssize_t first, Py_ssize_t stop, LossQuery query, double* out) noexcept nogil:
        cdef Py_ssize_t size = self.X.itemsize, start = first * self.at.row_step, n = stop - first
        if self.s.buf or not (self.y.buf and self.y.itemsize == self.y.strides[0] == size):
            return first
        if self.single:
            n = narrow_loss_sums(<float*> self.X.buf + start, <float*> self.y.buf + first, self.at, n, query, out)
        else:
            n = narrow_loss_sums(<double*> self.X.buf + start, <double*> self.y.buf + first, self.at, n, query, out)
        return first + n

    cdef inline void feature(self, Tile tile, Py_ssize_t j, double origin, double* out) noexcept nogil:
        cdef Py_ssize_t start = tile.first * self.at.row_step + j * self.at.column_step
        if self.single:
            copy_column(<const float*> self.X.buf + start, self.at.row_step, tile, origin, out)
        else:
            copy_column(<const double*> self.X.buf + start, self.at.row_step, tile, origin, out)

    cdef Py_ssize_t count_outside(self, Tile tile, Py_ssize_t j, double low, double high) noexcept nogil:
        """How many of a tile's values of feature j lie outside a range."""
        cdef double[TILE] spare
        cdef const double* x = spare
        cdef Py_ssize_t i, count = 0
        if self.at.row_step == 1 and not self.single:
            x = <const double*> self.X.buf + tile.first + j * self.at.column_step
        else:
            self.feature(tile, j, 0, spare)
        for i in range(tile.count):
            count += (x[i] < low) + (x[i] > high)
        return count

    cdef void features(
        self, Tile tile, Py_ssize_t first, Py_ssize_t count, const double* origin, double* z, Py_ssize_t stride
    ) noexcept nogil:
        cdef Py_ssize_t j, start = tile.first * self.at.row_step + first
        if self.at.row_step == 1 or self.d == 1:
            for j in range(count):
                self.feature(tile, first + j, origin[j], z + j * stride)
        elif self.single:
            copy_transposed(<const float*> self.X.buf + start, self.lines(tile, count), origin, z, stride)
        else:
            copy_transposed(<const double*> self.X.buf + start, self.lines(tile, count), origin, z, stride)

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        self.features(tile, 0, self.d, origin, z, stride)

    cdef void add_times_exactly(self, Tile tile, const double* w, double* r, double* low) noexcept nogil:
        cdef double[GROUP * SHORT + 8] z
        cdef const double* x
        cdef double by
        cdef Py_ssize_t i, j
        for j in range(self.d):
            x, by = self.in_turn(tile, j, NULL, aligned(z)), w[j]
            for i in range(tile.count):
                add_product_exactly(r + i, low + i, x[i], by, 0)

    cdef void add_transposed_exactly(
        self, Tile tile, const double* g, const double* g_low, double* out, double* low
    ) noexcept nogil:
        cdef double[GROUP * SHORT + 8] z
        cdef Py_ssize_t j
        for j in range(self.d):
            add_dot_exactly(out + j, low + j, self.in_turn(tile, j, NULL, aligned(z)), g, g_low, tile.count)
