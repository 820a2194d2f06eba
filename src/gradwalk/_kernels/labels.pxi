# Sums by label. Each labelling is a column of codes whose place, plus a row's code, is the slot that the row adds to.
# A row is v = ([x, y] − origin, 1), padded with zeros to whole registers.

def padded(Py_ssize_t length):
    return round_up(length, LANES)


cdef enum:
    LINE = PACKED + 8  # between the lines of a tile, so that no two share a cache set


cdef inline double* by_rows(Rows rows, Tile tile, const double* origin, double* work) noexcept nogil:
    """Each v of a tile, one after another. `work` has room for two tiles. A missing y counts as zero."""
    cdef Py_ssize_t i, d = rows.d, width = round_up(d + 2, LANES)
    rows.copy_shifted(tile, origin, work, LINE)
    memset(work + d * LINE, 0, (width - d) * LINE * sizeof(double))
    if rows.y.buf:
        copy_any(&rows.y, tile, origin[d], work + d * LINE)
    for i in range(tile.count):
        work[(d + 1) * LINE + i] = 1
    copy_transposed(work, Lines(width, tile.count, LINE, width), NOUGHTS, work + width * LINE, width)
    return work + width * LINE


cdef inline void add_registers(const double* v, double by, Py_ssize_t width, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        store(out + j * LANES, load(out + j * LANES) + load(v + j * LANES) * by)


cdef class LabelSums(Pass):
    cdef Columns labels, crossed
    cdef Py_ssize_t stride
    cdef const double* origin

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef double[PACKED] spare
        cdef const double* s
        cdef const double* v
        cdef const int32_t* codes
        cdef const int32_t* across
        cdef double* slots
        cdef double* table
        cdef Py_ssize_t i, j, k, stride = self.stride, width = round_up(self.rows.d + 2, LANES)
        cdef Tile tile
        while first < stop:
            tile = self.rows.tile_at(first, PACKED, stop)
            for k in range(self.labels.count if self.width > CACHED // 16 else 0):  # the slots lie far apart
                codes, slots = self.labels.codes(k, first), sums + self.labels.each[k].place * stride
                for i in range(tile.count):
                    prefetch(slots + codes[i] * stride, 0)
                    for j in range(self.crossed.count):
                        table = slots + width + self.crossed.each[j].place
                        prefetch(table + codes[i] * stride + self.crossed.codes(j, first)[i], 0)
            v = by_rows(self.rows, tile, self.origin, work)
            s = column(&self.rows.s, tile, spare) if self.rows.s.buf else ONES
            for k in range(self.labels.count):
                codes, slots = self.labels.codes(k, first), sums + self.labels.each[k].place * stride
                for i in range(tile.count):
                    add_registers(v + i * width, s[i], width, slots + codes[i] * stride)
                for j in range(k if self.crossed is self.labels else self.crossed.count):
                    across, table = self.crossed.codes(j, first), slots + width + self.crossed.each[j].place
                    for i in range(tile.count):
                        table[codes[i] * stride + across[i]] += s[i]
            first += tile.count


def label_sums(Rows rows, Columns labels, Columns crossed, const double[::1] origin, double[:, ::1] out):
    """out[slot] = Σ s·v, followed by Σ s within each slot of the `crossed` labellings. s may have either sign.

    `out` starts as zeros. Labels that are crossed with themselves fill only the blocks below the diagonal.
    """
    cdef LabelSums job = LabelSums.__new__(LabelSums)
    job.labels, job.crossed, job.origin, job.stride = labels, crossed, &origin[0], out.shape[1]
    job.plan(rows, PACKED, out.shape[0] * out.shape[1], 2 * round_up(rows.d + 2, LANES) * LINE, 4)
    with nogil:
        if job.pieces > 1:
            memcpy(&out[0, 0], job.run(), out.shape[0] * out.shape[1] * sizeof(double))
        else:  # the sums may be the largest thing in memory, so make no copy
            job.cover(0, rows.n, &out[0, 0], aligned(job.memory) + job.width)


def label_products(
    Rows rows, const int32_t[::1] labels, const double[::1] zeros, bint choose,
    double[:, ::1] origins, int64_t[:, ::1] counts, double[:, :, ::1] out, double[::1] work,
):
    """out[label] += Σ s·v·vᵀ, about the label's own origin; which, to `choose`, is its first row that counts.

    counts[0] gains each label's rows, and counts[1] those of positive weight. Rows with a negative label are skipped.
    """
    cdef double[PACKED] spare
    cdef const double* s
    cdef double* v
    cdef Py_ssize_t i, j, label, d = rows.d, width = origins.shape[1]
    cdef Tile tile = rows.tile_at(0, PACKED, rows.n)
    with nogil:
        while tile.count > 0:
            v = by_rows(rows, tile, &zeros[0], aligned(&work[0]))
            s = column(&rows.s, tile, spare) if rows.s.buf else ONES
            for i in range(tile.count):
                label = labels[tile.first + i]
                if label >= 0:
                    if choose and not counts[1, label]:
                        memcpy(&origins[label, 0], v, (d + 1) * sizeof(double))
                    counts[0, label] += 1
                    counts[1, label] += s[i] > 0
                    add_registers(&origins[label, 0], -1, width, v)
                    for j in range(d + 2):
                        add_registers(v, s[i] * v[j], width, &out[label, j, 0])
                v += width
            tile = rows.tile_at(tile.first + tile.count, PACKED, rows.n)
