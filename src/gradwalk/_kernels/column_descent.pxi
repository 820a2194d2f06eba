# The elastic net by coordinate descent on the columns themselves, where too many weights are non-zero for a Gram
# matrix. See Friedman, Hastie and Tibshirani (2010).
#
# Sparse columns cannot be centred, so the residuals r are kept without the bias, beside their mean.

cdef enum:
    MOST_SWEEPS = 2000  # for one penalty. Tens are usual

cdef struct Coordinate:  # a row of the table of features
    double mean, variance, l1_factor, ridge, lower, upper


cdef class ColumnDescent:
    """Minimises ‖centred r‖²/2 + Σ l1·factor·|w| + ridge·w²/2 within the bounds, for r = X·w − y. It moves w and r.

    Each row has been multiplied by `root`, the square root of its share of the weight. Column j of X is `values` from
    ends[j] to ends[j + 1], at `rows`; or at every row, if that is None. `order` is a permutation of the features.
    """

    cdef const int64_t[::1] ends, rows
    cdef const double[::1] values, root
    cdef const double[:, ::1] features
    cdef double[::1] w, r
    cdef int64_t[::1] order
    cdef bint dense
    cdef double mean_residual
    cdef uint64_t draws

    def __cinit__(self, ends, rows, values, root, features, w, r, order):
        self.ends, self.rows, self.values, self.root = ends, rows, values, root
        self.features, self.w, self.r, self.order = features, w, r, order
        self.dense = rows is None

    def minimise(self, double l1, double enough):
        """Until no move in a sweep over all the features gains as much as `enough`."""
        cdef Py_ssize_t nonzero, sweeps = 0
        with nogil:
            self.mean_residual = dot(&self.r[0], &self.root[0], self.r.shape[0])
            while self.sweep(self.order.shape[0], l1) > enough and sweeps < MOST_SWEEPS:
                nonzero, sweeps = self.put_nonzero_first(), sweeps + 1
                while self.sweep(nonzero, l1) > enough and sweeps < MOST_SWEEPS:
                    sweeps += 1

    cdef Py_ssize_t put_nonzero_first(self) noexcept nogil:
        cdef Py_ssize_t k, count = 0
        for k in range(self.order.shape[0]):
            if self.w[self.order[k]]:
                self.order[count], self.order[k] = self.order[k], self.order[count]
                count += 1
        return count

    cdef double sweep(self, Py_ssize_t count, double l1) noexcept nogil:
        """The first `count` features, shuffled: a fixed order crawls where they correlate. Returns the best gain."""
        cdef Py_ssize_t k, other
        cdef double largest = 0
        for k in range(count):
            other = k + ((scrambled(self.draws) >> 32) * (count - k) >> 32)
            self.order[k], self.order[other] = self.order[other], self.order[k]
            self.draws += 1
        for k in range(count):
            largest = max(largest, self.move(self.order[k], l1))
        return largest

    cdef inline double move(self, Py_ssize_t j, double l1) noexcept nogil:
        cdef const Coordinate* feature = <const Coordinate*> &self.features[j, 0]
        cdef Py_ssize_t k, start = self.ends[j], stop = self.ends[j + 1]
        cdef double moved, change, gradient = -feature.mean * self.mean_residual
        cdef double curvature = feature.variance + feature.ridge
        if not feature.variance:
            return 0
        if self.dense:
            gradient += dot(&self.values[start], &self.r[0], stop - start)
        else:
            for k in range(start, stop):
                gradient += self.values[k] * self.r[self.rows[k]]
        moved = soft_threshold(feature.variance * self.w[j] - gradient, l1 * feature.l1_factor)
        moved = min(max(moved / curvature, feature.lower), feature.upper)
        change, self.w[j] = moved - self.w[j], moved
        if not change:
            return 0
        if self.dense:
            add_multiple(&self.values[start], change, stop - start, &self.r[0])
        else:
            for k in range(start, stop):
                self.r[self.rows[k]] += change * self.values[k]
        self.mean_residual += change * feature.mean
        return curvature * change * change / 2
