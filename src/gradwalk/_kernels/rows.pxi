# A block of rows, and what any kind of storage must be able to do with one tile of it.

cdef double[TILE] ONES
cdef double[TILE] NOUGHTS
for _row in range(TILE):
    ONES[_row] = 1


cdef bint holds_floats(const Py_buffer* values) noexcept:
    """Whether a buffer holds native, aligned float32 or float64. NumPy prefixes the format of any other kind."""
    return values.format[0] in b"fd" and not values.format[1]


cdef bint is_column(const Py_buffer* values, Py_ssize_t length) noexcept:
    return holds_floats(values) and values.ndim == 1 and values.shape[0] == length


cdef bint is_packed(const Py_buffer* values) noexcept:
    return values.ndim == 1 and (values.strides[0] == values.itemsize or values.shape[0] < 2)


cdef bint is_vector(const Py_buffer* values, Py_ssize_t length) noexcept:
    return is_column(values, length) and values.itemsize == sizeof(double) and is_packed(values)


cdef inline void copy_any(const Py_buffer* values, Tile tile, double origin, double* out) noexcept nogil:
    cdef Py_ssize_t step = values.strides[0]
    cdef const char* start = <const char*> values.buf + tile.first * step
    if values.itemsize == sizeof(double):
        copy_column(<const double*> start, step // <Py_ssize_t> sizeof(double), tile, origin, out)
    else:
        copy_column(<const float*> start, step // <Py_ssize_t> sizeof(float), tile, origin, out)


cdef const double* column(const Py_buffer* values, Tile tile, double* spare) noexcept nogil:
    """A tile of y or s as padded doubles, in place where possible. NULL if there is no such column."""
    if not values.buf:
        return NULL
    if values.strides[0] == values.itemsize == sizeof(double) and tile.count % (2 * LANES) == 0:
        return <const double*> values.buf + tile.first
    copy_any(values, tile, 0, spare)
    pad(spare, tile.count)
    return spare


cdef struct LossQuery:  # where a gradient is to be measured
    Loss loss
    const double* w
    double b
    bint gradient  # if not, the weights' part of the gradient may be left out

cdef struct Upcoming:  # what is left to prefetch of the next tile
    const char* start
    Py_ssize_t bytes

cdef enum Portion:  # how much of the next tile to prefetch. Two products on each tile keep memory busy through both
    FIRST_HALF, SECOND_HALF, WHOLE


cdef inline void fetch_a_little(Upcoming* next) noexcept nogil:
    if next.bytes > 0:
        prefetch(next.start, 0)
        next.start, next.bytes = next.start + 8 * LANES, next.bytes - 8 * LANES


cdef class Rows:
    """n rows of d features, with targets y and sample weights s where given. Subclasses know the storage."""

    cdef readonly Py_ssize_t n, d
    cdef readonly bint readable  # whether all the arrays can be read as they are; if not, nothing may run
    cdef public Py_ssize_t threads  # that a pass may use
    cdef Py_ssize_t stored  # numbers in X
    cdef Py_ssize_t height, tallest  # rows in a tile that is used twice, and in one that is used once
    cdef Py_buffer y, s

    cdef int hold(self, y, s) except -1:
        if y is not None:
            PyObject_GetBuffer(y, &self.y, PyBUF_RECORDS_RO)
        if s is not None:
            PyObject_GetBuffer(s, &self.s, PyBUF_RECORDS_RO)
        return 0

    cdef bint holds_columns(self) noexcept:
        return (not self.y.format or is_column(&self.y, self.n)) and (not self.s.format or is_column(&self.s, self.n))

    def __dealloc__(self):
        PyBuffer_Release(&self.y)
        PyBuffer_Release(&self.s)

    cdef void add_times(self, Tile tile, Portion ahead, const double* w, double* r) noexcept nogil:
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

    cdef void features(
        self, Tile tile, Py_ssize_t first, Py_ssize_t count, const double* origin, double* z, Py_ssize_t stride
    ) noexcept nogil:
        """`copy_shifted` for `count` columns, given their origins. It is only for rows that are all numbers."""

    cdef inline double* in_turn(self, Tile tile, Py_ssize_t j, const double* origin, double* z) noexcept nogil:
        """Column j, less its origin, when asked for each in turn. z holds a group of them."""
        if j % GROUP == 0:
            self.features(tile, j, min(<Py_ssize_t> GROUP, self.d - j), origin + j if origin else NOUGHTS, z, SHORT)
        return z + j % GROUP * SHORT

    cdef Upcoming upcoming(self, Tile tile) noexcept nogil:
        """What to prefetch of the tile after this one."""
        return Upcoming(NULL, 0)

    cdef Py_ssize_t fused_sums(self, Py_ssize_t first, Py_ssize_t stop, LossQuery query, double* out) noexcept nogil:
        """Start a gradient by a shortcut, if this storage has one. Returns the first row that is left."""
        return first

    cdef inline Tile tile_at(self, Py_ssize_t first, Py_ssize_t height, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t count = min(height, stop - first)
        return Tile(first, count, count if first + 2 * count <= self.n else 0)

    cdef inline Tile tall_tile_at(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """As many whole tiles as may go together, or the part of one that is left."""
        cdef Py_ssize_t whole = (stop - first) // self.height * self.height
        return self.tile_at(first, self.tallest, first + whole if whole else stop)

    cdef inline const double* weights(self, Tile tile, double* spare) noexcept nogil:
        """A tile's sample weights, which are ones if none were given."""
        return column(&self.s, tile, spare) if self.s.buf else ONES

    cdef inline void predict(self, Tile tile, Portion ahead, const double* w, double b, double* r) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(tile.count):
            r[i] = b
        self.add_times(tile, ahead, w, r)

    cdef void pack(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        """Write each row's √s·([x, y] − origin, 1) as a column of z."""
        cdef double[SHORT] spare
        cdef double* root = z + (self.d + 1) * stride
        cdef const double* values = column(&self.s, tile, spare)
        cdef Py_ssize_t i, j, d = self.d
        self.copy_shifted(tile, origin, z, stride)
        copy_any(&self.y, tile, origin[d], z + d * stride)
        for i in range(tile.count):
            root[i] = sqrt(values[i]) if values else 1
        if values:
            for j in range(d + 1):
                for i in range(tile.count):
                    z[j * stride + i] *= root[i]
