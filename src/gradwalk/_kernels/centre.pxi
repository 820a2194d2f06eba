# From products about an origin to products about the mean.

def centre(const double[:, :] products, bint full, double[::1] origin, double[::1] offset, double[:, ::1] scatter):
    """Fill in the mean's `offset` and the `scatter`. Returns the total weight, NaN on bad data, and a flag.

    Centring cancels digits if a mean is many deviations from its origin. Such origins are moved to the mean,
    and the flag asks for the products to be measured again.
    """
    cdef Py_ssize_t i, j, size = origin.shape[0], sums = size if full else 0
    cdef double square, weight = products[sums, size], poison = 0
    cdef bint moved = False
    for j in range(size):
        offset[j] = products[sums, j] / weight if weight else 0
    for i in range(scatter.shape[0]):
        for j in range(size):
            scatter[i, j] = products[i if full else 1, j] - products[sums, i if full else j] * offset[j]
    for j in range(size):
        square = products[j if full else 1, j]
        poison += 0 * square
        if square > 32 * scatter[j if full else 0, j]:
            square, origin[j] = origin[j], origin[j] + offset[j]
            offset[j] -= origin[j] - square
            moved = True
    return weight + poison, moved
