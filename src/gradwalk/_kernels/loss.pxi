# Every loss is one formula. Its slope is a straight line through zero, clipped:
#
#     u = ℓ′(r) = clip(stiffness·r, low, high)        ℓ(r) = u·(r − u / (2·stiffness))
#
#                  stiffness    low     high
#     squared          2        −∞       ∞
#     half squared     1        −∞       ∞
#     Huber            1      −delta   delta
#     quantile      largest     −q     1 − q     (a smaller stiffness rounds its corner)

ctypedef (double, double, double) Loss  # stiffness, low, high


cdef inline double clip(Loss loss, double u) noexcept nogil:
    u = loss[1] if loss[1] > u else u
    return loss[2] if loss[2] < u else u


cdef inline lanes weigh(Loss loss, lanes r, lanes s, bint weighted, lanes* slopes, lanes* losses) noexcept nogil:
    """Return s·ℓ′(r), and add it to `slopes` and s·ℓ(r) to `losses`."""
    cdef lanes u = r * loss[0]
    cdef double give = 0.5 / loss[0] if loss[0] < 1e308 else 0
    cdef int k
    if loss[2] < INFINITY:
        for k in range(LANES):
            (<double*> &u)[k] = clip(loss, (<double*> &u)[k])
    cdef lanes pull = u
    if weighted:
        pull *= s
    slopes[0] += pull
    losses[0] += pull * (r - u * give)
    return pull


cdef inline void apply_loss(
    Loss loss, const double* y, const double* s, Py_ssize_t count, Py_ssize_t ahead, double* r, double* sums
) noexcept nogil:
    """Turn predictions r into s·ℓ′(r − y), and add Σ s·ℓ′, Σ s·ℓ and Σ s to the three sums.

    All three arrays are padded with zeros to a multiple of 2·LANES. s is NULL where all weights are 1.
    """
    cdef lanes[2] slopes, losses
    cdef lanes weights = ZEROS
    cdef Py_ssize_t half, i = 0
    slopes[0] = slopes[1] = losses[0] = losses[1] = ZEROS
    while i < count:
        for half in range(2):
            prefetch(y + i, ahead)
            if s:
                prefetch(s + i, ahead)
                weights = load(s + i)
            (<lanes*> (r + i))[0] = weigh(
                loss, load(r + i) - load(y + i), weights, s != NULL, slopes + half, losses + half
            )
            i += LANES
    sums[0] += total(slopes[0] + slopes[1])
    sums[1] += total(losses[0] + losses[1])
    sums[2] += total_weight(s, count) if s else count


cdef inline double total_weight(const double* s, Py_ssize_t count) noexcept nogil:
    """Σ s, or NaN if one is negative: bad input of any kind shows as NaN."""
    cdef Py_ssize_t i, negatives = 0
    for i in range(count):
        negatives += s[i] < 0
    return NAN if negatives else dot(s, ONES, count)


def curvatures(Loss loss, double damping, double[::1] r):
    """Turn residuals into ℓ″(r) / stiffness. Where that is 0, give `damping` times the chord's slope."""
    cdef Py_ssize_t i
    cdef double u, unclipped
    with nogil:
        for i in range(r.shape[0]):
            unclipped = loss[0] * r[i]
            u = clip(loss, unclipped)
            r[i] = 1 if u == unclipped else damping * u / unclipped
