"""The best threshold on a numeric column.

A *cut* at position p puts the first p known entries of the column on the left. It is legal if the values on
its two sides differ and p is within the range that the size limits allow.

A short list is scanned entry by entry. A long one is summed in blocks first, which is cheap. The gains at the
blocks' edges raise the floor, and only the blocks whose upper bound reaches it are scanned. No cut that could
be chosen is skipped, so the result is that of the plain scan.
"""

from libc.math cimport INFINITY

from cdtree._core.base.hints cimport prefetch, unlikely
from cdtree._core.criteria.impurity cimport add, clear, subtract
from cdtree._core.search.search cimport Cut, offer
from cdtree._core.sorted.counters cimport (
    Absolute, AnyClasses, AnyTargets, Counter, Edge, Kind, ManyWeighted, Squares, SquaresWeighted, TwoGini, bound, gain,
    is_monotonic, may_beat, measure_edge, move, set_floor, start,
)
from cdtree._core.sorted.entries cimport Entry, SortedColumn, differ
from cdtree._core.sorted.problem cimport ListSearch, Problem
from cdtree._core.sorted.tally cimport row_weight, tally, tally_targets, tally_two

cdef enum:
    MIN_BLOCK = 16
    MIN_BLOCKS = 6  # a list with fewer is scanned whole
    LONG_LIST = 1 << 13  # a longer one is not likely to be in cache


cdef struct Scan:
    const SortedColumn* column
    const Entry* entries
    Py_ssize_t n  # known entries
    Py_ssize_t first, last  # the range of positions, inclusive; entries[last] exists
    Py_ssize_t block  # entries in a block; 0 if the list is scanned whole
    bint missing_left
    int direction  # of the column, or 0


cdef inline Py_ssize_t block_size(const Problem* problem, Py_ssize_t n) noexcept nogil:
    """Near sqrt(n) / 2: a bound's slack grows with the block, and the noise in a gain with sqrt(n)."""
    cdef Py_ssize_t block = MIN_BLOCK
    while block < 2 * problem.criterion.n_classes or (block < 512 and 8 * block * block < n):
        block *= 2
    return (
        block if n >= MIN_BLOCKS * block and (problem.criterion.n_classes or problem.criterion.is_plain_regression)
        else 0
    )


cdef inline void narrow_by_weight(
    const Problem* problem, Scan* scan, double left_weight, double right_weight, double least
) noexcept nogil:
    """Keep the positions that give each side `least` weight, given what each has besides the known entries."""
    cdef Py_ssize_t first = 0, last = scan.n
    while left_weight < least and first < scan.n:
        left_weight += row_weight(problem, scan.entries[first])
        first += 1
    while right_weight < least and last > 0:
        last -= 1
        right_weight += row_weight(problem, scan.entries[last])
    scan.first = max(scan.first, first)
    scan.last = min(scan.last, last) if left_weight >= least and right_weight >= least else 0


cdef inline Py_ssize_t count_cuts(const Scan* scan) noexcept nogil:
    """The number of legal cuts."""
    cdef const Entry* entries = scan.entries
    cdef Entry tags = scan.column.layout.tag_mask
    cdef Py_ssize_t i, n_cuts = max(scan.last - scan.first + 1, 0)
    cdef Entry n_alike = 0
    if not scan.column.has_ties:
        return n_cuts
    for i in range(scan.first, scan.last + 1):
        n_alike += not (entries[i - 1] ^ entries[i]) & tags
    if not n_alike or not scan.column.tags_wrap:
        return n_cuts - n_alike
    for i in range(scan.first, scan.last + 1):
        n_cuts -= not differ(scan.column, entries[i - 1], entries[i])
    return n_cuts


cdef inline void scan_entries(
    Kind* kind, const Counter* prepared, ListSearch* search, const Scan* scan, Py_ssize_t begin, Py_ssize_t end,
    const double* left, Cut* cut,
) noexcept nogil:
    """Try the cuts after entries `begin` to `end - 1`. `left` sums up what is on the left before them."""
    cdef Counter counter = prepared[0]
    cdef const SortedColumn* column = scan.column
    cdef const Entry* entries = scan.entries
    cdef Entry tags = column.layout.tag_mask
    cdef Entry wraps = column.tags_wrap
    cdef Py_ssize_t i
    start(kind, &counter, search, left, begin + (search.node.n - scan.n if scan.missing_left else 0))
    set_floor(kind, &counter, cut.floor)
    for i in range(begin, end):
        move(kind, &counter, search, entries[i])
        if unlikely(
            may_beat(kind, &counter, search) & (((entries[i] ^ entries[i + 1]) & tags | wraps) != 0)
        ) and i + 1 >= scan.first and differ(column, entries[i], entries[i + 1]):
            if scan.direction and not is_monotonic(kind, &counter, search, scan.direction):
                continue
            if offer(cut, gain(kind, &counter, search)):
                cut.position, cut.left_weight, cut.missing_left = i + 1, counter.left_weight, scan.missing_left
                set_floor(kind, &counter, cut.floor)


