"""The model file. docs/reference/model-file.md describes the format."""

import struct

MAGIC = b"\x89CDTREE\n"
VERSION = 3  # a model is written in the oldest version that can hold it
PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, bytes of the header, bytes of the file
CHECKSUM = struct.Struct("<I")

# A tree's arrays in file order, each with its type and what it has one item for. Doubles are first, for alignment.
ARRAYS = {
    "weight": ("<f8", "nodes"),
    "impurity": ("<f8", "nodes"),
    "value": ("<f8", "values"),
    "observed": ("<f8", "observed"),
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


def padding(n_bytes: int) -> int:
    return -n_bytes % 8
