"""Sorts each column once, unless it is counted (see counted/codes.pyx).

1. `load` turns cells into 32-bit keys that order as the values do, reading the table in blocks of rows.
2. `sort` radix-sorts one column's keys. Where rounding to float32 made distinct values share a key, those
   runs are sorted again on the full 64 bits, so the order is exact.
3. The sorted keys become entries (see entries.pxd), in the same storage.

Calls of `load` on different rows, then of `sort` on different columns, may run on different threads.

Two kinds of table get no lists, and leave it to gather.pyx to make them at each node: a sparse one, of which only
the stored values are sorted, and one of whose columns so few are searched that keeping them all would cost more.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.float_keys cimport MISSING_KEY, long_key, short_key
from cdtree._core.base.memory cimport Arena, address
from cdtree._core.base.radix cimport Item, bit_length, key_of, sort_items
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.search.midpoints cimport scale_of
from cdtree._core.sorted.entries cimport Entry, Layout, SortedColumn, value_of
from cdtree._core.sorted.partition cimport SLACK, filter_lists, keep_items, mark_all

import numpy as np

MAX_ROWS = 1 << 30  # leaves an entry one bit for a label and one for a tag

cdef enum:
    LOAD_BLOCK = 256  # rows of a row-major table that stay in cache while each column is read


cdef inline bint is_rounded(double value) noexcept nogil:
    """Whether other values may share this one's short key."""
    return (<float>value != value) & (value == value)


cdef bint load_keys(Column column, Py_ssize_t start, Py_ssize_t stop, uint32_t* keys) noexcept nogil:
    """Return whether any value was rounded."""
    cdef Py_ssize_t row
    cdef double value
    cdef bint rounded = False
    if column.is_float32:
        for row in range(start, stop):
            keys[row] = short_key((<const float*>(column.data + row * column.stride))[0])
    else:
        for row in range(start, stop):
            value = (<const double*>(column.data + row * column.stride))[0]
            keys[row] = short_key(<float>value)
            rounded |= is_rounded(value)
    return rounded


cdef void refine(const SortedColumn* column, Item* items, Item* spare, Py_ssize_t n) noexcept nogil:
    """Order each run of equal keys by its exact values, and replace every key by the parity of its rank."""
    cdef Py_ssize_t i, start = 0, stop
    cdef uint64_t key, low, high, previous, parity = 0
    while start < n:
        stop = start + 1
        while stop < n and key_of(items[stop]) == key_of(items[start]):
            stop += 1
        low = high = 0
        if stop - start > 1:
            low = high = long_key(value_of(column, <Entry>items[start]))
            for i in range(start, stop):
                spare[i] = key = long_key(value_of(column, <Entry>items[i]))
                low = min(low, key)
                high = max(high, key)
        if low != high:
            sort_run(column, items + start, spare + start, stop - start, low, high)
        previous = 2
        for i in range(start, stop):
            key = key_of(items[i]) if low != high else 0
            parity ^= i == start or key != previous
            previous = key
            items[i] = parity << 32 | <Entry>items[i]
        start = stop


cdef void sort_run(
    const SortedColumn* column, Item* items, Item* long_keys, Py_ssize_t n, uint64_t low, uint64_t high
) noexcept nogil:
    """Sort by the top 32 bits of the keys' range. Any bits below those take one more round, and no more."""
    cdef Py_ssize_t i
    cdef int shift = max(0, bit_length(high - low) - 32)
    for i in range(n):
        items[i] = (long_keys[i] - low) >> shift << 32 | <Entry>items[i]
    if sort_items(items, long_keys, n) != items:
        memcpy(items, long_keys, n * sizeof(Item))
    if shift:
        refine(column, items, long_keys, n)


cdef void sort_column(
    SortedColumn* column, Entry* entries, const Entry* rows, Py_ssize_t n, Item* items, Item* spare
) noexcept nogil:
    cdef Layout layout = column.layout
    cdef Py_ssize_t i, n_known = 0, n_missing = 0, n_distinct = 0
    cdef uint32_t key, previous, step = layout.row_mask + 1, tag = 0
    cdef bint is_new

    for i in range(n):
        key = entries[i]
        if key == MISSING_KEY:
            entries[n_missing] = rows[i] | layout.tag_mask
            n_missing += 1
        else:
            items[n_known] = <Item>key << 32 | rows[i]
            n_known += 1
    for i in range(n_missing - 1, -1, -1):
        entries[n_known + i] = entries[i]

    if sort_items(items, spare, n_known) != items:
        items, spare = spare, items
    if column.keys_round:
        refine(column, items, spare, n_known)

    previous = key_of(items[0]) if n_known else 0
    for i in range(n_known):
        key = key_of(items[i])
        is_new = key != previous
        previous = key
        n_distinct += is_new
        tag += step & -<uint32_t>is_new
        if tag == layout.tag_mask:
            tag = 0
            column.tags_wrap = True
        entries[i] = <Entry>items[i] | tag
    column.n_distinct = <int32_t>n_distinct + (n_known > 0)
    column.has_ties = column.n_distinct < n_known
    column.has_missing = n_missing > 0


