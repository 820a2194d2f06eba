# Standardized features, as a change of coordinates: the rows themselves stay as they are.

cdef class Scaling:
    """z = (x − centre)·factor. The coordinate `intercept` takes up the centres: the bias, or a constant column."""

    cdef const double[::1] centre, factor  # d + 1 long, ending in 0 and 1 for the bias
    cdef Py_ssize_t d, intercept

    def __cinit__(self, const double[::1] centre, const double[::1] factor, Py_ssize_t intercept):
        self.centre, self.factor, self.intercept = centre, factor, intercept
        self.d = centre.shape[0] - 1

    cdef void unscale_point(self, double* point) noexcept nogil:
        """Turn a point into the line in the user's units that predicts the same."""
        cdef Py_ssize_t j
        for j in range(self.d):
            point[j] *= self.factor[j]
        point[self.intercept] -= dot(&self.centre[0], point, self.d) * self.factor[self.intercept]

    cdef void scale_gradient(self, double* gradient) noexcept nogil:
        """Turn the gradient for the user's line into the gradient for the standardized point."""
        cdef Py_ssize_t j
        cdef double mean_derivative = gradient[self.intercept] * self.factor[self.intercept]
        for j in range(self.d):
            gradient[j] = (gradient[j] - self.centre[j] * mean_derivative) * self.factor[j]

    def unscale(self, double[::1] point):
        self.unscale_point(&point[0])

    def scale(self, double[::1] gradient):
        self.scale_gradient(&gradient[0])
