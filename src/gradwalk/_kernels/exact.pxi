# Double-double arithmetic: a number is high + low, good for about 32 digits.
# It relies on the compiler keeping the order of additions, so no build may allow reassociation.

cdef inline void add_exactly(double* high, double* low, double value) noexcept nogil:
    """Knuth's two-sum: what the addition rounds away goes to `low`."""
    cdef double before = high[0], after = before + value, taken = after - before
    high[0] = after
    low[0] += (before - (after - taken)) + (value - taken)


cdef inline void add_product_exactly(
    double* high, double* low, double x, double by, double by_low
) noexcept nogil:
    """Add x·(by + by_low). A fused multiply-add gives what the product rounds away."""
    cdef double product = x * by
    add_exactly(high, low, product)
    low[0] += fma(x, by, -product) + x * by_low


cdef inline void add_dot_exactly(
    double* high, double* low, const double* x, const double* v, const double* v_low, Py_ssize_t length
) noexcept nogil:
    cdef double[32] highs, lows  # independent sums, which the compiler turns into SIMD
    cdef Py_ssize_t start, k, half, whole = length - length % 32
    for k in range(32):
        highs[k] = lows[k] = 0
    for start in range(0, whole, 32):
        for k in range(32):
            add_product_exactly(highs + k, lows + k, x[start + k], v[start + k], v_low[start + k])
    for k in range(length % 32):
        add_product_exactly(highs + k, lows + k, x[whole + k], v[whole + k], v_low[whole + k])
    for start in range(5):
        half = 16 >> start
        for k in range(half):
            add_exactly(highs + k, lows + k, highs[half + k])
            lows[k] += lows[half + k]
    add_exactly(high, low, highs[0])
    low[0] += lows[0]


def centre_exact_sums(double[:, ::1] sums, const double[::1] origin, const double[::1] offset):
    """Turn exact loss sums' Σ s·r·x into Σ s·r·(x − mean), for mean = origin + offset."""
    cdef Py_ssize_t j, d = sums.shape[1] - SUMS_BEYOND
    for j in range(d):
        add_product_exactly(&sums[0, j], &sums[1, j], -origin[j], sums[0, d], sums[1, d])
        add_product_exactly(&sums[0, j], &sums[1, j], -offset[j], sums[0, d], sums[1, d])
