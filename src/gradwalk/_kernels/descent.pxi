# A descent in progress, and the three ways to give it the gradient of all the rows.
# A point is the weights followed by the bias, for the standardized features if there is a `Scaling`.

cdef enum:
    VECTORS = 8  # that a descent keeps, each about as long as a point

cdef double NEARLY_CONSTANT = 1e-12  # a variance over a squared mean, below which a centred gradient is rounding


cdef class Trace:
    """What a descent leaves behind: the objective before each update, and some of its points.

    It keeps every early point, where the path turns sharply, and ever fewer later ones. They are always an odd number
    of updates apart, so that a descent that overshoots at every update is still seen to zigzag.
    """

    cdef double[::1] history
    cdef double[:, ::1] path
    cdef int64_t[::1] path_steps
    cdef Py_ssize_t thinning  # the stride between kept points is the updates so far over this
    cdef Py_ssize_t due  # the update before which the next point is kept
    cdef readonly Py_ssize_t kept

    def __cinit__(self, double[::1] history, double[:, ::1] path, int64_t[::1] path_steps, Py_ssize_t thinning):
        self.history, self.path, self.path_steps, self.thinning = history, path, path_steps, thinning

    cdef double* next_point(self, Py_ssize_t done) noexcept nogil:
        """Where to write the point that `done` updates led to."""
        cdef Py_ssize_t left = self.history.shape[0] - done
        cdef Py_ssize_t stride = (done // self.thinning) | 1
        if stride > left > 0 and left % 2 == 0:
            stride = left - 1
        self.path_steps[self.kept] = done
        self.kept += 1
        self.due = done + stride if self.kept + 1 < self.path.shape[0] else -1  # the last place is for the end
        return &self.path[self.kept - 1, 0]


cdef class Descent(Buffers):
    """A descent in progress. It ends when the history is full, when a climb is stuck, or when the loss overflows.

    `value` is then the objective at its point, and `gradient` the loss's gradient there.
    """

    cdef Rule rule
    cdef double decay
    cdef Optimizer optimizer  # None for the plain step
    cdef Scaling scaling  # or None
    cdef Trace trace
    cdef Py_ssize_t d, iterations
    cdef double* point  # like the next five, aligned and padded with zeros
    cdef double* gradient
    cdef double* line  # the point in the user's units
    cdef double* anchor  # for `on_moments`: where the rows were last measured
    cdef double* anchor_gradient
    cdef double* deviation
    cdef double* spare  # two vectors
    cdef double anchor_value
    cdef double[:, ::1] trail  # if given, update t leaves its line in row t, modulo the number of rows
    cdef readonly Py_ssize_t done
    cdef readonly double value
    cdef readonly bint finished

    def __cinit__(
        self, const double[::1] start, (double, double, double, bint) rule, double decay,
        Optimizer optimizer, Scaling scaling, Trace trace,
    ):
        cdef Py_ssize_t size = round_up(start.shape[0], 8)
        self.rule = Rule(rule[0], rule[1], rule[2], rule[3], NULL)
        self.decay, self.optimizer, self.scaling, self.trace = decay, optimizer, scaling, trace
        self.d, self.iterations = start.shape[0] - 1, trace.history.shape[0]
        self.point = self.zeros(VECTORS * size)
        self.gradient = self.point + size
        self.line = self.gradient + size
        self.anchor = self.line + size
        self.anchor_gradient = self.anchor + size
        self.deviation = self.anchor_gradient + size
        self.spare = self.deviation + size
        self.trail = None
        memcpy(self.point, &start[0], start.shape[0] * sizeof(double))

    def climb(self, const double[::1] mean_square):
        """Take the moves of a hill climb, in place of steps along the gradient."""
        self.rule.mean_square = <double*> memcpy(self.zeros(self.d + 1), &mean_square[0], (self.d + 1) * sizeof(double))

    def leave_trail(self, double[:, ::1] trail):
        self.trail = trail

    cdef inline void copy_line(self, Py_ssize_t d, const double* point, double* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(d + 1):
            out[j] = point[j]
        if self.scaling is not None:
            self.scaling.unscale_point(out)

    def write_line(self, double[::1] out):
        """Write the current point, in the user's units."""
        self.copy_line(self.d, self.point, &out[0])

    cdef inline bint going(self) noexcept nogil:
        return self.done < self.iterations and not self.finished

    @property
    def has_updates_left(self):
        return self.going()

    cdef inline double rate(self) noexcept nogil:
        return self.rule.rate / (1 + self.decay * self.done) if self.decay else self.rule.rate

    cdef inline void keep_if_due(self, Py_ssize_t d, const double* point) noexcept nogil:
        if self.done == self.trace.due:
            self.copy_line(d, point, self.trace.next_point(self.done))

    cdef inline Py_ssize_t updates_until_due(self) noexcept nogil:
        """How many updates come before the next point is kept, or before the end if that is sooner."""
        cdef Py_ssize_t due = self.trace.due
        return (due if self.done < due < self.iterations else self.iterations) - self.done

    cdef inline void record(self, double value) noexcept nogil:
        """Count an update, which was made at this value of the objective."""
        self.trace.history[self.done] = value
        self.done += 1

    cdef inline void finish(self, Py_ssize_t d, const double* point, double value) noexcept nogil:
        if self.trace.path_steps[self.trace.kept - 1] != self.done:
            self.copy_line(d, point, self.trace.next_point(self.done))
        self.value, self.finished = value, True

    cdef inline bint move(
        self, Rule rule, bint textbook, Py_ssize_t d, double loss, const double* gradient, double* point
    ) noexcept nogil:
        if textbook:
            return textbook_step(rule, d, loss, gradient, point)
        rule.rate = self.rate()
        if self.optimizer is not None:
            self.optimizer.move(rule, d, gradient, point)
        elif not textbook_step(rule, d, loss, gradient, point):
            return False
        if self.trail is not None:
            self.copy_line(d, point, &self.trail[self.done % self.trail.shape[0], 0])
        return True

    cdef inline bint step(
        self, Rule rule, bint textbook, Py_ssize_t d, double loss, const double* gradient, double* point
    ) noexcept nogil:
        """Make an update, or else finish. A caller that knows it to be the `textbook`'s spares it the other cases."""
        cdef Py_ssize_t j
        cdef double value = loss + penalty(rule, d, point)
        self.keep_if_due(d, point)
        if self.done < self.iterations and value < INFINITY and self.move(rule, textbook, d, loss, gradient, point):
            self.record(value)
            return True
        for j in range(d + 1):
            self.gradient[j] = gradient[j]
        self.finish(d, point, value)
        return False

    cdef bint update(self, double loss, const double* gradient) noexcept nogil:
        return self.step(self.rule, False, self.d, loss, gradient, self.point)

    cdef inline double* scaled(self, const double* gradient, double* out) noexcept nogil:
        memcpy(out, gradient, (self.d + 1) * sizeof(double))
        if self.scaling is not None:
            self.scaling.scale_gradient(out)
        return out

    def on_gradient(self, double loss, const double[::1] gradient):
        """Take one step, given the loss and its gradient at `write_line`."""
        self.update(loss, self.scaled(&gradient[0], self.spare))

    def on_rows(self, Rows rows, LossTuple loss, Py_ssize_t steps):
        """Take up to `steps` steps, each with a pass over the rows."""
        cdef LossSums job = LossSums.of(rows, as_loss(loss), True)
        cdef Py_ssize_t d = self.d
        cdef double* means
        with nogil:
            while steps and not self.finished:
                if self.scaling is None:
                    means = job.mean_at(self.point, self.point[d])
                else:
                    self.copy_line(d, self.point, self.line)
                    means = job.mean_at(self.line, self.line[d])
                    self.scaling.scale_gradient(means)
                self.update(means[d + LOSS_SUM], means)
                steps -= 1

    cdef inline bint iterate(
        self, Quadratic quadratic, Rule rule, bint textbook, Py_ssize_t d, Py_ssize_t steps,
        double* point, double* offset, double* gradient,
    ) noexcept nogil:
        cdef double loss = 0
        cdef Py_ssize_t j
        for j in range(d + 1):
            point[j] = self.point[j]
        while steps:
            loss = evaluate(quadratic, d, point, offset, gradient)
            if loss < 0 or not self.step(rule, textbook, d, loss, gradient, point):
                break
            steps -= 1
        for j in range(d + 1):
            self.point[j] = point[j]
        return loss < 0

    def anchor_here(self, double loss, const double[::1] gradient):
        """Give `on_moments` the loss and its gradient at `write_line`, as measured on the rows."""
        memcpy(self.anchor, self.point, (self.d + 1) * sizeof(double))
        self.scaled(&gradient[0], self.anchor_gradient)
        self.anchor_value = loss

    def anchor_at_zero(self, const double[::1] mean, const double[:, ::1] covariance, double curvature):
        """Give `on_moments` the loss and its gradient at zero. There r = −y, so the moments of [x, y] are enough."""
        cdef Py_ssize_t j, d = self.d
        for j in range(d):
            self.anchor_gradient[j] = -curvature * (covariance[d, j] + mean[j] * mean[d])
            self.deviation[j] = sqrt(fabs(covariance[j, j]))
        self.anchor_gradient[d] = -curvature * mean[d]
        self.anchor_value = curvature / 2 * (covariance[d, d] + mean[d] * mean[d])

    def on_moments(self, const double[::1] mean, const double[:, ::1] covariance, double curvature, Py_ssize_t steps):
        """Take up to `steps` steps without the rows. True if it stopped for want of `anchor_here`."""
        cdef Py_ssize_t d = self.d
        cdef double[UNROLLED + 1] point, offset, gradient  # with d a constant, these never leave the registers
        cdef double target_square = covariance[d, d] + mean[d] * mean[d]
        cdef Quadratic quadratic = Quadratic(
            self.anchor, self.anchor_value, self.anchor_gradient, &mean[0], &covariance[0, 0], self.deviation,
            curvature, DBL_EPSILON / 16 * target_square,
        )
        cdef bint cancelled, textbook = self.optimizer is None and self.trail is None and not self.decay
        cdef Rule rule = self.rule
        with nogil:
            if textbook and d == 1 and not (rule.l1 or rule.l2 or rule.mean_square):  # a loop with no branches to take
                cancelled = self.iterate(quadratic, unpenalised(rule), True, 1, steps, point, offset, gradient)
            elif textbook and d == 1:
                cancelled = self.iterate(quadratic, rule, True, 1, steps, point, offset, gradient)
            elif textbook and d == 2:
                cancelled = self.iterate(quadratic, rule, True, 2, steps, point, offset, gradient)
            elif textbook and d == 3:
                cancelled = self.iterate(quadratic, rule, True, 3, steps, point, offset, gradient)
            elif textbook:
                cancelled = self.iterate(quadratic, rule, True, d, steps, self.line, self.spare, self.spare + d + 1)
            else:
                cancelled = self.iterate(quadratic, rule, False, d, steps, self.line, self.spare, self.spare + d + 1)
        return cancelled

    def suboptimality(
        self, const double[::1] mean, const double[::1] variance, double curvature, const double[:, ::1] basis
    ):
        """Bounds on how far it ended above the minimum, for a loss whose ℓ″ is at most `curvature`.

        The lower is the best move along one axis. Given a `basis` that whitens a quadratic, both are Newton's.
        """
        cdef Py_ssize_t j, d = self.d
        cdef Rule rule = self.rule
        cdef double* whitened = self.spare
        cdef double spread, gradient, axis_curvature, w, best, move, gain
        cdef double fall = 0, bias_gradient = self.gradient[d] * rule.fit_bias
        cdef bint exact = basis is not None
        memset(whitened, 0, d * sizeof(double))
        for j in range(d):
            spread = variance[j] if rule.fit_bias else variance[j] + mean[j] * mean[j]
            if spread <= NEARLY_CONSTANT * mean[j] * mean[j]:
                exact = False
                continue
            w = self.point[j]
            gradient = self.gradient[j] - mean[j] * bias_gradient + 2 * rule.l2 * w
            axis_curvature = curvature * spread + 2 * rule.l2
            best = soft_threshold(w - gradient / axis_curvature, rule.l1 / axis_curvature)
            move = w - best
            gain = move * (gradient - axis_curvature * move / 2) + rule.l1 * (fabs(w) - fabs(best))
            fall = max(fall, gain)
            if exact:
                add_multiple(&basis[j, 0], gradient, d, whitened)
        if exact:
            fall = max(fall, dot(whitened, whitened, d) / (2 * curvature))
        fall += bias_gradient * bias_gradient / (2 * curvature)
        return fall, fall if exact else INFINITY


def axis_curvatures(const double[::1] mean, const double[::1] variance, double ridge, bint fit_bias, double constant):
    """The least and the most that half-squared loss curves along one coordinate, as `_plain/geometry.py` has them.

    The moments end with the target's. A deviation under `constant` times the mean counts as none.
    """
    cdef double flattest = INFINITY, steepest = fit_bias, offsets = 0, square
    cdef bint has_intercept = fit_bias
    cdef Py_ssize_t j
    for j in range(mean.shape[0] - 1):
        square = mean[j] * mean[j]
        steepest = max(steepest, variance[j] + square + ridge)
        if variance[j] > constant * constant * square:
            flattest = min(flattest, variance[j] + ridge)
            offsets += square / (variance[j] + ridge)
        elif square:
            has_intercept = True
    if has_intercept:  # offset features can stand in for it, which flattens its direction
        flattest = min(flattest, 1 / (1 + offsets))
    return flattest if flattest < INFINITY else 0, steepest
