"""A model as one C99 file: constant tables, and a loop that follows them."""

from __future__ import annotations

import json
import re
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.predict.decide import CLASS_TOLERANCE, best_labels
from cdtree._export.c import source as c_source
from cdtree._export.jumps import compile_tree, is_text, level_keys, utf8

if TYPE_CHECKING:
    from collections.abc import Iterable

    from cdtree._tree.data import ModelData
    from cdtree._tree.schema import Feature

_UNITS = {
    "boolean": "0 or 1",
    "date": "microseconds from 1970-01-01 to the date's midnight",
    "datetime": "microseconds since 1970-01-01",
    "datetime_utc": "microseconds since 1970-01-01 UTC",
    "time": "microseconds since midnight",
    "duration": "microseconds",
}


def to_c(model: ModelData, prefix: str) -> str:
    if not isinstance(prefix, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(f"prefix must be an ASCII letter followed by letters, digits or underscores, not {prefix!r}.")
    tree, features = model.tree, model.schema.features
    jumps = compile_tree(tree)
    labels = [] if model.classes is None else model.classes.tolist()
    blends = len(jumps.part_states) > 0
    categorical = [j for j in np.unique(tree.feature).tolist() if features[j].is_categorical]
    slots = {j: -1 - slot for slot, j in enumerate(categorical)}
    sources = [slots.get(j, j) for j in tree.feature.tolist()]
    tests = list(zip(tree.threshold.tolist(), sources, map(tuple, jumps.targets.tolist()), strict=True))

    code = [
        c_source.TYPES,
        _array("struct @_test", "tests", tests or [(0, 0, (0, 0, 0))]),
        _array("double", "values", tree.value.ravel().tolist()),
    ]
    if categorical:
        code += [
            *_category_tables(features, categorical),
            _array("int32_t", "level_start", tree.level_start.tolist()),
            _array("int32_t", "levels", tree.levels.tolist()),
            _array("int32_t", "level_targets", jumps.level_targets.tolist()),
        ]
    code.append(c_source.CATEGORIES if categorical else c_source.NO_CATEGORIES)
    if blends:
        code += [
            _array("int32_t", "part_start", jumps.part_start.tolist()),
            _array("int32_t", "part_states", jumps.part_states.tolist()),
            _array("double", "part_shares", jumps.part_shares.tolist()),
        ]
    elif labels:
        code.append(_array("int32_t", "answers", best_labels(tree.value, model.costs).tolist()))
    if labels:
        code += _text_tables("label", [utf8(str(label)) for label in labels])
    code.append(c_source.BLEND if blends else c_source.NO_BLEND)
    code.append(c_source.CLASSIFY.replace("$BEST", c_source.BEST[blends]) if labels else c_source.REGRESS)

    sizes = {
        "n_columns": len(features),
        "n_values": tree.value.shape[1],
        "n_tests": len(sources),
        "depth": int(tree.depths().max()),
    }
    constants = "enum { " + ", ".join(f"@_{name} = {size}" for name, size in sizes.items()) + " };\n"
    api = c_source.CLASSIFIER_API if labels else c_source.REGRESSOR_API
    # Users' text joins after the prefix is filled in, so that an "@" in it stays.
    head = c_source.HEAD.replace("$API", api).replace("@", prefix)
    head += "".join(f" *   {_describe(j, feature)}\n" for j, feature in enumerate(features))
    if labels:
        head += " *\n * Classes:\n" + "".join(f" *   {k}  {_quote(label)}\n" for k, label in enumerate(labels))
    body = "\n".join([c_source.OPEN, constants, *code, c_source.CLOSE])
    return head + " */\n" + body.replace("$TOLERANCE", CLASS_TOLERANCE.hex()).replace("@", prefix)


def _category_tables(features: tuple[Feature, ...], columns: list[int]) -> list[str]:
    """Each column's levels, sorted for a binary search, and their codes."""
    keys: dict[bool, list[tuple[Any, int]]] = {False: [], True: []}
    spans = []
    for j in columns:
        text = is_text(features[j])
        levels = level_keys(features[j])
        spans.append((j, int(text), len(keys[text]), len(keys[text]) + len(levels)))
        keys[text] += sorted(levels.items())
    return [
        _array("struct @_column", "columns", spans),
        _array("double", "numbers", [number for number, _ in keys[False]]),
        _array("int32_t", "number_codes", [code for _, code in keys[False]]),
        *_text_tables("text", [text for text, _ in keys[True]]),
        _array("int32_t", "text_codes", [code for _, code in keys[True]]),
    ]


def _text_tables(name: str, texts: list[bytes]) -> list[str]:
    """Bytes as numbers: a string literal has a length limit, escapes and trigraphs."""
    starts = np.cumsum([0] + [len(text) + 1 for text in texts]).tolist()
    return [
        _array("unsigned char", f"{name}_bytes", b"".join(text + b"\0" for text in texts)),
        _array("size_t", f"{name}_start", starts),
    ]


def _array(kind: str, name: str, items: Iterable[Any]) -> str:
    line = " ".join(f"{_literal(item)}," for item in items) or "0,"  # C has no empty arrays
    lines = re.findall(r"(\S.{0,110},)(?: |$)", line)
    return f"static const {kind} @_{name}[] = {{\n" + textwrap.indent("\n".join(lines), "    ") + "\n};\n"


def _literal(item: Any) -> str:
    if isinstance(item, tuple):
        return "{" + ",".join(map(_literal, item)) + "}"
    if isinstance(item, float):
        # Only a test with levels can have NaN for a threshold, and it is never read.
        return re.sub(r"\.?0*p", "p", item.hex()).replace("inf", "HUGE_VAL").replace("nan", "0")
    return str(item)


def _describe(j: int, feature: Feature) -> str:
    if is_text(feature):
        return f"texts[{j}]    {_quote(feature.name)}: a category"
    plain = "a number" if not feature.is_categorical else "a category" if feature.levels else "not used"
    return f"numbers[{j}]  {_quote(feature.name)}: {_UNITS.get(feature.kind, plain)}"


def _quote(value: Any) -> str:
    """One short line of ASCII that cannot open or close a comment, or hold a trigraph."""
    text = json.dumps(value[:200] + "..." if isinstance(value, str) and len(value) > 200 else value)
    return text.replace("*", r"\u002a").replace("??", r"?\u003f")
