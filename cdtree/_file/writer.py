"""Writes a model file."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._file import ARRAYS, CHECKSUM, MAGIC, PREAMBLE, padding

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.data import ModelData


def save(model: ModelData, path: str | os.PathLike[str]) -> None:
    pieces = _pieces(model)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with Path(path).open("wb") as stream:
            stream.writelines(pieces)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".cdtree-{os.urandom(8).hex()}")  # on the same file system, so the rename is atomic
    try:
        with draft.open("xb") as file:
            if target.exists():
                _copy_access(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        del error.filename2
        raise
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(target: Path, draft: Path) -> None:
    """Whoever could read the earlier file can read the new one. Only root may give a file away, though."""
    if hasattr(os, "chown"):
        earlier = target.stat()
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(draft, owner, group)
    shutil.copystat(target, draft)  # the mode and any access lists; writing then sets the time


def to_bytes(model: ModelData) -> bytes:
    return b"".join(_pieces(model))


def _pieces(model: ModelData) -> list[Any]:
    """The file as a list of buffers. They are the trees' own arrays, since copying a forest takes most of the time."""
    classes = list(map(_describe_classes, model.class_lists))
    header = {
        "estimator": model.owner,
        "named": model.schema.named,
        "features": [feature._asdict() for feature in model.schema.features],
        "classes": classes[0] if len(classes) == 1 else classes or None,
        "costs": None if model.costs is None else model.costs.tolist(),
        "trees": [{"nodes": len(t.weight), "tests": len(t.feature), "levels": len(t.levels)} for t in model.trees],
    }
    version = 1
    if model.n_outputs > 1:
        version, header["outputs"] = 2, model.n_outputs
    if model.class_counts is not None:
        header["class_counts"] = model.class_counts
    if model.is_summed:
        rule = model.rule
        header["sum"] = {"offset": list(map(float, rule.offset)), "link": rule.link, "width": model.tree_width}
    if model.is_summed or model.trees[0].observed is not None or _has_new_categories(model):
        version = 3
        header |= {"outputs": model.n_outputs, "classes": classes or None}
        header["observed"] = model.trees[0].observed is not None
    text = json.dumps(header, separators=(",", ":")).encode("ascii")
    text += b" " * padding(len(text))
    body: list[Any] = [text]
    for tree in model.trees:
        fields = [(getattr(tree, name), dtype) for name, (dtype, _) in ARRAYS.items()]
        arrays = [np.ascontiguousarray(array, dtype) for array, dtype in fields if array is not None]
        body += [*arrays, bytes(padding(sum(array.nbytes for array in arrays)))]
    size = PREAMBLE.size + sum(memoryview(piece).nbytes for piece in body) + CHECKSUM.size
    pieces, checksum = [PREAMBLE.pack(MAGIC, version, len(text), size), *body], 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return [*pieces, CHECKSUM.pack(checksum)]


def _describe_classes(classes: NDArray[Any]) -> dict[str, Any]:
    values = classes.tolist()
    if classes.dtype.kind == "S":
        return {"type": "bytes", "values": [value.decode("latin-1") for value in values]}
    return {"type": "str" if classes.dtype.kind == "U" else classes.dtype.name, "values": values}


def _has_new_categories(model: ModelData) -> bool:
    """Whether the model has a kind of category, or a test of one, that came with version 3."""
    features = model.schema.features
    has_levels = np.array([bool(feature.levels) for feature in features])
    return any(feature.kind in ("bytes", "ordered") for feature in features) or any(
        has_levels[tree.feature[np.diff(tree.level_start) == 0]].any() for tree in model.trees
    )
