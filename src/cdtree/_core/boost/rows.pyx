"""Holds some of the training rows, and answers the grower's commands about them."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.draws cimport draw_share
from cdtree._core.base.hints cimport prefetch, unlikely
from cdtree._core.base.memory cimport Arena, address
from cdtree._core.boost.buckets cimport bucket_of, quantile_of
from cdtree._core.boost.layout cimport BinLayout, BinnedColumn
from cdtree._core.boost.types cimport (
    ADD, BLOCK_ROWS, GRADIENT_SHIFT, HESSIAN_SHIFT, LARGE, LOGISTIC_LOSS, LOSS_BITS, MOST_UNITS, N_BUCKETS, RESIDUALS,
    SOFTMAX_LOSS, SPLIT, START, TWEEDIE, BoostKernels, Command, Gradients,
)

from fractions import Fraction

import numpy as np

cdef enum:
    MAX_PANEL = 24  # columns whose bins lie together in each row, and are counted in one pass
    AHEAD = 64  # rows whose bins are prefetched

cdef struct PanelBins:
    int64_t bins[264]  # a little over 256, so that the columns do not compete for the same sets of the cache

cdef const BoostKernels* kernels = <const BoostKernels*>load_kernels("cdtree._core.boost.kernels")


cdef class RowSource:
    """Rows, wherever they are."""

    cdef int run(self, const Command* command, double* sums) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef inline void add_word(
    PanelBins* panel, const uint8_t* codes, Py_ssize_t first, Py_ssize_t n_columns, int64_t addend
) noexcept nogil:
    """One load and a few shifts are quicker than a load for each byte."""
    cdef uint64_t word
    cdef Py_ssize_t j
    memcpy(&word, codes + first, 8)
    for j in range(n_columns):
        panel[first + j].bins[word & 255] += addend
        word >>= 8


cdef inline void add_panel(
    PanelBins* panel, const uint8_t* codes, Py_ssize_t width, Block block, Py_ssize_t n_words, Py_ssize_t n_odd
) noexcept nogil:
    """The panel has `n_odd` columns, a constant once this is inlined, and then some words of eight."""
    cdef const uint8_t* row
    cdef int64_t addend
    cdef Py_ssize_t i
    for i in range(block.n):
        row = codes + block.rows[i + AHEAD] * width
        prefetch(row)
        prefetch(row + width - 1)  # which may be in the next line of the cache
        row, addend = codes + block.rows[i] * width, block.addends[i]
        add_word(panel, row, 0, n_odd, addend)
        if n_words > 0:
            add_word(panel, row, n_odd, 8, addend)
            if n_words > 1:
                add_word(panel, row, n_odd + 8, 8, addend)


cdef inline void run_sums(int64_t* bins, Py_ssize_t n, uint64_t* running) noexcept nogil:
    """Clears the bins."""
    cdef uint64_t total = 0
    cdef Py_ssize_t b, k
    for b in range(n >> 2):
        for k in range(4 * b, 4 * b + 4):
            total += <uint64_t>bins[k]
            running[k] = total
        memset(bins + 4 * b, 0, 4 * sizeof(int64_t))
    for k in range(n & ~3, n):
        total += <uint64_t>bins[k]
        running[k], bins[k] = total, 0


cdef void add_dense(Shard shard, Block block) noexcept nogil:
    cdef Py_ssize_t j, n, first = 0, width = shard.panel_width
    cdef PanelBins* panel = <PanelBins*>shard.bins
    cdef const uint8_t* codes
    cdef const BinnedColumn* column
    while first < shard.layout.n_columns:
        n, codes = min(width, shard.layout.n_columns - first), shard.by_row + first * shard.n
        if n & 7 == 0:
            add_panel(panel, codes, width, block, (n >> 3) - 1, 8)
        elif n & 7 == 1:
            add_panel(panel, codes, width, block, n >> 3, 1)
        elif n & 7 == 2:
            add_panel(panel, codes, width, block, n >> 3, 2)
        elif n & 7 == 3:
            add_panel(panel, codes, width, block, n >> 3, 3)
        elif n & 7 == 4:
            add_panel(panel, codes, width, block, n >> 3, 4)
        elif n & 7 == 5:
            add_panel(panel, codes, width, block, n >> 3, 5)
        elif n & 7 == 6:
            add_panel(panel, codes, width, block, n >> 3, 6)
        else:
            add_panel(panel, codes, width, block, n >> 3, 7)
        for j in range(n):
            column = &shard.layout.columns[first + j]
            run_sums(panel[j].bins, column.n_values + 1, shard.running + column.first_bin)
        first += width


cdef void add_sparse(Shard shard, Block block, uint64_t total) noexcept nogil:
    """A column's zeros have whatever its stored values leave of the total."""
    cdef const int32_t* row_bins = shard.row_bins
    cdef const BinnedColumn* column
    cdef int64_t* bins = shard.bins
    cdef uint64_t* running
    cdef uint64_t zeros
    cdef int64_t addend
    cdef Py_ssize_t i, k
    for i in range(block.n):
        prefetch(row_bins + shard.row_starts[block.rows[i + 4]])
        addend = block.addends[i]
        for k in range(shard.row_starts[block.rows[i]], shard.row_starts[block.rows[i] + 1]):
            bins[row_bins[k]] += addend
    for i in range(shard.layout.n_columns):
        column = &shard.layout.columns[i]
        running = shard.running + column.first_bin
        run_sums(bins + column.first_bin, column.n_values + 1, running)
        zeros = total - running[column.n_values]
        for k in range(column.usual_bin, column.n_values + 1):
            running[k] += zeros


