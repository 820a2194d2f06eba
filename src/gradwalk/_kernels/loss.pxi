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


cdef inline double slope_at(Loss loss, double r) noexcept nogil:
    cdef double u = loss[0] * r
    u = loss[1] if loss[1] > u else u
    return loss[2] if loss[2] < u else u


cdef inline void apply_loss(
    Loss loss, const double* y, const double* s, Py_ssize_t count, double* r, double* sums
) noexcept nogil:
    """Turn predictions r into s·ℓ′(r − y), and add Σ s·ℓ′, Σ s·ℓ and Σ s to the three sums."""
    cdef double[TILE] halfway  # ℓ / ℓ′
    cdef double u, residual, give = 0.5 / loss[0] if loss[0] < 1e308 else 0
    cdef Py_ssize_t i
    for i in range(count):
        residual = r[i] - y[i]
        u = slope_at(loss, residual)
        halfway[i] = residual - give * u
        r[i] = u * (NAN if s[i] < 0 else s[i]) if s else u  # bad input of any kind shows as NaN
    sums[0] += dot(r, ONES, count)
    sums[1] += dot(r, halfway, count)
    sums[2] += dot(s, ONES, count) if s else count


def curvatures(Loss loss, double damping, double[::1] r):
    """Turn residuals into ℓ″(r) / stiffness. Where that is 0, give `damping` times the chord's slope."""
    cdef Py_ssize_t i
    cdef double u, unclipped
    with nogil:
        for i in range(r.shape[0]):
            u, unclipped = slope_at(loss, r[i]), loss[0] * r[i]
            r[i] = 1 if u == unclipped else damping * u / unclipped
