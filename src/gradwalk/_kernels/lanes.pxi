# Linear algebra on cache-sized tiles, one SIMD register at a time.
#
# A tile is `count` lines of `length` numbers, `stride` apart. Lines are rows in C order and columns in
# Fortran order, so `add_dots` and `add_multiples` give X·w and Xᵀ·g for both, with their roles swapped.
# Each prefetches half of the next tile, which keeps memory busy through both.

cdef extern from "hints.h" nogil:
    ctypedef double lanes  # LANES doubles; arithmetic acts on each, and a plain double is broadcast
    enum: LANES
    const lanes ZEROS
    void prefetch(const void* address, Py_ssize_t ahead)

ctypedef fused real:
    float
    double

cdef struct Tile:
    Py_ssize_t first, count  # rows
    Py_ssize_t next  # `count` if as many rows follow, else 0: prefetching past an array's end is very slow

cdef struct Lines:
    Py_ssize_t count, length, stride
    Py_ssize_t ahead  # bytes from here to the tile that is needed next
    bint packed  # whether lines follow each other in memory, as rows do


cdef inline lanes load(const real* x) noexcept nogil:
    cdef lanes widened
    cdef int k
    if real is double:
        return (<const lanes*> x)[0]
    else:
        for k in range(LANES):
            (<double*> &widened)[k] = x[k]
        return widened


cdef inline lanes gather(const real* x, Py_ssize_t step) noexcept nogil:
    cdef lanes gathered
    cdef int k
    if step == 1:
        return load(x)
    for k in range(LANES):
        (<double*> &gathered)[k] = x[k * step]
    return gathered


cdef inline double total(lanes values) noexcept nogil:
    cdef double result = (<double*> &values)[0]
    cdef int k
    for k in range(1, LANES):
        result += (<double*> &values)[k]
    return result


cdef inline double dot(const real* x, const double* v, Py_ssize_t length) noexcept nogil:
    cdef lanes a = ZEROS, b = ZEROS, c = ZEROS, d = ZEROS  # four sums hide the adder's latency
    cdef Py_ssize_t j = 0, whole = length - length % (4 * LANES)
    cdef double rest = 0
    while j < whole:
        a += load(x + j) * load(v + j)
        b += load(x + j + LANES) * load(v + j + LANES)
        c += load(x + j + 2 * LANES) * load(v + j + 2 * LANES)
        d += load(x + j + 3 * LANES) * load(v + j + 3 * LANES)
        j += 4 * LANES
    for j in range(whole, length):
        rest += x[j] * v[j]
    return total((a + b) + (c + d)) + rest


cdef inline void look_ahead(const real* x, Lines tile, int half, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """While at place j of lines i to i + 3, prefetch the matching piece of one half of the next tile."""
    if tile.packed:  # as one stream, which memory serves fastest
        prefetch(x + (half * tile.count + i) * tile.stride // 2 + 2 * j, tile.ahead)
    else:
        prefetch(x + (i + 2 * half) * tile.stride + j, tile.ahead)
        prefetch(x + (i + 2 * half + 1) * tile.stride + j, tile.ahead)


cdef inline void add_dots(const real* x, Lines tile, const double* v, double* out) noexcept nogil:
    """out[i] += line i · v"""
    cdef Py_ssize_t i = 0, j, k, stride = tile.stride, whole = tile.length - tile.length % LANES
    cdef const real* line = x
    cdef lanes[4] sums
    cdef double[4] rest
    while i + 4 <= tile.count:
        for k in range(4):
            sums[k], rest[k] = ZEROS, out[i + k]
        j = 0
        while j < whole:
            look_ahead(x, tile, 0, i, j)
            for k in range(4):
                sums[k] += load(line + k * stride + j) * load(v + j)
            j += LANES
        look_ahead(x, tile, 0, i, j)
        for j in range(tile.length % LANES):
            for k in range(4):
                rest[k] += line[k * stride + whole + j] * v[whole + j]
        for k in range(4):
            out[i + k] = rest[k] + total(sums[k]) if whole else rest[k]
        line, i = line + 4 * stride, i + 4
    for k in range(tile.count - i):
        out[i + k] += dot(line + k * stride, v, tile.length)


cdef inline void add_multiples(const real* x, Lines tile, const double* by, double* out) noexcept nogil:
    """out += Σ by[i] · line i"""
    cdef Py_ssize_t i = 0, j, k, stride = tile.stride, whole = tile.length - tile.length % LANES
    cdef const real* line = x
    cdef double a, b, c, d
    while i + 4 <= tile.count:
        a, b, c, d = by[i], by[i + 1], by[i + 2], by[i + 3]
        j = 0
        while j < whole:
            look_ahead(x, tile, 1, i, j)
            (<lanes*> (out + j))[0] += (
                load(line + j) * a + load(line + stride + j) * b
                + load(line + 2 * stride + j) * c + load(line + 3 * stride + j) * d
            )
            j += LANES
        look_ahead(x, tile, 1, i, j)
        for k in range(tile.length % LANES):
            j = whole + k
            out[j] += line[j] * a + line[stride + j] * b + line[2 * stride + j] * c + line[3 * stride + j] * d
        line, i = line + 4 * stride, i + 4
    while i < tile.count:
        a, j = by[i], 0
        while j < whole:
            prefetch(line + j, tile.ahead)
            (<lanes*> (out + j))[0] += load(line + j) * a
            j += LANES
        for j in range(whole, tile.length):
            out[j] += line[j] * a
        line, i = line + stride, i + 1


cdef void add_products(
    const double* z, Py_ssize_t count, Py_ssize_t length, Py_ssize_t stride, double* out,
    const char* upcoming, Py_ssize_t upcoming_bytes,
) noexcept nogil:
    """out[i, j] += line i · line j, for j ≥ i. `count` is a multiple of 3, and `length` of LANES."""
    cdef Py_ssize_t i, j, t, a, b, fetched = 0
    cdef lanes[9] sums  # 3×3 lines at a time: six loads feed nine multiplications
    for i in range(0, count, 3):
        for j in range(i, count, 3):
            for a in range(9):
                sums[a] = ZEROS
            t = 0
            while t < length:
                if fetched < upcoming_bytes:
                    prefetch(upcoming, fetched)
                    fetched += 8 * LANES
                for a in range(3):
                    for b in range(3):
                        sums[3 * a + b] += load(z + (i + a) * stride + t) * load(z + (j + b) * stride + t)
                t += LANES
            for a in range(3):
                for b in range(3):
                    out[(i + a) * count + j + b] += total(sums[3 * a + b])


cdef inline void copy_column(
    const real* x, Py_ssize_t step, Tile tile, double origin, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if step == 1:
        for i in range(tile.count):
            out[i] = x[i] - origin
        for i in range(tile.next * <Py_ssize_t> sizeof(real) // 64):
            prefetch(x + tile.count, 64 * i)
    else:
        for i in range(tile.count):
            out[i] = x[i * step] - origin


cdef inline void pad(double* values, Py_ssize_t count) noexcept nogil:
    """Add zeros up to a whole pair of registers."""
    while count % (2 * LANES):
        values[count] = 0
        count += 1
