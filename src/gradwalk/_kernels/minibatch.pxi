# Mini-batch descent. Rows arrive in slabs, and a batch may begin in one slab, or block, and end in another.

cdef struct RowLoss:
    double value, derivative  # both times the row's weight


cdef inline RowLoss row_loss(Loss loss, double r, double s) noexcept nogil:
    cdef double u = clip(loss, loss.curvature * r)
    return RowLoss(s * u * (r - u * loss.give), s * u)


cdef class MiniBatches(Buffers):
    """The batches that advance a descent. Subclasses know the form of the rows in a slab."""

    cdef Descent descent
    cdef Loss loss
    cdef Py_ssize_t d, batch_size
    cdef Gatherer gatherer
    # The batch so far: its rows, and the sums of their losses and gradients.
    cdef Py_ssize_t taken
    cdef double loss_sum
    cdef double* gradient_sum

    def __cinit__(self, Descent descent, LossTuple loss, Py_ssize_t batch_size, Gatherer first):
        self.gatherer = first
        self.descent, self.loss, self.batch_size, self.d = descent, as_loss(loss), batch_size, descent.d
        self.gradient_sum = self.zeros(self.d + 1)

    cdef void add_rows(self, const Slab* slab, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """Add some rows of a slab to the batch's sums."""

    cdef void update(self) noexcept nogil:
        """End the batch."""
        cdef Py_ssize_t j
        cdef double share = 1.0 / self.taken
        for j in range(self.d + 1):
            self.gradient_sum[j] *= share
        self.descent.update(self.loss_sum * share, self.gradient_sum)
        memset(self.gradient_sum, 0, (self.d + 1) * sizeof(double))
        self.taken, self.loss_sum = 0, 0

    cdef void use(self, const Slab* slab) noexcept nogil:
        cdef Py_ssize_t count, first = 0
        while first < slab.count and self.descent.going():
            count = min(self.batch_size - self.taken, slab.count - first, <Py_ssize_t> SHORT)
            self.add_rows(slab, first, count)
            first += count
            self.taken += count
            if self.taken == self.batch_size:
                self.update()

    cdef void settle(self) noexcept nogil:
        """Bring the descent's point up to date."""

    def feed(self, Gatherer gatherer, const int64_t[::1] order, Py_ssize_t first, Py_ssize_t stop):
        """Take the rows order[first:stop], or with no order those from first to stop."""
        self.gatherer = gatherer
        gatherer.visit = Visit(NULL, first, stop)
        if order is not None:
            gatherer.visit.order = &order[0]
        with nogil:
            while self.descent.going() and gatherer.fill():
                self.use(&gatherer.slab)
            self.settle()

    def end_epoch(self):
        """Make the update for the epoch's last batch, if that is short."""
        if self.taken and self.descent.going():
            self.update()
            self.settle()


cdef class DenseBatches(MiniBatches):
    cdef void add_rows(self, const Slab* slab, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef double[SHORT] r
        cdef Py_ssize_t width = self.gatherer.width
        cdef const double* z = slab.values + first * width
        cdef const double* point = self.descent.point
        cdef Lines lines = Lines(count, width, width, count)
        cdef Loss loss = self.loss
        cdef RowLoss row
        cdef double losses = 0, derivatives = 0
        cdef Py_ssize_t i
        for i in range(count):
            r[i] = point[self.d] - slab.y[first + i]
        add_dots(z, lines, nothing(), point, r)
        for i in range(count):
            row = row_loss(loss, r[i], slab.s[first + i])
            losses += row.value
            derivatives += row.derivative
            r[i] = row.derivative
        add_multiples(z, lines, nothing(), r, self.gradient_sum)
        self.loss_sum += losses
        self.gradient_sum[self.d] += derivatives

    cdef void use(self, const Slab* slab) noexcept nogil:
        cdef Py_ssize_t count, first = 0
        if self.batch_size > 1 or self.descent.optimizer is not None or self.descent.rule.l1:
            MiniBatches.use(self, slab)
            return
        while first < slab.count and self.descent.going():
            self.descent.keep_if_due(self.d, self.descent.point)
            count = min(slab.count - first, self.descent.updates_until_due())
            if self.descent.rule.l2 or self.loss.high < INFINITY:
                self.descend_row_by_row(slab, first, count, False)
            else:
                self.descend_row_by_row(slab, first, count, True)
            first += count

    cdef inline void descend_row_by_row(
        self, const Slab* slab, Py_ssize_t first, Py_ssize_t count, bint least_squares
    ) noexcept nogil:
        """Plain steps of one row each, w ← shrinkage·w − step·z.

        Each would wait for the last one's whole dot product. So the next row is multiplied by the weights before the
        step, and corrected after it: z′·w′ = shrinkage·(z′·w) − step·(z′·z).
        """
        cdef Rule rule = self.descent.rule
        cdef Loss loss = self.loss
        cdef RowLoss row
        cdef Py_ssize_t i, j, width = self.gatherer.width
        cdef const double* z = slab.values + first * width
        cdef double* w = self.descent.point
        cdef double rate, gain, step, value, shrinkage = 1, bias = w[self.d]
        cdef lanes weights, here, following, ahead, overlap, squares
        cdef Lookahead coming = self.gatherer.lookahead()
        self.gatherer.prefetches = False  # here, the wait for memory overlaps the wait for arithmetic
        w[self.d] = 0  # it may lie in the last register
        cdef double product = dot(z, w, width)
        for i in range(first, first + count):
            prefetch_row(coming, i)
            row = row_loss(loss, product + (bias - slab.y[i]), slab.s[i])
            rate = self.descent.rate()
            if least_squares:  # the same step, by a shorter chain of operations on the product
                gain = rate * slab.s[i] * loss.curvature
                step = gain * product + gain * (bias - slab.y[i])
            else:
                step = rate * row.derivative
                shrinkage = 1 - 2 * rate * rule.l2
            ahead = overlap = squares = ZEROS
            j = 0
            while j < width:
                weights, here, following = load(w + j), load(z + j), load(z + width + j)
                ahead += following * weights
                overlap += following * here
                squares += weights * weights
                store(w + j, weights * shrinkage - here * step)
                j += LANES
            product = shrinkage * total(ahead) - step * total(overlap)
            if rule.fit_bias:
                bias -= step
            value = row.value if least_squares else row.value + rule.l2 * total(squares)
            if not value < INFINITY:
                self.descent.finish(self.d, w, value)
                break
            self.descent.record(value)
            z += width
        w[self.d] = bias


cdef class SparseBatches(MiniBatches):
    """Batches of rows of entries x̃, which stay sparse: the standardized row is z = x̃ − shift. An update costs d."""

    cdef const double* shift  # NULL unless it standardizes
    cdef double shift_square

    def __cinit__(self):
        if self.gatherer.shift:  # copied, as each chunk of a file brings a gatherer of its own
            self.shift = <double*> memcpy(self.zeros(self.d), self.gatherer.shift, self.d * sizeof(double))
            self.shift_square = self.gatherer.shift_square

    cdef void add_rows(self, const Slab* slab, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef const double* point = self.descent.point
        cdef double bias = point[self.d] - dot(self.shift, point, self.d) if self.shift else point[self.d]
        cdef RowLoss row
        cdef Entries x
        cdef Py_ssize_t i
        for i in range(first, first + count):
            x = entries_of(slab, i)
            row = row_loss(self.loss, sparse_dot(x, point) + (bias - slab.y[i]), slab.s[i])
            scatter(x.columns, x.values, x.count, row.derivative, self.gradient_sum, 0)
            self.loss_sum += row.value
            self.gradient_sum[self.d] += row.derivative

    cdef void update(self) noexcept nogil:
        if self.shift:
            add_multiple(self.shift, -self.gradient_sum[self.d], self.d, self.gradient_sum)
        MiniBatches.update(self)
