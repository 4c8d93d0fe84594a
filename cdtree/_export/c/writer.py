"""A model as one C99 file: constant tables, and a loop that follows them."""

from __future__ import annotations

import json
import re
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.predict.decide import CLASS_TOLERANCE, relative
from cdtree._export.c import source as c_source
from cdtree._export.c.tables import make_tables
from cdtree._export.jumps import is_text, level_keys, utf8

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import NDArray

    from cdtree._export.c.tables import Tables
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
    features, tables = model.schema.features, make_tables(model.terms)
    labels = [] if model.classes is None else model.classes.tolist()
    categorical = [j for j in np.flatnonzero(model.is_required).tolist() if features[j].is_categorical]
    sizes = {
        "n_columns": len(features),
        "n_values": len(labels) or 1,
        "n_scores": model.n_scores,
        "n_trees": len(model.trees),
        "width": model.tree_width,
        "n_tests": len(tables.feature),
        "n_ends": len(tables.values),
        "n_codes": len(categorical) or 1,
        "depth": max(int(tree.depths().max()) for tree in model.trees),
    }
    code = [
        c_source.OPEN,
        "enum {\n" + ",\n".join(f"    @_{name} = {size}" for name, size in sizes.items()) + "\n};\n",
        c_source.TYPES,
        *_descend(tables, features, categorical),
        *_add_end(tables.values),
        *_add_tree(tables),
        *_evaluate(model, tables),
        *(_classify(labels, model.costs) if labels else [c_source.REGRESS]),
        c_source.CLOSE,
    ]
    head = c_source.HEAD.replace("$API", c_source.CLASSIFIER_API if labels else c_source.REGRESSOR_API)
    # Users' text joins after the prefix is filled in, so that an "@" in it stays.
    head = head.replace("$LINKING", "" if model.rule.link == "identity" else c_source.LINKING).replace("@", prefix)
    head += "".join(f" *   {_describe(j, feature)}\n" for j, feature in enumerate(features))
    if labels:
        head += " *\n * Classes:\n" + "".join(f" *   {k}  {_quote(label)}\n" for k, label in enumerate(labels))
    return head + " */\n" + "\n".join(code).replace("@", prefix)


# Each of the next five gives the C function of its name, after the tables that it reads.


def _descend(tables: Tables, features: tuple[Feature, ...], categorical: list[int]) -> list[str]:
    sources = np.arange(len(features))
    sources[categorical] = -1 - np.arange(len(categorical))
    fields = _doubles(tables.threshold), sources[tables.feature].tolist(), *tables.targets.T.tolist()
    tests = _array("struct @_test", "tests", map("{%s,%d,{%d,%d,%d}}".__mod__, zip(*fields, strict=True)), "{0,0,{0}}")
    if not categorical:
        return [tests, c_source.NO_CATEGORIES]
    return [
        tests,
        *_category_tables(features, categorical),
        _array("int32_t", "level_start", _starts(tables.level_counts)),
        _array("int32_t", "levels", tables.levels.tolist()),
        _array("int32_t", "level_targets", tables.level_targets.tolist()),
        c_source.CATEGORIES,
    ]


def _add_end(values: NDArray[np.float64]) -> list[str]:
    if 2 * np.count_nonzero(values) >= values.size:
        return [_array("double", "values", _doubles(values)), c_source.DENSE_VALUES]
    rows, places = values.nonzero()
    return [
        _array("int32_t", "value_start", _starts(np.count_nonzero(values, axis=1))),
        _array("int32_t", "value_places", places.tolist()),
        _array("double", "values", _doubles(values[rows, places])),
        c_source.SPARSE_VALUES,
    ]


def _add_tree(tables: Tables) -> list[str]:
    if not len(tables.part_states):
        return [c_source.NO_BLEND]
    return [
        _array("int32_t", "part_start", _starts(tables.part_counts)),
        _array("int32_t", "part_states", tables.part_states.tolist()),
        _array("double", "part_shares", _doubles(tables.part_shares)),
        c_source.BLEND,
    ]


def _evaluate(model: ModelData, tables: Tables) -> list[str]:
    rule = model.rule
    return [
        _array("int32_t", "roots", tables.roots.tolist()),
        *([_array("double", "offsets", _doubles(rule.offset))] if rule.offset else []),
        c_source.EVALUATE.replace("$STEPS", c_source.COMBINE[rule.combine] + c_source.LINK[rule.link]),
    ]


def _classify(labels: list[Any], costs: NDArray[np.float64] | None) -> list[str]:
    return [
        *_text_tables("label", [utf8(str(label)) for label in labels]),
        *(
            [c_source.LIKELIEST]
            if costs is None
            else [_array("double", "costs", _doubles(relative(costs))), c_source.CHEAPEST]
        ),
        c_source.CLASSIFY.replace("$TOLERANCE", CLASS_TOLERANCE.hex()),
    ]


def _category_tables(features: tuple[Feature, ...], columns: list[int]) -> list[str]:
    """Each column's levels, sorted for a binary search, and their codes."""
    keys: dict[bool, list[tuple[Any, int]]] = {False: [], True: []}
    spans = []
    for j in columns:
        text = is_text(features[j])
        levels = level_keys(features[j])
        spans.append(f"{{{j},{text:d},{len(keys[text])},{len(keys[text]) + len(levels)}}}")
        keys[text] += sorted(levels.items())
    return [
        _array("struct @_column", "columns", spans),
        _array("double", "numbers", _doubles([number for number, _ in keys[False]])),
        _array("int32_t", "number_codes", [code for _, code in keys[False]]),
        *_text_tables("text", [text for text, _ in keys[True]]),
        _array("int32_t", "text_codes", [code for _, code in keys[True]]),
    ]


def _text_tables(name: str, texts: list[bytes]) -> list[str]:
    """Bytes as numbers: a string literal has a length limit, escapes and trigraphs."""
    return [
        _array("unsigned char", f"{name}_bytes", b"".join(text + b"\0" for text in texts)),
        _array("size_t", f"{name}_start", _starts([len(text) + 1 for text in texts])),
    ]


def _starts(counts: Any) -> list[int]:
    return [0, *np.cumsum(counts).tolist()]


def _array(kind: str, name: str, items: Iterable[Any], filler: str = "0") -> str:
    """C has no empty arrays, so one without items holds the filler."""
    lines = re.findall(r"(\S.{0,110},)(?: |$)", (", ".join(map(str, items)) or filler) + ",")
    return f"static const {kind} @_{name}[] = {{\n" + textwrap.indent("\n".join(lines), "    ") + "\n};\n"


def _doubles(numbers: Any) -> list[str]:
    """Exact literals. Only a test with levels can have NaN for a threshold, and it is never read."""
    distinct, places = np.unique(np.ravel(numbers), return_inverse=True)
    text = re.sub(r"\.?0*p", "p", " ".join(map(float.hex, distinct.tolist())))
    return np.array(text.replace("inf", "HUGE_VAL").replace("nan", "0").split(), object)[places].tolist()


def _describe(j: int, feature: Feature) -> str:
    if is_text(feature):
        return f"texts[{j}]    {_quote(feature.name)}: a category"
    plain = "a number" if not feature.is_categorical else "a category" if feature.levels else "not used"
    return f"numbers[{j}]  {_quote(feature.name)}: {_UNITS.get(feature.kind, plain)}"


def _quote(value: Any) -> str:
    """One short line of ASCII that cannot open or close a comment, or hold a trigraph."""
    text = json.dumps(value[:200] + "..." if isinstance(value, str) and len(value) > 200 else value)
    return text.replace("*", r"\u002a").replace("??", r"?\u003f")
