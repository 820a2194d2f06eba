# Coordinate descent on a quadratic plus an l1 penalty, within bounds.

cdef inline double kkt_violation(double l1, double lower, double upper, double w, double gradient) noexcept nogil:
    """How steeply the objective falls along an axis. Not the move, which beside a large weight can round to zero."""
    cdef double net = gradient + copysign(l1, w) if w else soft_threshold(gradient, l1)
    return 0 if (w <= lower and net > 0) or (w >= upper and net < 0) else fabs(net)


def sweep(
    const double[:, ::1] hessian, const double[::1] l1, const double[::1] lower, const double[::1] upper,
    double[::1] w, double[::1] gradient, double enough, int most,
):
    """Minimise along each axis in turn, keeping the smooth part's gradient current. The diagonal is 1.

    True once every violation of the KKT conditions is below `enough`. It gives up after `most` sweeps, or sooner
    if the signs have settled and the violations fall too slowly.
    """
    cdef Py_ssize_t j, d = w.shape[0]
    cdef double moved, change, largest = INFINITY, before
    cdef int slow = 0
    with nogil:
        while most and not largest < enough and slow < 4:
            before, largest, most = largest, 0, most - 1
            for j in range(d):
                largest = max(largest, kkt_violation(l1[j], lower[j], upper[j], w[j], gradient[j]))
                moved = min(max(soft_threshold(w[j] - gradient[j], l1[j]), lower[j]), upper[j])
                if moved != w[j]:
                    slow = slow if moved * w[j] > 0 else -1
                    change, w[j] = moved - w[j], moved
                    add_multiple(&hessian[j, 0], change, d, &gradient[0])
            slow = 0 if largest < 0.8 * before else slow + 1
    return largest < enough


def is_held(
    const double[::1] l1, const double[::1] lower, const double[::1] upper, const double[::1] w,
    const double[::1] gradient, double margin, double noise,
):
    """Whether each weight at zero or at a bound should stay there, to a `margin` of its l1 plus the `noise`."""
    cdef Py_ssize_t j
    for j in range(w.shape[0]):
        if (l1[j] and not w[j]) or not lower[j] < w[j] < upper[j]:
            if kkt_violation(l1[j], lower[j], upper[j], w[j], gradient[j]) > margin * l1[j] + noise:
                return False
    return True
