# Several targets beside the same features.

cdef class SideBySideRows(Rows):
    """The columns of two arrays, read in place as those of one. It can only be packed, for its moments."""

    cdef DenseRows left, right

    def __cinit__(self, DenseRows left, DenseRows right, y, s):
        self.hold(y, s)
        self.left, self.right = left, right
        self.n, self.d, self.stored = left.n, left.d + right.d, left.stored + right.stored
        self.height, self.tallest = left.height, left.tallest
        self.readable = left.readable and right.readable and self.holds_columns()

    cdef void copy_shifted(self, Tile tile, const double* origin, double* z, Py_ssize_t stride) noexcept nogil:
        self.left.copy_shifted(tile, origin, z, stride)
        self.right.copy_shifted(tile, origin + self.left.d, z + self.left.d * stride, stride)

    cdef Upcoming upcoming(self, Tile tile) noexcept nogil:
        return self.left.upcoming(tile)
