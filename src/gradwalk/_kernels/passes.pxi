# Passes over a block of rows, written once for every kind of storage.
# Each goes tile by tile, so that X comes from memory once and is used again from the cache.

cdef enum:
    SMALLEST = 1 << 16  # numbers read: a pass over fewer is done before a second thread could help
    MOST_PIECES = 128


cdef class Pass:
    """A pass whose pieces are shared among threads. Each piece has sums of its own, which are then added in order.

    The pieces depend on the rows alone, so the result has the same bits on any number of threads.
    """

    cdef Rows rows
    cdef Py_ssize_t width, room  # doubles: of sums for a piece, and of working space for a thread
    cdef Py_ssize_t height, pieces, threads
    cdef void* memory

    cdef int plan(self, Rows rows, Py_ssize_t height, Py_ssize_t width, Py_ssize_t room, Py_ssize_t effort) except -1:
        """Choose the pieces and allocate their sums. `effort` is the cost of a number, where reading it costs 1."""
        cdef Py_ssize_t cells = rows.stored + rows.n
        cdef Py_ssize_t wanted = <Py_ssize_t> (2 * sqrt(effort * cells // SMALLEST))  # more, and each of them larger
        # Each piece's sums must stay a small share of the memory, and of the time.
        cdef Py_ssize_t affordable = max(cells // (256 * width), 2 if width < effort * cells // 8 else 1)
        self.rows, self.height = rows, height
        self.pieces = min(wanted, affordable, 2 * rows.n // height, <Py_ssize_t> MOST_PIECES)
        self.pieces = max(1, self.pieces - self.pieces % 2)
        self.threads = spawn(min(rows.threads, self.pieces)) if min(rows.threads, self.pieces) > 1 else 1
        self.width, self.room = round_up(width, 8), round_up(room, 8)  # whole cache lines
        self.memory = PyMem_Malloc(sizeof(double) * (self.pieces * self.width + self.threads * self.room + 8))
        if not self.memory:
            raise MemoryError
        return 0

    def __dealloc__(self):
        PyMem_Free(self.memory)

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        """Add these rows to the sums."""

    cdef double* run(self) noexcept nogil:
        """The sums of all the rows, which last until the next run."""
        cdef double* sums = aligned(self.memory)
        cdef Py_ssize_t piece
        parallel_for(do_piece, <void*> self, self.pieces, self.threads)
        for piece in range(1, self.pieces):
            add_multiple(sums + piece * self.width, 1, self.width, sums)
        return sums


cdef void do_piece(void* task, Py_ssize_t piece, Py_ssize_t thread) noexcept nogil:
    cover_piece(<Pass> task, piece, thread)


cdef inline void cover_piece(Pass job, Py_ssize_t piece, Py_ssize_t thread) noexcept nogil:
    cdef double* sums = aligned(job.memory) + piece * job.width
    cdef double* work = aligned(job.memory) + job.pieces * job.width + thread * job.room
    cdef Py_ssize_t n = job.rows.n, first = n * piece // job.pieces & ~15, stop = n * (piece + 1) // job.pieces
    memset(sums, 0, job.width * sizeof(double))
    job.cover(first, n if stop == n else stop & ~15, sums, work)


cdef class LossSums(Pass):
    """Σ s·(ℓ′·x, ℓ′, ℓ, 1): the gradient for w and for b, the loss, and the total weight."""

    cdef LossQuery query

    @staticmethod
    cdef LossSums of(Rows rows, Loss loss, bint gradient):
        cdef LossSums job = LossSums.__new__(LossSums)
        job.query.loss, job.query.gradient = loss, gradient
        job.plan(rows, rows.height, rows.d + SUMS_BEYOND, 0, 1)
        return job

    cdef inline double* at(self, const double* w, double b) noexcept nogil:
        self.query.w, self.query.b = w, b
        return self.run()

    cdef double* mean_at(self, const double* w, double b) noexcept nogil:
        cdef double* sums = self.at(w, b)
        cdef Py_ssize_t j, d = self.rows.d
        cdef double weight = sums[d + WEIGHT_SUM]
        for j in range(d + WEIGHT_SUM):
            sums[j] /= weight
        return sums

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef double[TILE + 8] r_space
        cdef double[TILE] y_spare, s_spare
        cdef double* r = aligned(r_space)
        cdef const double* y
        cdef const double* s
        cdef Py_ssize_t part, i, count, ahead, d = self.rows.d
        cdef Tile tile
        cdef LossQuery query = self.query
        first = self.rows.fused_sums(first, stop, query, sums)
        while first < stop:
            if query.gradient:
                tile = self.rows.tile_at(first, self.height, stop)
            else:
                tile = self.rows.tall_tile_at(first, stop)
            self.rows.predict(tile, FIRST_HALF if query.gradient else WHOLE, query.w, query.b, r)
            pad(r, tile.count)
            y = column(&self.rows.y, tile, y_spare) if self.rows.y.buf else NOUGHTS
            s = column(&self.rows.s, tile, s_spare)
            # Nothing follows a copy, and to prefetch beyond the stack is very slow.
            ahead = 0 if y == y_spare or s == s_spare else tile.next * sizeof(double)
            for part in range((tile.count + self.height - 1) // self.height):  # the same sums, however tall the tile
                i = part * self.height
                count = min(self.height, tile.count - i)
                apply_loss(query.loss, y + i, s + i if s else NULL, count, ahead, r + i, sums + d)
            if query.gradient:
                self.rows.add_transposed(tile, r, sums)
            first += tile.count


cdef class Residuals(Pass):
    """Writes X·w + b, less y if there is one. Its one sum is zero if all are finite, and X is within any `bounds`."""

    cdef const double* w
    cdef double b
    cdef double* out
    cdef const double* bounds  # of dense rows: each feature's least value, and then each one's greatest. Or NULL

    @staticmethod
    cdef bint write(Rows rows, const double* w, double b, const double* bounds, double* out) except -1:
        cdef Residuals job = Residuals.__new__(Residuals)
        job.w, job.b, job.bounds, job.out = w, b, bounds, out
        job.plan(rows, rows.tallest, 1, 0, 1)
        with nogil:
            return job.run()[0] == 0

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef double[TILE] spare
        cdef double* r
        cdef Tile tile
        cdef Py_ssize_t i, j, d = self.rows.d
        while first < stop:
            tile, r = self.rows.tall_tile_at(first, stop), self.out + first
            for i in range(tile.next // 8):
                prefetch(r + tile.count, 64 * i)
            self.rows.predict(tile, WHOLE, self.w, self.b, r)
            if self.rows.y.buf:
                add_multiple(column(&self.rows.y, tile, spare), -1, tile.count, r)
            sums[0] += dot(r, NOUGHTS, tile.count)
            for j in range(d if self.bounds else 0):
                sums[0] += (<DenseRows> self.rows).count_outside(tile, j, self.bounds[j], self.bounds[d + j])
            first += tile.count


cdef inline const double* first_of(const double[::1] w) noexcept nogil:
    """The weights' address; or a stand-in, for a line with only a bias."""
    return &w[0] if w.shape[0] else NOUGHTS


def loss_sums(Rows rows, LossTuple loss, const double[::1] w, double b, bint gradient, double[::1] out):
    cdef LossSums job = LossSums.of(rows, as_loss(loss), gradient)
    with nogil:
        memcpy(&out[0], job.at(first_of(w), b), (rows.d + SUMS_BEYOND) * sizeof(double))


def residuals(Rows rows, const double[::1] w, double b, double[::1] out, const double[:, ::1] bounds=None):
    """Write X·w + b, less any y. Returns whether it is finite throughout, and X within any bounds, shape (2, d)."""
    cdef const double* ends = NULL
    if bounds is not None:
        ends = &bounds[0, 0]
    return not rows.n or Residuals.write(rows, first_of(w), b, ends, &out[0])


cdef inline void residuals_exactly(
    Rows rows, Tile tile, const double* w, double b, double* r, double* r_low
) noexcept nogil:
    """r + r_low = X·w + b − y, where r is the nearest float."""
    cdef double[SHORT] spare
    cdef const double* y = column(&rows.y, tile, spare)
    cdef double rounding
    cdef Py_ssize_t i
    for i in range(tile.count):
        r[i], r_low[i] = b, 0
        add_exactly(r + i, r_low + i, -y[i])
    rows.add_times_exactly(tile, w, r, r_low)
    for i in range(tile.count):
        rounding, r_low[i] = r_low[i], 0
        add_exactly(r + i, r_low + i, rounding)


def exact_residuals(Rows rows, const double[::1] w, double b, double[::1] out):
    cdef double[SHORT] r_low
    cdef Tile tile = rows.tile_at(0, SHORT, rows.n)
    with nogil:
        while tile.count > 0:
            residuals_exactly(rows, tile, first_of(w), b, &out[tile.first], r_low)
            tile = rows.tile_at(tile.first + tile.count, SHORT, rows.n)


def exact_loss_sums(Rows rows, LossTuple fields, const double[::1] w, double b, double[:, ::1] out):
    """Like `loss_sums`, in double-double: out[0] + out[1], which start at zero."""
    cdef Loss loss = as_loss(fields)
    cdef double[SHORT] r, r_low, g, g_low, spare
    cdef const double* s
    cdef double* high = &out[0, 0]
    cdef double* low = &out[1, 0]
    cdef double u, u_low
    cdef Py_ssize_t i, d = rows.d
    cdef Tile tile = rows.tile_at(0, SHORT, rows.n)
    with nogil:
        while tile.count > 0:
            s = rows.weights(tile, spare)
            residuals_exactly(rows, tile, first_of(w), b, r, r_low)
            for i in range(tile.count):
                u = clip(loss, loss.curvature * r[i])
                u_low = loss.curvature * r_low[i] if loss.low < u < loss.high else 0
                g[i], g_low[i] = 0, 0
                add_product_exactly(g + i, g_low + i, s[i], u, u_low)
                r[i] -= u * loss.give  # so that g·r is s·ℓ
            rows.add_transposed_exactly(tile, g, g_low, high, low)
            add_dot_exactly(high + d + BIAS_SUM, low + d + BIAS_SUM, ONES, g, g_low, tile.count)
            add_exactly(high + d + LOSS_SUM, low + d + LOSS_SUM, dot(g, r, tile.count))
            add_exactly(high + d + WEIGHT_SUM, low + d + WEIGHT_SUM, dot(s, ONES, tile.count))
            tile = rows.tile_at(tile.first + tile.count, SHORT, rows.n)
