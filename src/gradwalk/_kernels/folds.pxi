# Which fold of a cross-validation each row falls in, and the products of each fold's rows.

from libc.stdint cimport uint64_t

cdef enum:
    MOST_SORTED_FOLDS = 20  # with more, a tile has too few rows of each to repay sorting them
    ROSTER = TILE + 8  # room for one fold's rows of a tile, padded

SORTED_FOLDS = MOST_SORTED_FOLDS


cdef inline uint64_t scrambled(uint64_t x) noexcept nogil:
    """SplitMix64, of Steele, Lea and Flood (2014). Saved results depend on it, so it must never change."""
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31


cdef inline int32_t first_fold(uint64_t run, uint64_t folds) noexcept nogil:
    return (scrambled(run) >> 32) * folds >> 32


def deal_folds(uint64_t first, uint64_t folds, int32_t[::1] out):
    """out[i] = the fold of number first + i. Each run of `folds` numbers is dealt round, starting at its hash."""
    cdef uint64_t run = first // folds, place = first % folds, fold
    cdef Py_ssize_t k, count, done = 0
    with nogil:
        while done < out.shape[0]:
            fold = first_fold(run, folds) + place
            count = min(<Py_ssize_t> (folds - place), out.shape[0] - done)
            for k in range(count):
                fold = fold - folds if fold >= folds else fold
                out[done + k] = fold
                fold += 1
            run, place, done = run + 1, 0, done + count


cdef struct Members:  # of one fold, in one tile
    int32_t* places  # of its rows, in order, padded to whole registers with the tile's first
    Py_ssize_t count


