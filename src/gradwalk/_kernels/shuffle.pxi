# Orders that look random, and are the same on every run: of an epoch's rows, and of the folds of a cross-validation.

from libc.stdint cimport uint64_t

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL  # the step from one state of the generator to the next


cdef inline uint64_t scrambled(uint64_t state) noexcept nogil:
    """The output of SplitMix64 (Steele, Lea and Flood 2014). Saved results depend on it, so it must never change."""
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9ULL
    state = (state ^ state >> 27) * 0x94D049BB133111EBULL
    return state ^ state >> 31


cdef class Shuffler:
    """Fisher–Yates on SplitMix64, exactly as in `_plain/shuffling.py`."""

    cdef uint64_t state

    def __cinit__(self, uint64_t seed):
        self.state = seed

    def shuffle(self, int64_t[::1] order):
        cdef Py_ssize_t i, chosen, n = order.shape[0]
        cdef uint64_t state = self.state
        cdef double uniform
        with nogil:
            for i in range(n - 1):
                state += GOLDEN
                uniform = <int64_t> (scrambled(state) >> 11) * (DBL_EPSILON / 2)
                chosen = i + <Py_ssize_t> (uniform * (n - i))
                order[i], order[chosen] = order[chosen], order[i]
        self.state = state


def deal_folds(uint64_t first, uint64_t folds, int32_t[::1] out):
    """out[i] = the fold of number first + i. Each run of `folds` numbers is dealt round, starting at its hash."""
    cdef uint64_t run = first // folds, place = first % folds, fold
    cdef Py_ssize_t k, count, done = 0
    with nogil:
        while done < out.shape[0]:
            fold = ((scrambled((run + 1) * GOLDEN) >> 32) * folds >> 32) + place
            count = min(<Py_ssize_t> (folds - place), out.shape[0] - done)
            for k in range(count):
                out[done + k] = fold + k - folds if fold + k >= folds else fold + k
            run, place, done = run + 1, 0, done + count
