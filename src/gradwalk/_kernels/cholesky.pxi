# Whitening a small matrix, where calling LAPACK would take longer than the arithmetic.

cdef inline void add_rows(
    const double* x, Py_ssize_t count, Py_ssize_t start, Py_ssize_t stride, const double* by, double* out
) noexcept nogil:
    """out += Σ by[i] · row i, from the cache line that holds column `start`."""
    start -= start % 8
    add_multiples(x + start, Lines(count, stride - start, stride, count), nothing(), by, out + start)


def inverse_root(const double[:, :] matrix, double[::1] work, double[:, ::1] out):
    """out = U⁻¹, for matrix = UᵀU. False if there is no such U. `work` is (d + 8)² zeros."""
    cdef Py_ssize_t j, k, d = matrix.shape[0], stride = round_up(d, 8)
    cdef double* upper = aligned(&work[0])
    cdef double* by = upper + d * stride
    cdef double* row
    cdef double scale
    for j in range(d):  # U[j, j]·U[j] = A[j] − Σ U[k, j]·U[k], over k < j
        row = upper + j * stride
        for k in range(j):
            by[k] = -upper[k * stride + j]
        for k in range(j, d):
            row[k] = matrix[j, k]
        add_rows(upper, j, j, stride, by, row)
        if not row[j] > 0:
            return False
        scale = 1 / sqrt(row[j])
        for k in range(j - j % 8, d):
            row[k] = row[k] * scale if k >= j else 0
    for j in range(d - 1, -1, -1):  # U[j, j]·W[j] = I[j] − Σ U[j, k]·W[k], over k > j
        row = upper + j * stride
        row[j] = scale = 1 / row[j]
        for k in range(j + 1, d):
            by[k], row[k] = -scale * row[k], 0
        for k in range(j + 1, d, 32):  # in bands, to skip most of the zeros
            add_rows(upper + k * stride, min(32, d - k), k, stride, by + k, row)
        memcpy(&out[j, 0], row, d * sizeof(double))
    return True


def inflation(const double[:, ::1] basis, const double[:] scale):
    """The largest scale[j]·‖basis[j]‖²; at least 1, and infinite if any is NaN."""
    cdef Py_ssize_t j
    cdef double each, largest = 1
    for j in range(basis.shape[0] if basis.shape[1] else 0):
        each = scale[j] * dot(&basis[j, 0], &basis[j, 0], basis.shape[1])
        largest = max(largest, each) if each == each else INFINITY
    return largest
