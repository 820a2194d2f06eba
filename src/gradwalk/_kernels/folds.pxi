# Which fold of a cross-validation each row falls in.

from libc.stdint cimport uint64_t


cdef inline uint64_t scrambled(uint64_t x) noexcept nogil:
    """SplitMix64, of Steele, Lea and Flood (2014). Saved results depend on it, so it must never change."""
    x = (x + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ x >> 27) * 0x94D049BB133111EBULL
    return x ^ x >> 31


cdef inline int32_t first_fold(uint64_t run, uint64_t folds) noexcept nogil:
    return (scrambled(run) >> 32) * folds >> 32


def deal_folds(uint64_t first, uint64_t folds, int32_t[::1] out):
    """out[i] = the fold of number first + i. Each run of `folds` numbers is dealt round, starting at its hash."""
    cdef uint64_t run = first // folds, place = first % folds, fold
    cdef Py_ssize_t k, count, done = 0
    with nogil:
        while done < out.shape[0]:
            fold = first_fold(run, folds) + place
            count = min(<Py_ssize_t> (folds - place), out.shape[0] - done)
            for k in range(count):
                fold = fold - folds if fold >= folds else fold
                out[done + k] = fold
                fold += 1
            run, place, done = run + 1, 0, done + count
