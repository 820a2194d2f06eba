# Whitening a small matrix, where calling LAPACK would take longer than the arithmetic.

def inverse_root(const double[:, :] matrix, double[:, ::1] out):
    """out = U⁻¹, for matrix = UᵀU. False if there is no such U. `out` starts as zeros."""
    cdef Py_ssize_t j, k, d = matrix.shape[0]
    cdef double scale, by
    for j in range(d):  # U[j, j]·U[j] = A[j] − Σ U[k, j]·U[k], over k < j
        for k in range(j, d):
            out[j, k] = matrix[j, k]
        for k in range(j):
            add_multiple(&out[k, j], -out[k, j], d - j, &out[j, j])
        if not out[j, j] > 0:
            return False
        scale = 1 / sqrt(out[j, j])
        for k in range(j, d):
            out[j, k] *= scale
    for j in range(d - 1, -1, -1):  # U[j, j]·W[j] = I[j] − Σ U[j, k]·W[k], over k > j
        out[j, j] = scale = 1 / out[j, j]
        for k in range(d - 1, j, -1):
            by, out[j, k] = -scale * out[j, k], 0
            add_multiple(&out[k, k], by, d - k, &out[j, k])
    return True


def inflation(const double[:, ::1] basis, const double[:] scale):
    """The largest scale[j]·‖basis[j]‖²; at least 1, and infinite if any is NaN."""
    cdef Py_ssize_t j
    cdef double each, largest = 1
    for j in range(basis.shape[0] if basis.shape[1] else 0):
        each = scale[j] * dot(&basis[j, 0], &basis[j, 0], basis.shape[1])
        largest = max(largest, each) if each == each else INFINITY
    return largest
