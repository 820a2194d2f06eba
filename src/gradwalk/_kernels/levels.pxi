# Large categories: rows grouped by level, the sparse table of how levels meet, and products with that table.
# A category's slots are its baseline and then its features, so a row's slot is its code plus one.

def group_by_slot(const int32_t[::1] codes, int64_t[::1] ends, int64_t[::1] order):
    """A counting sort: order[ends[slot]:ends[slot + 1]] are the slot's rows. `ends` starts as slots + 2 zeros."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(codes.shape[0]):
            ends[codes[i] + 3] += 1
        for i in range(2, ends.shape[0]):
            ends[i] += ends[i - 1]
        for i in range(codes.shape[0]):
            order[ends[codes[i] + 2]] = i
            ends[codes[i] + 2] += 1


def cross_rows(
    const int64_t[::1] order, const double[::1] s, Columns others, int64_t[::1] last,
    int64_t[::1] ends, int32_t[::1] columns, double[::1] values,
):
    """Σ s over the rows of each slot, for each slot of the others that they fall in, as compressed sparse rows.

    `ends` comes from `group_by_slot`, and leaves as the table's. `last` is −1 for each slot of the others.
    """
    cdef Py_ssize_t slot, i, k, j, start, stop = 0, used = 0
    cdef bint weighted = s is not None
    cdef double weight
    with nogil:
        for slot in range(ends.shape[0] - 1):
            start, stop = stop, ends[slot + 1]
            for k in range(others.count):
                for i in range(start, stop):
                    weight = s[order[i]] if weighted else 1
                    j = others.each[k].place + others.codes(k, 0)[order[i]]
                    if last[j] >= ends[slot]:
                        values[last[j]] += weight
                    elif weight:
                        last[j], columns[used], values[used] = used, j, weight
                        used += 1
            ends[slot + 1] = used


cdef class LevelProducts(Pass):
    cdef const int64_t* ends
    cdef const int32_t* columns
    cdef const double* values
    cdef const double* factors
    cdef const double* v
    cdef Py_ssize_t length

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef Py_ssize_t row, k, part, length = self.length
        cdef const int32_t* columns = self.columns  # copies, which stores to the sums cannot change
        cdef const double* values = self.values
        cdef double* out
        cdef lanes product
        for row in range(first, stop):
            for part in range(length // LANES):
                product = ZEROS
                for k in range(self.ends[row], self.ends[row + 1]):
                    product += load(self.v + columns[k] * length + part * LANES) * values[k]
                product *= self.factors[row]
                for k in range(self.ends[row], self.ends[row + 1]):
                    out = sums + columns[k] * length + part * LANES
                    store(out, load(out) + product * values[k])


def level_products(
    const int64_t[::1] ends, const int32_t[::1] columns, const double[::1] values, const double[::1] factors,
    const double[:, ::1] v, Py_ssize_t threads, double[:, ::1] out,
):
    """out = Bᵀ·diag(factors)·B·v, for B in compressed sparse rows. The rows of v are whole registers."""
    cdef LevelProducts job = LevelProducts.__new__(LevelProducts)
    cdef Rows rows = Rows.__new__(Rows)
    rows.n, rows.stored, rows.threads = factors.shape[0], values.shape[0] * v.shape[1], threads
    job.ends, job.columns, job.values, job.factors = &ends[0], &columns[0], &values[0], &factors[0]
    job.v, job.length = &v[0, 0], v.shape[1]
    job.plan(rows, 16, v.shape[0] * v.shape[1], 0, 1)
    with nogil:
        memcpy(&out[0, 0], job.run(), v.shape[0] * v.shape[1] * sizeof(double))


cdef inline int32_t root_of(int32_t* parents, int32_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def connect(
    const int64_t[::1] ends, const int32_t[::1] columns, const unsigned char[::1] tied, int32_t first,
    int32_t[::1] groups,
):
    """Union–find over the columns from `first` on, which a row joins. A `tied` row also joins the last of `groups`.

    `groups` starts as 0, 1, 2, … and ends as the first member of each one's group.
    """
    cdef Py_ssize_t row, k
    cdef int32_t node, joined, hub = groups.shape[0] - 1
    with nogil:
        for row in range(tied.shape[0]):
            joined = root_of(&groups[0], hub) if tied[row] else -1
            for k in range(ends[row], ends[row + 1]):
                if first <= columns[k] < first + hub:
                    node = root_of(&groups[0], columns[k] - first)
                    if joined >= 0 and node != joined:
                        groups[max(node, joined)] = min(node, joined)
                        node = min(node, joined)
                    joined = node
        for node in range(hub + 1):
            groups[node] = groups[groups[node]]


cdef enum:
    MOST_LEVEL_STEPS = 100  # one or two are usual, and bisection needs at most this many


cdef inline double best_shift(
    Loss loss, const double* r, const double* s, Py_ssize_t count, double ridge, double w
) noexcept nogil:
    """The t that minimises Σ s·ℓ(r + t) + ridge·(w + t)²/2, by Newton steps within a bracket."""
    cdef double t = 0, low = -INFINITY, high = INFINITY, gradient, curvature, size, u, unclipped, weight, ahead
    cdef Py_ssize_t i
    for _ in range(<int> MOST_LEVEL_STEPS):
        gradient, curvature, size = ridge * (w + t), ridge, fabs(ridge * w)
        for i in range(count):
            weight, unclipped = s[i] if s else 1, loss.curvature * (r[i] + t)
            u = clip(loss, unclipped)
            gradient += weight * u
            curvature += weight * loss.curvature * (u == unclipped)
            size += weight * fabs(u)
        if fabs(gradient) <= 1e-13 * size + DBL_EPSILON * curvature * fabs(t):
            break
        low, high = (low, t) if gradient > 0 else (t, high)
        ahead = t - gradient / curvature
        if not low < ahead < high:
            if high - low == INFINITY:  # the minimum lies among the residuals' zeros and the weight's
                ahead = -w if ridge else t
                for i in range(count):
                    ahead = min(ahead, -r[i]) if gradient > 0 else max(ahead, -r[i])
                low, high = (ahead, high) if gradient > 0 else (low, ahead)
            ahead = (low + high) / 2
        if ahead == t:
            break
        t = ahead
    return t


cdef class LevelShifts(Pass):
    cdef Loss loss
    cdef const int64_t* ends
    cdef const double* r
    cdef const double* s
    cdef const double* ridge
    cdef double* effects

    cdef void cover(self, Py_ssize_t first, Py_ssize_t stop, double* sums, double* work) noexcept nogil:
        cdef Py_ssize_t slot, start, count
        for slot in range(first, stop):
            start, count = self.ends[slot], self.ends[slot + 1] - self.ends[slot]
            self.effects[slot] += best_shift(
                self.loss, self.r + start, self.s + start if self.s else NULL, count,
                self.ridge[slot], self.effects[slot],
            )


def minimise_levels(
    LossTuple loss, const int64_t[::1] ends, const double[::1] r, const double[::1] s, const double[::1] ridge,
    Py_ssize_t threads, double[::1] effects,
):
    """Move each slot's effect to its own minimum, given the residuals of rows that are grouped by slot."""
    cdef LevelShifts job = LevelShifts.__new__(LevelShifts)
    cdef Rows rows = Rows.__new__(Rows)
    rows.n, rows.stored, rows.threads = effects.shape[0], r.shape[0], threads
    job.loss, job.ends, job.r, job.ridge, job.effects = as_loss(loss), &ends[0], &r[0], &ridge[0], &effects[0]
    if s is not None:
        job.s = &s[0]
    job.plan(rows, 16, 1, 0, 16)
    with nogil:
        job.run()