cdef inline Py_ssize_t divide_rows(
    uint32_t* rows, Py_ssize_t n, const uint8_t* codes, Py_ssize_t stride, const uint8_t* goes_right, uint32_t* spill
) noexcept nogil:
    """Moves the rows that go right to the end, and returns their number. Each side keeps its order."""
    cdef uint32_t four[4]
    cdef Py_ssize_t sides[4]
    cdef Py_ssize_t i, k, n_right = 0
    for i in range(n >> 2):  # with the loads ahead of the stores, which might alias them
        if stride > 1:
            for k in range(4):
                prefetch(codes + rows[4 * i + k + AHEAD - 4] * stride)
        for k in range(4):
            four[k] = rows[4 * i + k]
            sides[k] = goes_right[codes[four[k] * stride]]
        for k in range(4):
            rows[4 * i + k - n_right] = spill[n_right] = four[k]
            n_right += sides[k]
    for i in range(n & ~3, n):
        four[0] = rows[i]
        rows[i - n_right] = spill[n_right] = four[0]
        n_right += goes_right[codes[four[0] * stride]]
    memcpy(rows + n - n_right, spill, n_right * sizeof(uint32_t))
    return n_right


@cython.final
cdef class Shard(RowSource):
    def __init__(self, BinLayout layout, rows, settings):
        """`rows` is a `cdtree._fit.boost.binning.BinnedRows`, and `settings` a `BoostSettings`."""
        cdef Py_ssize_t n = len(rows.target)
        cdef bint has_labels = settings.objective in (LOGISTIC_LOSS, SOFTMAX_LOSS)
        self.layout, self.n, self.n_scores, self.subsample = layout, n, settings.n_scores, settings.subsample
        self.panel_width = panel_width(layout.n_columns)
        is_dense = isinstance(rows.bins, np.ndarray)
        own = {
            "scores": np.repeat(np.array(settings.start)[:, None], n, axis=1),
            "normalisers": np.empty(n * (settings.objective == SOFTMAX_LOSS)),
            "packed": np.empty(n * rows.is_training, np.int64),
            "rows": np.zeros(2 * n + AHEAD, np.uint32),
        }
        cdef const uint8_t[:, :] by_column = rows.bins if is_dense and rows.bins.ndim == 2 else None
        if by_column is None:
            own["by_row"] = rows.bins if is_dense else np.empty(n, np.uint8)
        else:
            own["by_row"] = in_panels(rows.bins[:, :n * rows.is_training])
            if by_column.shape[0] and n:
                self.by_column, self.column_stride = &by_column[0, 0], by_column.strides[0]
        self.arrays, self.arena = (rows, own), Arena()
        self.scores, self.normalisers = (
            <double*>address(own["scores"], "f8"), <double*>address(own["normalisers"], "f8")
        )
        self.gradients = Gradients(
            settings.objective, settings.parameter, n * rows.is_training, rows.first_row % 2**32, self.scores,
            <const double*>address(None if has_labels else rows.target, "f8"),
            <const int32_t*>address(rows.target if has_labels else None, "i4"), self.normalisers,
            <const double*>address(rows.weights, "f8"), <int64_t*>address(own["packed"], "i8"),
            not (settings.objective == TWEEDIE and settings.l2 > 0),  # means, and so hessians, may differ vastly
        )
        self.rows = <uint32_t*>address(own["rows"], "u4")
        self.spill = self.rows + n
        self.by_row = self.one_column = <uint8_t*>address(own["by_row"], "u1")
        self.leaves = <LeafRows*>self.arena.take(settings.max_leaves * sizeof(LeafRows))
        self.bins = <int64_t*>self.arena.take_zeros(MAX_PANEL * sizeof(PanelBins) if is_dense else 8 * layout.n_bins)
        self.running = <uint64_t*>self.arena.take_zeros(layout.n_bins * sizeof(uint64_t))
        self.block_rows = <uint32_t*>self.arena.take_zeros((BLOCK_ROWS + AHEAD) * sizeof(uint32_t))
        self.block_addends = <int64_t*>self.arena.take(BLOCK_ROWS * sizeof(int64_t))
        if not is_dense:
            self.row_starts = <const int64_t*>address(rows.bins.row_starts, "i8")
            self.row_bins = <const int32_t*>address(rows.bins.row_bins, "i4")
            self.column_starts = <const int64_t*>address(rows.bins.column_starts, "i8")
            self.column_rows = <const int32_t*>address(rows.bins.column_rows, "i4")
            self.column_bins = <const int32_t*>address(rows.bins.column_bins, "i4")

    def residual_buckets(self):
        """The weight of the rows in each bucket of residuals."""
        cdef double[::1] buckets = np.zeros(N_BUCKETS)
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.n):
                add_residual(self, row, &buckets[0])
        return buckets.base

    def total_loss(self):
        """The weighted sum of the rows' losses, as an exact fraction. Terms of the target alone are left out."""
        cdef Gradients rows = self.gradients
        cdef int64_t[3] digits = [0, 0, 0]
        rows.n = self.n
        with nogil:
            if rows.objective == SOFTMAX_LOSS:
                kernels.normalise(self.scores, self.n, self.n, <int>self.n_scores, self.normalisers)
            kernels.sum_losses(&rows, self.n, digits)
        cdef object high = digits[0], middle = digits[1], low = digits[2]
        return Fraction((high << 64) + (middle << 32) + low, 4294967296) / (1 << LOSS_BITS)

    cdef int run(self, const Command* command, double* sums) except -1 nogil:
        cdef Py_ssize_t leaf, i
        cdef double* scores = self.scores + command.score * self.n
        cdef double value
        if command.step == START:
            self.begin_tree(command, sums)
        elif command.step == SPLIT:
            self.split(command)
        elif command.step == ADD:
            for leaf in range(command.n_leaves):
                value = command.values[leaf]
                for i in range(self.leaves[leaf].start, self.leaves[leaf].stop):
                    scores[self.rows[i]] += value
        if sums == NULL:
            return 0
        if command.step == RESIDUALS:
            self.count_residuals(command, sums)
        elif n_sums(self.layout, command):
            self.count(self.leaves[command.counted_leaf], sums)
        return 0

    cdef void begin_tree(self, const Command* command, double* sums) noexcept nogil:
        cdef Gradients gradients = self.gradients
        cdef uint32_t* rows = self.rows
        cdef Py_ssize_t i
        for i in range(self.n):
            rows[i] = <uint32_t>i
        self.leaves[0] = LeafRows(0, self.n)
        if sums == NULL:
            return
        if gradients.objective == SOFTMAX_LOSS and command.score == 0:
            kernels.normalise(self.scores, self.n, self.n, <int>self.n_scores, self.normalisers)
        gradients.scores += command.score * self.n
        kernels.pack_gradients(&gradients, command, sums + 3 * self.layout.n_bins)
        for i in range(self.n if self.subsample < 1 else 0):
            gradients.packed[i] &= (
                -<int64_t>(draw_share(command.seed, gradients.first_row + <uint32_t>i) < self.subsample)
            )

    cdef void split(self, const Command* command) noexcept nogil:
        cdef const BinnedColumn* column = &self.layout.columns[command.column]
        cdef const uint8_t* codes = self.one_column
        cdef const uint8_t* goes_right = command.goes_right
        cdef LeafRows span = self.leaves[command.leaf]
        cdef uint32_t* rows = self.rows + span.start
        cdef Py_ssize_t i, n_right, n = span.stop - span.start, j = command.column, width = self.panel_width
        if self.row_starts != NULL:
            memset(self.one_column, column.usual_bin, self.n)
            for i in range(self.column_starts[j], self.column_starts[j + 1]):
                self.one_column[self.column_rows[i]] = <uint8_t>(self.column_bins[i] - column.first_bin)
        elif self.by_column != NULL:
            codes = self.by_column + j * self.column_stride
        else:
            codes = self.by_row + j // width * width * self.n + j % width
        if self.row_starts == NULL and self.by_column == NULL:
            n_right = divide_rows(rows, n, codes, width, goes_right, self.spill)
        else:
            n_right = divide_rows(rows, n, codes, 1, goes_right, self.spill)
        self.leaves[command.leaf].stop = span.stop - n_right
        self.leaves[command.new_leaf] = LeafRows(span.stop - n_right, span.stop)

    cdef void count(self, LeafRows span, double* sums) noexcept nogil:
        cdef const int64_t* packed = self.gradients.packed
        cdef int64_t* addends = self.block_addends
        cdef Block block
        cdef int64_t addend, flags
        cdef uint64_t total
        cdef Py_ssize_t i, start = span.start
        cdef bint is_first = True
        while is_first or start < span.stop:
            block, flags, total = (
                Block(self.rows + start, addends, min(span.stop - start, <Py_ssize_t>BLOCK_ROWS)), 0, 0
            )
            if span.stop - span.start == self.n:  # all rows, in order
                block.addends = packed + start
                for i in range(block.n):
                    flags, total = flags | block.addends[i], total + <uint64_t>block.addends[i]
            else:
                for i in range(block.n):
                    prefetch(packed + block.rows[i + AHEAD])
                    addend = packed[block.rows[i]]
                    addends[i], flags, total = addend, flags | addend, total + <uint64_t>addend
            if flags & LARGE:
                self.add_in_pieces(block.rows, block.n, sums, is_first)
            else:
                self.add_block(block, total, sums, is_first)
            start, is_first = start + block.n, False

    cdef void add_in_pieces(self, const uint32_t* rows, Py_ssize_t n_rows, double* sums, bint is_first) noexcept nogil:
        """A row with too many units for one addend is given several."""
        cdef Block block = Block(self.block_rows, self.block_addends, 0)
        cdef int64_t addend, gradient = 0, hessian = 0, n_pieces
        cdef uint64_t total = 0
        cdef Py_ssize_t i
        cdef bint is_large
        for i in range(n_rows):
            addend, n_pieces = self.gradients.packed[rows[i]], 1
            is_large = addend & LARGE
            if unlikely(is_large):
                gradient, hessian = addend >> 32, (addend & 0xFFFFFFFFLL) >> 2
                n_pieces = max(gradient, -gradient, hessian) // MOST_UNITS + 1
            while n_pieces:
                if unlikely(is_large):
                    addend = gradient // n_pieces * (1LL << GRADIENT_SHIFT) + (hessian // n_pieces << HESSIAN_SHIFT)
                    addend += n_pieces == 1
                    gradient, hessian = gradient - gradient // n_pieces, hessian - hessian // n_pieces
                if unlikely(block.n == BLOCK_ROWS):
                    self.add_block(block, total, sums, is_first)
                    block.n, total, is_first = 0, 0, False
                self.block_rows[block.n], self.block_addends[block.n] = rows[i], addend
                block.n, total, n_pieces = block.n + 1, total + <uint64_t>addend, n_pieces - 1
        self.add_block(block, total, sums, is_first)

    cdef void add_block(self, Block block, uint64_t total, double* sums, bint is_first) noexcept nogil:
        cdef Py_ssize_t n_bins = self.layout.n_bins, first = self.layout.n_copied
        if self.row_starts == NULL:
            add_dense(self, block)
        else:
            add_sparse(self, block, total)
        kernels.unpack(self.running + first, n_bins - first, sums + first, n_bins, is_first)
        kernels.unpack(&total, 1, sums + 3 * n_bins, 1, is_first)

    cdef void count_residuals(self, const Command* command, double* buckets) noexcept nogil:
        cdef Py_ssize_t leaf, i
        memset(buckets, 0, command.n_leaves * N_BUCKETS * sizeof(double))
        for leaf in range(command.n_leaves):
            for i in range(self.leaves[leaf].start, self.leaves[leaf].stop):
                add_residual(self, self.rows[i], buckets + leaf * N_BUCKETS)


