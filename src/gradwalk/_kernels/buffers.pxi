# Working space that outlasts a call.

from cpython.bytes cimport PyBytes_FromStringAndSize


cdef class Buffers:
    """An object with working space, which it makes before it runs."""

    cdef list buffers

    def __cinit__(self):
        self.buffers = []

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        """So many zeros, aligned and padded to whole registers. They last as long as this object."""
        cdef bytes buffer = PyBytes_FromStringAndSize(NULL, (count + 16) * sizeof(double))
        self.buffers.append(buffer)
        return aligned(memset(<char*> buffer, 0, len(buffer)))
