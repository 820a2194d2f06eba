# Squared loss and its gradient from the moments alone, in d² steps whatever the number of rows.

cdef struct Bowl:
    # Squared loss about an anchor where it was measured. For an offset (Δw, Δb), with m = mean·Δw + Δb,
    #     loss = slope[d + 1] + slope·Δ + stiffness/2·(Δwᵀ·covariance·Δw + m²)
    const double* anchor
    const double* slope  # the gradient, then the loss
    const double* mean
    const double* covariance  # rows are d + 1 long
    const double* spread  # standard deviations
    double stiffness
    double floor  # terms below this round to less than the residuals themselves do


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
    if d > 3:
        memset(gradient, 0, d * sizeof(double))
        add_dots(bowl.covariance, Lines(d, d, d + 1, d), nothing(), offset, gradient)
    for j in range(d):
        turn = bowl.slope[j] + bowl.stiffness * gradient[j] if d > 3 else bowl.slope[j]
        for k in range(0 if d > 3 else d):  # each step waits for the last, so the chain of operations is kept short
            turn += bowl.stiffness * bowl.covariance[j * (d + 1) + k] * offset[k]
        gradient[j] = turn + bowl.stiffness * bowl.mean[j] * m
    gradient[d] = bowl.slope[d] + bowl.stiffness * m
    for j in range(d + 1):
        loss += 0.5 * (bowl.slope[j] + gradient[j]) * offset[j]  # the trapezium rule is exact here
    reach = bowl.slope[d + 1] + reach * reach  # the size of the terms summed
    if loss < 1e-4 * reach and reach > bowl.floor:
        return -1
    return 0 if loss < 0 else loss
