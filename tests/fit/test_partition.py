"""The kernel that divides a sorted list, in whichever form this processor gets: AVX2, NEON or portable."""

import ctypes
import platform

import numpy as np
import pytest

from cdtree._core.base.cpu import USES_AVX2
from cdtree._core.sorted import partition

UNWRITTEN = 0xFFFFFFFF


def find_split_list():
    """The C function, from the table through which other Cython modules import it."""
    capsule = partition.__pyx_capi__["split_list"]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    words = np.ctypeslib.ndpointer(np.uint32)
    signature = ctypes.CFUNCTYPE(None, words, ctypes.c_ssize_t, words, ctypes.c_uint32, ctypes.c_int, words)
    return signature(get_pointer(capsule, get_name(capsule)))


def split(entries, is_marked, marked_left):
    """The divided list, and the scratch space. `is_marked` has an item for each value of an entry's low bits."""
    marks = np.packbits(np.pad(is_marked, (0, 32)), bitorder="little")
    divided, spill = entries.copy(), np.full_like(entries, UNWRITTEN)
    marks = marks[: len(marks) & ~3].view(np.uint32)
    find_split_list()(divided, len(entries), marks, len(is_marked) - 1, marked_left, spill)
    return divided, spill


def assert_stable(entries, is_marked, marked_left):
    goes_left = is_marked[entries % len(is_marked)] == marked_left
    expected = np.concatenate([entries[goes_left], entries[~goes_left]])
    np.testing.assert_array_equal(split(entries, is_marked, marked_left)[0], expected)


@pytest.mark.parametrize("marked_left", [False, True])
def test_every_pattern_of_eight_marks(marked_left):
    is_marked = np.unpackbits(np.arange(256, dtype=np.uint8)).astype(bool)
    assert_stable(np.arange(2048, dtype=np.uint32), is_marked, marked_left)


@pytest.mark.parametrize("row_bits", [1, 3, 5, 6, 17])
def test_the_bits_above_the_row_are_carried_along(row_bits):
    rng = np.random.default_rng(row_bits)
    for n in [*range(1, 34), 1001]:
        assert_stable(rng.integers(2**32, size=n, dtype=np.uint32), rng.random(2**row_bits) < 0.4, n % 3 == 0)


def test_vectors_are_used_where_the_processor_has_them():
    """When all go left, the portable loop still writes one entry to the right. A vector writes eight."""
    _, spill = split(np.arange(8, dtype=np.uint32), np.ones(8, bool), marked_left=True)
    has_vectors = USES_AVX2 or platform.machine().lower() in ("aarch64", "arm64")
    assert np.count_nonzero(spill != UNWRITTEN) == (8 if has_vectors else 1)
