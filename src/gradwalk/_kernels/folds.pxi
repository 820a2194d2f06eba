# Which fold of a cross-validation each row falls in, and the products of each fold's rows.

from libc.stdint cimport uint64_t

cdef enum:
    MOST_SORTED_FOLDS = 20  # with more, a tile has too few rows of each to repay sorting them

SORTED_FOLDS = MOST_SORTED_FOLDS


cdef inline uint64_t scrambled(uint64_t x) noexcept nogil:
    """SplitMix64, of Steele, Lea and Flood (2014). Saved results depend on it, so it must never change."""
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31


cdef inline void deal(uint64_t first, uint64_t folds, Py_ssize_t count, int32_t* out) noexcept nogil:
    cdef uint64_t run = first // folds, place = first % folds, fold
    cdef Py_ssize_t k, dealt
    while count:
        fold = ((scrambled(run) >> 32) * folds >> 32) + place
        dealt = min(<Py_ssize_t> (folds - place), count)
        for k in range(dealt):
            fold = fold - folds if fold >= folds else fold
            out[k] = fold
            fold += 1
        run, place, count, out = run + 1, 0, count - dealt, out + dealt


def deal_folds(uint64_t first, uint64_t folds, int32_t[::1] out):
    """out[i] = the fold of number first + i. Each run of `folds` numbers is dealt round, starting at its hash."""
    if out.shape[0]:
        with nogil:
            deal(first, folds, out.shape[0], &out[0])


cdef class FoldProducts(Products):
    """ZᵀZ for each of a few folds. A tile is sorted by fold while in the cache, and each fold's run is multiplied."""

    cdef Py_ssize_t folds, stride
    cdef uint64_t first_number
    cdef const int32_t* labels  # each row's fold, unless they are dealt

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* z) noexcept nogil:
        cdef int32_t[MOST_SORTED_FOLDS * (TILE + 8)] members  # for each fold, its rows' places in the tile
        cdef Py_ssize_t[MOST_SORTED_FOLDS] counts
        cdef double[TILE + 1] line
        cdef Py_ssize_t j, fold, start, lines = self.rows.d + 2, stride = self.stride
        cdef double* out
        cdef Upcoming upcoming
        cdef Tile tile
        memset(z + lines * stride, 0, (self.size - lines) * stride * sizeof(double))
        line[TILE] = 0
        while first < stop:
            tile = self.rows.tile_at(first, self.height, stop)
            self.pack(tile, z)
            self.sort(tile, members, counts)
            for j in range(lines):
                memcpy(line, z + j * stride, tile.count * sizeof(double))
                out = z + j * stride
                for fold in range(self.folds):
                    out = take_padded(line, members + fold * (TILE + 8), counts[fold], out)
            upcoming, start = self.rows.upcoming(tile), 0
            for fold in range(self.folds):
                out = sums + fold * self.squares()
                self.add_squares(z + start, round_up(counts[fold], LANES), stride, &upcoming, out)
                sums[self.folds * self.squares() + 2 * fold] += counts[fold]
                sums[self.folds * self.squares() + 2 * fold + 1] += self.positive(z + start, counts[fold])
                start += round_up(counts[fold], LANES)
            first += tile.count

    cdef void pack(self, Tile tile, double* z) noexcept nogil:
        cdef Py_ssize_t done = 0
        while done < tile.count:
            self.rows.pack(
                self.rows.tile_at(tile.first + done, SHORT, tile.first + tile.count), self.origin, z + done, self.stride
            )
            done += SHORT

    cdef void sort(self, Tile tile, int32_t* members, Py_ssize_t* counts) noexcept nogil:
        """Each fold's list is padded to whole registers with the place of a zero."""
        cdef int32_t[TILE] dealt
        cdef const int32_t* labels = self.labels + tile.first if self.labels else &dealt[0]
        cdef Py_ssize_t i, fold
        if not self.labels:
            deal(self.first_number + tile.first, self.folds, tile.count, dealt)
        memset(counts, 0, self.folds * sizeof(Py_ssize_t))
        for i in range(tile.count):
            fold = labels[i]
            members[fold * (TILE + 8) + counts[fold]] = i
            counts[fold] += 1
        for fold in range(self.folds):
            for i in range(LANES):
                members[fold * (TILE + 8) + counts[fold] + i] = TILE

    cdef Py_ssize_t positive(self, const double* z, Py_ssize_t count) noexcept nogil:
        """How many of these rows have any weight."""
        cdef const double* root = z + (self.rows.d + 1) * self.stride
        cdef Py_ssize_t i, found = 0
        if not self.rows.s.buf:
            return count
        for i in range(count):
            found += root[i] > 0
        return found


cdef inline double* take_padded(
    const double* values, const int32_t* places, Py_ssize_t count, double* out
) noexcept nogil:
    """Write values[places], in whole registers. Returns where they end."""
    cdef Py_ssize_t i, k
    cdef lanes taken
    for i in range(round_up(count, LANES) // LANES):
        for k in range(LANES):
            (<double*> &taken)[k] = values[places[i * LANES + k]]
        store(out + i * LANES, taken)
    return out + round_up(count, LANES)


def fold_products(
    Rows rows, uint64_t first, const int32_t[::1] labels, const double[::1] origin, double[:, :, ::1] out,
    double[:, ::1] counts,
):
    """out[fold] = ZᵀZ, and counts[fold] = its rows and those of positive weight. `labels` may be None."""
    cdef FoldProducts job = FoldProducts.__new__(FoldProducts)
    cdef Py_ssize_t fold, folds = out.shape[0], height = TILE if rows.d <= 24 else TILE // 2
    cdef const double* sums
    job.origin, job.size = &origin[0], round_up(rows.d + 2, SIDE)
    job.folds, job.first_number = folds, first
    if labels is not None:
        job.labels = &labels[0]
    job.stride = (height + 8 * folds) | 8
    job.plan(rows, height, folds * (job.squares() + 2), job.size * job.stride, 4 + rows.d // 8)
    with nogil:
        sums = job.run()
        for fold in range(folds):
            job.unpack(sums + fold * job.squares(), &out[fold, 0, 0])
        memcpy(&counts[0, 0], sums + folds * job.squares(), 2 * folds * sizeof(double))
