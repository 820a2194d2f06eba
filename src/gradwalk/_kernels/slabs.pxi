# A slab is the next few dozen rows of an epoch, copied side by side as doubles and standardized on the way.
# Updates then read only the first cache, in one of two forms whatever the storage: dense rows, or entries.
#
# A shuffled epoch waits on memory, so the coming rows are prefetched. A second thread that gathered them was slower:
# handing a slab from core to core costs as much as fetching it.

cdef enum:
    SLAB_NUMBERS = 2048  # more would leave the first cache, and fewer would repeat each slab's overhead more often
    LINES_AHEAD = 96  # cache lines prefetched: about what arrives during one trip to memory
    ROWS_AHEAD = 12  # the same for sparse rows
    ROWS_IN_PLACE = 256  # in a slab of entries that are not copied: enough that its first few, which come late, are few

cdef struct Entries:  # a sparse vector
    const int32_t* columns
    const double* values
    Py_ssize_t count

cdef struct Slab:
    Py_ssize_t count  # rows
    double* y
    double* s  # over the mean weight
    double* values  # dense rows, `width` apart; or entries
    # Only for entries, which are scaled but not centred. Those that need no change stay where they are.
    Entries* rows
    int32_t* columns
    double* overlap  # each row's dot product with the shift that would centre it

cdef struct Visit:  # the rows still to come: order[first:stop], or with no order those numbers themselves
    const int64_t* order
    Py_ssize_t first, stop

cdef struct Lookahead:  # where the dense rows to come lie. Steps are in bytes
    Visit visit
    Py_ssize_t lead  # rows between those prefetched and those used
    const char* x
    Py_ssize_t row_step
    Py_ssize_t lines, line_step, last  # a row is so many places, so far apart, and then its last number
    const char* y
    Py_ssize_t y_step


cdef inline double sparse_dot(Entries x, const double* v) noexcept nogil:
    cdef double even = 0, odd = 0  # two sums halve the wait for the adder
    cdef Py_ssize_t k
    for k in range(0, x.count - 1, 2):
        even += x.values[k] * v[x.columns[k]]
        odd += x.values[k + 1] * v[x.columns[k + 1]]
    if x.count % 2:
        even += x.values[x.count - 1] * v[x.columns[x.count - 1]]
    return even + odd


cdef inline Py_ssize_t row_at(Visit visit, Py_ssize_t i) noexcept nogil:
    """The ith row to come; or the last, for prefetching that would run past it."""
    i = min(visit.first + i, visit.stop - 1)
    return visit.order[i] if visit.order else i


cdef inline const char* address(const Py_buffer* values, Py_ssize_t row) noexcept nogil:
    return <const char*> values.buf + row * values.strides[0]


cdef inline double number_at(const Py_buffer* values, Py_ssize_t row) noexcept nogil:
    cdef const char* place = address(values, row)
    return (<const double*> place)[0] if values.itemsize == sizeof(double) else (<const float*> place)[0]


