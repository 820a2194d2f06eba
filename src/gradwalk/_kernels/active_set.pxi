# The lasso along a path of penalties, by an active-set method. See Osborne, Presnell and Turlach (2000).
#
# With the active weights' signs fixed the penalty is linear, so one solve gives their optimum, however correlated
# the features are. From one penalty to the next few weights enter or leave, so the Cholesky factor is only updated.

from libc.math cimport hypot

cdef double JITTER = 1e-10  # on the factor's diagonal: dependent features stay solvable, and steps lose ten digits
cdef double KKT_MARGIN = 1e-9  # by which a gradient may pass l1, relatively, before its weight enters
cdef double GRADIENT_ROUNDING = 1e-13  # and as a share of the largest gradient

cdef enum:
    MOST_ENTRIES = 200  # rounds of entering weights, for one penalty. One or two are usual


cdef struct Active:  # a weight that is free to move, until it reaches zero or a bound
    Py_ssize_t feature
    double sign, low, high
    double descent  # minus the objective's gradient
    double inverse  # of the factor's diagonal entry


cdef class ActiveSet:
    """Minimises at_zero·w + wᵀHw/2 + l1·Σ factor·|w| within the bounds. H has a unit diagonal. It moves w in place."""

    cdef const double[:, ::1] hessian
    cdef const double[::1] at_zero, factor, lower, upper
    cdef double[::1] w
    cdef Py_ssize_t d, count, stride
    cdef double noise
    cdef Active* active
    cdef char* is_active
    cdef double* cholesky  # L, by rows, with LLᵀ = H on the active weights
    cdef double* gradient
    cdef double* earlier  # the gradient at the penalty before
    cdef double* step
    cdef double* cosines
    cdef double* sines
    cdef void* memory

    def __cinit__(self, hessian, at_zero, factor, lower, upper, w):
        cdef Py_ssize_t j, d = len(w)
        self.hessian, self.at_zero, self.factor = hessian, at_zero, factor
        self.lower, self.upper, self.w = lower, upper, w
        self.d, self.stride = d, round_up(d, 8) | 8  # an odd number of cache lines: rows share no cache set
        self.memory = PyMem_Malloc(sizeof(double) * ((d + 5) * self.stride + 8) + d * (sizeof(Active) + 1))
        if not self.memory:
            raise MemoryError
        self.gradient = aligned(self.memory)
        self.earlier = self.gradient + self.stride
        self.step = self.earlier + self.stride
        self.cosines = self.step + self.stride
        self.sines = self.cosines + self.stride
        self.cholesky = self.sines + self.stride
        self.active = <Active*> (self.cholesky + d * self.stride)
        self.is_active = <char*> (self.active + d)
        with nogil:
            memset(self.is_active, 0, d)
            self.measure()
            memcpy(self.earlier, self.gradient, d * sizeof(double))
            for j in range(d):
                self.noise = max(self.noise, GRADIENT_ROUNDING * max(fabs(self.at_zero[j]), fabs(self.gradient[j])))
                if self.w[j] and self.lower[j] < self.w[j] < self.upper[j]:
                    self.enter(j, copysign(1, self.w[j]))

    def __dealloc__(self):
        PyMem_Free(self.memory)

    def trace(self, const double[::1] penalties, double[:, ::1] out):
        """Go to the minimum for each l1 in turn, and write it to a row of `out`."""
        cdef Py_ssize_t k
        with nogil:
            for k in range(penalties.shape[0] if self.d else 0):
                self.enter_violators(penalties[k], self.forecast())
                for _ in range(MOST_ENTRIES):
                    self.descend(penalties[k])
                    self.measure()
                    if not self.enter_violators(penalties[k], self.gradient):
                        break
                memcpy(&out[k, 0], &self.w[0], self.d * sizeof(double))

    cdef const double* forecast(self) noexcept nogil:
        """The gradient, were it to change as it last did. A good guess at who will enter saves a solve."""
        cdef Py_ssize_t j
        for j in range(self.d):
            self.step[j] = 2 * self.gradient[j] - self.earlier[j]
            self.earlier[j] = self.gradient[j]
        return self.step

    cdef void measure(self) noexcept nogil:
        """gradient = at_zero + H·w, afresh, so that rounding does not build up."""
        cdef Py_ssize_t j, k, held = 0
        cdef (const double*)[4] rows
        cdef double[4] by
        cdef double* gradient = self.gradient
        for j in range(self.d):
            gradient[j] = self.at_zero[j]
        for j in range(self.d):
            if self.w[j]:
                rows[held], by[held] = &self.hessian[j, 0], self.w[j]
                held += 1
            if held == 4:
                add_four(rows, by, self.d, gradient)
                held = 0
        for k in range(held):
            add_multiple(rows[k], by[k], self.d, gradient)

    cdef bint enter_violators(self, double l1, const double* gradient) noexcept nogil:
        """Activate each weight that the objective falls by moving. Returns whether there were any."""
        cdef Py_ssize_t j, before = self.count
        cdef double w, threshold, margin, sign_above, sign_below
        for j in range(self.d):
            if self.is_active[j]:
                continue
            w, threshold = self.w[j], l1 * self.factor[j]
            margin = KKT_MARGIN * threshold + self.noise
            sign_above, sign_below = (1 if w >= 0 else -1), (1 if w > 0 else -1)
            if w < self.upper[j] and gradient[j] + sign_above * threshold < -margin:
                self.enter(j, sign_above)
            elif w > self.lower[j] and gradient[j] + sign_below * threshold > margin:
                self.enter(j, sign_below)
        return self.count > before

    cdef void enter(self, Py_ssize_t j, double sign) noexcept nogil:
        """The factor's new row r solves L·r = H[active, j]."""
        cdef Py_ssize_t i, last = self.count
        cdef double* row = self.cholesky + last * self.stride
        for i in range(last):
            row[i] = self.hessian[j, self.active[i].feature]
        self.solve_forward(row)
        row[last] = sqrt(max(1 + JITTER - dot(row, row, last), JITTER))
        self.active[last] = Active(j, sign, self.lower[j], self.upper[j], 0, 1 / row[last])
        if sign > 0:
            self.active[last].low = max(self.lower[j], 0)
        else:
            self.active[last].high = min(self.upper[j], 0)
        self.is_active[j] = True
        self.count += 1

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
        """x = L⁻¹·x, by groups of rows: what lies left of a group's own triangle is one product."""
        cdef Py_ssize_t i, k, size, first = 0
        cdef double[GROUP] known
        cdef const double* rows
        while first < self.count:
            size, rows = min(<Py_ssize_t> GROUP, self.count - first), self.cholesky + first * self.stride
            memset(known, 0, sizeof(known))
            add_dots(rows, Lines(size, first, self.stride, size), nothing(), x, known)
            for i in range(size):
                x[first + i] = (x[first + i] - known[i]) * self.active[first + i].inverse
                for k in range(i + 1, size):
                    known[k] += rows[k * self.stride + first + i] * x[first + i]
            first += GROUP

    cdef void solve_backward(self, double* x) noexcept nogil:
        """x = L⁻ᵀ·x"""
        cdef Py_ssize_t i, k, size, first = round_up(self.count, GROUP) - GROUP
        cdef double[GROUP] by
        cdef const double* rows
        while first >= 0:
            size, rows = min(<Py_ssize_t> GROUP, self.count - first), self.cholesky + first * self.stride
            for i in range(size - 1, -1, -1):
                x[first + i] *= self.active[first + i].inverse
                by[i] = -x[first + i]
                for k in range(i):
                    x[first + k] += rows[i * self.stride + first + k] * by[i]
            add_multiples(rows, Lines(size, first, self.stride, size), nothing(), by, x)
            first -= GROUP

    cdef void descend(self, double l1) noexcept nogil:
        """Head for the active weights' optimum. Any that reaches zero or a bound stays there, and the rest go on."""
        cdef Py_ssize_t i
        cdef Active* each
        cdef double share = 0
        for i in range(self.count):
            each = self.active + i
            each.descent = -self.gradient[each.feature] - each.sign * l1 * self.factor[each.feature]
        while share < 1:
            for i in range(self.count):
                self.step[i] = self.active[i].descent
            self.solve_forward(self.step)
            self.solve_backward(self.step)
            share = 1
            for i in range(self.count):
                share = min(share, self.reach(i))
            for i in range(self.count - 1, -1, -1):
                each = self.active + i
                if self.reach(i) <= share:
                    self.w[each.feature] = each.high if self.step[i] > 0 else each.low
                    self.leave(i)
                else:
                    self.w[each.feature] += share * self.step[i]
                    each.descent *= 1 - share

    cdef inline double reach(self, Py_ssize_t i) noexcept nogil:
        """The share of its step that an active weight has room for."""
        cdef const Active* each = self.active + i
        cdef double step = self.step[i], room = (each.high if step > 0 else each.low) - self.w[each.feature]
        return max(room / step, 0) if step else INFINITY


cdef inline void add_four(const double** rows, const double* by, Py_ssize_t length, double* out) noexcept nogil:
    """out += Σ by[k]·rows[k], with a quarter of the stores."""
    cdef Py_ssize_t j, k
    cdef lanes sums
    for j in range(length // LANES):
        sums = load(out + j * LANES)
        for k in range(4):
            sums += load(rows[k] + j * LANES) * by[k]
        store(out + j * LANES, sums)
    for j in range(length - length % LANES, length):
        for k in range(4):
            out[j] += rows[k][j] * by[k]
