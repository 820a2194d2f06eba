# Linear algebra on cache-sized tiles.
#
# A tile is `count` lines of `length` numbers, `stride` apart. Lines are rows in C order and columns in
# Fortran order, so `add_dots` and `add_multiples` give X·w and Xᵀ·g for both, with their roles swapped.

cdef enum:
    GROUP = 8  # lines handled together

cdef struct Tile:
    Py_ssize_t first, count  # rows
    Py_ssize_t next  # `count` if as many rows follow, else 0: prefetching past an array's end is very slow

cdef struct Lines:
    Py_ssize_t count, length, stride
    Py_ssize_t roomy  # how many may be read a register past their end, as more of the array follows

cdef struct Fetch:
    # What to prefetch while on register j of line i: `count` places, `gap` apart, from start + i·down + j·across.
    const char* start
    Py_ssize_t down, across, gap, count
    Py_ssize_t lines  # from this line on, nothing


cdef inline Fetch nothing() noexcept nogil:
    return Fetch(NULL, 0, 0, 0, 0, 0)


cdef inline void look_ahead(Fetch fetch, Py_ssize_t i, Py_ssize_t j, int group) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(0, group, 2):
        if k >= fetch.count or i >= fetch.lines:
            break
        prefetch(fetch.start, i * fetch.down + j * fetch.across + k * fetch.gap)
        prefetch(fetch.start, i * fetch.down + j * fetch.across + (k + 1) * fetch.gap)


cdef void add_dots(const real* x, Lines tile, Fetch fetch, const double* v, double* out) noexcept nogil:
    """out[i] += line i · v"""
    cdef Py_ssize_t i = 0, j, k, whole = tile.length // LANES, rest = tile.length % LANES
    cdef lanes[GROUP] sums
    cdef lanes last = first_few(v + whole * LANES, rest)
    while i + GROUP <= tile.roomy:
        for k in range(GROUP):
            sums[k] = ZEROS
        for j in range(whole):
            look_ahead(fetch, i, j, GROUP)
            for k in range(GROUP):
                sums[k] += load(x + k * tile.stride + j * LANES) * load(v + j * LANES)
        if rest:
            look_ahead(fetch, i, whole, GROUP)
            for k in range(GROUP):
                sums[k] += load_first(x + k * tile.stride + whole * LANES, rest) * last
        total_each(sums, GROUP)
        for k in range(GROUP // LANES):
            store(out + i + k * LANES, load(out + i + k * LANES) + sums[k])
        x, i = x + GROUP * tile.stride, i + GROUP
    for k in range(tile.count - i):
        out[i + k] += dot(x + k * tile.stride, v, tile.length)


cdef inline void add_short_dots(
    const real* x, Lines tile, Py_ssize_t length, Fetch fetch, const double* v, double* out
) noexcept nogil:
    """`add_dots` for lines of a constant length, so short that they would leave most of a register empty."""
    cdef Py_ssize_t i = 0, j, k
    cdef double[4] w  # a copy, which stores to `out` cannot change, stays in registers
    cdef lanes sums
    for j in range(length):
        w[j] = v[j]
    while i + LANES <= tile.count:
        look_ahead(fetch, i, 0, LANES)
        if tile.stride == length:
            sums = load(out + i)
            for j in range(length):
                sums += gather(x + i * length + j, length) * w[j]
            store(out + i, sums)
        else:
            for k in range(i, i + LANES):
                out[k] += dot(x + k * tile.stride, &w[0], length)
        i += LANES
    for k in range(i, tile.count):
        out[k] += dot(x + k * tile.stride, &w[0], length)


cdef inline lanes combine(const real* x, Py_ssize_t stride, const double* by, int count) noexcept nogil:
    """Σ by[k] · the register at x + k·stride"""
    cdef lanes[2] sums
    cdef int k
    for k in range(count):
        sums[k % 2] = load(x + k * stride) * by[k] if k < 2 else sums[k % 2] + load(x + k * stride) * by[k]
    return sums[0] + sums[1] if count > 1 else sums[0]


cdef inline Py_ssize_t add_groups(
    const real* x, Lines tile, Fetch fetch, const double* by, double* out, Py_ssize_t i, int group
) noexcept nogil:
    """`add_multiples` from line i, `group` lines at a time. Returns the first line left over."""
    cdef Py_ssize_t j, whole = tile.length // LANES, rest = tile.length % LANES
    cdef double[GROUP] factors  # a copy, which stores to `out` cannot change, stays in registers
    cdef const real* line
    cdef lanes last = ZEROS
    cdef int k
    if i + group > tile.roomy:
        return i
    while i + group <= tile.roomy:
        line = x + i * tile.stride
        for k in range(group):
            factors[k] = by[i + k]
        for j in range(whole):
            look_ahead(fetch, i, j, group)
            store(out + j * LANES, load(out + j * LANES) + combine(line + j * LANES, tile.stride, factors, group))
        if rest:
            look_ahead(fetch, i, whole, group)
            last += combine(line + whole * LANES, tile.stride, factors, group)
        i += group
    store(factors, last)
    for k in range(rest):
        out[whole * LANES + k] += factors[k]
    return i


cdef void add_multiples(const real* x, Lines tile, Fetch fetch, const double* by, double* out) noexcept nogil:
    """out += Σ by[i] · line i"""
    cdef Py_ssize_t i = add_groups(x, tile, fetch, by, out, 0, GROUP)
    i = add_groups(x, tile, fetch, by, out, i, 4)
    i = add_groups(x, tile, fetch, by, out, i, 2)
    while i < tile.count:
        add_multiple(x + i * tile.stride, by[i], tile.length, out)
        i += 1


cdef inline void add_multiple(const real* x, double by, Py_ssize_t length, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(length):
        out[j] += x[j] * by


cdef inline void copy_column(const real* x, Py_ssize_t step, Tile tile, double origin, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if step == 1:
        for i in range(tile.count):
            out[i] = x[i] - origin
        for i in range(tile.next * <Py_ssize_t> sizeof(real) // 64):
            prefetch(x + tile.count, 64 * i)
    else:
        for i in range(tile.count):
            out[i] = x[i * step] - origin


cdef void copy_transposed(
    const real* x, Lines tile, const double* origin, double* out, Py_ssize_t stride
) noexcept nogil:
    """out[j·stride + i] = line i [j] − origin[j]"""
    cdef Py_ssize_t i, j = 0, k, count, tall = tile.roomy // LANES * LANES
    cdef lanes[8] square
    cdef lanes shift
    while j < tile.length:
        count = min(<Py_ssize_t> LANES, tile.length - j)
        shift = load(origin + j) if count == LANES else first_few(origin + j, count)
        for i in range(tall // LANES):
            for k in range(LANES):
                square[k] = load(x + (i * LANES + k) * tile.stride + j) - shift
            transpose(square)
            for k in range(LANES):
                if k < count:
                    store(out + (j + k) * stride + i * LANES, square[k])
        j += LANES
    for i in range(tall, tile.count):
        for j in range(tile.length):
            out[j * stride + i] = x[i * tile.stride + j] - origin[j]
