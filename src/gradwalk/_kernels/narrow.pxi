# A few features fit in registers, so their gradient needs no tile: predict, weigh and sum in one loop.
# Up to four get a register each, with a row in each lane. Beyond that, a contiguous row fills registers of its own.

cdef enum:
    AHEAD = 512  # rows between those prefetched and those used

cdef struct Strides:
    Py_ssize_t d, row_step, column_step  # steps count numbers; one of the two is 1


cdef inline Py_ssize_t fuse(
    const real* x, const real* y, Strides at, Py_ssize_t n, LossQuery query, double* out
) noexcept nogil:
    cdef lanes[4] features
    cdef lanes[10] gradient  # for each of two halves, so that additions overlap: the weights, then the bias
    cdef lanes[2] losses
    cdef lanes r, row_gradient
    cdef Py_ssize_t j, half, i = 0, whole = n - n % (2 * LANES), ahead
    cdef int halves = 2 if at.d <= 2 else 1
    for j in range(10):
        gradient[j] = ZEROS
    losses[0] = losses[1] = ZEROS
    while i < whole:
        ahead = AHEAD * sizeof(real) if i + AHEAD < n else 0
        for half in range(2):
            prefetch(y + i, ahead)
            for j in range(at.d):
                prefetch(x + i * at.row_step + j * (at.column_step if at.row_step == 1 else LANES), ahead * at.row_step)
            r = query.b - load(y + i)
            for j in range(at.d):
                features[j] = gather(x + i * at.row_step + j * at.column_step, at.row_step)
                r += features[j] * query.w[j]
            row_gradient = weigh(query.loss, r, r, False, gradient + 5 * (half % halves) + 4, losses + half % halves)
            for j in range(at.d):
                gradient[5 * (half % halves) + j] += features[j] * row_gradient
            i += LANES
    for j in range(at.d):
        out[j] = total(gradient[j] + gradient[5 + j])
    out[at.d + BIAS_SUM] = total(gradient[4] + gradient[9])
    out[at.d + LOSS_SUM] = total(losses[0] + losses[1])
    out[at.d + WEIGHT_SUM] = whole
    return whole


cdef inline Py_ssize_t fuse_either_order(
    const real* x, const real* y, Strides at, Py_ssize_t d, Py_ssize_t n, LossQuery query, double* out
) noexcept nogil:
    if at.row_step == 1:
        return fuse(x, y, Strides(d, 1, at.column_step), n, query, out)
    return fuse(x, y, Strides(d, d, 1), n, query, out)


cdef inline Py_ssize_t fuse_rows(
    const real* x, const real* y, Strides at, int registers, Py_ssize_t n, LossQuery query, double* out
) noexcept nogil:
    cdef lanes[8 * 3] rows
    cdef lanes[8] sums
    cdef lanes[3] w, gradient
    cdef lanes gradients = ZEROS, losses = ZEROS
    cdef double[8 * 3] row_gradients
    cdef Py_ssize_t j, k, i = 0, last = registers - 1, rest = at.d - last * LANES, ahead
    cdef Py_ssize_t lead = 10240 // (at.d * sizeof(real))  # rows between those prefetched and those used
    for j in range(registers):
        w[j], gradient[j] = first_few(query.w + j * LANES, at.d - j * LANES), ZEROS
    while i + LANES + 8 <= n:  # the last register of a row runs on into the next rows
        ahead = lead * sizeof(real) if i + lead < n else 0
        prefetch(y + i, 2 * ahead)
        for k in range(LANES):
            for j in range(registers):
                if j * LANES * sizeof(real) % 64 == 0:
                    prefetch(x + j * LANES, ahead * at.row_step)
                rows[3 * k + j] = load_first(x + j * LANES, rest) if j == last else load(x + j * LANES)
                sums[k] = sums[k] + rows[3 * k + j] * w[j] if j else rows[3 * k] * w[0]
            x += at.row_step
        total_each(sums, LANES)
        store(row_gradients, weigh(query.loss, sums[0] + (query.b - load(y + i)), ZEROS, False, &gradients, &losses))
        if query.gradient:
            for j in range(registers):
                for k in range(LANES):
                    sums[0] = sums[0] + rows[3 * k + j] * row_gradients[k] if k else rows[j] * row_gradients[0]
                gradient[j] += sums[0]
        i += LANES
    for j in range(registers):
        store(row_gradients + j * LANES, gradient[j])
    memcpy(out, row_gradients, at.d * sizeof(double))
    out[at.d + BIAS_SUM] = total(gradients)
    out[at.d + LOSS_SUM] = total(losses)
    out[at.d + WEIGHT_SUM] = i
    return i


cdef Py_ssize_t narrow_loss_sums(
    const real* x, const real* y, Strides at, Py_ssize_t n, LossQuery query, double* out
) noexcept nogil:
    """The unweighted gradient of the first rows, and how many that is: nearly all, or none if X is too wide."""
    # Each width is a constant, so that the compiler unrolls the loops over it.
    if at.row_step == 1 or at.row_step == at.d:
        if at.d == 1:
            return fuse_either_order(x, y, at, 1, n, query, out)
        if at.d == 2:
            return fuse_either_order(x, y, at, 2, n, query, out)
        if at.d == 3:
            return fuse_either_order(x, y, at, 3, n, query, out)
        if at.d == 4:
            return fuse_either_order(x, y, at, 4, n, query, out)
    if at.row_step <= 1 or at.d > 3 * LANES:
        return 0
    if at.d <= LANES:
        return fuse_rows(x, y, at, 1, n, query, out)
    if at.d <= 2 * LANES:
        return fuse_rows(x, y, at, 2, n, query, out)
    return fuse_rows(x, y, at, 3, n, query, out)
