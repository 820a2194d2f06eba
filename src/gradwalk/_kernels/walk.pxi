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


cdef inline double shrink(double value, double by) noexcept nogil:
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
        point[j] = point[j] * (1 - 2 * rule.rate * rule.l2) - rule.rate * gradient[j]
        if rule.l1:
            point[j] = shrink(point[j], rule.rate * rule.l1)
    if rule.fit_bias:
        point[d] -= rule.rate * gradient[d]
    return True


cdef struct Bowl:
    # Squared loss about an anchor where it was measured. For an offset (Δw, Δb), with m = mean·Δw + Δb,
    #     loss = slope[d + 1] + slope·Δ + stiffness/2·(Δwᵀ·covariance·Δw + m²)
    const double* anchor
    const double* slope  # the gradient, then the loss
    const double* mean
    const double* covariance  # rows are d + 1 long
    const double* spread  # standard deviations
    double stiffness, floor


cdef inline double evaluate(
    Bowl bowl, Py_ssize_t d, const double* point, double* offset, double* gradient
) noexcept nogil:
    """The loss, with its gradient; or −1 if its terms cancel so far that the rows must be measured again."""
    cdef Py_ssize_t j, k
    cdef double m, turn, loss = bowl.slope[d + 1], reach
    for j in range(d + 1):
        offset[j] = point[j] - bowl.anchor[j]
    m, reach = offset[d], fabs(offset[d])
    for j in range(d):
        m += bowl.mean[j] * offset[j]
        reach += (bowl.spread[j] + fabs(bowl.mean[j])) * fabs(offset[j])
    for j in range(d):
        if d <= 3:
            turn = bowl.slope[j]
            for k in range(d):
                turn += bowl.stiffness * bowl.covariance[j * (d + 1) + k] * offset[k]
        else:
            turn = bowl.slope[j] + bowl.stiffness * dot(bowl.covariance + j * (d + 1), offset, d)
        gradient[j] = turn + bowl.stiffness * bowl.mean[j] * m
    gradient[d] = bowl.slope[d] + bowl.stiffness * m
    for j in range(d + 1):
        loss += 0.5 * (bowl.slope[j] + gradient[j]) * offset[j]  # the trapezium rule is exact here
    reach = bowl.slope[d + 1] + reach * reach  # the size of the terms summed
    if loss < 1e-4 * reach and reach > bowl.floor:
        return -1
    return 0 if loss < 0 else loss


cdef class Walker:
    """A walk in progress, which three drivers can advance: `on_slope`, `on_rows` and `on_moments`.

    It ends when `history` is full, when a climb is stuck, or when the loss overflows. `loss` is then
    the objective at `point`.
    """

    cdef Rule rule
    cdef Py_ssize_t d, iterations, mark
    cdef double[::1] point, history
    cdef const double[::1] bend
    cdef double[:, ::1] path
    cdef readonly Py_ssize_t done, marks
    cdef readonly double loss
    cdef readonly bint finished

    def __cinit__(
        self, double[::1] point, double[::1] history, double[:, ::1] path,
        double rate, double l1, double l2, bint fit_bias, const double[::1] bend,
    ):
        self.point, self.history, self.path, self.bend = point, history, path, bend
        self.d, self.iterations = point.shape[0] - 1, history.shape[0]
        self.rule = Rule(rate, l1, l2, fit_bias, NULL)
        if bend is not None:
            self.rule.bend = &bend[0]

    cdef inline bint step(
        self, Rule rule, Py_ssize_t d, double loss, const double* gradient, double* point
    ) noexcept nogil:
        cdef Py_ssize_t j
        self.loss = loss + penalty(rule, d, point)
        if self.done == self.mark and self.marks < self.path.shape[0]:
            # Keep every early point, where the path turns sharply, and ever fewer later ones.
            for j in range(d + 1):
                self.path[self.marks, j] = point[j]
            self.marks, self.mark = self.marks + 1, self.mark + 1 + self.mark // 48
        if self.done == self.iterations or not self.loss < INFINITY or not move(rule, d, loss, gradient, point):
            self.finished = True
            return False
        self.history[self.done] = self.loss
        self.done += 1
        return True

    def on_slope(self, const double[::1] slope):
        """Take one step, given the gradient followed by the loss."""
        self.step(self.rule, self.d, slope[self.d + 1], &slope[0], &self.point[0])

    def on_rows(self, Rows rows, Loss loss, Py_ssize_t steps, double[::1] slope):
        """Take up to `steps` steps, each with a pass over the rows."""
        cdef Py_ssize_t j, d = self.d
        with nogil:
            while steps:
                rows.slope_into(loss, &self.point[0], self.point[d], True, &slope[0])
                for j in range(d + 2):
                    slope[j] /= slope[d + 2]
                steps = steps - 1 if self.step(self.rule, d, slope[d + 1], &slope[0], &self.point[0]) else 0

    cdef inline bint roll(self, Bowl bowl, Py_ssize_t d, Py_ssize_t steps, double* work) noexcept nogil:
        cdef Rule rule = self.rule
        cdef double loss = 0
        cdef Py_ssize_t j
        for j in range(d + 1):
            work[j] = self.point[j]
        while steps:
            loss = evaluate(bowl, d, work, work + d + 1, work + 2 * d + 2)
            if loss < 0 or not self.step(rule, d, loss, work + 2 * d + 2, work):
                break
            steps -= 1
        for j in range(d + 1):
            self.point[j] = work[j]
        return loss < 0

    def on_moments(
        self, const double[::1] anchor, const double[::1] slope, const double[::1] mean,
        const double[:, ::1] covariance, double stiffness, Py_ssize_t steps, double[::1] work,
    ):
        """Take up to `steps` steps without the rows. True if it stopped to ask for a new anchor."""
        cdef Py_ssize_t j, d = self.d
        cdef double[12] registers  # with d a constant, a narrow walk never leaves them
        cdef bint lost
        for j in range(d):
            work[j] = sqrt(covariance[j, j])
        # Terms below this floor round to less than the residuals themselves do.
        cdef double floor = DBL_EPSILON / 16 * (covariance[d, d] + mean[d] * mean[d])
        cdef Bowl bowl = Bowl(&anchor[0], &slope[0], &mean[0], &covariance[0, 0], &work[0], stiffness, floor)
        with nogil:
            if d == 1:
                lost = self.roll(bowl, 1, steps, registers)
            elif d == 2:
                lost = self.roll(bowl, 2, steps, registers)
            elif d == 3:
                lost = self.roll(bowl, 3, steps, registers)
            else:
                lost = self.roll(bowl, d, steps, &work[d])
        return lost
