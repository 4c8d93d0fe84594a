"""Tests on a categorical column: a branch per level, or the best division of the levels into two sets.

For regression and for two classes the best division is a prefix of the levels ranked by their mean
(Breiman, Friedman, Olshen and Stone, 1984). With more classes or several outputs, up to 12 levels are searched in
full. Beyond that, each class's or output's ranking gives a start, which is improved one level at a time.

Absolute error has no such shortcut, and no sums to move. It takes the best prefix of the levels ranked by median.
"""

cimport cython
from libc.math cimport M_LN2, log, sqrt
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from cdtree._core.base.draws cimport draw_below, draw_share, mix
from cdtree._core.base.memory cimport Arena
from cdtree._core.criteria.impurity cimport add, clear, score, split_score, subtract, tally, weight_of, xlogx
from cdtree._core.sorted.entries cimport SHORT_LIST, Entry, SortedColumn, find_runs
from cdtree._core.sorted.medians cimport cost_cuts, median_place
from cdtree._core.sorted.problem cimport ABSOLUTE, INFINITY, Cut, Problem, Search, new_cut, offer

cdef enum:
    EXHAUSTIVE_LIMIT = 12
    INSERTION_LIMIT = 48
    # Looking for the one best move takes time quadratic in the levels. Past this many, a few sweeps take
    # every move that helps.
    STEEPEST_LIMIT = 128
    N_SWEEPS = 4


cdef int compare(const void* first, const void* second) noexcept nogil:
    cdef const Ranked* a = <const Ranked*>first
    cdef const Ranked* b = <const Ranked*>second
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    return -1 if a.level < b.level else 1


