# Ridge regression for every penalty, from one Lanczos decomposition.
#
# Started from c, Lanczos iteration builds orthonormal rows Q with QAQᵀ = T, which is tridiagonal. Adding a shift to
# A's diagonal adds it to T's, so (A + shift)⁻¹c = ‖c‖·Qᵀ(T + shift)⁻¹e₁, once Q is long enough for that shift.

cdef class Lanczos:
    """`basis` has c/‖c‖ as its first row, and room for the rest and 8 numbers more. `work` is 3 × its height."""

    cdef double[:, ::1] basis
    cdef double[::1] diagonal, beside, overlaps
    cdef readonly Py_ssize_t steps

    def __cinit__(self, basis, work):
        self.basis = basis
        self.diagonal, self.beside, self.overlaps = work

    cdef void orthogonalise(self) noexcept nogil:
        """The row after the newest holds A times the newest. Make it the next row of Q."""
        cdef Py_ssize_t j, k = self.steps, d = self.basis.shape[1]
        cdef double* image = &self.basis[k + 1, 0]
        cdef double* overlaps = &self.overlaps[0]
        cdef Lines earlier = Lines(k + 1, d, d, k + 1)
        self.diagonal[k] = dot(image - d, image, d)
        add_multiple(image - d, -self.diagonal[k], d, image)
        if k:
            add_multiple(image - 2 * d, -self.beside[k - 1], d, image)
        memset(overlaps, 0, (k + 1) * sizeof(double))  # with every earlier row: rounding would bring those back
        add_dots(&self.basis[0, 0], earlier, nothing(), image, overlaps)
        for j in range(k + 1):
            overlaps[j] = -overlaps[j]
        add_multiples(&self.basis[0, 0], earlier, nothing(), overlaps, image)
        self.beside[k] = sqrt(dot(image, image, d))
        for j in range(d if self.beside[k] else 0):
            image[j] /= self.beside[k]
        self.steps += 1

    cdef double residual_at(self, double shift) noexcept nogil:
        cdef Py_ssize_t k
        cdef double residual = 1, eliminated = 0, ratio
        for k in range(self.steps):
            ratio = self.beside[k] / (self.diagonal[k] + shift - eliminated)
            residual, eliminated = residual * ratio, self.beside[k] * ratio
        return fabs(residual)

    def residual(self, double shift):
        """‖(A + shift)·x − c‖ / ‖c‖, for the solution x so far."""
        return self.residual_at(shift)

    def accept(self):
        """Take a step, with the product that the caller has written to basis[steps + 1]."""
        with nogil:
            self.orthogonalise()

    def extend(self, const double[:, ::1] matrix, double shift, double enough, Py_ssize_t stop):
        """Take steps with A = `matrix`, until the residual is down to `enough` or there are `stop` of them."""
        cdef Py_ssize_t d = matrix.shape[0]
        cdef double* image
        with nogil:
            while self.steps < stop and self.residual_at(shift) > enough:
                image = &self.basis[self.steps + 1, 0]
                memset(image, 0, d * sizeof(double))
                add_dots(&matrix[0, 0], Lines(d, d, d, d - LANES), nothing(), image - d, image)
                self.orthogonalise()

    def solve(self, const double[::1] shifts, double[:, ::1] out):
        """out[i] = (T + shifts[i])⁻¹e₁, by elimination from the last row up."""
        cdef Py_ssize_t i, k
        cdef double eliminated, value
        with nogil:
            for i in range(shifts.shape[0]):
                eliminated = 0
                for k in range(self.steps - 1, -1, -1):
                    out[i, k] = 1 / (self.diagonal[k] + shifts[i] - eliminated)
                    eliminated = self.beside[k - 1] * self.beside[k - 1] * out[i, k] if k else 0
                value = 1
                for k in range(self.steps):
                    out[i, k] *= value
                    value = -self.beside[k] * out[i, k]