cdef class FoldProducts(Products):
    """ZᵀZ for each of a few folds. Each fold's rows of a tile are gathered while it is in the cache."""

    cdef Py_ssize_t folds
    cdef uint64_t first_number
    cdef const int32_t* labels  # each row's fold, unless they are dealt
    cdef bint by_rows  # whether X is dense, with each row's numbers side by side

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef Members[MOST_SORTED_FOLDS] members
        cdef Py_ssize_t k, fold, d = self.rows.d, stride = self.height + 8
        cdef double* unsorted = z + self.size * stride
        cdef int32_t* rosters = <int32_t*> (unsorted + self.size * stride)
        cdef double* counts = sums + self.folds * self.squares()
        cdef Upcoming upcoming
        cdef Tile tile
        cdef bint in_place
        memset(z + (d + 2) * stride, 0, (self.size - d - 2) * stride * sizeof(double))
        while first < stop:
            tile = self.rows.tile_at(first, self.height, stop)
            for fold in range(self.folds):
                members[fold] = Members(rosters + fold * ROSTER, 0)
            if self.labels:
                self.sort(tile, members)
            else:
                self.deal(tile, members)
            in_place = self.by_rows and first + tile.count + LANES <= self.rows.n  # it reads past a row's end
            if not in_place:
                self.rows.copy_shifted(tile, self.origin, unsorted, stride)
            copy_any(&self.rows.y, tile, self.origin[d], unsorted + d * stride)
            if self.rows.s.buf:
                copy_any(&self.rows.s, tile, 0, unsorted + (d + 1) * stride)
            upcoming = self.rows.upcoming(tile)
            for fold in range(self.folds):
                for k in range(LANES):
                    members[fold].places[members[fold].count + k] = 0
                if in_place:
                    self.take_rows(tile, members[fold], z, stride)
                for k in range(d if in_place else 0, d + 1):
                    take_column(unsorted + k * stride, members[fold], z + k * stride)
                counts[2 * fold] += members[fold].count
                counts[2 * fold + 1] += self.weigh(unsorted + (d + 1) * stride, members[fold], z, stride)
                k = round_up(members[fold].count, LANES)
                self.add_squares(z, k, stride, &upcoming, sums + fold * self.squares())
            first += tile.count

    cdef void sort(self, Tile tile, Members* members) noexcept nogil:
        cdef Py_ssize_t i
        cdef Members* own
        for i in range(tile.count):
            own = members + self.labels[tile.first + i]
            own.places[own.count] = i
            own.count += 1

    cdef void deal(self, Tile tile, Members* members) noexcept nogil:
        """As `deal_folds` does. Every run has one row of each fold, though the first and last may lie outside."""
        cdef int32_t[TILE] starts
        cdef uint64_t number = self.first_number + tile.first, first_run = number // self.folds
        cdef int32_t run, fold, place, folds = self.folds, skipped = number % self.folds
        cdef int32_t runs = (skipped + tile.count + folds - 1) // folds
        cdef int32_t* places
        cdef bint early, late
        for run in range(runs):
            starts[run] = first_fold(first_run + run, folds)
        for fold in range(folds):
            places = members[fold].places
            for run in range(runs):
                place = fold - starts[run]
                places[run] = run * folds - skipped + (place + folds if place < 0 else place)
            early, late = places[0] < 0, places[runs - 1] >= tile.count
            members[fold] = Members(places + early, runs - early - late)

    cdef void take_rows(self, Tile tile, Members members, double* z, Py_ssize_t stride) noexcept nogil:
        cdef const Py_buffer* X = &(<DenseRows> self.rows).X
        cdef const char* x = <const char*> X.buf + tile.first * X.strides[0]
        cdef Lines lines = Lines(members.count, self.rows.d, X.strides[0] // X.itemsize, members.count)
        if X.itemsize == sizeof(float):
            take_transposed(<const float*> x, lines, members.places, self.origin, z, stride)
        else:
            take_transposed(<const double*> x, lines, members.places, self.origin, z, stride)

    cdef Py_ssize_t weigh(self, const double* s, Members members, double* z, Py_ssize_t stride) noexcept nogil:
        """Finish z as `Rows.pack` would, and clear its padding. Returns how many of its rows have any weight."""
        cdef Py_ssize_t i, j, positive = 0, lines = self.rows.d + 2, length = round_up(members.count, LANES)
        cdef double* root = z + (lines - 1) * stride
        if self.rows.s.buf:
            take_column(s, members, root)
            for i in range(members.count):
                positive += root[i] > 0
                root[i] = sqrt(root[i])
            for j in range(lines - 1):
                for i in range(length):
                    z[j * stride + i] *= root[i]
        else:
            positive = members.count
            memcpy(root, ONES, length * sizeof(double))
        for j in range(lines if length > members.count else 0):
            i = j * stride + length - LANES
            store(z + i, load_first(z + i, members.count % LANES))
        return positive


cdef inline void take_column(const double* values, Members members, double* out) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef lanes taken
    for i in range(round_up(members.count, LANES) // LANES):
        for k in range(LANES):
            (<double*> &taken)[k] = values[members.places[i * LANES + k]]
        store(out + i * LANES, taken)


cdef void take_transposed(
    const real* x, Lines tile, const int32_t* places, const double* origin, double* out, Py_ssize_t stride
) noexcept nogil:
    """`copy_transposed`, of the lines at these places."""
    cdef Py_ssize_t i, j = 0, k, count
    cdef lanes[8] square
    cdef lanes shift
    while j < tile.length:
        count = min(<Py_ssize_t> LANES, tile.length - j)
        shift = first_few(origin + j, count)
        for i in range(round_up(tile.count, LANES) // LANES):
            for k in range(LANES):
                square[k] = load(x + places[i * LANES + k] * tile.stride + j) - shift
            transpose(square)
            for k in range(LANES):
                if k < count:
                    store(out + (j + k) * stride + i * LANES, square[k])
        j += LANES


def fold_products(
    Rows rows, uint64_t first, const int32_t[::1] labels, const double[::1] origin, double[:, :, ::1] out,
    double[:, ::1] counts,
):
    """out[fold] = ZᵀZ, and counts[fold] = its rows and those of positive weight. `labels` may be None."""
    cdef FoldProducts job = FoldProducts.__new__(FoldProducts)
    cdef Py_ssize_t fold, folds = out.shape[0], height, room
    cdef const double* sums
    job.origin, job.size = &origin[0], round_up(rows.d + 2, SIDE)
    job.folds, job.first_number = folds, first
    if labels is not None:
        job.labels = &labels[0]
    if isinstance(rows, DenseRows):
        job.by_rows = rows.d > 2 and (<DenseRows> rows).at.column_step == 1 and (<DenseRows> rows).at.row_step > 0
    height = TILE if job.by_rows or rows.d <= 24 else TILE // 2  # so that an unsorted tile stays in the second cache
    room = 2 * job.size * (height + 8) + folds * ROSTER // 2
    job.plan(rows, height, folds * (job.squares() + 2), room, 4 + rows.d // 8)
    with nogil:
        sums = job.run()
        for fold in range(folds):
            job.unpack(sums + fold * job.squares(), &out[fold, 0, 0])
        memcpy(&counts[0, 0], sums + folds * job.squares(), 2 * folds * sizeof(double))
