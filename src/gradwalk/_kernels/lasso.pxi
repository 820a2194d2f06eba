# Coordinate descent on a quadratic plus an l1 penalty.

def sweep(const double[:, ::1] hessian, const double[::1] l1, double[::1] w, double[::1] gradient, int times):
    """Minimise along each axis in turn, keeping the smooth part's gradient current. The diagonal is 1."""
    cdef Py_ssize_t j, d = w.shape[0]
    cdef double moved, change
    with nogil:
        for _ in range(times):
            for j in range(d):
                moved = shrink(w[j] - gradient[j], l1[j])
                change, w[j] = moved - w[j], moved
                if change:
                    add_multiple(&hessian[j, 0], change, d, &gradient[0])