cdef void sort_rows(
    SortedColumn* column, const Entry* rows, Py_ssize_t n, Entry* entries, Item* scratch
) noexcept nogil:
    cdef SortedColumn source = column[0]
    cdef Py_ssize_t i
    cdef double value
    cdef bint rounded = False
    for i in range(n):
        value = value_of(&source, rows[i])
        entries[i] = short_key(<float>value)
        rounded |= is_rounded(value)
    column.keys_round, column.tags_wrap = rounded, False
    sort_column(column, entries, rows, n, scratch, scratch + n)


cdef void sort_stored(
    SortedColumn* column, Item key, const Entry* rows, Py_ssize_t n_rows, Item* sorted_items, Item* scratch
) noexcept nogil:
    """Sort a sparse column's values along with one zero, so that the tags leave room for the others."""
    cdef Py_ssize_t i, n = column.n_stored, zero_row = n, n_negative = 0
    cdef Entry* chosen = <Entry*>(scratch + 2 * n + 2)
    cdef Entry* entries = chosen + n + 1
    cdef double value
    for i in range(n - 1, -1, -1):
        value = cell(&column.values, i)
        chosen[i], entries[i] = rows[column.stored[i]], short_key(<float>value)
        column.keys_round |= is_rounded(value)
        n_negative += value < 0
        zero_row = i if column.stored[i] != i else zero_row
    if zero_row < n_rows:
        chosen[n], entries[n] = rows[zero_row], short_key(0)
    sort_column(column, entries, chosen, n + (zero_row < n_rows), scratch, scratch + n + 1)
    column.zero, column.has_ties = entries[n_negative], True
    for i in range(n):
        sorted_items[i] = (key + (i >= n_negative)) << 32 | entries[i + (i >= n_negative and zero_row < n_rows)]


