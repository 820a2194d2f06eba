# Sums by label. Each labelling is a column of codes whose place, plus a row's code, is the slot that the row adds to.
# A row is v = ([x, y] − origin, 1), padded with zeros to whole registers.

def padded(Py_ssize_t length):
    return round_up(length, LANES)


cdef enum:
    LINE = PACKED + 8  # between the lines of a tile, so that no two share a cache set
    MOST_SQUARES = TILE // 3  # pairs of codes: with more, adding their squares to the table costs what they save


cdef inline void by_rows(Rows rows, Tile tile, const double* origin, double* lines, double* v) noexcept nogil:
    """Write the v of up to PACKED rows, one after another, by way of some `lines`. A missing y counts as zero."""
    cdef Py_ssize_t d = rows.d, width = round_up(d + 2, LANES)
    rows.copy_shifted(tile, origin, lines, LINE)
    memset(lines + d * LINE, 0, (width - d) * LINE * sizeof(double))
    if rows.y.buf:
        copy_any(&rows.y, tile, origin[d], lines + d * LINE)
    memcpy(lines + (d + 1) * LINE, ONES, PACKED * sizeof(double))
    copy_transposed(lines, Lines(width, tile.count, LINE, width), NOUGHTS, v, width)


cdef inline void add_runs(
    const double* runs, int length, const double* by, const int32_t* down, const int32_t* across, Py_ssize_t count,
    Py_ssize_t stride, double* table,
) noexcept nogil:
    """For each row i, add by[i] times its run of `length` values to the table, from (down[i], across[i]) on."""
    cdef double[RUN] sums
    cdef double* cell
    cdef Py_ssize_t i
    cdef int k
    for i in range(count):
        cell = table + down[i] * stride + across[i]
        for k in range(length):
            sums[k] = cell[k] + by[i] * runs[i * length + k]
        for k in range(length):
            cell[k] = sums[k]


cdef inline Py_ssize_t codes_in_use(const int32_t* codes, Py_ssize_t count) noexcept nogil:
    cdef int32_t largest = 0
    cdef Py_ssize_t i
    for i in range(count):
        largest = max(largest, codes[i])
    return largest + 1


cdef inline bint add_by_pairs(
    const double* runs, const double* by, const int32_t* down, const int32_t* across, Py_ssize_t count,
    Py_ssize_t stride, double* table, double* squares,
) noexcept nogil:
    """`add_runs` for RUN lines of `by` at once, as between two cubic splines. Declines if they have many codes.

    In the table the squares of nearby codes overlap, and a load that half covers a recent store must wait for it.
    So each pair of codes first gathers a square of its own.
    """
    cdef Py_ssize_t i, j, high = codes_in_use(down, count), wide = codes_in_use(across, count)
    cdef double[RUN * RUN] sums
    cdef double* square
    cdef int k, m
    if high * wide > MOST_SQUARES:
        return False
    memset(squares, 0, high * wide * sizeof(sums))
    for i in range(count):
        square = squares + (down[i] * wide + across[i]) * RUN * RUN
        for m in range(RUN):
            for k in range(RUN):
                sums[m * RUN + k] = square[m * RUN + k] + by[m * TILE + i] * runs[i * RUN + k]
        for k in range(RUN * RUN):
            square[k] = sums[k]
    for j in range(wide):
        for i in range(high):
            for m in range(RUN):
                for k in range(RUN):
                    table[(i + m) * stride + j + k] += squares[((i * wide + j) * RUN + m) * RUN + k]
    return True


