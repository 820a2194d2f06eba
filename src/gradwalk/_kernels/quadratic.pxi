# Squared loss and its gradient from the moments alone, in d² steps whatever the number of rows.

cdef struct Quadratic:
    # Squared loss about an anchor where it was measured. For an offset (Δw, Δb), with m = mean·Δw + Δb,
    #     loss = slope[d + 1] + slope·Δ + curvature/2·(Δwᵀ·covariance·Δw + m²)
    const double* anchor
    const double* slope  # the gradient, then the loss
    const double* mean
    const double* covariance  # rows are d + 1 long
    const double* spread  # standard deviations
    double curvature
    double floor  # terms below this round to less than the residuals themselves do


cdef inline double evaluate(
    Quadratic quadratic, Py_ssize_t d, const double* point, double* offset, double* gradient
) noexcept nogil:
    """The loss, with its gradient; or −1 if its terms cancel so far that the rows must be measured again."""
    cdef Py_ssize_t j, k
    cdef double m, turn, loss = quadratic.slope[d + 1], reach
    for j in range(d + 1):
        offset[j] = point[j] - quadratic.anchor[j]
    m, reach = offset[d], fabs(offset[d])
    for j in range(d):
        m += quadratic.mean[j] * offset[j]
        reach += (quadratic.spread[j] + fabs(quadratic.mean[j])) * fabs(offset[j])
    if d > 3:
        memset(gradient, 0, d * sizeof(double))
        add_dots(quadratic.covariance, Lines(d, d, d + 1, d), nothing(), offset, gradient)
    for j in range(d):
        turn = quadratic.slope[j] + quadratic.curvature * gradient[j] if d > 3 else quadratic.slope[j]
        for k in range(0 if d > 3 else d):  # each step waits for the last, so the chain of operations is kept short
            turn += quadratic.curvature * quadratic.covariance[j * (d + 1) + k] * offset[k]
        gradient[j] = turn + quadratic.curvature * quadratic.mean[j] * m
    gradient[d] = quadratic.slope[d] + quadratic.curvature * m
    for j in range(d + 1):
        loss += 0.5 * (quadratic.slope[j] + gradient[j]) * offset[j]  # the trapezium rule is exact here
    reach = quadratic.slope[d + 1] + reach * reach  # the size of the terms summed
    if loss < 1e-4 * reach and reach > quadratic.floor:
        return -1
    return 0 if loss < 0 else loss
