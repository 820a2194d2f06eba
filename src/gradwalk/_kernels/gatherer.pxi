# Filling a slab from a block of rows: the one place where mini-batches meet the kinds of storage.

from libc.stdint cimport INT32_MAX


cdef class Gatherer(Buffers):
    cdef Rows rows
    cdef double mean_weight
    cdef Slab slab
    cdef Visit visit
    cdef Py_ssize_t height, room  # the most rows in the slab, and the most numbers
    cdef readonly bint dense  # or else the slab holds entries
    cdef bint of_terms
    cdef bint in_place  # whether sparse rows are fit to use as they are
    cdef Py_ssize_t width  # of a dense row in the slab: whole registers, padded with zeros
    cdef bint prefetches  # unless the slab's user does, between its updates
    # These three are NULL unless it standardizes.
    cdef Scaling scaling
    cdef const double* centre
    cdef const double* factor
    cdef double* shift  # what is yet to be taken from a row of entries, to centre it
    cdef double shift_square
    cdef readonly double largest_shift

    def __cinit__(self, Rows rows, Scaling scaling, double mean_weight):
        self.rows, self.scaling, self.mean_weight, self.prefetches = rows, scaling, mean_weight, True
        self.dense, self.of_terms = isinstance(rows, DenseRows), isinstance(rows, TermRows)
        if not (self.dense or self.of_terms or isinstance(rows, SparseRows)):
            raise TypeError("mini-batches cannot read this kind of rows")
        if not self.dense and rows.d > INT32_MAX:
            raise ValueError(f"batch_size takes up to {INT32_MAX:,} sparse features, not {rows.d:,}")
        self.in_place = isinstance(rows, SparseRows) and (<SparseRows> rows).ends.itemsize == 4 and scaling is None
        self.make_slab()
        if scaling is not None:
            self.centre, self.factor = &scaling.centre[0], &scaling.factor[0]
            self.make_shift()

    cdef int make_slab(self) except -1:
        cdef Slab* slab = &self.slab
        cdef Py_ssize_t entries = self.rows.stored // max(self.rows.n, 1) + 1  # in a typical row
        self.width = round_up(self.rows.d, LANES)
        cdef Py_ssize_t size = self.width if self.dense else 2 * entries
        self.height = min(self.rows.n, max(SLAB_NUMBERS // size, <Py_ssize_t> GROUP))
        if self.dense:
            self.room = (self.height + 1) * self.width  # `descend_row_by_row` looks one row ahead
        else:
            if self.in_place:
                self.height = min(self.rows.n, <Py_ssize_t> ROWS_IN_PLACE)
            else:
                self.room = max(2 * self.height * entries, self.rows.d)
            slab.rows = <Entries*> self.zeros(self.height * sizeof(Entries) // sizeof(double))
            slab.columns = <int32_t*> self.zeros(self.room // 2)
            slab.overlap = self.zeros(self.height)
        slab.y, slab.s, slab.values = self.zeros(self.height), self.zeros(self.height), self.zeros(self.room)
        for i in range(self.height):
            slab.s[i] = 1
        return 0

    cdef int make_shift(self) except -1:
        cdef Py_ssize_t j, d = self.rows.d
        cdef Columns numeric
        self.shift = self.zeros(d)
        for j in range(d):
            self.shift[j] = self.centre[j] * self.factor[j]
        if self.of_terms:
            numeric = (<TermRows> self.rows).numeric
            for j in range(numeric.count):
                self.shift[numeric.each[j].place] = 0
        self.shift_square = dot(self.shift, self.shift, d)
        for j in range(d):
            self.largest_shift = max(self.largest_shift, fabs(self.shift[j]))
        return 0

    cdef bint fill(self) noexcept nogil:
        """Fill the slab with the next rows of the visit. False if there are none."""
        cdef Slab* slab = &self.slab
        cdef Py_ssize_t i
        slab.count = min(self.height, self.visit.stop - self.visit.first)
        if self.dense:
            self.fill_dense(<DenseRows> self.rows)
        else:
            self.fill_entries()
        gather_column(&self.rows.y, self.visit, slab.count, slab.y)
        if self.rows.s.buf:
            prefetch_column(&self.rows.s, self.visit, slab.count)
            gather_column(&self.rows.s, self.visit, slab.count, slab.s)
            for i in range(slab.count):
                slab.s[i] /= self.mean_weight
        self.visit.first += slab.count
        return slab.count > 0

    cdef Lookahead lookahead(self) noexcept nogil:
        cdef const Py_buffer* X = &(<DenseRows> self.rows).X
        cdef Strides at = (<DenseRows> self.rows).at
        cdef Lookahead ahead
        ahead.visit = self.visit
        ahead.x, ahead.row_step = <const char*> X.buf, X.strides[0]
        ahead.y, ahead.y_step = <const char*> self.rows.y.buf, self.rows.y.strides[0]
        if at.column_step == 1:
            ahead.lines, ahead.line_step = (at.d * X.itemsize + 63) // 64, 64
        else:
            ahead.lines, ahead.line_step = at.d, at.column_step * X.itemsize
        ahead.lines = min(ahead.lines, <Py_ssize_t> LINES_AHEAD)
        ahead.last = (at.d - 1) * at.column_step * X.itemsize
        ahead.lead = 1 + LINES_AHEAD // (ahead.lines + 1)
        return ahead

    cdef void fill_dense(self, DenseRows rows) noexcept nogil:
        cdef Lookahead ahead = self.lookahead()
        if not self.prefetches:
            ahead.lead = 0
        if rows.single:
            gather_dense(<float*> rows.X.buf, rows.at, ahead, self.centre, self.factor, self.width, &self.slab)
        else:
            gather_dense(<double*> rows.X.buf, rows.at, ahead, self.centre, self.factor, self.width, &self.slab)

    cdef void fill_entries(self) noexcept nogil:
        if self.of_terms:
            gather_terms(<TermRows> self.rows, self.visit, self.centre, &self.slab)
        else:
            self.fill_sparse(<SparseRows> self.rows, &self.slab)
        if self.factor:
            scale_entries(&self.slab, self.factor, self.shift)
        prefetch_column(&self.rows.y, self.visit, self.slab.count)

    cdef void fill_sparse(self, SparseRows rows, Slab* slab) noexcept nogil:
        cdef const double* values = <double*> rows.X.buf
        if self.in_place:
            point_at_sparse(<int32_t*> rows.ends.buf, <int32_t*> rows.columns.buf, values, self.visit, slab)
        elif rows.ends.itemsize == 4:
            gather_sparse(<int32_t*> rows.ends.buf, <int32_t*> rows.columns.buf, values, self.visit, self.room, slab)
        else:
            gather_sparse(<int64_t*> rows.ends.buf, <int64_t*> rows.columns.buf, values, self.visit, self.room, slab)

    cdef double square_length(self, const Slab* slab, Py_ssize_t i) noexcept nogil:
        """‖z‖² of a row."""
        if self.dense:
            return dot(slab.values + i * self.width, slab.values + i * self.width, self.width)
        cdef Entries x = slab.rows[i]
        cdef double square = dot(x.values, x.values, x.count)
        return square - 2 * slab.overlap[i] + self.shift_square


def largest_square(Rows rows, Scaling scaling, bint fit_bias):
    """The most that s·‖z‖² is for any row, with the bias's 1 as part of z."""
    cdef Gatherer gatherer = Gatherer(rows, scaling, 1)
    cdef Slab* slab = &gatherer.slab
    cdef Py_ssize_t i
    cdef double largest = 0
    gatherer.visit = Visit(NULL, 0, rows.n)
    with nogil:
        while gatherer.fill():
            for i in range(slab.count):
                largest = max(largest, slab.s[i] * (gatherer.square_length(slab, i) + fit_bias))
    return largest
