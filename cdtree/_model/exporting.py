"""The calls that write a model out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from cdtree._base.caching import importing
from cdtree._model.holder import HoldsModel

if TYPE_CHECKING:
    import os

    import onnx


Dialect = Literal["sqlite", "duckdb", "postgresql"]


class Exporting(HoldsModel):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `cdtree.load`. If this fails, an earlier file there stays whole."""
        with importing:
            from cdtree._file.writer import save

        save(self._data, path)

    def to_sql(self, table: str | tuple[str, ...], dialect: Dialect = "sqlite") -> str:
        """A `SELECT` over `table`: its columns, then `prediction` and the class probabilities.

        `table` is a name, or the parts of a qualified name. `dialect` is "sqlite", "duckdb" or "postgresql".
        """
        with importing:
            from cdtree._export.sql.query import to_sql

        return to_sql(self._one_tree("to_sql", one_output=True), table, dialect)

    def to_onnx(self) -> onnx.ModelProto:
        """An ONNX model that gives the same answers. Needs the `onnx` extra."""
        with importing:
            from cdtree._export.onnx.writer import to_onnx

        return to_onnx(self._data)

    def to_c(self, prefix: str = "cdtree") -> str:
        """One C99 file with no dependencies. Its public names begin with `prefix`."""
        with importing:
            from cdtree._export.c.writer import to_c

        return to_c(self._one_output("to_c"), prefix)
