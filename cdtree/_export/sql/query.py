"""A model as one SELECT: encode the cells, find the row's node, and look up that node's answer.

Where the tree blends branches, a recursive query carries on from that node, and sums the answers that it reaches.
The table is read once and needs no key. Its columns never share a scope with the query's own, so no name can clash.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from cdtree._core.predict.decide import CLASS_TOLERANCE
from cdtree._export.jumps import blended_branches
from cdtree._export.sql.dialects import DIALECTS, commas, switch
from cdtree._export.sql.routing import MAX_ARGUMENTS, Routing, call, case, chunks
from cdtree._tree.tree import BLEND, NO_BRANCH

if TYPE_CHECKING:
    from cdtree._tree.data import ModelData

# How a row travels as one value, and how it is opened again. SQLite has no such value.
ROW = {"duckdb": ("struct_pack(*COLUMNS(*))", "UNNEST(x.source)"), "postgresql": ("COALESCE(t.*)", "(x.source).*")}
JIT_ADVICE = "/* Run with jit = off: compiling a large tree takes far longer than running it. */\n"


def to_sql(model: ModelData, table: str | tuple[str, ...], dialect: str) -> str:
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {commas(map(repr, DIALECTS))}, not {dialect!r}.")
    parts = (table,) if isinstance(table, str) else table
    if not (isinstance(parts, tuple) and parts and all(isinstance(part, str) for part in parts)):
        raise TypeError(f"table must be a name, or a tuple of the parts of a qualified name, not {table!r}.")
    query = Query(model, parts, dialect)
    sql = query.blended() if (query.tree.fallback[query.inner] == BLEND).any() else query.plain()
    return JIT_ADVICE + sql if dialect == "postgresql" else sql


class Query:
    def __init__(self, model: ModelData, table: tuple[str, ...], engine: str) -> None:
        self.model, self.tree, self.engine, self.dialect = model, model.tree, engine, DIALECTS[engine]
        self.inner = self.tree.n_children > 0
        self.table = ".".join(map(self.dialect.name, table)) + " AS t"
        # The query's own tables must not hide the user's.
        self.own = "tree_" if table[-1].lower().startswith("cdtree_") else "cdtree_"
        self.labels = [] if model.classes is None else model.classes.tolist()
        self.values = [f"v{k}" for k in range(self.tree.value.shape[1])]
        self.names = self._output_names()
        cells = self._cells()
        self.cells = commas(cells)
        self.encoded = ",\n".join(f"{value} AS {cell}" for cell, value in cells.items())
        self.routing = Routing(self.tree, self.dialect)

    def plain(self) -> str:
        """Each row ends at one node."""
        node, columns = self.routing.descend(), "t.*"
        # OFFSET keeps a planner from copying a subquery's expressions to every place that uses them.
        if self.engine == "sqlite":
            source, node = self.table, f"(SELECT {node}\nFROM (SELECT {self.encoded} LIMIT 1 OFFSET 0))"
        elif self.engine == "postgresql":
            found = f"SELECT {node} AS node\nFROM (SELECT {self.encoded} OFFSET 0) AS x OFFSET 0"
            source, node = f"{self.table} CROSS JOIN LATERAL ({found}) AS x", "x.node"
        else:
            packed, columns = ROW[self.engine]
            found = f"SELECT source, {node} AS node\nFROM (SELECT {packed} AS source, {self.encoded} FROM {self.table})"
            source, node = f"({found}) AS x", "x.node"
        values = [f"a.{value}" for value in self.values]
        return (
            f"WITH {self._answers(with_labels=True)}\n{self._select(columns, 'a.label', values)}\n"
            f"FROM {source}\nLEFT JOIN {self.own}answers AS a ON a.node = {node}"
        )

    def blended(self) -> str:
        """Each row is shared among the nodes at which it ends."""
        own, cells = self.own, self.cells
        constants = f"{self._answers(with_labels=False)},\n{self._edges()}"
        join = "CROSS JOIN" if self.engine == "sqlite" else "JOIN"  # which fixes SQLite's order of loops
        walk = (
            f"{own}walk(id, node, share, {cells}) AS (\n"
            f"SELECT id, {self.routing.descend()}, {self.dialect.double(1.0)}, {cells} FROM {own}cells\n"
            f"UNION ALL SELECT w.id, {self.routing.step('e.child')}, w.share * e.ratio, {cells}\n"
            f"FROM {own}walk AS w {join} {own}edges AS e ON e.node = w.node)"
        )
        sums = (
            f"SELECT w.id, {commas(f'sum(w.share * a.{v}) AS {v}' for v in self.values)}\n"
            f"FROM {own}walk AS w {join} {own}answers AS a ON a.node = w.node GROUP BY w.id"
        )
        values = [f"s.{value}" for value in self.values]
        bar = f"{call(self.dialect.greatest, values)} - {self.dialect.double(CLASS_TOLERANCE)}"
        totals = f"(SELECT s.*, {bar} AS bar FROM ({sums}) AS s) AS s"
        best = case([(f"{value} >= s.bar", str(k)) for k, value in enumerate(values)])
        if self.engine == "sqlite":
            # With no lateral join, a subquery for each row hands its several results over as JSON.
            packed = commas(f"json_array({commas(some)})" for some in chunks([best, *values]))
            tables = f"{constants},\n{own}cells AS (SELECT 0 AS id, {self.encoded} LIMIT 1 OFFSET 0),\n{walk}"
            source = f"{self.table}, json_each((SELECT json_array(json_array({packed})) FROM {totals})) AS j"
            places = (divmod(i, MAX_ARGUMENTS) for i in range(len(values) + 1))
            best, *values = (f"json_extract(j.value, '$[{i}][{j}]')" for i, j in places)
            columns = "t.*"
        else:
            packed, columns = ROW[self.engine]
            rows = f"SELECT row_number() OVER () AS id, {packed} AS source, {self.encoded} FROM {self.table}"
            tables = f"{constants},\n{own}cells AS MATERIALIZED ({rows}),\n{walk}"
            source = f"{own}cells AS x JOIN {totals} ON s.id = x.id"
        label = switch(best, {str(k): self.dialect.literal(label) for k, label in enumerate(self.labels)})
        return f"WITH RECURSIVE {tables}\n{self._select(columns, label, values)}\nFROM {source}"

    def _select(self, columns: str, label: str, values: list[str]) -> str:
        outputs = [label, *values] if self.labels else values
        return f"SELECT {columns}, " + commas(f"{a} AS {b}" for a, b in zip(outputs, self.names, strict=True))

    def _output_names(self) -> list[str]:
        dialect = self.dialect
        if (width := len(self.model.schema.features) + len(self.labels) + 3) > dialect.max_columns:
            raise ValueError(f"{dialect.title} allows {dialect.max_columns} columns, and this model needs {width}.")
        names = [f"probability_{label}" for label in self.labels]
        # One rule for all engines: some cut a name at 63 bytes, and some ignore its case.
        if len({name.lower() for name in names}) < len(names) or any(len(name.encode()) > 63 for name in names):
            names = [f"probability_{k}" for k in range(len(names))]
        return [dialect.name(name) for name in ["prediction", *names]]

    def _cells(self) -> dict[str, str]:
        """The encoding of each column that the tree tests."""
        dialect, features = self.dialect, self.model.schema.features
        namesakes: dict[bytes, list[str]] = {}
        for feature in features:
            namesakes.setdefault(dialect.identity(feature.name), []).append(feature.name)
        cells = {}
        for i in np.unique(self.tree.feature):
            if len(names := namesakes[dialect.identity(features[i].name)]) > 1:
                raise ValueError(f"{dialect.title} cannot tell the columns {names[0]!r} and {names[1]!r} apart.")
            cells[f"x{i}"] = dialect.encode(features[i], f"t.{dialect.name(features[i].name)}")
        return cells or {"x0": "0"}

    def _answers(self, with_labels: bool) -> str:
        """A row for each node at which a row can end."""
        nodes = np.flatnonzero(~self.inner | (self.tree.fallback == NO_BRANCH))
        values = self.tree.value[nodes]
        columns = {"node": nodes.tolist(), **dict(zip(self.values, values.T.tolist(), strict=True))}
        if with_labels and self.labels:
            columns["label"] = self.model.decide(values).tolist()
        return self._constants("answers", list(columns), zip(*columns.values(), strict=True))

    def _edges(self) -> str:
        """From a blending node to each child, with its share; and from `~node`, which a step gives, to that node."""
        rows = list(zip(*(array.tolist() for array in blended_branches(self.tree)), strict=True))
        rows += [(~node, node, 1.0) for node in self.routing.outcomes]
        return self._constants("edges", ["node", "child", "ratio"], rows)

    def _constants(self, name: str, columns: list[str], rows: Iterable[tuple[object, ...]]) -> str:
        lines = ",\n".join(f"({commas(map(self.dialect.literal, row))})" for row in rows)
        hint = "" if self.engine == "sqlite" else "MATERIALIZED "  # which SQLite has known only since 3.35
        return f"{self.own}{name}({commas(columns)}) AS {hint}(VALUES\n{lines})"
