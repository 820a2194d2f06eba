# The textbook's two walks, step for step. A point is the weights followed by the bias.

cdef struct Rule:
    double rate  # the learning rate, or the length of a climbing move
    double l1, l2
    bint fit_bias
    const double* bend  # hill climbing only: half the loss's second derivative along each axis


cdef inline double penalty(Rule rule, Py_ssize_t d, const double* point) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t j
    for j in range(d if rule.l1 or rule.l2 else 0):
        result += rule.l1 * fabs(point[j]) + rule.l2 * point[j] * point[j]
    return result


cdef inline double soft_threshold(double value, double by) noexcept nogil:
    """Move towards zero, and stop there: the proximal step of an l1 penalty."""
    return 0 if fabs(value) <= by else value - by if value > 0 else value + by


cdef inline bint move(Rule rule, Py_ssize_t d, double loss, const double* gradient, double* point) noexcept nogil:
    """One update, given the unpenalised loss and gradient. False if a climb has nowhere to go."""
    cdef Py_ssize_t j
    if rule.bend:
        # A move of ±rate along an axis changes a squared loss by exactly ±rate·gradient + rate²·bend.
        for j in range(d + rule.fit_bias):
            if rule.rate * (fabs(gradient[j]) - rule.rate * rule.bend[j]) > 1e-12 * loss:
                point[j] += rule.rate if gradient[j] < 0 else -rule.rate
                return True
        return False
    for j in range(d):
        if rule.l2:
            point[j] *= 1 - 2 * rule.rate * rule.l2
        point[j] -= rule.rate * gradient[j]
        if rule.l1:
            point[j] = soft_threshold(point[j], rule.rate * rule.l1)
    if rule.fit_bias:
        point[d] -= rule.rate * gradient[d]
    return True


