# The lasso, at one penalty or along a path, by an active-set method. See Osborne, Presnell and Turlach (2000).
#
# With the active weights' signs fixed the penalty is linear, so one solve gives their optimum, however correlated
# the features are. From one solve to the next few weights enter or leave, so the Cholesky factor is only updated.

from libc.math cimport hypot

cdef double JITTER = 1e-11  # on the factor's diagonal, so that dependent features stay solvable. More takes more solves
cdef double KKT_MARGIN = 1e-10  # by which a gradient may pass l1, relatively, before its weight enters

cdef enum:
    MOST_SOLVES = 200  # for one penalty. One or two are usual
    LEAST_SWEEPS = 40  # so many sweeps, and one more for every
    FEATURES_A_SWEEP = 8  # so many features, cost about as much as the factor
    MOST_SLOW_SWEEPS = 4  # in a row, that change no sign and gain little


cdef struct Active:  # a weight that is free to move, until it reaches zero or a bound
    Py_ssize_t feature
    double sign, low, high
    double descent  # minus the objective's gradient
    double inverse  # of the factor's diagonal entry


cdef class ActiveSet(Buffers):
    """Minimises gradient·Δ + ΔᵀHΔ/2 + l1·Σ factor·|w + Δ| within the bounds. It moves w and the gradient in place.

    `matrix` is H, which has a unit diagonal. `terms` is (factor, lower, upper). A gradient below `noise` is zero.
    """

    cdef const double[:, ::1] matrix
    cdef const double[::1] factor, lower, upper
    cdef double[::1] w, gradient
    cdef Py_ssize_t d, count, stride
    cdef double noise
    cdef Active* active
    cdef char* is_active
    cdef double* cholesky  # L, by rows, with LLᵀ = H on the active weights
    cdef double* moved  # how far each weight has gone since the gradient was measured
    cdef double* earlier  # the gradient at the penalty before
    cdef double* step
    cdef double* cosines
    cdef double* sines
    cdef bytes room  # for L. It is not cleared, as few of its pages may ever be used

    def __cinit__(self, matrix, terms, w, gradient, noise, *_):
        cdef Py_ssize_t d = len(w)
        self.matrix, self.w, self.gradient, self.noise = matrix, w, gradient, noise
        self.factor, self.lower, self.upper = terms
        self.d, self.stride = d, round_up(d, 8) | 8  # an odd number of cache lines: rows share no cache set
        self.moved, self.earlier, self.step = self.zeros(d), self.zeros(d), self.zeros(d)
        self.room = PyBytes_FromStringAndSize(NULL, (d + 1) * self.stride * sizeof(double))
        self.cosines, self.sines, self.cholesky = self.zeros(d), self.zeros(d), aligned(<char*> self.room)
        self.active, self.is_active = <Active*> self.zeros(d * sizeof(Active) // sizeof(double)), <char*> self.zeros(d)
        memcpy(self.earlier, &self.gradient[0], d * sizeof(double))

    def sweep(self, double l1, double enough):
        """Coordinate descent, to find most of the signs before `trace` makes a factor.

        Returns True if that alone brought every violation of the KKT conditions below `enough`.
        """
        cdef Py_ssize_t j, slow = 0, left = LEAST_SWEEPS + self.d // FEATURES_A_SWEEP
        cdef double w, best, before, largest = INFINITY
        with nogil:
            while left and not largest < enough and slow < MOST_SLOW_SWEEPS:
                before, largest, left = largest, 0, left - 1
                for j in range(self.d):
                    w = self.w[j]
                    largest = max(largest, fabs(self.slope(j, l1, self.gradient[j])))
                    best = soft_threshold(w - self.gradient[j], l1 * self.factor[j])
                    self.w[j] = min(max(best, self.lower[j]), self.upper[j])
                    if self.w[j] != w:
                        slow = slow if self.w[j] * w > 0 else -1
                        add_multiple(&self.matrix[j, 0], self.w[j] - w, self.d, &self.gradient[0])
                slow = 0 if largest < 0.8 * before else slow + 1
            memcpy(self.earlier, &self.gradient[0], self.d * sizeof(double))
        return largest < enough

    def trace(self, const double[::1] penalties, double[:, ::1] out):
        """Go to the minimum for each l1 in turn, and write it to a row of `out`."""
        cdef Py_ssize_t k
        with nogil:
            for k in range(penalties.shape[0]):
                self.minimise(penalties[k])
                memcpy(&out[k, 0], &self.w[0], self.d * sizeof(double))

    cdef void minimise(self, double l1) noexcept nogil:
        """Solve until no weight enters, and what the jitter leaves of the gradient is noise.

        Along a null direction the gains stay level. That is l1 pulling towards a corner or, with no l1, only rounding.
        """
        cdef double gain, previous_gain = INFINITY
        cdef bint has_l1 = l1 * self.factor[0] > 0
        self.enter_violators(l1, self.forecast())
        for _ in range(MOST_SOLVES):
            gain = self.descend(l1)
            self.measure()
            if self.enter_violators(l1, &self.gradient[0]):
                previous_gain = INFINITY
            elif self.aim(l1) > self.noise and (has_l1 or gain < previous_gain / 2):
                previous_gain = gain
            else:
                return

    cdef const double* forecast(self) noexcept nogil:
        """The gradient, were it to change as it last did. A good guess at who will enter saves a solve."""
        cdef Py_ssize_t j
        for j in range(self.d):
            self.step[j] = 2 * self.gradient[j] - self.earlier[j]
            self.earlier[j] = self.gradient[j]
        return self.step

    cdef void measure(self) noexcept nogil:
        """gradient += H·moved"""
        add_and_clear(self.matrix, self.moved, &self.gradient[0])

    cdef inline double slope(self, Py_ssize_t j, double l1, double gradient) noexcept nogil:
        """The objective's derivative by one weight, on its downhill side. It is zero where the KKT conditions hold."""
        cdef double w = self.w[j], threshold = l1 * self.factor[j]
        cdef double net = gradient + copysign(threshold, w) if w else soft_threshold(gradient, threshold)
        return 0 if (w <= self.lower[j] and net > 0) or (w >= self.upper[j] and net < 0) else net

    cdef bint enter_violators(self, double l1, const double* gradient) noexcept nogil:
        """Activate each weight that is free, or that the objective falls by moving. Returns whether there were any."""
        cdef Py_ssize_t j, before = self.count
        cdef double w, slope, threshold
        for j in range(self.d):
            if self.is_active[j]:
                continue
            w, slope, threshold = self.w[j], self.slope(j, l1, gradient[j]), l1 * self.factor[j]
            if (w and self.lower[j] < w < self.upper[j]) or fabs(slope) > KKT_MARGIN * threshold + self.noise:
                self.enter(j, copysign(1, w if w else -slope), threshold)
        return self.count > before

    cdef void enter(self, Py_ssize_t j, double sign, double threshold) noexcept nogil:
        """Activate a weight, on the side of zero that has this sign."""
        cdef double* row = self.cholesky + self.count * self.stride
        cdef double low = max(self.lower[j], 0) if threshold and sign > 0 else self.lower[j]
        cdef double high = min(self.upper[j], 0) if threshold and sign < 0 else self.upper[j]
        if self.extend_factor(j, threshold, row):
            self.active[self.count] = Active(j, sign, low, high, 0, 1 / row[self.count])
            self.is_active[j] = True
            self.count += 1

    cdef bint extend_factor(self, Py_ssize_t j, double threshold, double* row) noexcept nogil:
        """Write L's new row, which solves L·row = H[active, j]. Returns whether the feature may enter."""
        cdef Py_ssize_t i
        for i in range(self.count):
            row[i] = self.matrix[j, self.active[i].feature]
        self.solve_forward(row)
        row[self.count] = sqrt(max(1 + JITTER - dot(row, row, self.count), JITTER))
        return True

    cdef void leave(self, Py_ssize_t place) noexcept nogil:
        """The factor's later rows move up, and Givens rotations clear what then lies above its diagonal."""
        cdef Py_ssize_t i, k
        cdef double* row
        cdef const double* old
        cdef double carried
        self.is_active[self.active[place].feature] = False
        self.count -= 1
        for i in range(place, self.count):
            row = self.cholesky + i * self.stride
            old = row + self.stride
            memcpy(row, old, place * sizeof(double))
            carried = old[place]
            for k in range(place, i):
                row[k] = self.cosines[k] * carried + self.sines[k] * old[k + 1]
                carried = self.cosines[k] * old[k + 1] - self.sines[k] * carried
            row[i] = hypot(carried, old[i + 1])
            self.cosines[i], self.sines[i] = carried / row[i], old[i + 1] / row[i]
            self.active[i] = self.active[i + 1]
            self.active[i].inverse = 1 / row[i]

    cdef void solve_forward(self, double* x) noexcept nogil:
        """x = L⁻¹·x"""
        cdef Py_ssize_t i
        for i in range(self.count):
            x[i] = (x[i] - dot(self.cholesky + i * self.stride, x, i)) * self.active[i].inverse

    cdef void solve_backward(self, double* x) noexcept nogil:
        """x = L⁻ᵀ·x"""
        cdef Py_ssize_t i
        for i in range(self.count - 1, -1, -1):
            x[i] *= self.active[i].inverse
            add_multiple(self.cholesky + i * self.stride, -x[i], i, x)

    cdef double aim(self, double l1) noexcept nogil:
        """Set each active weight's descent. Returns the steepest."""
        cdef Py_ssize_t i
        cdef Active* each
        cdef double steepest = 0
        for i in range(self.count):
            each = self.active + i
            each.descent = -self.gradient[each.feature] - each.sign * l1 * self.factor[each.feature]
            steepest = max(steepest, fabs(each.descent))
        return steepest

    cdef double descend(self, double l1) noexcept nogil:
        """Head for the active weights' optimum. Any that reaches zero or a bound stays there, and the rest go on.

        Returns about how far the objective fell.
        """
        cdef Py_ssize_t i, j
        cdef double share = 0, gain = 0
        self.aim(l1)
        while share < 1:
            for i in range(self.count):
                self.step[i] = self.active[i].descent
            self.solve_forward(self.step)
            self.solve_backward(self.step)
            share = 1
            for i in range(self.count):
                share = min(share, self.reach(i))
            for i in range(self.count - 1, -1, -1):
                j = self.active[i].feature
                self.moved[j] += share * self.step[i]
                gain += share * (1 - share / 2) * self.step[i] * self.active[i].descent
                if self.reach(i) <= share:
                    self.w[j] = self.active[i].high if self.step[i] > 0 else self.active[i].low
                    self.leave(i)
                else:
                    self.w[j] += share * self.step[i]
                    self.active[i].descent *= 1 - share
        return gain

    cdef inline double reach(self, Py_ssize_t i) noexcept nogil:
        """The share of its step that an active weight has room for."""
        cdef const Active* each = self.active + i
        cdef double step = self.step[i], room = (each.high if step > 0 else each.low) - self.w[each.feature]
        return max(room / step, 0) if step else INFINITY


cdef class RootActiveSet(ActiveSet):
    """The same for ‖Zᵀ·Δ + residual‖²/2, where H = ZZᵀ has too few digits. L then comes from a QR factorisation.

    `matrix` is Z. Its last d columns are the identity times a singular value that is all rounding, which keeps its rows
    independent. `basis` has Z's shape, and holds the orthonormal rows Q with Z[active] = L·Q.
    """

    cdef double[::1] residual
    cdef double[:, ::1] basis

    def __cinit__(self, matrix, terms, w, gradient, noise, residual, basis):
        self.residual, self.basis = residual, basis

    cdef void measure(self) noexcept nogil:
        """residual += Zᵀ·moved, and gradient = Z·residual"""
        cdef Py_ssize_t j
        add_and_clear(self.matrix, self.moved, &self.residual[0])
        for j in range(self.d):
            self.gradient[j] = dot(&self.matrix[j, 0], &self.residual[0], self.matrix.shape[1] - self.d)

    cdef bint extend_factor(self, Py_ssize_t j, double threshold, double* row) noexcept nogil:
        """By Gram–Schmidt, twice. A combination of the active features enters only if it can lower the l1 term."""
        cdef Py_ssize_t i, length = self.matrix.shape[1], rank = length - self.d
        cdef double* rest = &self.basis[self.count, 0]
        cdef double overlap, own, rounding
        memcpy(rest, &self.matrix[j, 0], length * sizeof(double))
        memset(row, 0, self.count * sizeof(double))
        for _ in range(2):
            for i in range(self.count):
                overlap = dot(&self.basis[i, 0], rest, length)
                add_multiple(&self.basis[i, 0], -overlap, length, rest)
                row[i] += overlap
        own, rounding = dot(rest, rest, rank), dot(rest + rank, rest + rank, self.d)
        row[self.count] = sqrt(own + rounding)
        for i in range(length):
            rest[i] /= row[self.count]
        return own > rounding or threshold > self.noise

    cdef void leave(self, Py_ssize_t place) noexcept nogil:
        """Q's rows turn by the same rotations as L's columns."""
        cdef Py_ssize_t i, k
        cdef double cosine, sine, above, below
        ActiveSet.leave(self, place)
        for i in range(place, self.count):
            cosine, sine = self.cosines[i], self.sines[i]
            for k in range(self.basis.shape[1]):
                above, below = self.basis[i, k], self.basis[i + 1, k]
                self.basis[i, k], self.basis[i + 1, k] = cosine * above + sine * below, cosine * below - sine * above


cdef void add_and_clear(const double[:, ::1] matrix, double* by, double* out) noexcept nogil:
    """out += Σ by[j]·matrix[j], for the few j that are not zero. It then sets `by` to zero."""
    cdef Py_ssize_t j
    for j in range(matrix.shape[0]):
        if by[j]:
            add_multiple(&matrix[j, 0], by[j], matrix.shape[1], out)
            by[j] = 0
