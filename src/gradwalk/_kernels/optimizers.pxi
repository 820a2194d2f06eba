# Update rules: how a gradient moves a point, which is d weights followed by the bias. Every descent uses these.
#
# Each rule is given the loss's gradient and adds the l2 term's. The l1 term is a proximal step, as long as the rule's
# own for a steady gradient of l1: so the point rests only at the true minimum, and with exact zeros.

cdef struct Rule:
    double rate  # the learning rate, or the length of a climbing move
    double l1, l2
    bint fit_bias
    const double* mean_square  # for a hill climb alone: of each feature, and then 1 for the bias

cdef double LEAST_GAIN = 1e-12  # of the loss: a move of a hill climb that gains less may be rounding


cdef inline double penalty(Rule rule, Py_ssize_t d, const double* point) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t j
    for j in range(d if rule.l1 or rule.l2 else 0):
        result += rule.l1 * fabs(point[j]) + rule.l2 * point[j] * point[j]
    return result


cdef inline double soft_threshold(double value, double by) noexcept nogil:
    """Move towards zero, and stop there: the proximal step of an l1 penalty."""
    return 0 if fabs(value) <= by else value - by if value > 0 else value + by


cdef inline void plain_step(Rule rule, Py_ssize_t d, const double* gradient, double* point) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        if rule.l2:
            point[j] *= 1 - 2 * rule.rate * rule.l2
        point[j] -= rule.rate * gradient[j]
        if rule.l1:
            point[j] = soft_threshold(point[j], rule.rate * rule.l1)
    if rule.fit_bias:
        point[d] -= rule.rate * gradient[d]


cdef inline bint climbing_step(
    Rule rule, Py_ssize_t d, double loss, const double* gradient, double* point
) noexcept nogil:
    """Take the first move of ±rate along an axis that lowers a squared loss. False if there is none."""
    cdef Py_ssize_t j
    cdef double gain
    for j in range(d + rule.fit_bias):
        gain = rule.rate * (fabs(gradient[j]) - rule.rate * rule.mean_square[j])  # exact, for a parabola
        if gain > LEAST_GAIN * loss:
            point[j] += rule.rate if gradient[j] < 0 else -rule.rate
            return True
    return False


cdef inline bint textbook_step(
    Rule rule, Py_ssize_t d, double loss, const double* gradient, double* point
) noexcept nogil:
    if rule.mean_square:
        return climbing_step(rule, d, loss, gradient, point)
    plain_step(rule, d, gradient, point)
    return True


cdef inline Rule unpenalised(Rule rule) noexcept nogil:
    return Rule(rule.rate, 0, 0, rule.fit_bias, NULL)


cdef inline double flushed(double value) noexcept nogil:
    """The value, or zero if tiny. A rare feature's running mean would fade into subnormal numbers, which are slow."""
    return 0 if fabs(value) < 1e-300 else value


cdef class Optimizer:
    """A rule that remembers earlier gradients."""

    cdef void move(self, Rule rule, Py_ssize_t d, const double* gradient, double* point) noexcept nogil:
        """One update, given the loss's gradient."""


cdef class MomentumStep(Optimizer):
    cdef double beta
    cdef bint nesterov
    cdef double[::1] velocity

    def __cinit__(self, double beta, bint nesterov, double[::1] velocity):
        self.beta, self.nesterov, self.velocity = beta, nesterov, velocity

    cdef inline void move_each(
        self, Rule rule, Py_ssize_t first, Py_ssize_t stop, const double* gradient, double* point
    ) noexcept nogil:
        cdef double* velocity = &self.velocity[0]
        cdef double g, direction, beta = self.beta, threshold = rule.rate * rule.l1 / (1 - self.beta)
        cdef bint nesterov = self.nesterov
        cdef Py_ssize_t j
        for j in range(first, stop):
            g = gradient[j] + 2 * rule.l2 * point[j]
            velocity[j] = flushed(beta * velocity[j] + g)
            direction = g + beta * velocity[j] if nesterov else velocity[j]
            point[j] = soft_threshold(point[j] - rule.rate * direction, threshold)

    cdef void move(self, Rule rule, Py_ssize_t d, const double* gradient, double* point) noexcept nogil:
        self.move_each(rule, 0, d, gradient, point)
        if rule.fit_bias:
            self.move_each(unpenalised(rule), d, d + 1, gradient, point)


cdef class AdamStep(Optimizer):
    cdef double beta1, beta2, eps
    cdef double power1, power2  # each beta to the power of the updates so far
    cdef double[::1] mean, mean_square  # running ones, of the gradient

    def __cinit__(self, double beta1, double beta2, double eps, double[::1] mean, double[::1] mean_square):
        self.beta1, self.beta2, self.eps = beta1, beta2, eps
        self.power1 = self.power2 = 1
        self.mean, self.mean_square = mean, mean_square

    cdef inline void move_each(
        self, Rule rule, Py_ssize_t first, Py_ssize_t stop, const double* gradient, double* point
    ) noexcept nogil:
        cdef double* mean = &self.mean[0]
        cdef double* mean_square = &self.mean_square[0]
        cdef double g, own_rate, beta1 = self.beta1, beta2 = self.beta2, eps = self.eps
        cdef double correction1 = 1 / (1 - self.power1), correction2 = 1 / (1 - self.power2)  # as both began at 0
        cdef Py_ssize_t j
        for j in range(first, stop):
            g = gradient[j] + 2 * rule.l2 * point[j]
            mean[j] = flushed(beta1 * mean[j] + (1 - beta1) * g)
            mean_square[j] = flushed(beta2 * mean_square[j] + (1 - beta2) * g * g)
            own_rate = rule.rate / (sqrt(mean_square[j] * correction2) + eps)
            point[j] = soft_threshold(point[j] - own_rate * (mean[j] * correction1), own_rate * rule.l1)

    cdef void move(self, Rule rule, Py_ssize_t d, const double* gradient, double* point) noexcept nogil:
        self.power1 = flushed(self.power1 * self.beta1)
        self.power2 = flushed(self.power2 * self.beta2)
        self.move_each(rule, 0, d, gradient, point)
        if rule.fit_bias:
            self.move_each(unpenalised(rule), d, d + 1, gradient, point)
