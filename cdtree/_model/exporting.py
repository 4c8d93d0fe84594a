"""The calls that write a model out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from cdtree._base.caching import importing
from cdtree._model.holder import HoldsModel

if TYPE_CHECKING:
    import os

    import onnx


Dialect = Literal["sqlite", "duckdb", "postgresql", "mysql", "spark", "snowflake", "bigquery", "tsql"]


class Exporting(HoldsModel):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, for `cdtree.load`. If this fails, an earlier file there stays whole."""
        with importing:
            from cdtree._file.writer import save

        save(self._data, path)

    def to_sql(self, table: str | tuple[str, ...], dialect: Dialect = "sqlite", node_column: str | None = None) -> str:
        """A `SELECT` over `table`: its columns, then `prediction` and the class probabilities.

        `table` is a name, or the parts of a qualified name. `dialect` is "sqlite", "duckdb" or "postgresql"; or,
        with the `sql` extra, "mysql", "spark", "snowflake", "bigquery" or "tsql". For a single tree, `node_column`
        names one more column, with the node that `apply` gives, and for a rule list with its rule.
        A very large ensemble raises ValueError.
        """
        with importing:
            from cdtree._export.sql.query import to_sql

        return to_sql(self._one_output("to_sql"), table, dialect, node_column)

    def to_onnx(self) -> onnx.ModelProto:
        """An ONNX model that gives the same answers. Needs the `onnx` extra."""
        with importing:
            from cdtree._export.onnx.writer import to_onnx

        return to_onnx(self._data)

    def to_c(self, prefix: str = "cdtree") -> str:
        """A tree, forest or boosted model as one C99 file. Its public names begin with `prefix`."""
        with importing:
            from cdtree._export.c.writer import to_c

        return to_c(self._one_output("to_c"), prefix)