cdef inline void add_residual(Shard shard, Py_ssize_t row, double* buckets) noexcept nogil:
    """Weights are rounded to whole numbers, so that their sums are exact."""
    cdef const double* weights = shard.gradients.weights
    cdef Py_ssize_t bucket = bucket_of(shard.gradients.targets[row] - shard.scores[row])
    buckets[bucket] += 1 if weights == NULL else <int64_t>(weights[row] * 65536) + 1


def residual_quantile(const double[::1] buckets, double share):
    """From the sum of some shards' `residual_buckets`."""
    return quantile_of(&buckets[0], share)


cdef inline Py_ssize_t panel_width(Py_ssize_t n_columns) noexcept:
    cdef Py_ssize_t n_panels = (n_columns + MAX_PANEL - 1) // MAX_PANEL or 1
    return (n_columns + n_panels - 1) // n_panels or 1


def in_panels(const uint8_t[:, :] bins):
    """From [column, row], with each column contiguous, to a `Shard`'s `by_row`.

    A shard can be given this in place of its bins. It then takes half the memory, and moves its rows more slowly.
    """
    cdef Py_ssize_t j, row, block, width = panel_width(bins.shape[0]), n = bins.shape[1]
    cdef uint8_t[::1] panels = np.empty(n * ((bins.shape[0] + width - 1) // width * width) + 8, np.uint8)
    cdef uint8_t* target
    cdef const uint8_t* source
    with nogil:
        for block in range((n + 511) // 512):
            for j in range(bins.shape[0]):
                source, target = &bins[j, 0], &panels[j // width * width * n + j % width]
                for row in range(512 * block, min(512 * block + 512, n)):
                    target[row * width] = source[row]
    return panels.base
