# A slab is the next few thousand rows of an epoch, copied side by side as doubles and standardized on the way.
# Updates then read only the cache, whatever the storage, and another thread can do all the waiting for memory.

from libc.stdint cimport uint64_t

cdef enum:
    SLAB_NUMBERS = 1 << 15  # two slabs fit the second cache, and one takes far longer to use than to hand over
    LINES_AHEAD = 96  # cache lines prefetched: about what arrives during one trip to memory
    ROWS_AHEAD = 16  # the same for rows of entries

cdef struct Slab:
    Py_ssize_t count  # rows
    double* y
    double* s  # over the mean weight
    double* values  # dense rows, `width` apart; or entries
    # Only for entries, which are scaled but not centred. Row i has those from ends[i] up to ends[i + 1].
    Py_ssize_t* ends
    int64_t* columns
    double* overlap  # each row's dot product with the shift that would centre it

cdef struct Entries:  # a sparse vector
    int64_t* columns
    double* values
    Py_ssize_t count

cdef struct Visit:  # the rows still to come: order[first:stop], or with no order those numbers themselves
    const int64_t* order
    Py_ssize_t first, stop


cdef inline Entries entries_of(const Slab* slab, Py_ssize_t i) noexcept nogil:
    return Entries(slab.columns + slab.ends[i], slab.values + slab.ends[i], slab.ends[i + 1] - slab.ends[i])


cdef inline double sparse_dot(Entries x, const double* v) noexcept nogil:
    cdef double even = 0, odd = 0  # two sums halve the wait for the adder
    cdef Py_ssize_t k
    for k in range(0, x.count - 1, 2):
        even += x.values[k] * v[x.columns[k]]
        odd += x.values[k + 1] * v[x.columns[k + 1]]
    if x.count % 2:
        even += x.values[x.count - 1] * v[x.columns[x.count - 1]]
    return even + odd


cdef inline Py_ssize_t row_at(Visit visit, Py_ssize_t i) noexcept nogil:
    """The ith to come; or the last, for prefetching that would run past it."""
    i = min(visit.first + i, visit.stop - 1)
    return visit.order[i] if visit.order else i


cdef inline const char* address(const Py_buffer* values, Py_ssize_t row) noexcept nogil:
    return <const char*> values.buf + row * values.strides[0]


cdef inline double number_at(const Py_buffer* values, Py_ssize_t row) noexcept nogil:
    cdef const char* place = address(values, row)
    return (<const double*> place)[0] if values.itemsize == sizeof(double) else (<const float*> place)[0]