cdef inline void sum_blocks(Kind* kind, ListSearch* search, Scan* scan) noexcept nogil:
    """Choose the block size, and fill `search.prefix`."""
    cdef const Problem* problem = &search.problem
    cdef double* stats = search.prefix
    cdef Py_ssize_t i, size, begin = 0
    clear(&problem.criterion, stats)
    scan.block = block_size(problem, scan.n)
    while scan.block and begin < scan.n:
        size = min(scan.block, scan.n - begin)
        for i in range(0, size if scan.n > LONG_LIST else 0, 16):
            prefetch(scan.entries + begin + 1024 + i)
        if Kind is TwoGini:
            tally_two(scan.entries + begin, size, stats, stats + 2)
        elif Kind is Squares or Kind is SquaresWeighted:
            tally_targets(problem, search.node.mean, scan.entries + begin, size, stats, stats + 3)
        else:
            tally(problem, search.node.mean, scan.entries + begin, size, stats, stats + problem.criterion.n_stats)
        stats += problem.criterion.n_stats
        begin += size


cdef inline void put_missing_left(ListSearch* search, Scan* scan) noexcept nogil:
    cdef Py_ssize_t b, n_edges = (scan.n + scan.block - 1) // scan.block + 1 if scan.block else 1
    cdef double* stats
    for b in range(n_edges):
        stats = search.prefix + b * search.problem.criterion.n_stats
        add(search.node.criterion, stats, search.node.missing, stats)
    scan.missing_left = True


cdef inline void scan_blocks(
    Kind* kind, const Counter* counter, ListSearch* search, const Scan* scan, Cut* cut
) noexcept nogil:
    cdef Py_ssize_t n_stats = search.problem.criterion.n_stats, block = scan.block
    cdef Py_ssize_t b, begin, end, low = (scan.first - 1) // block, high = (scan.last - 1) // block + 1
    cdef const Entry* entries = scan.entries
    cdef double reached = cut.floor
    cdef Edge before, after

    measure_edge(kind, counter, search, search.prefix + low * n_stats, reached, &after)
    for b in range(low, high):
        before = after
        end = (b + 1) * block
        measure_edge(kind, counter, search, search.prefix + (b + 1) * n_stats, reached, &after)
        # A block of one value has no cut, and needs no bound. That is worth a look only if bounds are costly.
        if Kind is AnyClasses or Kind is ManyWeighted:
            if not differ(scan.column, entries[b * block], entries[min(end, scan.last)]):
                search.bounds[b] = -INFINITY
                continue
        search.bounds[b] = bound(kind, counter, search, &before, &after, reached)
        if after.gain > reached and end <= scan.last and not scan.direction:
            reached = after.gain if differ(scan.column, entries[end - 1], entries[end]) else reached
    if not cut.first_only:
        cut.floor = max(cut.floor, reached - 2 * search.node.tolerance)

    for b in range(low, high):
        if search.bounds[b] + search.node.tolerance < cut.floor:
            continue
        begin = b * block
        end = min(begin + block, scan.last)
        if differ(scan.column, entries[begin], entries[end]):
            scan_entries(kind, counter, search, scan, begin, end, search.prefix + b * n_stats, cut)


cdef inline void scan_cuts(
    Kind* kind, const Counter* counter, ListSearch* search, const Scan* scan, Cut* cut
) noexcept nogil:
    """Offer every legal cut, by rising position. `sum_blocks` has been called."""
    if scan.first > scan.last:
        return
    if Kind is not AnyTargets and Kind is not Absolute:
        if scan.block:
            scan_blocks(kind, counter, search, scan, cut)
            return
    scan_entries(kind, counter, search, scan, 0, scan.last, search.prefix, cut)


cdef inline void try_cut(
    Kind* kind, const Counter* prepared, ListSearch* search, const Scan* scan, Py_ssize_t position, Cut* cut
) noexcept nogil:
    """Offer one cut between different values, if the limits allow it."""
    cdef const Problem* problem = &search.problem
    cdef const double* before = search.node.missing if scan.missing_left else search.node.nothing
    cdef Entry row_mask = problem.layout.row_mask
    cdef Counter counter = prepared[0]
    cdef double total = 0
    cdef Py_ssize_t i
    if not scan.first <= position <= scan.last:
        return
    if Kind is Squares and scan.n <= MIN_BLOCK:  # a loop over them all costs less than one of unforeseen length
        for i in range(scan.n):
            total += (problem.targets[scan.entries[i] & row_mask] - search.node.mean) * <int>(i < position)
        search.prefix[0], search.prefix[1] = before[0] + position, before[1] + total
    elif Kind is not Absolute and scan.n == search.node.n and 2 * position > scan.n and problem.weights == NULL:
        tally(problem, search.node.mean, scan.entries + position, scan.n - position, before, search.prefix)
        subtract(&problem.criterion, search.node.total, search.prefix, search.prefix)
    elif Kind is not Absolute:
        tally(problem, search.node.mean, scan.entries, position, before, search.prefix)
    start(kind, &counter, search, search.prefix, position + (search.node.n - scan.n if scan.missing_left else 0))
    if not scan.direction or is_monotonic(kind, &counter, search, scan.direction):
        if offer(cut, gain(kind, &counter, search)):
            cut.position, cut.missing_left = position, scan.missing_left
