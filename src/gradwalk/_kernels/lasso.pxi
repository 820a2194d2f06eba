# Coordinate descent on a quadratic plus an l1 penalty.

def sweep(
    const double[:, ::1] hessian, const double[::1] l1, double[::1] w, double[::1] gradient, double enough, int most
):
    """Minimise along each axis in turn, keeping the smooth part's gradient current. The diagonal is 1.

    True once every violation of the KKT conditions is below `enough`. It gives up after `most` sweeps, or sooner
    if the signs have settled and the violations fall too slowly.
    """
    cdef Py_ssize_t j, d = w.shape[0]
    cdef double moved, change, violation, largest = INFINITY, before
    cdef int slow = 0
    with nogil:
        while most and not largest < enough and slow < 4:
            before, largest, most = largest, 0, most - 1
            for j in range(d):
                # Not the move, which beside a large weight can round to nothing.
                violation = gradient[j] + copysign(l1[j], w[j]) if w[j] else soft_threshold(gradient[j], l1[j])
                largest, moved = max(largest, fabs(violation)), soft_threshold(w[j] - gradient[j], l1[j])
                if moved != w[j]:
                    slow = slow if moved * w[j] > 0 else -1
                    change, w[j] = moved - w[j], moved
                    add_multiple(&hessian[j, 0], change, d, &gradient[0])
            slow = 0 if largest < 0.8 * before else slow + 1
    return largest < enough