cdef class Walker:
    """A walk in progress, which three drivers can advance: `on_slope`, `on_rows` and `on_moments`.

    It ends when `history` is full, when a climb is stuck, or when the loss overflows. `loss` is then the
    objective at `point`, and `gradient` the loss's gradient there.
    """

    cdef Rule rule
    cdef Py_ssize_t d, iterations, mark
    cdef double[::1] history
    cdef const double[::1] bend
    cdef double[:, ::1] path, work
    cdef double* point
    cdef double* gradient
    cdef readonly Py_ssize_t done, marks
    cdef readonly double loss
    cdef readonly bint finished

    def __cinit__(
        self, double[:, ::1] work, double[::1] history, double[:, ::1] path,
        double rate, double l1, double l2, bint fit_bias, const double[::1] bend,
    ):
        """`work` is 8 by d + 3 and zero, but for the point at the start of its first row."""
        self.work, self.history, self.path, self.bend = work, history, path, bend
        self.point, self.gradient = &work[0, 0], &work[1, 0]
        self.d, self.iterations = path.shape[1] - 2, history.shape[0]
        self.rule = Rule(rate, l1, l2, fit_bias, NULL)
        if bend is not None:
            self.rule.bend = &bend[0]

    cdef inline void keep(self, Py_ssize_t d, const double* point) noexcept nogil:
        """Keep every early point, where the path turns sharply, and ever fewer later ones, each with its step."""
        cdef Py_ssize_t j
        for j in range(d + 1):
            self.path[self.marks, j] = point[j]
        self.path[self.marks, d + 1] = self.done
        self.marks += 1
        self.mark = self.mark + 1 + self.mark // 48 if self.marks + 1 < self.path.shape[0] else -1

    cdef inline bint step(
        self, Rule rule, Py_ssize_t d, double loss, const double* gradient, double* point
    ) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint kept = self.done == self.mark
        cdef double value = loss + penalty(rule, d, point)
        if kept:
            self.keep(d, point)
        if self.done < self.iterations and value < INFINITY and move(rule, d, loss, gradient, point):
            self.history[self.done] = value
            self.done += 1
            return True
        if not kept:
            self.keep(d, point)
        for j in range(d + 1):
            self.gradient[j] = gradient[j]
        self.loss, self.finished = value, True
        return False

    def on_slope(self, const double[::1] slope):
        """Take one step, given the gradient followed by the loss."""
        self.step(self.rule, self.d, slope[self.d + 1], &slope[0], self.point)

    def on_rows(self, Rows rows, LossTuple loss, Py_ssize_t steps):
        """Take up to `steps` steps, each with a pass over the rows."""
        cdef LossSums job = LossSums.of(rows, as_loss(loss), True)
        cdef Py_ssize_t d = self.d
        cdef const double* slope
        with nogil:
            while steps:
                slope = job.mean_at(self.point, self.point[d])
                steps = steps - 1 if self.step(self.rule, d, slope[d + 1], slope, self.point) else 0

    cdef inline bint roll(self, Quadratic quadratic, Py_ssize_t d, Py_ssize_t steps, double* work) noexcept nogil:
        cdef Rule rule = self.rule
        cdef double loss = 0
        cdef Py_ssize_t j
        for j in range(d + 1):
            work[j] = self.point[j]
        while steps:
            loss = evaluate(quadratic, d, work, work + d + 1, work + 2 * d + 2)
            if loss < 0 or not self.step(rule, d, loss, work + 2 * d + 2, work):
                break
            steps -= 1
        for j in range(d + 1):
            self.point[j] = work[j]
        return loss < 0

    def on_moments(
        self, const double[::1] mean, const double[:, ::1] covariance, double curvature, Py_ssize_t steps,
        const double[::1] slope,
    ):
        """Take up to `steps` steps without the rows. True if it stopped for want of the `slope` here."""
        cdef Py_ssize_t j, d = self.d
        cdef double[12] registers  # with d a constant, a narrow walk never leaves them
        cdef double square = covariance[d, d] + mean[d] * mean[d]
        cdef double* anchor = &self.work[2, 0]
        cdef double* at_anchor = &self.work[3, 0]
        cdef double* spread = &self.work[4, 0]
        cdef bint lost
        if slope is not None:
            memcpy(anchor, self.point, (d + 1) * sizeof(double))
            memcpy(at_anchor, &slope[0], (d + 2) * sizeof(double))
        elif not self.done:  # the first anchor is zero, where r = −y
            for j in range(d):
                at_anchor[j] = -curvature * (covariance[d, j] + mean[j] * mean[d])
                spread[j] = sqrt(fabs(covariance[j, j]))
            at_anchor[d], at_anchor[d + 1] = -curvature * mean[d], curvature / 2 * square
        cdef Quadratic quadratic = Quadratic(
            anchor, at_anchor, &mean[0], &covariance[0, 0], spread, curvature, DBL_EPSILON / 16 * square
        )
        with nogil:
            if d == 1:
                lost = self.roll(quadratic, 1, steps, registers)
            elif d == 2:
                lost = self.roll(quadratic, 2, steps, registers)
            elif d == 3:
                lost = self.roll(quadratic, 3, steps, registers)
            else:
                lost = self.roll(quadratic, d, steps, &self.work[5, 0])
        return lost

    def gap(self, const double[::1] mean, const double[::1] variance, double curvature, const double[:, ::1] basis):
        """Bounds on how far the walk ended above the minimum, for a loss that bends by at most `curvature`.

        The lower is the best move along one axis. Given a `basis` that whitens a quadratic, both are Newton's.
        """
        cdef Py_ssize_t j, d = self.d
        cdef Rule rule = self.rule
        cdef double* whitened = &self.work[5, 0]
        cdef double pull, bend, w, moved, fall = 0, bias_pull = self.gradient[d] * rule.fit_bias
        memset(whitened, 0, d * sizeof(double))
        for j in range(d):
            w, bend = self.point[j], variance[j] + (not rule.fit_bias) * mean[j] * mean[j]
            if bend <= 1e-12 * mean[j] * mean[j]:  # the centred gradient would be mostly rounding
                return 0, INFINITY
            pull, bend = self.gradient[j] - mean[j] * bias_pull + 2 * rule.l2 * w, curvature * bend + 2 * rule.l2
            moved = soft_threshold(w - pull / bend, rule.l1 / bend)
            fall = max(fall, (w - moved) * (pull - bend * (w - moved) / 2) + rule.l1 * (fabs(w) - fabs(moved)))
            if basis is not None:
                add_multiple(&basis[j, 0], pull, d, whitened)
        fall = max(fall, dot(whitened, whitened, d) / (2 * curvature)) + bias_pull * bias_pull / (2 * curvature)
        return fall, INFINITY if basis is None else fall
