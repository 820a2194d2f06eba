# The moments of some rows. Each row is seen as z = √s·([x, y] − origin, 1), so that ZᵀZ holds them all.

cdef extern from *:
    enum: SIDE "(LANES == 8 ? 4 : 3)"  # a square of this many lines by as many fills the registers with its sums
    enum: SQUARE "(LANES == 8 ? 16 : 12)"  # those sums, padded to whole registers


cdef inline void add_square(
    const double* a, const double* b, Py_ssize_t length, Py_ssize_t stride, bint diagonal, Upcoming* next, double* out
) noexcept nogil:
    """out[i·SIDE + j] += line i of a · line j of b. On the diagonal, only for j ≥ i."""
    cdef lanes[16] sums
    cdef Py_ssize_t i, j, t
    for i in range(SQUARE):
        sums[i] = ZEROS
    for t in range(length // LANES):
        fetch_a_little(next)
        for i in range(SIDE):
            for j in range(SIDE):
                if j >= i or not diagonal:
                    sums[SIDE * i + j] += load(a + i * stride + t * LANES) * load(b + j * stride + t * LANES)
    total_each(sums, SQUARE)
    for i in range(SQUARE // LANES):
        store(out + i * LANES, load(out + i * LANES) + sums[i])


cdef class Products(Pass):
    """The upper triangle of ZᵀZ, square by square."""

    cdef const double* origin
    cdef Py_ssize_t size  # d + 2, padded to whole squares

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef Py_ssize_t i, j, length, stride = self.height + 8
        cdef Upcoming upcoming
        cdef Tile tile
        memset(z + (self.rows.d + 2) * stride, 0, (self.size - self.rows.d - 2) * stride * sizeof(double))
        while first < stop:
            tile = self.rows.tile_at(first, self.height, stop)
            self.rows.pack(tile, self.origin, z, stride)
            length, first = round_up(tile.count, LANES), first + tile.count
            for i in range(tile.count, length):
                for j in range(self.size):
                    z[j * stride + i] = 0
            upcoming = self.rows.upcoming(tile)
            self.add_squares(z, length, stride, &upcoming, sums)

    cdef inline Py_ssize_t squares(self) noexcept nogil:
        """How many sums the squares hold."""
        return self.size // SIDE * (self.size // SIDE + 1) // 2 * SQUARE

    cdef void add_squares(
        self, const double* z, Py_ssize_t length, Py_ssize_t stride, Upcoming* next, double* out
    ) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef Upcoming upcoming = next[0]  # a copy stays in registers
        for i in range(self.size // SIDE):
            add_square(z + i * SIDE * stride, z + i * SIDE * stride, length, stride, True, &upcoming, out)
            out += SQUARE
            for j in range(i + 1, self.size // SIDE):
                add_square(z + i * SIDE * stride, z + j * SIDE * stride, length, stride, False, &upcoming, out)
                out += SQUARE
        next[0] = upcoming

    cdef void unpack(self, const double* sums, double* out) noexcept nogil:
        """Write the whole matrix, from the squares' sums."""
        cdef Py_ssize_t i, j, a, b, lines = self.rows.d + 2
        for i in range(self.size // SIDE):
            for j in range(i, self.size // SIDE):
                for a in range(i * SIDE, min((i + 1) * SIDE, lines)):
                    for b in range(max(a, j * SIDE), min((j + 1) * SIDE, lines)):
                        out[a * lines + b] = out[b * lines + a] = sums[a % SIDE * SIDE + b % SIDE]
                sums += SQUARE


def products(Rows rows, const double[::1] origin, double[:, ::1] out):
    """out = ZᵀZ"""
    cdef Products job = Products.__new__(Products)
    job.origin, job.size = &origin[0], round_up(rows.d + 2, SIDE)
    # + 8: no two lines of z share a cache set
    job.plan(rows, SHORT, job.squares(), job.size * (SHORT + 8), 3 + rows.d // 8)
    with nogil:
        job.unpack(job.run(), &out[0, 0])


cdef class Squares(Pass):
    """The last row of ZᵀZ, and then its diagonal."""

    cdef const double* origin
    cdef bint by_rows  # whether rows are contiguous doubles that fill a register: they need no transposing

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef double[TILE] spare
        cdef const double* s
        cdef double* x
        cdef Py_ssize_t j, d = self.rows.d
        cdef Tile tile
        while first < stop:
            tile = self.rows.tile_at(first, min(self.height, <Py_ssize_t> TILE), stop)
            copy_any(&self.rows.y, tile, self.origin[d], z)
            s = self.rows.weights(tile, spare)
            add_powers(z, s, tile.count, sums + d, sums + 2 * d + 2)
            sums[d + 1] += dot(s, ONES, tile.count)
            if self.by_rows:
                add_row_powers(<DenseRows> self.rows, tile, self.origin, s, sums, sums + d + 2)
            for j in range(0 if self.by_rows else d):
                if self.height > SHORT:  # there is room for one column at a time
                    x = z
                    self.rows.features(tile, j, 1, self.origin + j, x, 0)
                else:
                    x = self.rows.in_turn(tile, j, self.origin, z)
                add_powers(x, s, tile.count, sums + j, sums + d + 2 + j)
            first += tile.count


cdef inline void add_powers(double* x, const double* s, Py_ssize_t count, double* first, double* second) noexcept nogil:
    """Add Σ s·x and Σ s·x². s is padded, and x has room to be."""
    cdef lanes[4] sums
    cdef lanes weighted
    cdef Py_ssize_t half, i = 0
    pad(x, count)
    sums[0] = sums[1] = sums[2] = sums[3] = ZEROS
    while i < count:
        for half in range(2):
            weighted = load(s + i) * load(x + i)
            sums[half] += weighted
            sums[2 + half] += weighted * load(x + i)
            i += LANES
    first[0] += total(sums[0] + sums[1])
    second[0] += total(sums[2] + sums[3])


cdef void add_row_powers(
    DenseRows rows, Tile tile, const double* origin, const double* s, double* first, double* second
) noexcept nogil:
    """`add_powers` for every column, a register of them at a time. The last register overlaps the one before."""
    cdef const double* x = <const double*> rows.X.buf + tile.first * rows.at.row_step
    cdef Py_ssize_t i, j, start, done = 0, step = rows.at.row_step
    cdef lanes centred, sums, squares
    while done < rows.d:
        start = min(done, rows.d - LANES)
        sums = squares = ZEROS
        for i in range(tile.count):
            prefetch(x + (i + tile.next) * step + done, 0)
            centred = load(x + i * step + start) - load(origin + start)
            sums += centred * s[i]
            squares += centred * s[i] * centred
        if start == done:
            store(first + start, load(first + start) + sums)
            store(second + start, load(second + start) + squares)
        else:
            for j in range(done, start + LANES):
                first[j] += (<double*> &sums)[j - start]
                second[j] += (<double*> &squares)[j - start]
        done += LANES


def squares(Rows rows, const double[::1] origin, double[:, ::1] out):
    """out = the last row of ZᵀZ, above its diagonal"""
    cdef Squares job = Squares.__new__(Squares)
    job.origin = &origin[0]
    if isinstance(rows, DenseRows) and LANES <= rows.d:
        job.by_rows = (<DenseRows> rows).at.column_step == 1 and not (<DenseRows> rows).single
    cdef Py_ssize_t height = SHORT if rows.tallest == TILE or rows.d <= 32 else GROUP if job.by_rows else PACKED
    if isinstance(rows, DenseRows) and rows.tallest == TILE and rows.d > SHORT:
        height = min(rows.n, 2 * TILE)  # pieces of half this height, as memory serves many short runs slowly
    job.plan(rows, height, 2 * rows.d + 4, GROUP * SHORT, 3)
    with nogil:
        memcpy(&out[0, 0], job.run(), (2 * rows.d + 4) * sizeof(double))


cdef inline void add_sparse_squares(
    SparseRows rows, Py_ssize_t start, Py_ssize_t end, double s, double* sums
) noexcept nogil:
    """Add to each column's Σ s·x and Σ s·x², which lie side by side, so that an entry touches one cache line."""
    cdef Py_buffer columns = rows.columns  # copies, which stores to the sums cannot change
    cdef const double* values = <const double*> rows.X.buf
    cdef Py_ssize_t j, k
    cdef double weighted, sum, square
    for k in range(start, end):
        j, weighted = 2 * entry(&columns, k), s * values[k]
        sum, square = sums[j] + weighted, sums[j + 1] + weighted * values[k]
        sums[j], sums[j + 1] = sum, square


cdef class CsrProducts(Pass):
    """Half of ZᵀZ, which its transpose completes. If not `full`, the transpose of what `Squares` gives.

    A row of Z is as sparse as a row of X, but for the few crowded columns whose origin is not zero.
    """

    cdef const double* origin
    cdef bint full

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef Py_ssize_t i, j, k, start, end, used, crowded = 0, d = self.rows.d, size = d + 2
        cdef int64_t* where = <int64_t*> z + size  # the column of each entry of z
        cdef int64_t* slot = where + size  # the entry of each crowded column
        cdef const double* origin = self.origin
        cdef double[SHORT] y_spare, s_spare
        cdef const double* y
        cdef const double* s
        cdef double a
        cdef Tile tile
        for j in range(d):
            if origin[j]:
                where[crowded], slot[j] = j, crowded
                crowded += 1
        while first < stop:
            tile = self.rows.tile_at(first, SHORT, stop)
            y = column(&self.rows.y, tile, y_spare)
            s = self.rows.weights(tile, s_spare)
            for i in range(tile.count):
                for k in range(crowded):
                    z[k] = -origin[where[k]]
                used = crowded
                start, end = (<SparseRows> self.rows).start(first + i), (<SparseRows> self.rows).start(first + i + 1)
                if not (self.full or crowded):  # the entries need no copy in z
                    add_sparse_squares(<SparseRows> self.rows, start, end, s[i], sums)
                    start = end
                for k in range(start, end):
                    j, a = (<SparseRows> self.rows).column_of(k), (<SparseRows> self.rows).value(k)
                    if crowded and origin[j]:
                        z[slot[j]] += a
                    else:
                        where[used], z[used] = j, a
                        used += 1
                where[used], z[used] = d, y[i] - origin[d]
                where[used + 1], z[used + 1] = d + 1, 1
                for k in range(used + 2):
                    j, a = where[k], s[i] * z[k]
                    if self.full:
                        sums[j * size + j] += 0.5 * a * z[k]
                        scatter(where + k + 1, z + k + 1, used + 1 - k, a, sums + j * size, 0)
                    else:
                        sums[2 * j] += a
                        sums[2 * j + 1] += a * z[k]
            first += tile.count


def sparse_products(SparseRows rows, const double[::1] origin, bint full, double[:, ::1] out):
    cdef CsrProducts job = CsrProducts.__new__(CsrProducts)
    cdef Py_ssize_t j, width = out.shape[0] * out.shape[1]
    cdef const double* sums
    job.origin, job.full = &origin[0], full
    job.plan(rows, SHORT, width, 3 * (rows.d + 2), 32)
    with nogil:
        sums = job.run()
        if full:
            memcpy(&out[0, 0], sums, width * sizeof(double))
        else:
            for j in range(out.shape[1]):
                out[0, j], out[1, j] = sums[2 * j], sums[2 * j + 1]


def pack(Rows rows, Py_ssize_t first, Py_ssize_t count, const double[::1] origin, double[:, ::1] out):
    """Write z for `count` rows, as the columns of `out`."""
    cdef Py_ssize_t done = 0
    with nogil:
        while done < count:
            rows.pack(rows.tile_at(first + done, PACKED, first + count), &origin[0], &out[0, done], out.shape[1])
            done += PACKED


def typical(Rows rows, double[:, ::1] work):
    """work[0] = the median of three rows of [x, y]: near the mean, and exact for a constant column."""
    cdef Py_ssize_t j, k
    cdef Tile row
    for k in range(1, 4):
        row = Tile((rows.n - 1) * (k - 1) // 2, 1, 0)
        rows.copy_shifted(row, &work[0, 0], &work[k, 0], 1)
        copy_any(&rows.y, row, 0, &work[k, rows.d])
    for j in range(rows.d + 1):
        work[0, j] = max(min(work[1, j], work[2, j]), min(max(work[1, j], work[2, j]), work[3, j]))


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
