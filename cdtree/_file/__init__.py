"""The model file. docs/reference/model-file.md describes the format."""

import struct
from typing import NamedTuple

MAGIC = b"\x89CDTREE\n"
VERSION = 3
PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, bytes of the header, bytes of the file
CHECKSUM = struct.Struct("<I")

# A tree's arrays in versions 1 and 2, in order, each with its type and what it has one item for.
PLAIN_ARRAYS = {
    "weight": ("<f8", "nodes"),
    "impurity": ("<f8", "nodes"),
    "value": ("<f8", "values"),
    "threshold": ("<f8", "tests"),
    "gain": ("<f8", "tests"),
    "first_child": ("<i4", "nodes"),
    "n_children": ("<i4", "nodes"),
    "fallback": ("<i4", "nodes"),
    "n_rows": ("<i4", "nodes"),
    "test_start": ("<i4", "nodes + 1"),
    "feature": ("<i4", "tests"),
    "otherwise": ("<i4", "tests"),
    "level_start": ("<i4", "tests + 1"),
    "levels": ("<i4", "levels"),
    "branches": ("<i4", "levels"),
}

DICTIONARIES = ("threshold", "weight", "n_rows", "observed", "value", "impurity")
VALUE_ESTIMATES = ("mean", "shares")
SLACK = 8  # zero bytes after the last column
NUMBERS_PER_BYTE, FREE_NUMBERS = 32, 2**17


class Layout(NamedTuple):
    """The sizes that a header declares."""

    trees: list[tuple[int, int, int]]  # each one's nodes, tests and levels
    width: int
    has_observed: bool
    dictionaries: list[int]

    def least_bytes(self) -> int:
        """Packed trees are padded to this size, so that a small file cannot demand much memory."""
        per_node = 5 + self.width * (1 + self.has_observed)
        n_numbers = sum(per_node * nodes + 4 * tests + levels for nodes, tests, levels in self.trees)
        return (n_numbers + sum(self.dictionaries) - FREE_NUMBERS) // NUMBERS_PER_BYTE


def padding(n_bytes: int) -> int:
    return -n_bytes % 8
