# The order of an epoch's rows.

from libc.stdint cimport uint64_t


cdef class Shuffler:
    """Fisher–Yates on SplitMix64, exactly as in `_plain/shuffling.py`."""

    cdef uint64_t state

    def __cinit__(self, uint64_t seed):
        self.state = seed

    def shuffle(self, int64_t[::1] order):
        cdef Py_ssize_t i, chosen, n = order.shape[0]
        cdef uint64_t bits, state = self.state
        cdef double uniform
        with nogil:
            for i in range(n - 1):
                state += 0x9E3779B97F4A7C15ULL
                bits = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL
                bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
                uniform = <int64_t> ((bits ^ (bits >> 31)) >> 11) * (DBL_EPSILON / 2)
                chosen = i + <Py_ssize_t> (uniform * (n - i))
                order[i], order[chosen] = order[chosen], order[i]
        self.state = state