cdef inline void prefetch_run(const void* start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((<Py_ssize_t> (<size_t> start % 64) + size + 63) // 64):
        prefetch(start, 64 * line)


cdef inline void gather_column(const Py_buffer* values, Visit visit, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if visit.order:
            prefetch(address(values, row_at(visit, i + LINES_AHEAD)), 0)
        out[i] = number_at(values, row_at(visit, i))


cdef inline void gather_dense(
    const real* x, Strides at, Visit visit, Py_ssize_t count, const double* centre, const double* factor,
    double* z, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t i, j, size = at.d * sizeof(real)
    cdef bint packed = at.column_step == 1 or at.d == 1
    cdef Py_ssize_t ahead = 1 + LINES_AHEAD // (size // 64 + 1 if packed else at.d)
    cdef const real* row
    cdef lanes numbers
    for i in range(count):
        row = x + row_at(visit, i + ahead) * at.row_step
        if packed:
            prefetch_run(row, min(size, 64 * LINES_AHEAD))
        elif visit.order:
            for j in range(at.d):
                prefetch(row + j * at.column_step, 0)
        row = x + row_at(visit, i) * at.row_step
        j = 0
        while packed and j + LANES <= at.d:
            numbers = load(row + j)
            store(z + j, (numbers - load(centre + j)) * load(factor + j) if centre else numbers)
            j += LANES
        while j < at.d:
            z[j] = (row[j * at.column_step] - centre[j]) * factor[j] if centre else row[j * at.column_step]
            j += 1
        z += width


cdef inline void gather_sparse(
    const index* ends, const index* columns, const double* values, Visit visit, Py_ssize_t room, Slab* slab
) noexcept nogil:
    """As many of the slab's `count` rows as have room for their entries."""
    cdef Py_ssize_t i, k, row, first, length, used = 0
    cdef int64_t* columns_out = slab.columns
    cdef double* values_out = slab.values
    for i in range(slab.count):
        if visit.order:
            prefetch(ends + row_at(visit, i + 2 * ROWS_AHEAD), 0)
            row = row_at(visit, i + ROWS_AHEAD)
            length = min(ends[row + 1] - ends[row], <Py_ssize_t> LINES_AHEAD)
            prefetch_run(columns + ends[row], length * sizeof(index))
            prefetch_run(values + ends[row], length * sizeof(double))
        row = row_at(visit, i)
        first, length = ends[row], ends[row + 1] - ends[row]
        if used + length > room:
            slab.count = i
            return
        for k in range(length):
            columns_out[used + k] = columns[first + k]
            values_out[used + k] = values[first + k]
        used += length
        slab.ends[i + 1] = used


cdef void scale_entries(Slab* slab, const double* factor, const double* shift) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double overlap
    for i in range(slab.count):
        overlap = 0
        for k in range(slab.ends[i], slab.ends[i + 1]):
            slab.values[k] *= factor[slab.columns[k]]
            overlap += slab.values[k] * shift[slab.columns[k]]
        slab.overlap[i] = overlap


cdef class Gatherer(Buffers):
    """Two slabs, and how to fill one from a block of rows."""

    cdef Rows rows
    cdef Scaling scaling  # or None
    cdef double mean_weight
    cdef readonly bint dense  # or else the slabs hold entries
    cdef Py_ssize_t width  # of a dense row in a slab: whole registers, padded with zeros
    cdef Py_ssize_t height, room  # the most rows in a slab, and the most numbers
    cdef Slab[2] slabs
    cdef Visit visit

    def __cinit__(self, Rows rows, Scaling scaling, double mean_weight):
        cdef Slab* slab
        self.rows, self.scaling, self.mean_weight = rows, scaling, mean_weight
        self.dense = isinstance(rows, DenseRows)
        if not (self.dense or isinstance(rows, SparseRows)):
            raise TypeError("mini-batches cannot read this kind of rows")
        if self.dense:
            self.width = round_up(rows.d, LANES)
            self.height = min(rows.n, max(SLAB_NUMBERS // self.width, <Py_ssize_t> GROUP))
            self.room = (self.height + 1) * self.width  # `descend_row_by_row` looks one row ahead
        else:
            self.height = min(rows.n, <Py_ssize_t> SLAB_NUMBERS // 8)
            self.room = min(rows.n * rows.d, max(<Py_ssize_t> SLAB_NUMBERS // 2, rows.d))
        for k in range(2):
            slab = &self.slabs[k]
            slab.y, slab.s, slab.values = self.zeros(self.height), self.zeros(self.height), self.zeros(self.room)
            for i in range(self.height):
                slab.s[i] = 1
            if not self.dense:
                slab.ends = <Py_ssize_t*> self.zeros(self.height + 1)
                slab.columns = <int64_t*> self.zeros(self.room)
                slab.overlap = self.zeros(self.height)

    cdef void fill(self, Slab* slab) noexcept nogil:
        cdef Py_ssize_t i
        slab.count = min(self.height, self.visit.stop - self.visit.first)
        if self.dense:
            self.fill_dense(<DenseRows> self.rows, slab)
        else:
            self.fill_sparse(<SparseRows> self.rows, slab)
        if self.scaling is not None and not self.dense:
            scale_entries(slab, &self.scaling.factor[0], self.scaling.shift)
        gather_column(&self.rows.y, self.visit, slab.count, slab.y)
        if self.rows.s.buf:
            gather_column(&self.rows.s, self.visit, slab.count, slab.s)
            for i in range(slab.count):
                slab.s[i] /= self.mean_weight
        self.visit.first += slab.count

    cdef void fill_dense(self, DenseRows rows, Slab* slab) noexcept nogil:
        cdef const double* centre = NULL
        cdef const double* factor = NULL
        if self.scaling is not None:
            centre, factor = &self.scaling.centre[0], &self.scaling.factor[0]
        if rows.single:
            gather_dense(<float*> rows.X.buf, rows.at, self.visit, slab.count, centre, factor, slab.values, self.width)
        else:
            gather_dense(<double*> rows.X.buf, rows.at, self.visit, slab.count, centre, factor, slab.values, self.width)

    cdef void fill_sparse(self, SparseRows rows, Slab* slab) noexcept nogil:
        cdef const double* values = <double*> rows.X.buf
        if rows.ends.itemsize == 4:
            gather_sparse(<int32_t*> rows.ends.buf, <int32_t*> rows.columns.buf, values, self.visit, self.room, slab)
        else:
            gather_sparse(<int64_t*> rows.ends.buf, <int64_t*> rows.columns.buf, values, self.visit, self.room, slab)

    cdef double square_length(self, const Slab* slab, Py_ssize_t i) noexcept nogil:
        """‖z‖² of a row."""
        if self.dense:
            return dot(slab.values + i * self.width, slab.values + i * self.width, self.width)
        cdef Entries x = entries_of(slab, i)
        cdef double square = dot(x.values, x.values, x.count)
        return square if self.scaling is None else square - 2 * slab.overlap[i] + self.scaling.shift_square


def largest_square(Rows rows, Scaling scaling, bint fit_bias):
    """The most that s·‖z‖² is for any row, with the bias's 1 as part of z."""
    cdef Gatherer gatherer = Gatherer(rows, scaling, 1)
    cdef Slab* slab = &gatherer.slabs[0]
    cdef Py_ssize_t i
    cdef double largest = 0
    gatherer.visit = Visit(NULL, 0, rows.n)
    with nogil:
        while gatherer.visit.first < rows.n:
            gatherer.fill(slab)
            for i in range(slab.count):
                largest = max(largest, slab.s[i] * (gatherer.square_length(slab, i) + fit_bias))
    return largest


cdef class Shuffler:
    """Fisher–Yates on SplitMix64, exactly as in `_plain/shuffling.py`."""

    cdef uint64_t state

    def __cinit__(self, uint64_t seed):
        self.state = seed

    def shuffle(self, int64_t[::1] order):
        cdef Py_ssize_t i, chosen, n = order.shape[0]
        cdef uint64_t bits, state = self.state
        cdef double uniform
        with nogil:
            for i in range(n - 1):
                state += 0x9E3779B97F4A7C15ULL
                bits = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
                bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
                uniform = <int64_t> ((bits ^ (bits >> 31)) >> 11) * (DBL_EPSILON / 2)
                chosen = i + <Py_ssize_t> (uniform * (n - i))
                order[i], order[chosen] = order[chosen], order[i]
        self.state = state
