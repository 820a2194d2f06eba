# The few jobs at the public boundary that Python is too slow for. Unlike the kernels, these trust nothing.
# Each only says whether all was well: if not, Python goes the long way round and names the cause.

cdef Dense ready(X, y, s, w, const double** weights):
    """The rows, if they and the weights can all be read as they are. The caller must keep `w` alive."""
    cdef Py_buffer view
    cdef Dense rows
    try:
        rows = Dense(X, y, s)
        PyObject_GetBuffer(w, &view, PyBUF_RECORDS_RO)
    except ValueError:  # an array of dates lends no buffer
        return None
    cdef bint fits = rows.readable and is_column(&view, rows.d) and view.itemsize == view.strides[0] == sizeof(double)
    weights[0] = <const double*> view.buf
    PyBuffer_Release(&view)
    return rows if fits else None


def quick_slope(X, y, s, w, double b, Loss loss, bint gradient, double[::1] out):
    """Put the mean gradient in `out`, 3 longer than w. Returns the mean loss and the bias's gradient, or None."""
    cdef Py_ssize_t j
    cdef const double* weights
    cdef Dense rows = ready(X, y, s, w, &weights)
    if rows is None:
        return None
    with nogil:
        rows.mean_slope_into(loss, weights, b, gradient, &out[0])
    for j in range(rows.d + 2):
        if not fabs(out[j]) < INFINITY:
            return None
    return out[rows.d + 1], out[rows.d]


def quick_predict(X, w, double b, double[::1] out):
    """Put X·w + b in `out`, which is as long as X."""
    cdef const double* weights
    cdef Dense rows = ready(X, None, None, w, &weights)
    return rows is not None and rows.residuals_into(weights, b, out)


cdef bint copy_numbers(list numbers, double[:, ::1] out, Py_ssize_t i) except -1:
    cdef Py_ssize_t j
    if len(numbers) != out.shape[1]:
        return False
    for j in range(out.shape[1]):
        number = numbers[j]
        if type(number) is not float and type(number) is not int:
            return False
        out[i, j] = number
    return True


def copy_lists(list rows, double[:, ::1] out):
    """Fill `out` from as many lists of Python's own numbers: five times as fast as NumPy, which takes anything."""
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        row = rows[i]
        if type(row) is not list or not copy_numbers(row, out, i):
            return False
    return True


def is_tidy(const index[::1] ends, const index[::1] columns, Py_ssize_t stored, Py_ssize_t d):
    """Whether each compressed row lies within what is stored, with rising indices from 0 to below d."""
    cdef Py_ssize_t i, k, falls = 0, count = ends.shape[0] - 1
    if ends[0] != 0 or ends[count] != stored or columns.shape[0] != stored:
        return False
    with nogil:
        for k in range(1, stored):
            falls += columns[k] <= columns[k - 1]
        for i in range(count):  # an index may fall only where a row begins
            if not ends[i] <= ends[i + 1] <= stored:
                falls = -1
                break
            if ends[i] < ends[i + 1]:
                if columns[ends[i]] < 0 or columns[ends[i + 1] - 1] >= d:
                    falls = -1
                    break
                falls -= ends[i] > 0 and columns[ends[i]] <= columns[ends[i] - 1]
    return falls == 0
