# Weighted counts of |r|. The bits of a positive float sort as it does, so bins are ranges of bits.

cdef inline int64_t bits(double value) noexcept nogil:
    cdef int64_t result
    memcpy(&result, &value, sizeof(double))
    return result


def histogram(const double[::1] r, const double[::1] s, double low, double high, double[:, ::1] bins):
    """Add to each bin's (weight, smallest, largest). The first and last take what lies outside the range."""
    cdef Py_ssize_t i, k, last = bins.shape[0] - 1
    cdef int64_t start = bits(low)
    cdef int shift = 0
    cdef double size, weight
    cdef bint weighted = s is not None
    while (bits(high) - start) >> shift >= last - 1:
        shift += 1
    with nogil:
        for i in range(r.shape[0]):
            size, weight = fabs(r[i]), s[i] if weighted else 1
            if weight:
                k = max(0, min(last, ((bits(size) - start) >> shift) + 1))
                bins[k, 0] += weight
                bins[k, 1] = min(bins[k, 1], size)
                bins[k, 2] = max(bins[k, 2], size)
