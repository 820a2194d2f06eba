# The simplex method for a sum of corners. See Barrodale and Roberts (1973), and Koenker and d'Orey (1987).
#
# A vertex has p terms on their corners: the basis. Each step frees one of them, and follows that edge past as many
# corners as helps. The term at which it stops joins the basis.

cdef double LEAST_PIVOT = 1e-9  # beside an edge's length: a term that moves less along it depends on the basis
cdef double LEAST_FIRST_PIVOT = 1e-5  # the same for the first basis, which can afford to pass a term over

cdef enum:  # sorting every corner on an edge would cost more than the step, so a search widens in stages
    HORIZONS = 4
    HORIZON_GROWTH = 4


cdef struct Crossing:
    double distance  # along the edge, at which the term reaches its corner
    Py_ssize_t term


cdef inline void sift_down(Crossing* heap, Py_ssize_t count, Py_ssize_t at) noexcept nogil:
    """Restore a heap, nearest first, in which only this entry is out of place."""
    cdef Crossing moved = heap[at]
    cdef Py_ssize_t child = 2 * at + 1
    while child < count:
        child += (child + 1 < count) & (heap[child + 1].distance < heap[child].distance)
        if heap[child].distance >= moved.distance:
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = moved


cdef class Simplex(Buffers):
    """Minimises linear·v + Σ max(low·r, high·r) over v, where r = r₀ + matrix·v and the matrix has shape (m, p).

    `basis` has a term for each of the p edges, or −1 where no term holds that direction yet. Along row k of `edges`,
    the r of `basis[k]` rises by 1 and the rest of the basis stays still. Both are changed in place.
    """

    cdef const double[:, ::1] matrix
    cdef const double[::1] low, high
    cdef double[::1] r, slopes
    cdef double[:, ::1] edges
    cdef int32_t[::1] basis
    cdef Py_ssize_t m, p
    cdef double* gradient  # of all but the basis
    cdef double* rates  # of something along each edge
    cdef double* speeds  # of each r, along the edge that is followed
    cdef Crossing* crossings
    cdef double usual_step  # about the longest of late

    def __init__(self, matrix, basis, edges):
        self.matrix, self.basis, self.edges = matrix, basis, edges
        self.m, self.p = matrix.shape
        self.gradient, self.rates, self.speeds = self.zeros(self.p), self.zeros(self.p), self.zeros(self.m)
        self.crossings = <Crossing*> self.zeros(2 * self.m)

    def hold(self, const int32_t[::1] terms):
        """Put these terms into the basis in turn, while there is room and they are independent."""
        cdef Py_ssize_t i, k, best
        with nogil:
            for i in range(terms.shape[0]):
                self.along_edges(&self.matrix[terms[i], 0])
                best = -1
                for k in range(self.p):
                    if self.basis[k] < 0 and (best < 0 or fabs(self.rates[k]) > fabs(self.rates[best])):
                        best = k
                if best < 0:
                    break
                if fabs(self.rates[best]) > LEAST_FIRST_PIVOT * self.length(best):
                    self.exchange(best, terms[i])

    def minimise(self, low, high, const double[::1] linear, r, slopes, double flat, Py_ssize_t most_steps):
        """Step until no edge falls by `flat` over a unit of distance. False if one falls for ever, or steps run out.

        It moves r, which is zero only in the basis. It writes the dual: each term's slope, which balance `linear`.
        """
        self.low, self.high, self.r, self.slopes = low, high, r, slopes
        cdef Py_ssize_t i, k, edge = 0
        cdef double fall
        with nogil:
            for i in range(self.m):
                self.slopes[i] = self.high[i] if self.r[i] > 0 else self.low[i] if self.r[i] < 0 else 0
            memcpy(self.gradient, &linear[0], self.p * sizeof(double))
            add_multiples(&self.matrix[0, 0], self.lines(self.m), nothing(), &self.slopes[0], self.gradient)
            for _ in range(most_steps):
                edge = self.steepest_edge(flat, &fall)
                if edge < 0 or not self.follow(edge, fall):
                    break
            for k in range(self.p):
                if self.basis[k] >= 0:
                    self.slopes[self.basis[k]] = -self.rates[k]
        return edge < 0

    cdef inline Lines lines(self, Py_ssize_t count) noexcept nogil:
        return Lines(count, self.p, self.p, max(count - LANES, 0))

    cdef inline double length(self, Py_ssize_t edge) noexcept nogil:
        return sqrt(dot(&self.edges[edge, 0], &self.edges[edge, 0], self.p))

    cdef void along_edges(self, const double* vector) noexcept nogil:
        """rates = edges·vector"""
        memset(self.rates, 0, self.p * sizeof(double))
        add_dots(&self.edges[0, 0], self.lines(self.p), nothing(), vector, self.rates)

    cdef Py_ssize_t steepest_edge(self, double flat, double* fall) noexcept nogil:
        """The edge that falls most for its length, or −1 if none falls. `fall` is its rate, signed by the way."""
        cdef Py_ssize_t k, term, best = -1
        cdef double forwards, backwards, steepness
        self.along_edges(self.gradient)
        for k in range(self.p):
            term = self.basis[k]
            forwards = -self.rates[k] - (self.high[term] if term >= 0 else 0)
            backwards = self.rates[k] + (self.low[term] if term >= 0 else 0)
            if max(forwards, backwards) > 0:
                steepness = max(forwards, backwards) / self.length(k)
                if steepness > flat:
                    best, flat, fall[0] = k, steepness, forwards if forwards > 0 else -backwards
        return best

    cdef bint follow(self, Py_ssize_t edge, double fall) noexcept nogil:
        """Move to the lowest point along the edge, and change the basis. False if there is no such point."""
        cdef Py_ssize_t k, leaving = self.basis[edge]
        cdef double way = copysign(1, fall)
        memset(self.speeds, 0, self.m * sizeof(double))
        add_dots(&self.matrix[0, 0], self.lines(self.m), nothing(), &self.edges[edge, 0], self.speeds)
        for k in range(self.p):
            if self.basis[k] >= 0:
                self.speeds[self.basis[k]] = 0
        if leaving >= 0:
            self.set_slope(leaving, self.high[leaving] if way > 0 else self.low[leaving])
        cdef Crossing lowest = self.search(way, fabs(fall), self.length(edge))
        if lowest.term < 0:
            return False
        add_multiple(self.speeds, way * lowest.distance, self.m, &self.r[0])
        if leaving >= 0:
            self.r[leaving] = way * lowest.distance
        self.r[lowest.term] = 0
        self.set_slope(lowest.term, 0)
        self.along_edges(&self.matrix[lowest.term, 0])
        self.exchange(edge, lowest.term)
        return True

    cdef Crossing search(self, double way, double fall, double length) noexcept nogil:
        """The corner at which the fall ends, or a term of −1. The terms that are passed change their slopes."""
        cdef Py_ssize_t i, count, attempt
        cdef Crossing nearest
        cdef double horizon = self.usual_step
        for attempt in range(HORIZONS, 0, -1):
            horizon = horizon * HORIZON_GROWTH if attempt > 1 and horizon else INFINITY
            count = self.find_crossings(way, LEAST_PIVOT * length, horizon / length)
            while count:
                nearest = self.crossings[0]
                i = nearest.term
                fall -= (self.high[i] - self.low[i]) * fabs(self.speeds[i])
                if fall <= 0:
                    self.usual_step = max(nearest.distance * length, self.usual_step / 2)
                    return nearest
                self.set_slope(i, self.high[i] if way * self.speeds[i] > 0 else self.low[i])
                count -= 1
                self.crossings[0] = self.crossings[count]
                sift_down(self.crossings, count, 0)
        return Crossing(0, -1)

    cdef Py_ssize_t find_crossings(self, double way, double least_speed, double horizon) noexcept nogil:
        """Make a heap of the terms that reach their corners within this distance, and return how many there are."""
        cdef Py_ssize_t i, count = 0
        cdef const double* r = &self.r[0]
        cdef const double* speeds = self.speeds
        for i in range(self.m):
            if fabs(r[i]) <= horizon * fabs(speeds[i]):
                self.crossings[count] = Crossing(-way * r[i] / speeds[i], i)
                count += way * speeds[i] * (2 * (self.slopes[i] == self.low[i]) - 1) > least_speed
        for i in range(count // 2 - 1, -1, -1):
            sift_down(self.crossings, count, i)
        return count

    cdef inline void set_slope(self, Py_ssize_t term, double slope) noexcept nogil:
        add_multiple(&self.matrix[term, 0], slope - self.slopes[term], self.p, self.gradient)
        self.slopes[term] = slope

    cdef void exchange(self, Py_ssize_t edge, Py_ssize_t term) noexcept nogil:
        """Give this edge to a term whose `rates` along the edges are known: a step of Gauss–Jordan elimination."""
        cdef Py_ssize_t k
        cdef double* pivot_row = &self.edges[edge, 0]
        cdef double scale = 1 / self.rates[edge]
        for k in range(self.p):
            pivot_row[k] *= scale
        for k in range(self.p):
            if k != edge:
                add_multiple(pivot_row, -self.rates[k], self.p, &self.edges[k, 0])
        self.basis[edge] = term
