# The least and the greatest value of each column, in one pass. Both are NaN for a column that holds a NaN.

cdef inline void stretch_ends(const double* x, Py_ssize_t count, double* lows, double* highs) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        lows[j] = x[j] if (x[j] < lows[j]) | (x[j] != x[j]) else lows[j]
        highs[j] = x[j] if (x[j] > highs[j]) | (x[j] != x[j]) else highs[j]


def widen_ranges(const double[:, :] X, double[::1] lows, double[::1] highs):
    """Widen each column's range to hold its values. Either the rows of X or its columns are contiguous."""
    cdef double[PACKED] least, most
    cdef double unused = 0
    cdef Py_ssize_t i, j, n = X.shape[0]
    with nogil:
        if X.strides[0] != sizeof(double):
            for i in range(n):
                stretch_ends(&X[i, 0], X.shape[1], &lows[0], &highs[0])
        else:
            for j in range(X.shape[1]):
                for i in range(min(n, <Py_ssize_t> PACKED)):
                    least[i], most[i] = lows[j], highs[j]
                for i in range(n // PACKED):
                    stretch_ends(&X[i * PACKED, j], PACKED, least, most)
                stretch_ends(&X[0, j] + n - n % PACKED, n % PACKED, least, most)
                for i in range(min(n, <Py_ssize_t> PACKED)):
                    stretch_ends(&least[i], 1, &lows[j], &unused)
                    stretch_ends(&most[i], 1, &unused, &highs[j])
