# The values of piecewise polynomials, such as B-splines.

cdef inline void evaluate_piece(
    const double* coefficients, double u, int count, double* out, Py_ssize_t step
) noexcept nogil:
    cdef double[4] values
    cdef int j
    for j in range(count):
        values[j] = coefficients[j] + u * (
            coefficients[count + j] + u * (coefficients[2 * count + j] + u * coefficients[3 * count + j])
        )
    for j in range(count):
        out[j * step] = values[j]


def evaluate_pieces(
    const double[::1] x, const double[::1] knots, const double[::1] starts, const double[::1] lengths,
    const double[:, :, ::1] coefficients, int32_t[::1] codes, double[:, ::1] values,
):
    """Write each x's interval between the knots, or the nearest, and the values there of its 2 or 4 polynomials."""
    cdef int64_t[SHORT] pieces
    cdef Py_ssize_t i, k, count, first = 0, n = x.shape[0], last = knots.shape[0] - 2
    cdef const double* some
    cdef double knot, u
    with nogil:
        while first < n:
            count, some = min(n - first, <Py_ssize_t> SHORT), &x[first]
            memset(pieces, 0, sizeof(pieces))
            for k in range(knots.shape[0]):  # counting beats a search, whose branches cannot be predicted
                knot = knots[k]
                for i in range(count):
                    pieces[i] += some[i] >= knot
            for i in range(count):
                codes[first + i] = min(max(pieces[i] - 1, 0), last)
            for i in range(count):
                k = pieces[i]
                u = (some[i] - starts[k]) / lengths[k]
                if values.shape[0] == 4:
                    evaluate_piece(&coefficients[k, 0, 0], u, 4, &values[0, first + i], n)
                else:
                    evaluate_piece(&coefficients[k, 0, 0], u, 2, &values[0, first + i], n)
            first += count
