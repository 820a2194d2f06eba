# One row's prediction, by a list of arithmetic steps on registers. NaN stands for a missing value, as NULL does in SQL.

from libc.math cimport cos, exp, expm1, floor, isinf, isnan, log, log1p, pow, sin

STEP_NAMES = (
    "+", "-", "*", "/", "^", "<", "<=", "==", "!=",
    "log", "log1p", "exp", "expm1", "sqrt", "abs", "floor", "sin", "cos",
    "ifelse", "nullif", "coalesce", "require", "interval", "position", "entry",
)

cdef enum StepKind:  # in the order of their names
    STEP_ADD, STEP_SUBTRACT, STEP_MULTIPLY, STEP_DIVIDE, STEP_POWER, STEP_BELOW, STEP_AT_MOST, STEP_EQUAL, STEP_UNEQUAL
    STEP_LOG, STEP_LOG1P, STEP_EXP, STEP_EXPM1, STEP_SQRT, STEP_ABS, STEP_FLOOR, STEP_SIN, STEP_COS
    STEP_IFELSE, STEP_NULLIF, STEP_COALESCE, STEP_REQUIRE, STEP_INTERVAL, STEP_POSITION, STEP_ENTRY

ctypedef double (*OfNumber)(double) noexcept nogil
cdef OfNumber[9] STEP_FUNCTIONS = [log, log1p, exp, expm1, sqrt, fabs, floor, sin, cos]  # from STEP_LOG on


cdef inline Py_ssize_t count_up_to(const double* rising, Py_ssize_t count, double x) noexcept nogil:
    """How many of the numbers are x or less."""
    cdef Py_ssize_t middle, low = 0
    while low < count:
        middle = (low + count) // 2
        low, count = (middle + 1, count) if rising[middle] <= x else (low, middle)
    return low


cdef inline double take_step(StepKind kind, double a, double b, double c, const double* tables) noexcept nogil:
    """The result of one step, which is infinite if the row must be given up. A table starts at b and has c entries."""
    cdef Py_ssize_t found
    if kind == STEP_ADD:
        return a + b
    elif kind == STEP_MULTIPLY:
        return a * b
    elif kind == STEP_COALESCE:
        return b if isnan(a) else a
    elif kind == STEP_NULLIF:
        return NAN if a == b else a
    elif kind == STEP_IFELSE:
        return NAN if isnan(a) else b if a else c
    elif isnan(a) or isnan(b):
        return NAN
    elif kind == STEP_ENTRY:
        return tables[<Py_ssize_t> (b + a)]
    elif kind == STEP_SUBTRACT:
        return a - b
    elif kind == STEP_DIVIDE:
        return a / b
    elif kind == STEP_POWER:
        return pow(a, b)
    elif kind == STEP_BELOW:
        return a < b
    elif kind == STEP_AT_MOST:
        return a <= b
    elif kind == STEP_EQUAL:
        return a == b
    elif kind == STEP_UNEQUAL:
        return a != b
    elif STEP_LOG <= kind <= STEP_COS:
        return STEP_FUNCTIONS[<int> kind - <int> STEP_LOG](a)
    elif kind == STEP_REQUIRE:
        return a if b <= a <= c else INFINITY
    found = count_up_to(tables + <Py_ssize_t> b, <Py_ssize_t> c, a)
    if kind == STEP_INTERVAL:
        return found
    return found - 1 if found and tables[<Py_ssize_t> b + found - 1] == a else c


cdef class RowProgram:
    """Steps that each hold a kind, the register of the result, and those of three operands."""

    cdef const int32_t[:, ::1] steps
    cdef const double[::1] registers, tables

    def __init__(self, steps, registers, tables):
        self.steps, self.registers, self.tables = steps, registers, tables

    def run(self, list inputs):
        """The last step's result, with these numbers in the first registers; or NaN, if any step gives infinity."""
        cdef Py_ssize_t i, size = self.registers.shape[0] * sizeof(double)
        cdef const int32_t* step
        cdef double result = NAN
        cdef double* held = <double*> PyMem_Malloc(size)  # each call has its own, so threads can share a model
        if held == NULL:
            raise MemoryError
        try:
            memcpy(held, &self.registers[0], size)
            for i in range(len(inputs)):
                held[i] = inputs[i]
            for i in range(self.steps.shape[0]):
                step = &self.steps[i, 0]
                result = take_step(<StepKind> step[0], held[step[2]], held[step[3]], held[step[4]], &self.tables[0])
                if isinf(result):
                    return NAN
                held[step[1]] = result
            return result
        finally:
            PyMem_Free(held)
