# Every build is these files, compiled for one instruction set.
# Kernels trust their callers, who check the input and hand in all working space that grows with it.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, fma, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    TILE = 256  # the most rows handled at once; their residuals live on the stack
    STAGE = 64  # rows transposed at once: one cache line of each stays in the first cache

include "lanes.pxi"
include "loss.pxi"
include "exact.pxi"
include "rows.pxi"
include "narrow.pxi"
include "dense.pxi"
include "sparse.pxi"
include "centre.pxi"
include "bowl.pxi"
include "walk.pxi"
include "lasso.pxi"
include "histogram.pxi"
include "boundary.pxi"
