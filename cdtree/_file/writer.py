"""Writes a model file."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cdtree._file import CHECKSUM, MAGIC, PREAMBLE, SLACK, VERSION, Layout, padding
from cdtree._file.packing import pack_trees
from cdtree._file.sharing import when_free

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
            if os.name == "posix" and target.exists():  # On Windows the file gets its folder's permissions.
                _copy_access(target, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        when_free(lambda: draft.replace(target))
    except OSError as error:
        error.filename = os.fspath(path)
        del error.filename2
        raise
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(target: Path, draft: Path) -> None:
    """Whoever could read the earlier file can read the new one. Only root may give a file away, though."""
    earlier = target.stat()
    for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(draft, owner, group)
    shutil.copystat(target, draft)  # the mode and any access lists; writing then sets the time


def to_bytes(model: ModelData) -> bytes:
    return b"".join(_pieces(model))


def _pieces(model: ModelData) -> list[bytes]:
    trees, rule = model.trees, model.rule
    dictionaries, columns = pack_trees(trees)
    sizes = [(len(tree.weight), len(tree.feature), len(tree.levels)) for tree in trees]
    layout = Layout(sizes, model.tree_width, trees[0].observed is not None, dictionaries)
    header = {
        "estimator": model.owner,
        "named": model.schema.named,
        "features": [{"name": name, "kind": kind, "levels": levels} for name, kind, levels in model.schema.features],
        "outputs": model.n_outputs,
        "classes": list(map(_describe_classes, model.class_lists)) or None,
        "costs": None if model.costs is None else model.costs.tolist(),
        "rule": {"combine": rule.combine, "offset": list(map(float, rule.offset)), "link": rule.link},
        "width": layout.width,
        "observed": layout.has_observed,
        "dictionaries": dictionaries,
        "trees": [{"nodes": nodes, "tests": tests, "levels": levels} for nodes, tests, levels in sizes],
    }
    if model.had_missing is not None:
        header["had_missing"] = model.had_missing
    if model.class_counts is not None:
        header["class_counts"] = model.class_counts
    text = json.dumps(header, separators=(",", ":"), check_circular=False).encode("ascii")
    text += b" " * padding(len(text))
    body = [text, *columns, bytes(max(SLACK, layout.least_bytes() - sum(map(len, columns))))]
    size = PREAMBLE.size + sum(map(len, body)) + CHECKSUM.size
    pieces, checksum = [PREAMBLE.pack(MAGIC, VERSION, len(text), size), *body], 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return [*pieces, CHECKSUM.pack(checksum)]


def _describe_classes(classes: NDArray[Any]) -> dict[str, Any]:
    values = classes.tolist()
    if classes.dtype.kind == "S":
        return {"type": "bytes", "values": [value.decode("latin-1") for value in values]}
    return {"type": "str" if classes.dtype.kind == "U" else classes.dtype.name, "values": values}
