"""Writes a model file."""

from __future__ import annotations

import json
import os
import shutil
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdtree._file import ARRAYS, CHECKSUM, MAGIC, PREAMBLE, VERSION, padding

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._model import Model


def save(model: Model, path: str | os.PathLike[str]) -> None:
    target = Path(path).resolve()
    draft = target.with_name(f".cdtree-{os.urandom(8).hex()}")  # on the same file system, so the rename is atomic
    data = to_bytes(model)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename, error.filename2 = os.fspath(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)


def to_bytes(model: Model) -> bytes:
    header = {
        "estimator": model._owner,
        "named": model.schema.named,
        "features": [feature._asdict() for feature in model.schema.features],
        "classes": None if model.classes_ is None else _describe_classes(model.classes_),
        "costs": None if model.costs is None else model.costs.tolist(),
        "trees": [{"nodes": len(t.weight), "tests": len(t.feature), "levels": len(t.levels)} for t in model.trees],
    }
    text = json.dumps(header, separators=(",", ":")).encode("ascii")
    text += b" " * padding(len(text))
    body = bytearray(text)
    for tree in model.trees:
        for name, (dtype, _) in ARRAYS.items():
            body += getattr(tree, name).astype(dtype, copy=False).tobytes()
        body += bytes(padding(len(body)))
    data = PREAMBLE.pack(MAGIC, VERSION, len(text), PREAMBLE.size + len(body) + CHECKSUM.size) + body
    return data + CHECKSUM.pack(zlib.crc32(data))


def _describe_classes(classes: NDArray[Any]) -> dict[str, Any]:
    values = classes.tolist()
    if classes.dtype.kind == "S":
        return {"type": "bytes", "values": [value.decode("latin-1") for value in values]}
    return {"type": "str" if classes.dtype.kind == "U" else classes.dtype.name, "values": values}