cdef class SlotSums(Pass):
    """The pass of `label_sums`."""

    cdef Columns labels, crossed
    cdef Py_ssize_t stride
    cdef const double* origin

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef double[TILE] spare
        cdef const double* s
        cdef Py_ssize_t part, width = round_up(self.rows.d + 2, LANES)
        cdef Tile tile
        while first < stop:
            tile = self.rows.tile_at(first, TILE, stop)
            s = self.rows.weights(tile, spare)
            for part in range((tile.count + PACKED - 1) // PACKED):
                self.add_rows(self.rows.tile_at(first + part * PACKED, PACKED, stop), s + part * PACKED, sums, work)
            if self.crossed.count:
                self.add_table(tile, s, sums + width, work)
            first += tile.count

    cdef inline void add_rows(self, Tile tile, const double* s, double* sums, double* work) noexcept nogil:
        """Add each row's v to each of its slots."""
        cdef Py_ssize_t i, j, k, stride = self.stride, width = round_up(self.rows.d + 2, LANES)
        cdef const int32_t* codes
        cdef const double* x
        cdef double* slots
        cdef double* slot
        cdef double by
        cdef double* v = work + width * LINE
        by_rows(self.rows, tile, self.origin, work, v)
        for k in range(self.labels.count):
            codes, slots = self.labels.codes(k, tile.first), sums + self.labels.each[k].place * stride
            x = self.labels.factors(k, tile.first)
            for i in range(tile.count):
                slot, by = slots + codes[i] * stride, s[i] * x[i]
                for j in range(width // LANES):
                    store(slot + j * LANES, load(slot + j * LANES) + load(v + i * width + j * LANES) * by)

    cdef inline void add_table(self, Tile tile, const double* s, double* table, double* work) noexcept nogil:
        """Add the products of each run of labels with the crossed entries. `work` holds `by`, squares and runs."""
        cdef Py_ssize_t i, m, k = 0
        cdef const double* x
        self.interleave(tile, work + RUN * TILE + MOST_SQUARES * RUN * RUN)
        while k < self.labels.count:
            for m in range(self.labels.each[k].run):
                x = self.labels.factors(k + m, tile.first)
                for i in range(tile.count):
                    work[m * TILE + i] = s[i] * x[i]
            self.cross(tile, k, table + self.labels.each[k].place * self.stride, work)
            k += self.labels.each[k].run

    cdef inline void interleave(self, Tile tile, double* runs) noexcept nogil:
        """Write the values of each run of crossed entries, with those of one row side by side."""
        cdef Py_ssize_t i, k, length, j = 0
        cdef const double* x
        while j < self.crossed.count:
            length = self.crossed.each[j].run
            for k in range(length if length > 1 else 0):
                x = self.crossed.factors(j + k, tile.first)
                for i in range(tile.count):
                    runs[j * TILE + i * length + k] = x[i]
            j += length

    cdef void cross(self, Tile tile, Py_ssize_t label, double* table, double* by) noexcept nogil:
        """Add one run of labels' products with each run of crossed entries; or, among themselves, with those so far."""
        cdef Py_ssize_t m, length, j = 0, lines = self.labels.each[label].run, count = tile.count, stride = self.stride
        cdef const int32_t* down = self.labels.codes(label, tile.first)
        cdef const int32_t* across
        cdef const double* runs
        cdef double* cells
        cdef double* squares = by + RUN * TILE
        cdef const double* interleaved = squares + MOST_SQUARES * RUN * RUN
        while j < (label + 1 if self.crossed is self.labels else self.crossed.count):
            length, across = self.crossed.each[j].run, self.crossed.codes(j, tile.first)
            runs = self.crossed.factors(j, tile.first) if length == 1 else interleaved + j * TILE
            cells = table + self.crossed.each[j].place
            j += length
            if lines == length == RUN and add_by_pairs(runs, by, down, across, count, stride, cells, squares):
                continue
            for m in range(lines):  # each length is a constant, so that the compiler unrolls the loops over it
                if length == 1:
                    add_runs(runs, 1, by + m * TILE, down, across, count, stride, cells + m * stride)
                elif length == 2:
                    add_runs(runs, 2, by + m * TILE, down, across, count, stride, cells + m * stride)
                elif length == 3:
                    add_runs(runs, 3, by + m * TILE, down, across, count, stride, cells + m * stride)
                else:
                    add_runs(runs, RUN, by + m * TILE, down, across, count, stride, cells + m * stride)


def label_sums(Rows rows, Columns labels, Columns crossed, const double[::1] origin, double[:, ::1] out):
    """out[slot] = Σ s·x·v, followed by Σ s·x·x′ for each slot of the `crossed` entries. s may have either sign.

    x and x′ are the entries' values. `out` starts as zeros. Labels crossed with themselves are sure to fill only the
    lower triangle.
    """
    cdef SlotSums job = SlotSums.__new__(SlotSums)
    job.labels, job.crossed, job.origin, job.stride = labels, crossed, &origin[0], out.shape[1]
    cdef Py_ssize_t room = 2 * round_up(rows.d + 2, LANES) * LINE
    if crossed.count:
        room = max(room, (RUN + crossed.count) * TILE + MOST_SQUARES * RUN * RUN)
    job.plan(rows, PACKED, out.shape[0] * out.shape[1], room, 4 + labels.count * crossed.count // (4 * rows.d + 4))
    with nogil:
        if job.pieces > 1:
            memcpy(&out[0, 0], job.run(), out.shape[0] * out.shape[1] * sizeof(double))
        else:  # the sums may be the largest thing in memory, so make no copy
            job.cover(0, rows.n, &out[0, 0], aligned(job.memory) + job.width)


cdef void add_outer_products(
    const double* v, Py_ssize_t count, Py_ssize_t size, Upcoming* next, double* out
) noexcept nogil:
    """out += Σ v·vᵀ over `count` rows, on and below the diagonal. A strip of its sums stays in registers."""
    cdef lanes[GROUP] sums
    cdef Py_ssize_t i, j, k, top = 0, width = round_up(size, LANES)
    cdef Upcoming upcoming = next[0]  # a copy stays in registers
    while top < size:
        for j in range(min(top + GROUP, width) // LANES):
            for k in range(GROUP):
                sums[k] = ZEROS
            for i in range(count):
                fetch_a_little(&upcoming)
                for k in range(GROUP):
                    sums[k] += load(v + i * width + j * LANES) * v[i * width + top + k]
            for k in range(GROUP):
                if top + k < size:
                    store(out + (top + k) * width + j * LANES, load(out + (top + k) * width + j * LANES) + sums[k])
        top += GROUP
    next[0] = upcoming


def label_products(
    Rows rows, const int32_t[::1] labels, bint choose, double[:, ::1] origins, int64_t[:, ::1] counts,
    double[:, :, ::1] out,
):
    """out[label] = Σ s·v·vᵀ, about the label's own origin; which, to `choose`, is its first row that counts.

    counts[0] gains each label's rows, and counts[1] those of positive weight. Rows with a negative label are skipped.
    The rows of a tile are chained by label, so that those of one label are added together. `out` starts as zeros.
    """
    cdef Py_ssize_t i, j, count, counted, label, start, size = rows.d + 2, width = origins.shape[1]
    cdef Buffers buffers = Buffers()
    cdef double* zeros = buffers.zeros(size)
    cdef double* lines = buffers.zeros(width * LINE)
    cdef double* v = buffers.zeros(2 * SHORT * width)
    cdef double* own = v + SHORT * width  # one label's rows, as √s·(v − origin)
    cdef Py_ssize_t* heads = <Py_ssize_t*> buffers.zeros(out.shape[0])  # 1 + each label's first row in the tile, or 0
    cdef Py_ssize_t[SHORT] following
    cdef double[SHORT] spare
    cdef const double* s
    cdef double* origin
    cdef double root
    cdef lanes centred
    cdef Upcoming upcoming
    cdef Tile part, tile = rows.tile_at(0, SHORT, rows.n)
    with nogil:
        while tile.count > 0:
            s, upcoming = rows.weights(tile, spare), rows.upcoming(tile)
            for i in range((tile.count + PACKED - 1) // PACKED):
                part = rows.tile_at(tile.first + i * PACKED, PACKED, rows.n)
                by_rows(rows, part, zeros, lines, v + i * PACKED * width)
            for i in range(tile.count - 1, -1, -1):
                label = labels[tile.first + i]
                if label >= 0:
                    if not heads[label]:  # the sums of many labels lie far apart
                        prefetch(&origins[label, 0], 0)
                        prefetch_run(&out[label, 0, 0], min(size * width, GROUP * GROUP) * sizeof(double))
                    following[i], heads[label] = heads[label], i + 1
            for start in range(tile.count):
                label = labels[tile.first + start]
                if label < 0 or not heads[label]:
                    continue
                i, count, counted, origin, heads[label] = start, 0, counts[1, label], &origins[label, 0], 0
                while i >= 0:
                    if choose and not counted:
                        memcpy(origin, v + i * width, (size - 1) * sizeof(double))
                    root = sqrt(s[i]) if rows.s.buf else 1
                    for j in range(width // LANES):
                        centred = load(v + i * width + j * LANES) - load(origin + j * LANES)
                        store(own + count * width + j * LANES, centred * root)
                    i, count, counted = following[i] - 1, count + 1, counted + (root > 0)
                counts[0, label], counts[1, label] = counts[0, label] + count, counted
                add_outer_products(own, count, size, &upcoming, &out[label, 0, 0])
            tile = rows.tile_at(tile.first + tile.count, SHORT, rows.n)
        for label in range(out.shape[0]):
            for i in range(size):
                for j in range(i):
                    out[label, j, i] = out[label, i, j]