cdef inline void prefetch_run(const void* start, Py_ssize_t size) noexcept nogil:
    """Prefetch some bytes, in as many steps wherever they start, so that the loop's end is predicted."""
    cdef Py_ssize_t line
    for line in range((size + 63) // 64):
        prefetch(start, 64 * line)
    prefetch(start, size - 1)


cdef inline void prefetch_row(Lookahead ahead, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t line, row = row_at(ahead.visit, i + ahead.lead)
    cdef const char* x = ahead.x + row * ahead.row_step
    for line in range(ahead.lines):
        prefetch(x, line * ahead.line_step)
    prefetch(x, ahead.last)
    prefetch(ahead.y, row * ahead.y_step)


cdef inline void prefetch_column(const Py_buffer* values, Visit visit, Py_ssize_t count) noexcept nogil:
    """Prefetch y or s for the slab after this one of `count` rows."""
    cdef Py_ssize_t i
    for i in range(count if visit.order else 0):
        prefetch(address(values, row_at(visit, count + i)), 0)


cdef inline void gather_column(const Py_buffer* values, Visit visit, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = number_at(values, row_at(visit, i))


cdef inline lanes standardized(lanes x, const double* centre, const double* factor, Py_ssize_t j) noexcept nogil:
    return (x - load(centre + j)) * load(factor + j) if centre else x


cdef inline void gather_dense(
    const real* x, Strides at, Lookahead ahead, const double* centre, const double* factor, Py_ssize_t width, Slab* slab
) noexcept nogil:
    cdef Py_ssize_t i, j, last = at.d - LANES
    cdef const real* row
    cdef double* z = slab.values
    for i in range(slab.count):
        if ahead.lead:
            prefetch_row(ahead, i)
        row = x + row_at(ahead.visit, i) * at.row_step
        if at.column_step == 1 and last >= 0:
            j = 0
            while j < last:
                store(z + j, standardized(load(row + j), centre, factor, j))
                j += LANES
            store(z + last, standardized(load(row + last), centre, factor, last))  # it may overlap the one before
        else:
            for j in range(at.d):
                z[j] = (row[j * at.column_step] - centre[j]) * factor[j] if centre else row[j * at.column_step]
        z += width


cdef inline void prefetch_entries(const index* columns, const double* values, Py_ssize_t count) noexcept nogil:
    count = min(count, <Py_ssize_t> LINES_AHEAD)
    prefetch_run(columns, count * sizeof(index))
    prefetch_run(values, count * sizeof(double))


cdef inline Entries entries_of(const Slab* slab, Py_ssize_t i) noexcept nogil:
    """Row i, with a later one on its way: the wait for memory then overlaps the wait for arithmetic."""
    cdef Entries later
    if i + ROWS_AHEAD < slab.count:
        later = slab.rows[i + ROWS_AHEAD]
        prefetch_entries(later.columns, later.values, later.count)
    return slab.rows[i]


cdef void point_at_sparse(
    const int32_t* ends, const int32_t* columns, const double* values, Visit visit, Slab* slab
) noexcept nogil:
    cdef Py_ssize_t i, row
    for i in range(slab.count):
        prefetch(ends + row_at(visit, i + LINES_AHEAD), 0)
        row = row_at(visit, i)
        slab.rows[i] = Entries(columns + ends[row], values + ends[row], ends[row + 1] - ends[row])
        if i < ROWS_AHEAD:
            prefetch_entries(slab.rows[i].columns, slab.rows[i].values, slab.rows[i].count)


cdef inline void gather_sparse(
    const index* ends, const index* columns, const double* values, Visit visit, Py_ssize_t room, Slab* slab
) noexcept nogil:
    """Copy as many of the slab's `count` rows as have room for their entries."""
    cdef Py_ssize_t i, k, row, first, length, used = 0
    cdef int32_t* columns_out = slab.columns
    cdef double* values_out = slab.values
    for i in range(slab.count):
        prefetch(ends + row_at(visit, i + 2 * ROWS_AHEAD), 0)
        row = row_at(visit, i + ROWS_AHEAD)
        prefetch_entries(columns + ends[row], values + ends[row], ends[row + 1] - ends[row])
        row = row_at(visit, i)
        first, length = ends[row], ends[row + 1] - ends[row]
        if used + length > room:
            slab.count = i
            return
        for k in range(length):
            columns_out[used + k] = <int32_t> columns[first + k]
            values_out[used + k] = values[first + k]
        slab.rows[i] = Entries(columns_out + used, values_out + used, length)
        used += length


cdef void gather_terms(TermRows rows, Visit visit, const double* centre, Slab* slab) noexcept nogil:
    """Copy an entry for each term, which is zero for a baseline. Numbers are in every row, so are centred here."""
    cdef Py_ssize_t i, k, code, feature, numbers = rows.numeric.count, length = numbers + rows.coded.count
    cdef const double* values
    cdef const int32_t* codes
    cdef double origin
    for k in range(numbers):
        values, feature = rows.numeric.numbers(k, 0), rows.numeric.each[k].place
        origin = centre[feature] if centre else 0
        for i in range(slab.count):
            prefetch(values + row_at(visit, i + slab.count), 0)
            slab.columns[i * length + k] = <int32_t> feature
            slab.values[i * length + k] = values[row_at(visit, i)] - origin
    for k in range(numbers, length):
        codes, feature = rows.coded.codes(k - numbers, 0), rows.coded.each[k - numbers].place
        values = rows.coded.each[k - numbers].factors
        for i in range(slab.count):
            prefetch(codes + row_at(visit, i + slab.count), 0)
            code = codes[row_at(visit, i)]
            slab.columns[i * length + k] = <int32_t> (feature + max(code, 0))
            slab.values[i * length + k] = values[row_at(visit, i)] if values and code >= 0 else code >= 0
    for i in range(slab.count):
        slab.rows[i] = Entries(slab.columns + i * length, slab.values + i * length, length)


cdef void scale_entries(Slab* slab, const double* factor, const double* shift) noexcept nogil:
    """Scale the entries that a slab has copied, and find each row's overlap."""
    cdef Py_ssize_t i, k, first = 0
    cdef double overlap
    for i in range(slab.count):
        overlap = 0
        for k in range(first, first + slab.rows[i].count):
            slab.values[k] *= factor[slab.columns[k]]
            overlap += slab.values[k] * shift[slab.columns[k]]
        slab.overlap[i] = overlap
        first += slab.rows[i].count
