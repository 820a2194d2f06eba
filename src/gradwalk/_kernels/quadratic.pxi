# Squared loss and its gradient from the moments alone, in d² steps whatever the number of rows.

cdef enum:
    UNROLLED = 3  # features: up to here plain loops, which the compiler keeps in registers, beat the SIMD product

# A loss below this share of the terms summed has lost four digits, and is measured on the rows again.
cdef double CANCELLED = 1e-4

cdef struct Quadratic:
    # Squared loss about an anchor where it was measured. For an offset Δ = (Δw, Δb), with m = mean·Δw + Δb,
    #     loss = value + gradient·Δ + curvature/2·(Δwᵀ·covariance·Δw + m²)
    const double* anchor
    double value
    const double* gradient
    const double* mean
    const double* covariance  # rows are d + 1 long
    const double* deviation  # standard deviations
    double curvature
    double floor  # terms below this round to less than the residuals themselves do


cdef inline double evaluate(
    Quadratic quadratic, Py_ssize_t d, const double* point, double* offset, double* gradient
) noexcept nogil:
    """The loss, with its gradient; or −1 if its terms cancel so far that the rows must be measured again."""
    cdef Py_ssize_t j, k
    cdef double partial
    cdef bint wide = d > UNROLLED
    for j in range(d + 1):
        offset[j] = point[j] - quadratic.anchor[j]
    cdef double mean_shift = offset[d]  # of the predictions: m above
    cdef double largest_shift = fabs(offset[d])
    for j in range(d):
        mean_shift += quadratic.mean[j] * offset[j]
        largest_shift += (quadratic.deviation[j] + fabs(quadratic.mean[j])) * fabs(offset[j])
    if wide:
        memset(gradient, 0, d * sizeof(double))
        add_dots(quadratic.covariance, Lines(d, d, d + 1, d), nothing(), offset, gradient)
    for j in range(d):
        if wide:
            partial = quadratic.gradient[j] + quadratic.curvature * gradient[j]
        else:  # each update waits for the last, so the chain of operations is kept short
            partial = quadratic.gradient[j]
            for k in range(d):
                partial += quadratic.curvature * quadratic.covariance[j * (d + 1) + k] * offset[k]
        gradient[j] = partial + quadratic.curvature * quadratic.mean[j] * mean_shift
    gradient[d] = quadratic.gradient[d] + quadratic.curvature * mean_shift
    cdef double loss = quadratic.value
    for j in range(d + 1):
        loss += 0.5 * (quadratic.gradient[j] + gradient[j]) * offset[j]  # the trapezium rule is exact here
    cdef double terms = quadratic.value + largest_shift * largest_shift
    if loss < CANCELLED * terms and terms > quadratic.floor:
        return -1
    return 0 if loss < 0 else loss