@cython.final
cdef class SortedColumns:
    """Every column's rows in value order. Growing a tree uses it up; `without` makes a copy to grow on."""

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_items) except -1:
        # NumPy asks for huge pages, which makes first touching a large block several times cheaper.
        self.storage = np.empty((self.n_lists + 1) * n_rows + SLACK, np.uint32)
        self.item_storage = None if self.source is None else np.empty(n_items + 1, np.uint64)
        self.lists, self.items = <Entry*>address(self.storage, "u4"), <Item*>address(self.item_storage, "u8")
        self.n_rows, self.n_items = n_rows, n_items
        return 0

    def __init__(self, encoded, features, labels, int n_classes):
        """`encoded` may be a CSC matrix with rising int32 rows and no stored zeros. `features` are the schema's.

        `labels` is int32, or None if entries are to carry none.
        """
        cdef bint is_sparse = hasattr(encoded, "indptr")
        cdef Table table = Table([encoded.data] if is_sparse else encoded)
        cdef Py_ssize_t i, n = encoded.shape[0] if is_sparse else table.n_rows
        cdef int row_bits = bit_length(n - 1), label_bits = bit_length(max(n_classes, 2) - 1)
        if not 0 < n <= MAX_ROWS:
            raise ValueError(f"X has {n:,} rows; the limit is {MAX_ROWS:,}")
        if labels is None or row_bits + label_bits > 31:
            label_bits = 0
        self.layout.row_mask = (1U << row_bits) - 1
        self.layout.tag_mask = (0xFFFFFFFFU >> label_bits) & ~self.layout.row_mask
        self.layout.label_shift = 32 - label_bits if label_bits else 0

        self.table, self.n_table_rows, self.n_features = table, n, len(features)
        self.n_rows, self.labels = n, labels
        self.source = (encoded.indices, encoded.indptr.astype(np.int64)) if is_sparse else None
        cdef const int32_t* stored = <const int32_t*>address(self.source[0] if is_sparse else None, "i4")
        cdef const int64_t* starts = <const int64_t*>address(self.source[1] if is_sparse else None, "i8")
        self.arena = Arena()
        self.columns = <SortedColumn*>self.arena.take(self.n_features * sizeof(SortedColumn))
        memset(self.columns, 0, self.n_features * sizeof(SortedColumn))
        cdef SortedColumn* column
        kind = None
        cdef SortedColumn* alike = NULL  # an earlier column of the same kind, since a feature is slow to ask
        for i, feature in enumerate(features):
            column = &self.columns[i]
            if alike != NULL and (<tuple>feature)[1] is kind:
                column[0] = alike[0]
            else:
                alike, kind = column, feature.kind
                column.is_categorical = feature.is_categorical and kind != "ordered"
                column.scale = scale_of(feature)
            column.values, column.layout = table.columns[0 if is_sparse else i], self.layout
            column.list = column.slot = -1
            column.n_levels = column.n_distinct = len((<tuple>feature)[2]) if column.is_categorical else 0
            if is_sparse:
                column.values.data += starts[i] * column.values.stride
                column.stored, column.n_stored = stored + starts[i], <int32_t>(starts[i + 1] - starts[i])

    def make_lists(self, bint is_gathered):
        """Make room for the lists, once it is known which columns are counted."""
        cdef Py_ssize_t i, n = self.n_rows
        cdef const int32_t* label = <const int32_t*>address(self.labels, "i4")
        self.is_gathered = is_gathered or self.source is not None
        self.listed = <int32_t*>self.arena.take(self.n_features * sizeof(int32_t))
        for i in range(0 if self.is_gathered else self.n_features):
            if self.columns[i].slot < 0:
                self.columns[i].list, self.listed[self.n_lists] = <int32_t>self.n_lists, <int32_t>i
                self.n_lists += 1
        self.reserve(n, 0 if self.source is None else self.table.n_rows)
        cdef Entry* rows = self.lists + self.n_lists * n
        cdef int shift = self.layout.label_shift
        with nogil:
            for i in range(n):
                rows[i] = <Entry>i | (<Entry>label[i] << shift if shift else 0)

    def load(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t j, end
        stop = min(stop, self.n_rows)
        with nogil:
            while start < stop:
                end = min(start + LOAD_BLOCK, stop)
                for j in range(self.n_lists):
                    if load_keys(self.columns[self.listed[j]].values, start, end, self.lists + j * self.n_rows):
                        self.columns[self.listed[j]].keys_round = True
                start = end

    def sort(self, Py_ssize_t start, Py_ssize_t stop, scratch):
        """Sort a range of the lists, or of a sparse table's columns. `scratch` is a uint64 array of 3 * (rows + 1)."""
        cdef Py_ssize_t j, n = self.n_rows
        cdef Item* items = <Item*>address(scratch, "u8")
        cdef const Entry* rows = self.lists + self.n_lists * n
        cdef SortedColumn* column
        with nogil:
            for j in range(start, min(stop, self.n_lists if self.items == NULL else self.n_features)):
                if self.items == NULL:
                    sort_column(&self.columns[self.listed[j]], self.lists + j * n, rows, n, items, items + n)
                else:
                    column = &self.columns[j]
                    sort_stored(column, 2 * j, rows, n, self.items + (column.stored - self.columns.stored), items)

    def without(self, rows):
        """A copy that lacks some rows, given once each. The others keep their numbers; at least one remains."""
        cdef SortedColumns copy = SortedColumns.__new__(SortedColumns)
        copy.table, copy.source, copy.arena = self.table, self.source, self.arena
        copy.n_table_rows, copy.n_features, copy.n_lists = self.n_table_rows, self.n_features, self.n_lists
        copy.layout, copy.columns, copy.listed = self.layout, self.columns, self.listed
        copy.is_gathered, copy.codes = self.is_gathered, self.codes
        copy.reserve(self.n_rows - len(rows), self.n_items)

        rows = np.ascontiguousarray(rows, np.uint32)
        scratch = np.zeros(self.n_rows + self.n_table_rows // 32 + 1, np.uint32)
        cdef Entry* spill = <Entry*>address(scratch, "u4")
        cdef uint32_t* marks = spill + self.n_rows
        cdef const Entry* left_out = <const Entry*>address(rows, "u4")
        with nogil:
            mark_all(marks, left_out, self.n_rows - copy.n_rows, self.layout.row_mask)
            filter_lists(
                self.columns, self.listed, self.n_lists, self.lists, self.n_rows, self.n_rows, marks,
                copy.lists, copy.n_rows, spill,
            )
            copy.n_items = keep_items(self.items, self.n_items, marks, self.layout.row_mask, copy.items)
        return copy

    @property
    def has_missing(self):
        return any([self.columns[j].has_missing for j in range(self.n_features)])
