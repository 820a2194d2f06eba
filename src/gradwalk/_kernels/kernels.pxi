# Every build is these files, compiled for one instruction set.
# Kernels trust their callers, who check the input. They allocate nothing while they run.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fabs, fma, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

cdef enum:
    TILE = 1024  # the most rows handled at once; their residuals live on the stack
    SHORT = 256  # rows in a tile where several buffers must share the first cache
    PACKED = 64  # rows transposed at once: one cache line of each stays in the first cache

cdef enum:  # what follows the d weights' gradients in a vector of loss sums
    BIAS_SUM, LOSS_SUM, WEIGHT_SUM, SUMS_BEYOND

include "lanes.pxi"
include "buffers.pxi"
include "tiles.pxi"
include "loss.pxi"
include "exact.pxi"
include "rows.pxi"
include "narrow.pxi"
include "dense.pxi"
include "sparse.pxi"
include "terms.pxi"
include "pieces.pxi"
include "pool.pxi"
include "passes.pxi"
include "moments.pxi"
include "labels.pxi"
include "targets.pxi"
include "levels.pxi"
include "cholesky.pxi"
include "quadratic.pxi"
include "optimizers.pxi"
include "scaling.pxi"
include "descent.pxi"
include "shuffle.pxi"
include "slabs.pxi"
include "gatherer.pxi"
include "minibatch.pxi"
include "lazy.pxi"
include "active_set.pxi"
include "simplex.pxi"
include "column_descent.pxi"
include "histogram.pxi"
include "boundary.pxi"
include "texts.pxi"
include "csv.pxi"
include "one_row.pxi"
