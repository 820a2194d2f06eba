# Several targets beside the same features.

cdef enum:
    TARGET_TILE = 192  # rows, in whole runs of SIDE registers. More would leave the cache, and fewer cost more totals


cdef inline void add_combinations(const double* z, Lines tile, const double* by, double* t) noexcept nogil:
    """Line j of t += Σ by[j·count + i]·line i of z, for SIDE lines of t. Lines hold whole runs of SIDE registers."""
    cdef lanes[16] sums
    cdef Py_ssize_t i, j, k, start = 0
    while start < tile.length:
        for k in range(SIDE * SIDE):
            sums[k] = load(t + k // SIDE * tile.stride + start + k % SIDE * LANES)
        for i in range(tile.count):
            for j in range(SIDE):
                for k in range(SIDE):
                    sums[SIDE * j + k] += load(z + i * tile.stride + start + k * LANES) * by[j * tile.count + i]
        for k in range(SIDE * SIDE):
            store(t + k // SIDE * tile.stride + start + k % SIDE * LANES, sums[k])
        start += SIDE * LANES


cdef class TargetProducts(Pass):
    """The products of each line of t = √s·(Y − its origin) + lines·z with each line of z, and then with itself."""

    cdef DenseRows targets
    cdef const double* origin  # of z, and then of the targets
    cdef const double* lines  # a row of d + 2 numbers for each line of t, or NULL
    cdef Py_ssize_t down, across  # the lines of t and of z, padded to whole squares

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef Py_ssize_t i, j, length, size = self.rows.d + 2, stride = TARGET_TILE + 8
        cdef double* t = z + self.across * stride
        cdef double* some
        cdef double* out
        cdef Upcoming upcoming
        cdef Tile tile
        memset(z, 0, self.room * sizeof(double))  # for the padding
        while first < stop:
            tile = self.rows.tile_at(first, TARGET_TILE, stop)
            if tile.count < TARGET_TILE:
                memset(z, 0, self.room * sizeof(double))
            self.rows.pack(tile, self.origin, z, stride)
            self.targets.copy_shifted(tile, self.origin + size - 1, t, stride)
            length, out, upcoming = round_up(tile.count, LANES), sums + round_up(self.down, 8), self.rows.upcoming(tile)
            for j in range(self.targets.d if self.rows.s.buf else 0):
                for i in range(length):
                    t[j * stride + i] *= z[(size - 1) * stride + i]
            for j in range(self.down // SIDE):
                some = t + j * SIDE * stride
                if self.lines:
                    add_combinations(z, Lines(size, length, stride, size), self.lines + j * SIDE * size, some)
                for i in range(SIDE):
                    sums[j * SIDE + i] += dot(some + i * stride, some + i * stride, length)
                for i in range(self.across // SIDE):
                    add_square(some, z + i * SIDE * stride, length, stride, False, &upcoming, out)
                    out += SQUARE
            first += tile.count


def target_products(
    Rows rows, DenseRows targets, const double[::1] origin, const double[:, ::1] lines, double[:, ::1] out
):
    """out[j] = target j's products with the d + 2 lines of z, and then with itself.

    `lines` is None, or has SIDE − 1 rows to spare after the targets'.
    """
    cdef TargetProducts job = TargetProducts.__new__(TargetProducts)
    cdef Py_ssize_t i, j, squares, start, size = rows.d + 2
    cdef const double* sums
    job.targets, job.origin = targets, &origin[0]
    if lines is not None:
        job.lines = &lines[0, 0]
    job.down, job.across = round_up(targets.d, SIDE), round_up(size, SIDE)
    squares, start = job.across // SIDE, round_up(job.down, 8)
    job.plan(
        rows, TARGET_TILE, start + job.down // SIDE * squares * SQUARE, (job.across + job.down) * (TARGET_TILE + 8),
        3 + targets.d // 4,
    )
    with nogil:
        sums = job.run()
        for j in range(targets.d):
            out[j, size] = sums[j]
            for i in range(size):
                out[j, i] = sums[start + (j // SIDE * squares + i // SIDE) * SQUARE + j % SIDE * SIDE + i % SIDE]
