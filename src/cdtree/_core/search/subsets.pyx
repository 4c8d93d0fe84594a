"""Tests on a categorical column: a branch per level, or the best division of the levels into two sets.

For regression and for two classes the best division is a prefix of the levels ranked by their mean
(Breiman, Friedman, Olshen and Stone, 1984). With more classes or several outputs, up to 12 levels are searched in
full. Beyond that, each class's or output's ranking gives a start, which is improved one level at a time. That
takes time quadratic in the classes; so with many classes and levels, the one start is the ranking along the levels'
first principal component (Coppersmith, Hong and Hosking, 1999).
"""

cimport cython
from libc.math cimport INFINITY, M_LN2, log, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from cdtree._core.base.draws cimport draw_below, draw_share, mix
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.settings cimport ABSOLUTE
from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.criteria.impurity cimport add, clear, score, split_score, subtract, weight_of, xlogx
from cdtree._core.search.search cimport Cut, Search, new_cut, offer

cdef enum:
    EXHAUSTIVE_LIMIT = 12
    INSERTION_LIMIT = 48
    # Looking for the one best move takes time quadratic in the levels. Past this many, a few sweeps take
    # every move that helps.
    STEEPEST_LIMIT = 128
    N_SWEEPS = 4
    MAX_FOR_EACH_CLASS = 4000  # levels times the square of the classes, with more than three of those
    N_POWER_STEPS = 6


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


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """In four sums, so that the additions need not wait for each other."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, k
    for i in range(n // 4):
        for k in range(4):
            sums[k] += a[4 * i + k] * b[4 * i + k]
    for i in range(n & ~3, n):
        sums[0] += a[i] * b[i]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline double charge_for(const Search* search, Py_ssize_t n_levels, Py_ssize_t n_declared) noexcept nogil:
    """The penalty times ln(divisions / cuts), in units of the gain that one division gets from pure noise.

    A numeric column with as many values would have its n_levels - 1 cuts searched free of charge.
    """
    cdef const Criterion* criterion = search.criterion
    cdef double noise = search.impurity / search.n_unmerged
    cdef double weight, variance, largest = 0, variances = 0
    cdef int k
    if search.settings.category_penalty == 0 or n_levels == 2 or n_declared <= search.settings.max_free_levels:
        return 0
    weight = weight_of(criterion, search.total)
    if criterion.entropy:
        noise = weight / (2 * search.n_unmerged)
    elif criterion.n_classes > 2:
        # Two sides can follow the noise in only one direction among the classes. By Gershgorin's theorem, no
        # direction has more than twice the largest variance of a class.
        for k in range(criterion.n_classes):
            variance = search.total[k] / weight * (1 - search.total[k] / weight)
            largest = max(largest, variance)
            variances += variance
        if 2 * largest < variances:
            noise *= 2 * largest / variances
    cdef double log_divisions = log((1 << (n_levels - 1)) - 1) if n_levels < 31 else (n_levels - 1) * M_LN2
    return search.settings.category_penalty * (log_divisions - log(n_levels - 1)) * noise


@cython.final
cdef class Subsets:
    """One worker's scratch space for categorical columns."""

    def __cinit__(self, Py_ssize_t capacity, int n_stats):
        self.arena = Arena()
        self.bins.n_rows = <int32_t*>self.arena.take(capacity * sizeof(int32_t))
        self.bins.codes = <int32_t*>self.arena.take(capacity * sizeof(int32_t))
        self.bins.stats = <double*>self.arena.take(capacity * n_stats * sizeof(double))
        self.deviations = <double*>self.arena.take((EXHAUSTIVE_LIMIT + 1) * n_stats * sizeof(double))
        self.weights = <double*>self.arena.take(capacity * sizeof(double))
        self.ranking = <Ranked*>self.arena.take(capacity * sizeof(Ranked))
        self.goes_right = <char*>self.arena.take(capacity)
        self.trial = <char*>self.arena.take(capacity)

    cdef void try_multiway(self, Search* search, const double* total, double missing_weight, Cut* cut) noexcept nogil:
        cdef const Criterion* criterion = search.criterion
        cdef double weight, gain = -score(criterion, total)
        cdef double info = (
            xlogx(criterion, weight_of(criterion, total) + missing_weight) - xlogx(criterion, missing_weight)
        )
        cdef Py_ssize_t i, n_large = 0
        for i in range(self.bins.n):
            weight = weight_of(criterion, self.bins.stats + i * criterion.n_stats)
            n_large += weight >= search.settings.min_leaf_weight
            gain += score(criterion, self.bins.stats + i * criterion.n_stats)
            info -= xlogx(criterion, weight)
        if n_large >= 2 and offer(cut, gain):
            cut.split_info = info

    cdef void best_subset(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil:
        cdef const Criterion* criterion = search.criterion
        cdef Py_ssize_t n_first
        cdef Cut start
        cdef int k, first_stat = criterion.n_classes == 0
        if self.bins.n < 2:
            return
        self.begin(search, total, cut)
        if search.settings.random_cuts or (criterion.n_outputs == 1 and criterion.n_classes <= 2):
            self.rank(search, feature, first_stat)
            self.try_ranking(search, total, feature, cut)
        elif criterion.n_classes and self.is_hopeless(search, total, cut):
            return
        elif self.bins.n <= EXHAUSTIVE_LIMIT:
            self.try_all(search, total, cut)
        elif self.has_many_classes(search, total):
            start = new_cut(-INFINITY, False)
            # Gini's gain never passes the component's variance, of which this is a slight underestimate.
            if 1.25 * self.rank_by_component(search, total) > cut.floor + cut.charge or criterion.entropy:
                self.sort(search)
                n_first = self.best_prefix(search, total, feature, &start)
                if n_first and offer(cut, self.climb(search, total, n_first, start.gain)):
                    memcpy(self.goes_right, self.trial, self.bins.n)
        else:
            for k in range(criterion.n_classes or criterion.n_outputs):
                if (first_stat or total[k] > 0) and not search.cancelled[0]:
                    start = new_cut(-INFINITY, False)
                    self.rank(search, feature, first_stat + k)
                    n_first = self.best_prefix(search, total, feature, &start)
                    if n_first and offer(cut, self.climb(search, total, n_first, start.gain)):
                        memcpy(self.goes_right, self.trial, self.bins.n)
        self.finish(cut)

    cdef inline void begin(self, Search* search, const double* total, Cut* cut) noexcept nogil:
        cdef Py_ssize_t i
        cut.charge = charge_for(search, self.bins.n, self.n_declared)
        self.parent, self.n_rows = score(search.criterion, total) + cut.charge, 0
        for i in range(self.bins.n):
            self.n_rows += self.bins.n_rows[i]

    cdef inline void sort(self, Search* search) noexcept nogil:
        sort_ranking(self.ranking, self.bins.n)
        # Only under a limit on size can the best cut fall between equals.
        if search.settings.min_leaf > 1 or search.settings.min_leaf_weight > 0:
            settle_ties(self.ranking, self.bins.n)

    cdef inline void try_ranking(
        self, Search* search, const double* total, Py_ssize_t feature, Cut* cut
    ) noexcept nogil:
        cdef Py_ssize_t i, n_first = self.best_prefix(search, total, feature, cut)
        for i in range(self.bins.n if n_first else 0):
            self.goes_right[self.ranking[i].level] = i < n_first

    cdef inline void finish(self, const Cut* cut) noexcept nogil:
        cdef Py_ssize_t i
        if cut.found and self.goes_right[0]:
            for i in range(self.bins.n):
                self.goes_right[i] = not self.goes_right[i]

    cdef inline double try_side(self, Search* search, const double* total, Py_ssize_t n_left) noexcept nogil:
        """The gain with `search.left` on the left, if both are large enough."""
        cdef const Criterion* criterion = search.criterion
        cdef double weight
        if min(n_left, self.n_rows - n_left) < search.settings.min_leaf:
            return -INFINITY
        if search.settings.min_leaf_weight > 0:
            weight = weight_of(criterion, search.left)
            if min(weight, weight_of(criterion, total) - weight) < search.settings.min_leaf_weight:
                return -INFINITY
        if criterion.loss == ABSOLUTE:
            return search.impurity - self.costs[n_left]
        return split_score(criterion, search.left, total, search.right) - self.parent

    cdef inline Py_ssize_t shift(self, Search* search, Py_ssize_t level, bint to_left) noexcept nogil:
        """Move a level into or out of `search.left`, and return the change in its rows."""
        cdef const double* stats = self.bins.stats + level * search.criterion.n_stats
        if to_left:
            add(search.criterion, search.left, stats, search.left)
            return self.bins.n_rows[level]
        subtract(search.criterion, search.left, stats, search.left)
        return -self.bins.n_rows[level]

    cdef void rank(self, Search* search, Py_ssize_t feature, int stat) noexcept nogil:
        """Rank the levels by one stat's share, or at random."""
        cdef const double* stats
        cdef Py_ssize_t i
        for i in range(self.bins.n):
            stats, self.ranking[i].level = self.bins.stats + i * search.criterion.n_stats, i
            if search.settings.random_cuts:
                self.ranking[i].key = draw_share(mix(search.seed, feature), i)
            else:
                self.ranking[i].key = stats[stat] / (weight_of(search.criterion, stats) + search.criterion.l2)
        self.sort(search)

    cdef Py_ssize_t best_prefix(self, Search* search, const double* total, Py_ssize_t feature, Cut* cut) noexcept nogil:
        """Return the length of the best prefix of the ranking, or of a random one; 0 if none is recorded."""
        cdef Py_ssize_t i, n_left = 0, best = 0, first = 0, last = self.bins.n - 1
        if search.settings.random_cuts:
            first = draw_below(mix(search.seed, feature), self.bins.n, self.bins.n - 1)
            last = first + 1
        clear(search.criterion, search.left)
        for i in range(last):
            n_left += self.shift(search, self.ranking[i].level, True)
            if i >= first and offer(cut, self.try_side(search, total, n_left)):
                best = i + 1
        return best

    cdef bint is_hopeless(self, Search* search, const double* total, const Cut* cut) noexcept nogil:
        """No division into two gains more than a branch for each level would; nor, by Gini, than the weight of the
        heaviest class, which bounds the largest eigenvalue of the classes' covariance."""
        cdef const Criterion* criterion = search.criterion
        cdef double gain = -self.parent, heaviest = 0, least = cut.floor - search.tolerance
        cdef Py_ssize_t i
        for i in range(criterion.n_classes):
            heaviest = max(heaviest, total[i])
        if criterion.n_outputs == 1 and not criterion.entropy and heaviest - cut.charge < least:
            return True
        for i in range(self.bins.n):
            gain += score(criterion, self.bins.stats + i * criterion.n_stats)
        return gain < least

    cdef inline bint has_many_classes(self, Search* search, const double* total) noexcept nogil:
        cdef Py_ssize_t k, n_present = 0
        for k in range(search.criterion.n_classes):
            n_present += total[k] > 0
        return search.criterion.n_outputs == 1 and n_present > 3 and self.bins.n * n_present**2 > MAX_FOR_EACH_CLASS

    cdef double rank_by_component(self, Search* search, const double* total) noexcept nogil:
        """Set the ranking's keys by the power method, and return the weighted variance along the component."""
        cdef Py_ssize_t i, k, step, n_classes = search.criterion.n_classes
        cdef double* direction = self.deviations
        cdef double* following = self.deviations + n_classes
        cdef double* weights = self.weights
        cdef const double* stats
        cdef double key, length, centre, variance = 0, weight = weight_of(search.criterion, total)
        for i in range(self.bins.n):
            weights[i] = weight_of(search.criterion, self.bins.stats + i * n_classes)
        for k in range(n_classes):
            following[k] = (draw_share(0, k) - 0.5) * total[k]
        for step in range(N_POWER_STEPS):
            length = centre = variance = 0
            for k in range(n_classes):
                length += following[k] * following[k]
            for k in range(n_classes):
                direction[k], following[k] = following[k] / sqrt(length) if length > 0 else 0, 0
                centre += direction[k] * total[k] / weight
            for i in range(self.bins.n):
                stats = self.bins.stats + i * n_classes
                key = dot(stats, direction, n_classes) / weights[i] - centre
                self.ranking[i] = Ranked(key, i)
                variance += weights[i] * key * key
                for k in range(n_classes if step < N_POWER_STEPS - 1 else 0):
                    following[k] += key * stats[k]
        return variance

    cdef void try_all(self, Search* search, const double* total, Cut* cut) noexcept nogil:
        """Every division, in Gray-code order: one level changes sides at each step.

        A step only updates the left side's deviations from the expected class weights. Their squares give Gini's
        gain, or chi-squared, which bounds entropy's. Only a division that may beat the floor is worked out in full.
        """
        cdef const Criterion* criterion = search.criterion
        cdef double weights[EXHAUSTIVE_LIMIT]
        cdef double* moves = self.deviations + criterion.n_classes
        cdef double* move
        cdef double scale, deviation, squares, sign, left = 0, weight = weight_of(criterion, total)
        cdef Py_ssize_t i, k, level, n_left, n_present = 0
        cdef int step, members, best = 0
        for i in range(self.bins.n):
            weights[i] = weight_of(criterion, self.bins.stats + i * criterion.n_stats)
        for k in range(criterion.n_classes):
            if total[k] > 0:
                scale = sqrt(weight * weight / total[k] if criterion.entropy else weight)
                for i in range(self.bins.n):
                    deviation = self.bins.stats[i * criterion.n_stats + k] - weights[i] * total[k] / weight
                    moves[i * criterion.n_classes + n_present] = scale * deviation
                self.deviations[n_present] = 0
                n_present += 1

        cdef double margin = cut.charge - search.tolerance
        for step in range(1, 1 << (self.bins.n - 1)):
            level = 0
            while not step >> level & 1:
                level += 1
            members = step ^ step >> 1
            sign, move, squares = 2 * (members >> level & 1) - 1, moves + level * criterion.n_classes, 0
            left += sign * weights[level]
            for k in range(n_present):
                self.deviations[k] = deviation = self.deviations[k] + sign * move[k]
                squares += deviation * deviation
            if criterion.n_classes and squares < (cut.floor + margin) * left * (weight - left):
                continue
            clear(criterion, search.left)
            n_left = 0
            for i in range(self.bins.n):
                if members >> i & 1:
                    n_left += self.shift(search, i, True)
            if offer(cut, self.try_side(search, total, n_left)):
                best = members
                if cut.first_only:
                    break
        for level in range(self.bins.n):
            self.goes_right[level] = best >> level & 1

    cdef inline double gini_after_move(self, Search* search, const double* total, Py_ssize_t level) noexcept nogil:
        """The score of both sides if a level changed sides, in one pass and without moving it."""
        cdef const double* stats = self.bins.stats + level * search.criterion.n_classes
        cdef double left, right, sign = 1 - 2 * self.trial[level]
        cdef double left_weight = 0, right_weight = 0, left_squares = 0, right_squares = 0
        cdef int k
        for k in range(search.criterion.n_classes):
            left = search.left[k] + sign * stats[k]
            right = total[k] - left
            left_weight, right_weight = left_weight + left, right_weight + right
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        return left_squares / left_weight + right_squares / right_weight

    cdef double climb(self, Search* search, const double* total, Py_ssize_t n_first, double gain) noexcept nogil:
        """Improve the division at a prefix of the ranking. Leave it in `trial`, and return its gain."""
        cdef Py_ssize_t i, best, _round, n_left = 0
        cdef double moved
        cdef bint steepest = self.bins.n <= STEEPEST_LIMIT and not self.has_many_classes(search, total)
        cdef bint screens = search.criterion.n_outputs == 1 and not search.criterion.entropy
        memset(self.trial, 0, self.bins.n)
        clear(search.criterion, search.left)
        for i in range(n_first):
            self.trial[self.ranking[i].level] = True
            n_left += self.shift(search, self.ranking[i].level, True)

        for _round in range(self.bins.n if steepest else <Py_ssize_t>N_SWEEPS):
            best = -1
            for i in range(self.bins.n):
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
