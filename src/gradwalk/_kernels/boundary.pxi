# The few jobs at the public boundary that Python is too slow for. Unlike the kernels, these trust nothing.
# Each only says whether all was well: if not, Python goes the long way round and names the cause.

cdef extern from "Python.h":  # on borrowed references, which spares two calls for each number
    ctypedef struct PyObject:
        void* ob_type
    PyObject* PyList_GetItem(PyObject* items, Py_ssize_t index) except NULL
    Py_ssize_t PyList_Size(PyObject* items)
    bint PyList_CheckExact(PyObject* item)
    bint PyFloat_CheckExact(PyObject* item)
    bint PyLong_CheckExact(PyObject* item)
    double PyFloat_AsDouble(PyObject* number) except? -1

cdef enum:
    AT_ONCE = 1 << 26  # numbers: a pass over more would keep Ctrl-C waiting


cdef double* if_vector(values, Py_ssize_t length) except? NULL:
    """The doubles of an array that the caller keeps alive, or NULL if it is anything else."""
    cdef Py_buffer view
    PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO)
    cdef void* start = view.buf if is_vector(&view, length) else NULL
    PyBuffer_Release(&view)
    return <double*> start


cdef double* vector(values, Py_ssize_t length) except NULL:
    cdef double* start = if_vector(values, length)
    if not start:
        raise TypeError("expected contiguous, aligned float64")
    return start


cdef inline bint is_untidy(
    const index* ends, const index* columns, Py_ssize_t count, Py_ssize_t stored, Py_ssize_t d, bint rising
) noexcept nogil:
    cdef Py_ssize_t i, k, first = ends[0], stop = ends[count], falls = 0
    cdef index least, most, backwards = 0
    for i in range(count):
        backwards |= ends[i + 1] < ends[i]
    if backwards or first < 0 or stop > stored or first == stop:
        return backwards or first < 0 or stop > stored
    least = most = columns[first]
    for k in range(first + 1, stop):
        least, most = min(least, columns[k]), max(most, columns[k])
        falls += columns[k] <= columns[k - 1]
    if not rising:
        return least < 0 or most >= d
    for i in range(count if falls else 0):  # an index may fall only where a row begins
        k = min(max(<Py_ssize_t> ends[i], first + 1), stop - 1)
        falls -= (k == ends[i]) & (k < ends[i + 1]) & (columns[k] <= columns[k - 1])
    return falls or least < 0 or most >= d


cdef class Inspection(Pass):
    cdef bint rising

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef const Py_buffer* ends = &(<SparseRows> self.rows).ends
        cdef const void* columns = (<SparseRows> self.rows).columns.buf
        cdef Py_ssize_t count = stop - first, stored = self.rows.stored, d = self.rows.d
        if ends.itemsize == 4:
            sums[0] = is_untidy(<int32_t*> ends.buf + first, <int32_t*> columns, count, stored, d, self.rising)
        else:
            sums[0] = is_untidy(<int64_t*> ends.buf + first, <int64_t*> columns, count, stored, d, self.rising)


cpdef bint is_tidy(SparseRows rows, bint rising=True) except -1:
    """Whether each compressed row lies within what is stored, with indices from 0 to below d that rise if they must."""
    if not rows.indexed or rows.start(0) or rows.start(rows.n) != rows.stored:
        return False
    cdef Inspection job = Inspection.__new__(Inspection)
    job.rising = rising
    job.plan(rows, rows.height, 1, 0, 1)
    with nogil:
        return not job.run()[0]


cdef Rows ready(X, y, s, bint gradient, thread_count):
    """The rows of an array or CSR matrix, if they can be read as they are."""
    cdef Rows rows
    try:
        rows = DenseRows(X, y, s) if PyObject_CheckBuffer(X) else SparseRows(X, y, s)
    except ValueError:  # an array of dates lends no buffer
        return None
    if not (rows.readable and 0 < rows.n and rows.stored <= AT_ONCE):
        return None
    if rows.stored + rows.n >= SMALLEST:
        rows.threads = thread_count()
    return rows if type(rows) is DenseRows or is_tidy(rows, gradient) else None  # X·w allows any order


cdef const double* weights_for(Rows rows, w) except? NULL:
    cdef const double* weights = NULL if rows is None else if_vector(w, rows.d)
    return weights if weights and all_finite(weights, rows.d) else NULL


def quick_loss(X, y, s, w, double b, LossTuple loss, bint gradient, thread_count, out):
    """Put the mean gradient in `out`, which is as long as w. Returns the mean loss and the bias's gradient, or None."""
    cdef Rows rows = ready(X, y, s, gradient, thread_count)
    cdef const double* weights = weights_for(rows, w)
    cdef const double* means
    if not weights:
        return None
    cdef LossSums job = LossSums.of(rows, as_loss(loss), gradient)
    with nogil:
        means = job.mean_at(weights, b)
    if not all_finite(means, rows.d + SUMS_BEYOND):
        return None
    memcpy(vector(out, rows.d), means, rows.d * sizeof(double))
    return means[rows.d + LOSS_SUM], means[rows.d + BIAS_SUM]


def quick_predict(X, w, double b, thread_count, out):
    """Put X·w + b in `out`, which is as long as X."""
    cdef Rows rows = ready(X, None, None, False, thread_count)
    cdef const double* weights = weights_for(rows, w)
    return weights != NULL and Residuals.write(rows, weights, b, NULL, vector(out, rows.n))


cdef bint all_finite(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j, bad = 0
    for j in range(count):
        bad += not fabs(values[j]) < INFINITY
    return not bad


def is_finite(values):
    return all_finite(vector(values, len(values)), len(values))


def copy_lists(list rows, double[:, ::1] out):
    """Fill `out` from as many lists of Python's own numbers: several times as fast as NumPy, which takes anything."""
    cdef Py_ssize_t i, j
    cdef PyObject* row
    cdef PyObject* number
    for i in range(out.shape[0]):
        row = PyList_GetItem(<PyObject*> rows, i)
        if not PyList_CheckExact(row) or PyList_Size(row) != out.shape[1]:
            return False
        for j in range(out.shape[1]):
            number = PyList_GetItem(row, j)
            if not (PyFloat_CheckExact(number) or PyLong_CheckExact(number)):
                return False
            out[i, j] = PyFloat_AsDouble(number)
    return True
