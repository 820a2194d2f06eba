# Arithmetic on whole SIMD registers.

cdef extern from "hints.h" nogil:
    ctypedef double lanes  # LANES doubles; arithmetic acts on each, and a plain double is broadcast
    ctypedef long long masks  # the same bits, as integers
    enum: LANES
    enum: HALVINGS "(LANES == 8 ? 3 : LANES / 2)"  # log₂ LANES
    const lanes ZEROS
    lanes widen(const float* x)
    lanes alternate(lanes a, lanes b, int start)  # every other lane of a and then b
    void prefetch(const void* address, Py_ssize_t ahead)

ctypedef fused real:
    float
    double

cdef long long[16] ON_THEN_OFF = [-1, -1, -1, -1, -1, -1, -1, -1, 0, 0, 0, 0, 0, 0, 0, 0]


cdef inline lanes load(const real* x) noexcept nogil:
    if real is double:
        return (<const lanes*> x)[0]
    else:
        return widen(x)


cdef inline lanes load_first(const real* x, Py_ssize_t count) noexcept nogil:
    """The first `count` numbers, and then zeros. The memory under them is read, and may hold anything."""
    if LANES == 1:  # a cast would convert a plain double, not keep its bits
        return load(x)
    return <lanes> (<masks> load(x) & (<const masks*> (ON_THEN_OFF + 8 - count))[0])


cdef inline lanes first_few(const double* x, Py_ssize_t count) noexcept nogil:
    """The first `count` numbers, and then zeros. It is slower than `load_first`, but reads nothing beyond them."""
    cdef double[LANES] few
    cdef int k
    for k in range(LANES):
        few[k] = x[k] if k < count else 0
    return load(&few[0])


cdef inline lanes gather(const real* x, Py_ssize_t step) noexcept nogil:
    cdef lanes gathered
    cdef int k
    if step == 1:
        return load(x)
    for k in range(LANES):
        (<double*> &gathered)[k] = x[k * step]
    return gathered


cdef inline void store(double* out, lanes values) noexcept nogil:
    (<lanes*> out)[0] = values


cdef inline void total_each(lanes* sums, int count) noexcept nogil:
    """Leave the totals of `count` registers, a multiple of LANES, side by side at the start of `sums`."""
    cdef int k
    for _ in range(<int> HALVINGS):
        count //= 2
        for k in range(count):
            sums[k] = alternate(sums[2 * k], sums[2 * k + 1], 0) + alternate(sums[2 * k], sums[2 * k + 1], 1)


cdef inline double total(lanes values) noexcept nogil:
    for _ in range(<int> HALVINGS):
        values = alternate(values, values, 0) + alternate(values, values, 1)
    return (<double*> &values)[0]


cdef inline void transpose(lanes* square) noexcept nogil:
    cdef lanes[8] dealt
    cdef int k
    for _ in range(<int> HALVINGS):
        for k in range(LANES // 2):
            dealt[k] = alternate(square[2 * k], square[2 * k + 1], 0)
            dealt[k + LANES // 2] = alternate(square[2 * k], square[2 * k + 1], 1)
        for k in range(LANES):
            square[k] = dealt[k]


cdef inline double dot(const real* x, const double* v, Py_ssize_t length) noexcept nogil:
    cdef lanes a = ZEROS, b = ZEROS, c = ZEROS, d = ZEROS  # four sums hide the adder's latency
    cdef Py_ssize_t j = 0
    cdef double rest = 0
    while j + 4 * LANES <= length:
        a += load(x + j) * load(v + j)
        b += load(x + j + LANES) * load(v + j + LANES)
        c += load(x + j + 2 * LANES) * load(v + j + 2 * LANES)
        d += load(x + j + 3 * LANES) * load(v + j + 3 * LANES)
        j += 4 * LANES
    while j + LANES <= length:
        a += load(x + j) * load(v + j)
        j += LANES
    while j < length:
        rest += x[j] * v[j]
        j += 1
    return total((a + b) + (c + d)) + rest if length >= LANES else rest


cdef inline void pad(double* values, Py_ssize_t count) noexcept nogil:
    """Add zeros up to a whole pair of registers."""
    while count % (2 * LANES):
        values[count] = 0
        count += 1


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline double* aligned(void* memory) noexcept nogil:
    """The next start of a cache line. A register that straddles two loads at half the speed."""
    return <double*> ((<size_t> memory + 63) // 64 * 64)
