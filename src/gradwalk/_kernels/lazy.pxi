# Plain steps on sparse rows, at the cost of the batch's entries and not of d.
#
# Two things touch every weight: the l2 term shrinks them all, and centring adds a multiple of the shift. Both are
# put off (Bottou 2012, "Stochastic gradient descent tricks"), by holding the weights as
#
#     w = scale·(v + drift·shift)

cdef double SCALE_RANGE = 1e6  # the scale is folded into v beyond this factor either way: often enough for ‖v‖²


cdef class LazyBatches(SparseBatches):
    cdef double scale, drift
    cdef double v_square, v_shift  # ‖v‖² and v·shift, kept up to date with each change to v
    cdef double overlap_sum  # the batch's gradient for v, dotted with the shift
    cdef int32_t* touched  # the columns that the batch has met
    cdef Py_ssize_t touched_count
    cdef double* touched_sums  # their gradients, when it ends
    cdef unsigned char* is_touched

    def __cinit__(self):
        self.touched, self.touched_sums = <int32_t*> self.zeros(self.d // 2), self.zeros(self.d)
        self.is_touched = <unsigned char*> self.zeros(self.d // sizeof(double))
        self.scale = 1
        LazyBatches.settle(self)

    cdef void settle(self) noexcept nogil:
        """Make v the weights themselves."""
        cdef double* v = self.descent.point
        cdef Py_ssize_t j
        if self.drift:
            add_multiple(self.shift, self.drift, self.d, v)
        if self.scale != 1:
            for j in range(self.d):
                v[j] *= self.scale
        self.scale, self.drift = 1, 0
        self.v_square = dot(v, v, self.d) if self.descent.rule.l2 else 0
        self.v_shift = dot(v, self.shift, self.d) if self.shift else 0

    cdef inline RowLoss measure(self, const Slab* slab, Py_ssize_t i, Entries x) noexcept nogil:
        cdef const double* v = self.descent.point
        cdef double product = sparse_dot(x, v)
        if self.shift:
            product += self.drift * (slab.overlap[i] - self.shift_square) - self.v_shift
        return row_loss(self.loss, self.scale * product + (v[self.d] - slab.y[i]), slab.s[i])

    cdef void add_rows(self, const Slab* slab, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef RowLoss row
        cdef Entries x
        cdef int32_t j
        cdef Py_ssize_t i, k, met = self.touched_count
        cdef double* gradient_sum = self.gradient_sum  # copies, which the stores below cannot change
        cdef int32_t* touched = self.touched
        cdef unsigned char* is_touched = self.is_touched
        for i in range(first, first + count):
            x = entries_of(slab, i)
            row = self.measure(slab, i, x)
            self.loss_sum += row.value
            self.gradient_sum[self.d] += row.derivative
            self.overlap_sum += row.derivative * slab.overlap[i]
            for k in range(x.count):
                j = x.columns[k]
                gradient_sum[j] += row.derivative * x.values[k]
                touched[met] = j  # kept only if it is new, which spares a branch
                met += not is_touched[j]
                is_touched[j] = True
        self.touched_count = met

    cdef void update(self) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef double share = 1.0 / self.taken
        for k in range(self.touched_count):
            j = self.touched[k]
            self.touched_sums[k] = self.gradient_sum[j]
            self.gradient_sum[j], self.is_touched[j] = 0, False
        cdef RowLoss mean = RowLoss(self.loss_sum * share, self.gradient_sum[self.d] * share)
        self.step(mean, Entries(self.touched, self.touched_sums, self.touched_count), self.overlap_sum, share)
        self.taken = self.touched_count = 0
        self.loss_sum = self.overlap_sum = self.gradient_sum[self.d] = 0

    cdef void use(self, const Slab* slab) noexcept nogil:
        cdef RowLoss row
        cdef Entries x
        cdef Py_ssize_t i
        if self.batch_size > 1:
            MiniBatches.use(self, slab)
            return
        for i in range(slab.count):  # the gradient is a multiple of the row itself, so nothing need be summed
            if not self.descent.going():
                break
            x = entries_of(slab, i)
            row = self.measure(slab, i, x)
            self.step(row, x, slab.overlap[i], row.derivative)

    cdef inline void step(self, RowLoss mean, Entries x, double overlap, double multiple) noexcept nogil:
        """Update, where the weights' gradient is multiple·x − mean.derivative·shift. `overlap` is x·shift."""
        cdef Rule rule = self.descent.rule
        cdef double* v = self.descent.point
        cdef double rate = self.descent.rate(), value = mean.value, square
        if rule.l2:
            square = self.v_square + self.drift * (2 * self.v_shift + self.drift * self.shift_square)
            value += rule.l2 * self.scale * self.scale * square
        if self.descent.done == self.descent.trace.due or not value < INFINITY:
            self.settle()
            self.descent.keep_if_due(self.d, v)
        if not value < INFINITY:
            self.descent.finish(self.d, v, value)
            return
        if rule.fit_bias:
            v[self.d] -= rate * mean.derivative
        if rule.l2:
            self.scale *= 1 - 2 * rate * rule.l2
            if not 1 / SCALE_RANGE < fabs(self.scale) < SCALE_RANGE:
                self.settle()
            rate /= self.scale
        cdef double by = -rate * multiple
        if rule.l2:
            self.v_square += by * (2 * sparse_dot(x, v) + by * dot(x.values, x.values, x.count))
        if self.shift:
            self.v_shift += by * overlap
            self.drift += rate * mean.derivative
        scatter(x.columns, x.values, x.count, by, v, 0)
        self.descent.record(value)
