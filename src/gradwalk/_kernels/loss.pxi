# Every loss is one formula. Its gradient is a straight line through zero, clipped:
#
#     u = ℓ′(r) = clip(curvature·r, low, high)        ℓ(r) = u·(r − u / (2·curvature))
#
#                  curvature    low     high
#     squared          2        −∞       ∞
#     half squared     1        −∞       ∞
#     Huber            1      −delta   delta
#     quantile      largest     −q     1 − q     (a smaller curvature rounds its corner)

cdef struct Loss:
    double curvature, low, high
    double give  # 1 / (2·curvature), or 0 for a sharp corner

ctypedef (double, double, double) LossTuple  # as Python passes one


cdef inline Loss as_loss(LossTuple fields) noexcept nogil:
    return Loss(fields[0], fields[1], fields[2], 0.5 / fields[0] if fields[0] < 1e308 else 0)


cdef inline double clip(Loss loss, double u) noexcept nogil:
    u = loss.low if loss.low > u else u
    return loss.high if loss.high < u else u


cdef inline lanes weigh(Loss loss, lanes r, lanes s, bint weighted, lanes* gradients, lanes* losses) noexcept nogil:
    """Return s·ℓ′(r), and add it to `gradients` and s·ℓ(r) to `losses`."""
    cdef lanes u = r * loss.curvature
    cdef int k
    if loss.high < INFINITY:
        for k in range(LANES):
            (<double*> &u)[k] = clip(loss, (<double*> &u)[k])
    cdef lanes row_gradient = u
    if weighted:
        row_gradient *= s
    gradients[0] += row_gradient
    losses[0] += row_gradient * (r - u * loss.give)
    return row_gradient


cdef inline void apply_loss(
    Loss loss, const double* y, const double* s, Py_ssize_t count, Py_ssize_t ahead, double* r, double* sums
) noexcept nogil:
    """Turn predictions r into s·ℓ′(r − y), and add Σ s·ℓ′, Σ s·ℓ and Σ s to the three sums.

    All three arrays are padded with zeros to a multiple of 2·LANES. s is NULL where all weights are 1.
    """
    cdef lanes[2] gradients, losses
    cdef lanes weights = ZEROS
    cdef Py_ssize_t half, i = 0
    gradients[0] = gradients[1] = losses[0] = losses[1] = ZEROS
    while i < count:
        for half in range(2):
            prefetch(y + i, ahead)
            if s:
                prefetch(s + i, ahead)
                weights = load(s + i)
            (<lanes*> (r + i))[0] = weigh(
                loss, load(r + i) - load(y + i), weights, s != NULL, gradients + half, losses + half
            )
            i += LANES
    sums[<int> BIAS_SUM] += total(gradients[0] + gradients[1])
    sums[<int> LOSS_SUM] += total(losses[0] + losses[1])
    sums[<int> WEIGHT_SUM] += total_weight(s, count) if s else count


cdef inline double total_weight(const double* s, Py_ssize_t count) noexcept nogil:
    """Σ s, or NaN if one is negative: bad input of any kind shows as NaN."""
    cdef Py_ssize_t i, negatives = 0
    for i in range(count):
        negatives += s[i] < 0
    return NAN if negatives else dot(s, ONES, count)


def irls_weights(LossTuple fields, double damping, double[::1] r):
    """Turn residuals into ℓ″(r) / curvature. Where that is 0, give `damping` times ℓ′(r) / (curvature·r)."""
    cdef Py_ssize_t i
    cdef Loss loss = as_loss(fields)
    cdef double u, unclipped
    with nogil:
        for i in range(r.shape[0]):
            unclipped = loss.curvature * r[i]
            u = clip(loss, unclipped)
            r[i] = 1 if u == unclipped else damping * u / unclipped
