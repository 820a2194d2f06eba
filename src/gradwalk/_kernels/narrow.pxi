# Up to four features fit in registers, so their slope needs no tile: predict, weigh and sum in one loop.

cdef struct Layout:
    Py_ssize_t d, row_step, column_step  # steps count numbers; one of the two is 1


cdef inline Py_ssize_t fuse(
    const real* x, const real* y, Layout at, Py_ssize_t n, Loss loss, const double* w, double b, double* out
) noexcept nogil:
    cdef lanes[4] features
    cdef lanes[10] gradient  # for each of two halves, so that additions overlap: the weights, then the bias
    cdef lanes[2] losses
    cdef lanes r, pull
    cdef Py_ssize_t j, half, i = 0, whole = n - n % (2 * LANES), ahead
    cdef int halves = 2 if at.d <= 2 else 1
    for j in range(10):
        gradient[j] = ZEROS
    losses[0] = losses[1] = ZEROS
    while i < whole:
        ahead = 1024 if i + 256 < n else 0
        prefetch(y + i, ahead)
        for j in range(at.d):
            prefetch(x + i * at.row_step + j * (at.column_step if at.row_step == 1 else 2 * LANES), ahead * at.row_step)
        for half in range(2):
            r = b - load(y + i)
            for j in range(at.d):
                features[j] = gather(x + i * at.row_step + j * at.column_step, at.row_step)
                r += features[j] * w[j]
            pull = weigh(loss, r, r, False, gradient + 5 * (half % halves) + 4, losses + half % halves)
            for j in range(at.d):
                gradient[5 * (half % halves) + j] += features[j] * pull
            i += LANES
    for j in range(at.d):
        out[j] = total(gradient[j] + gradient[5 + j])
    out[at.d], out[at.d + 1], out[at.d + 2] = total(gradient[4] + gradient[9]), total(losses[0] + losses[1]), whole
    return whole


cdef inline Py_ssize_t fuse_either_order(
    const real* x, const real* y, Layout at, Py_ssize_t d, Py_ssize_t n, Loss loss, const double* w, double b,
    double* out,
) noexcept nogil:
    if at.row_step == 1:
        return fuse(x, y, Layout(d, 1, at.column_step), n, loss, w, b, out)
    if at.row_step == d:
        return fuse(x, y, Layout(d, d, 1), n, loss, w, b, out)
    return 0


cdef Py_ssize_t narrow_slope(
    const real* x, const real* y, Layout at, Py_ssize_t n, Loss loss, const double* w, double b, double* out
) noexcept nogil:
    """The unweighted slope of as many rows as fill whole registers, and how many that is; 0 if X is wider."""
    # Each width is a constant, so that the compiler unrolls the loops over it.
    if at.d == 1:
        return fuse_either_order(x, y, at, 1, n, loss, w, b, out)
    if at.d == 2:
        return fuse_either_order(x, y, at, 2, n, loss, w, b, out)
    if at.d == 3:
        return fuse_either_order(x, y, at, 3, n, loss, w, b, out)
    if at.d == 4:
        return fuse_either_order(x, y, at, 4, n, loss, w, b, out)
    return 0
