"""Loads thousands of damaged model files under a cap on memory and time. Run by test_model_file.py."""

import json
import signal
import struct
import sys
import zlib
from pathlib import Path

import numpy as np

import cdtree

ODD_NUMBERS = [0, 1, -1, -2, 2, 3, 255, 2**31 - 1, -(2**31)]
ODD_VALUES = [None, True, -1, 0, 7, 2**31, 10**30, 0.5, float("nan"), "", "boolean", "int8", [], [[]], {}, ["a", "a"]]


def header_of(data):
    return json.loads(data[24 : 24 + struct.unpack_from("<I", data, 12)[0]])


def with_header(data, header):
    size, text = struct.unpack_from("<I", data, 12)[0], json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return data[:12] + struct.pack("<I", len(text)) + data[16:24] + text + data[24 + size :]


def sealed(data):
    """With the size and checksum that an intact file would have."""
    body = data[:16] + struct.pack("<Q", len(data)) + data[24:-4]
    return body + struct.pack("<I", zlib.crc32(body))


def with_new_header(data, rng):
    header = record = header_of(data)
    while True:
        keys = list(record) if isinstance(record, dict) else range(len(record))
        key = keys[rng.integers(len(keys))]
        if not (isinstance(record[key], dict | list) and record[key] and rng.random() < 0.8):
            break
        record = record[key]
    record[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return with_header(data, header)


def damage(data, rng):
    data = bytearray(data)
    kind, at = rng.integers(6), rng.integers(len(data) - 12)
    if kind == 0:
        data = data[:at] + data[at + rng.integers(1, len(data)) :]
    elif kind == 1:
        data[at] ^= 1 << rng.integers(8)
    elif kind == 2:
        data[at : at + 8] = rng.bytes(8)
    elif kind == 3:
        struct.pack_into("<i", data, at & ~3, rng.choice(ODD_NUMBERS))
    elif kind == 4:
        struct.pack_into("<d", data, at & ~7, rng.choice([np.nan, np.inf, -np.inf, -1, 0, 1e308]))
    else:
        data = with_new_header(data, rng)
    return sealed(data) if rng.random() < 0.8 and len(data) > 28 else data


def use(model, rng):
    choices = [[None, *feature.levels[:3]] if feature.is_categorical else [None] for feature in model.schema.features]
    for options, feature in zip(choices, model.schema.features, strict=True):
        options += [] if feature.is_categorical or feature.is_temporal else [-1.0, 0.5, 20.0]
    rows = [[options[rng.integers(len(options))] for options in choices] for _ in range(4)]
    assert [np.asarray(model.predict_one(row), object).tolist() for row in rows] == model.predict(rows).tolist()
    is_tree = model._data.is_one_tree
    assert not is_tree or model.to_text()
    if rng.random() < 0.1:  # on every model, these would make the test slow
        assert str(model.explain(rows[0]))
        if is_tree:
            assert model.to_text(max_leaves=3)
            assert str(model.rules())
        if is_tree or model._data.is_summed:
            assert json.dumps(model.to_dict(), allow_nan=False)


def main(folder, n_files):
    import resource  # Windows has none, and tests there use the helpers above

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28, in_use + 2**28))
    rng = np.random.default_rng(0)
    originals = [path.read_bytes() for path in sorted(folder.glob("*.cdtree"))]
    n_valid = 0
    for i in range(n_files):
        signal.alarm(5)
        path = folder / "damaged"
        path.write_bytes(damage(originals[i % len(originals)], rng))
        try:
            model = cdtree.load(path)
        except ValueError as error:
            assert "cdtree" in str(error).removeprefix(repr(str(path))), error
        else:
            use(model, rng)
            n_valid += 1
    print(n_valid)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