cdef void sort_ranking(Ranked* ranking, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Ranked item
    if n > INSERTION_LIMIT:
        qsort(ranking, n, sizeof(Ranked), compare)
        return
    for i in range(1, n):
        item = ranking[i]
        j = i
        while j > 0 and ranking[j - 1].key > item.key:
            ranking[j] = ranking[j - 1]
            j -= 1
        ranking[j] = item


cdef void settle_ties(Ranked* ranking, Py_ssize_t n) noexcept nogil:
    """Order by level the keys that only rounding sets apart."""
    cdef double margin = 1e-12 * max(-ranking[0].key, ranking[n - 1].key)
    cdef bint has_changed = False
    cdef Py_ssize_t i
    for i in range(1, n):
        if ranking[i].key != ranking[i - 1].key and ranking[i].key - ranking[i - 1].key <= margin:
            ranking[i].key, has_changed = ranking[i - 1].key, True
    if has_changed:
        qsort(ranking, n, sizeof(Ranked), compare)


cdef inline void count_short(
    const Entry* entries, const Py_ssize_t* starts, Py_ssize_t n_levels, double* stats
) noexcept nogil:
    """`tally` for each level of two classes, without a loop of unpredictable length for each."""
    cdef int ones[SHORT_LIST + 1]
    cdef Py_ssize_t i
    cdef int count = 0
    ones[0] = 0
    for i in range(starts[n_levels]):
        count += entries[i] >> 31
        ones[i + 1] = count
    for i in range(n_levels):
        count = ones[starts[i + 1]] - ones[starts[i]]
        stats[2 * i], stats[2 * i + 1] = starts[i + 1] - starts[i] - count, count


cdef inline double charge_for(const Search* search, Py_ssize_t n_levels) noexcept nogil:
    """The penalty times ln(divisions / cuts), in units of the gain that one division gets from pure noise.

    A numeric column with as many values would have its n_levels - 1 cuts searched free of charge.
    """
    cdef const Problem* problem = &search.problem
    cdef double noise = search.impurity / search.n
    cdef double weight, variance, largest = 0, variances = 0
    cdef int k
    if problem.category_penalty == 0 or n_levels == 2:
        return 0
    weight = weight_of(problem, search.total)
    if problem.entropy:
        noise = weight / (2 * search.n)
    elif problem.n_classes > 2:
        # Two sides can follow the noise in only one direction among the classes. By Gershgorin's theorem, no
        # direction has more than twice the largest variance of a class.
        for k in range(problem.n_classes):
            variance = search.total[k] / weight * (1 - search.total[k] / weight)
            largest = max(largest, variance)
            variances += variance
        if 2 * largest < variances:
            noise *= 2 * largest / variances
    cdef double log_divisions = log((1 << (n_levels - 1)) - 1) if n_levels < 31 else (n_levels - 1) * M_LN2
    return problem.category_penalty * (log_divisions - log(n_levels - 1)) * noise


@cython.final
cdef class Levels:
    """One worker's scratch space for categorical columns."""

    def __cinit__(self, Py_ssize_t capacity, int n_stats, Py_ssize_t n_ranked_entries):
        self.arena = Arena()
        self.ranked_entries = <Entry*>self.arena.take(n_ranked_entries * sizeof(Entry))
        self.starts = <Py_ssize_t*>self.arena.take((capacity + 1) * sizeof(Py_ssize_t))
        self.stats = <double*>self.arena.take(capacity * n_stats * sizeof(double))
        self.deviations = <double*>self.arena.take((EXHAUSTIVE_LIMIT + 1) * n_stats * sizeof(double))
        self.ranking = <Ranked*>self.arena.take(capacity * sizeof(Ranked))
        self.apart = <char*>self.arena.take(capacity)
        self.trial = <char*>self.arena.take(capacity)

    cdef void count(
        self, Search* search, const SortedColumn* column, const Entry* entries, Py_ssize_t n_known, Py_ssize_t n
    ) noexcept nogil:
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t* starts = self.starts
        cdef Py_ssize_t i
        self.n = find_runs(column, entries, n_known, starts) + (n_known < n)
        starts[self.n], self.entries = n, entries
        if problem.n_classes == 2 and problem.weights == NULL and n <= SHORT_LIST:
            count_short(entries, starts, self.n, self.stats)
            return
        for i in range(self.n):
            tally(
                problem, search.mean, entries + starts[i], starts[i + 1] - starts[i], search.nothing,
                self.stats + i * problem.n_stats,
            )

    cdef void try_multiway(self, Search* search, const double* total, double missing_weight, Cut* cut) noexcept nogil:
        cdef const Problem* problem = &search.problem
        cdef double weight, gain = -score(problem, total)
        cdef double info = xlogx(problem, weight_of(problem, total) + missing_weight) - xlogx(problem, missing_weight)
        cdef Py_ssize_t i, n_large = 0
        for i in range(self.n):
            weight = weight_of(problem, self.stats + i * problem.n_stats)
            n_large += weight >= problem.min_leaf_weight
            gain += score(problem, self.stats + i * problem.n_stats)
            info -= xlogx(problem, weight)
        if n_large >= 2 and offer(cut, gain):
            cut.split_info = info

    cdef void best_subset(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil:
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t i, n_first
        cdef Cut start
        cdef int k, first_stat = problem.n_classes == 0
        if self.n < 2:
            return
        cut.charge = charge_for(search, self.n)
        self.parent = score(problem, total) + cut.charge
        if problem.random_cuts or problem.loss == ABSOLUTE or (problem.n_outputs == 1 and problem.n_classes <= 2):
            for k in range(1 if problem.random_cuts else problem.n_outputs):
                self.rank(search, feature, first_stat + k)
                n_first = self.best_prefix(search, total, feature, cut)
                for i in range(self.n if n_first else 0):
                    self.apart[self.ranking[i].level] = i < n_first
        elif problem.n_classes and self.ceiling(search) + search.tolerance < cut.floor:
            return
        elif self.n <= EXHAUSTIVE_LIMIT:
            self.try_all(search, total, cut)
        else:
            for k in range(problem.n_classes or problem.n_outputs):
                if (first_stat or total[k] > 0) and not problem.cancelled[0]:
                    start = new_cut(-INFINITY, False)
                    self.rank(search, feature, first_stat + k)
                    n_first = self.best_prefix(search, total, feature, &start)
                    if n_first and offer(cut, self.climb(search, total, n_first, start.gain)):
                        memcpy(self.apart, self.trial, self.n)
        if cut.found and self.apart[0]:
            for i in range(self.n):
                self.apart[i] = not self.apart[i]

    cdef inline double try_side(self, Search* search, const double* total, Py_ssize_t n_left) noexcept nogil:
        """The gain with `search.left` on the left, if both are large enough."""
        cdef const Problem* problem = &search.problem
        cdef double weight
        if min(n_left, self.starts[self.n] - n_left) < problem.min_leaf:
            return -INFINITY
        if problem.min_leaf_weight > 0:
            weight = weight_of(problem, search.left)
            if min(weight, weight_of(problem, total) - weight) < problem.min_leaf_weight:
                return -INFINITY
        if problem.loss == ABSOLUTE:
            return search.impurity - search.medians.costs[n_left]
        return split_score(problem, search.left, total, search.right) - self.parent

    cdef inline Py_ssize_t shift(self, Search* search, Py_ssize_t level, bint to_left) noexcept nogil:
        """Move a level into or out of `search.left`, and return the change in its rows."""
        cdef const double* stats = self.stats + level * search.problem.n_stats
        if to_left:
            add(&search.problem, search.left, stats, search.left)
            return self.starts[level + 1] - self.starts[level]
        subtract(&search.problem, search.left, stats, search.left)
        return self.starts[level] - self.starts[level + 1]

    cdef void rank(self, Search* search, Py_ssize_t feature, int stat) noexcept nogil:
        """Rank the levels by one stat's share, by its output's median, or at random."""
        cdef const Problem* problem = &search.problem
        cdef const Py_ssize_t* starts = self.starts
        cdef Py_ssize_t i, level, size, done = 0
        cdef const double* stats
        cdef double key
        for i in range(self.n):
            stats = self.stats + i * problem.n_stats
            if problem.random_cuts:
                key = draw_share(mix(search.seed, feature), i)
            elif problem.loss == ABSOLUTE:
                key = median_place(search, stat - 1, self.entries + starts[i], starts[i + 1] - starts[i], stats[0])
            else:
                key = stats[stat] / weight_of(problem, stats)
            self.ranking[i] = Ranked(key, i)
        sort_ranking(self.ranking, self.n)
        if problem.min_leaf > 1 or problem.min_leaf_weight > 0:  # only then can the best cut fall between equals
            settle_ties(self.ranking, self.n)
        if problem.loss == ABSOLUTE:
            for i in range(self.n):
                level = self.ranking[i].level
                size = starts[level + 1] - starts[level]
                memcpy(self.ranked_entries + done, self.entries + starts[level], size * sizeof(Entry))
                done += size
            cost_cuts(search, self.ranked_entries, 0)

    cdef Py_ssize_t best_prefix(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil:
        """Return the length of the best prefix of the ranking, or of a random one; 0 if none is recorded."""
        cdef Py_ssize_t i, n_left = 0, best = 0, first = 0, last = self.n - 1
        if search.problem.random_cuts:
            first = draw_below(mix(search.seed, feature), self.n, self.n - 1)
            last = first + 1
        clear(&search.problem, search.left)
        for i in range(last):
            n_left += self.shift(search, self.ranking[i].level, True)
            if i >= first and offer(cut, self.try_side(search, total, n_left)):
                best = i + 1
        return best

    cdef double ceiling(self, Search* search) noexcept nogil:
        """The gain of a branch for each level, which no division into two can pass."""
        cdef double gain = -self.parent
        cdef Py_ssize_t i
        for i in range(self.n):
            gain += score(&search.problem, self.stats + i * search.problem.n_stats)
        return gain

    cdef void try_all(self, Search* search, const double* total, Cut* cut) noexcept nogil:
        """Every division, in Gray-code order: one level changes sides at each step.

        A step only updates the left side's deviations from the expected class weights. Their squares give Gini's
        gain, or chi-squared, which bounds entropy's. Only a division that may beat the floor is worked out in full.
        """
        cdef const Problem* problem = &search.problem
        cdef double weights[EXHAUSTIVE_LIMIT]
        cdef double* moves = self.deviations + problem.n_classes
        cdef double* move
        cdef double scale, deviation, squares, sign, left = 0, weight = weight_of(problem, total)
        cdef Py_ssize_t i, k, level, n_left, n_present = 0
        cdef int step, members, best = 0
        for i in range(self.n):
            weights[i] = weight_of(problem, self.stats + i * problem.n_stats)
        for k in range(problem.n_classes):
            if total[k] > 0:
                scale = sqrt(weight * weight / total[k] if problem.entropy else weight)
                for i in range(self.n):
                    deviation = self.stats[i * problem.n_stats + k] - weights[i] * total[k] / weight
                    moves[i * problem.n_classes + n_present] = scale * deviation
                self.deviations[n_present] = 0
                n_present += 1

        cdef double margin = cut.charge - search.tolerance
        for step in range(1, 1 << (self.n - 1)):
            level = 0
            while not step >> level & 1:
                level += 1
            members = step ^ step >> 1
            sign, move, squares = 2 * (members >> level & 1) - 1, moves + level * problem.n_classes, 0
            left += sign * weights[level]
            for k in range(n_present):
                self.deviations[k] = deviation = self.deviations[k] + sign * move[k]
                squares += deviation * deviation
            if problem.n_classes and squares < (cut.floor + margin) * left * (weight - left):
                continue
            clear(problem, search.left)
            n_left = 0
            for i in range(self.n):
                if members >> i & 1:
                    n_left += self.shift(search, i, True)
            if offer(cut, self.try_side(search, total, n_left)):
                best = members
                if cut.first_only:
                    break
        for level in range(self.n):
            self.apart[level] = best >> level & 1

    cdef inline double gini_after_move(self, Search* search, const double* total, Py_ssize_t level) noexcept nogil:
        """The score of both sides if a level changed sides, in one pass and without moving it."""
        cdef const double* stats = self.stats + level * search.problem.n_classes
        cdef double left, right, sign = 1 - 2 * self.trial[level]
        cdef double left_weight = 0, right_weight = 0, left_squares = 0, right_squares = 0
        cdef int k
        for k in range(search.problem.n_classes):
            left = search.left[k] + sign * stats[k]
            right = total[k] - left
            left_weight, right_weight = left_weight + left, right_weight + right
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        return left_squares / left_weight + right_squares / right_weight

    cdef double climb(self, Search* search, const double* total, Py_ssize_t n_first, double gain) noexcept nogil:
        """Improve the division at a prefix of the ranking. Leave it in `trial`, and return its gain."""
        cdef Py_ssize_t i, best, _round, n_left = 0
        cdef double moved
        cdef bint steepest = self.n <= STEEPEST_LIMIT
        cdef bint screens = search.problem.n_outputs == 1 and not search.problem.entropy
        memset(self.trial, 0, self.n)
        clear(&search.problem, search.left)
        for i in range(n_first):
            self.trial[self.ranking[i].level] = True
            n_left += self.shift(search, self.ranking[i].level, True)

        for _round in range(self.n if steepest else <Py_ssize_t>N_SWEEPS):
            best = -1
            for i in range(self.n):
                if screens and self.gini_after_move(search, total, i) < gain + self.parent:
                    continue
                n_left += self.shift(search, i, not self.trial[i])
                moved = self.try_side(search, total, n_left)
                if moved > gain + search.tolerance:
                    gain, best = moved, i
                    if not steepest:
                        self.trial[i] = not self.trial[i]
                        continue
                n_left += self.shift(search, i, self.trial[i])
            if best < 0:
                break
            if steepest:
                self.trial[best] = not self.trial[best]
                n_left += self.shift(search, best, self.trial[best])
        return gain
