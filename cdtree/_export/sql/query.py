"""A model as one SELECT: read the cells under the user's names, and test them in CASE expressions.

Where a single tree blends branches, a recursive query shares the row among nodes, and sums their answers.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cdtree._base.caching import importing
from cdtree._export.jumps import blended_branches
from cdtree._export.sql.conditions import Conditions
from cdtree._export.sql.dialects import Dialect, DuckDB, PostgreSQL, SQLite
from cdtree._export.sql.layouts import JOINS, ROW, Layout, Plan, Step, lay_out, through_json
from cdtree._export.sql.routing import Routing, blends
from cdtree._export.sql.scores import Scores, first_reaching, least_merit, merits_of
from cdtree._export.sql.syntax import BREAK, case, commas, indent, named, select, switch
from cdtree._tree.rule_list import rule_conditions, rule_values
from cdtree._tree.tree import NO_BRANCH

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from numpy.typing import NDArray

    from cdtree._tree.data import ModelData

BUILT_IN = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
ENGINES = (*BUILT_IN, "mysql", "spark", "snowflake", "bigquery", "tsql")
JIT_ADVICE = "/* Run with jit = off: compiling a large tree takes far longer than running it. */\n"
# The limits of a model that is written out once for each of its scores.
MAX_TREES = 1000
MAX_VALUES = 50_000
MAX_BLEND_DEPTH = 50


def to_sql(model: ModelData, table: str | tuple[str, ...], dialect: str, node_column: str | None = None) -> str:
    if not isinstance(dialect, str) or dialect not in ENGINES:
        raise ValueError(f"dialect must be one of {commas(map(repr, ENGINES))}, not {dialect!r}.")
    parts = (table,) if isinstance(table, str) else table
    if not (isinstance(parts, tuple) and parts and all(isinstance(part, str) for part in parts)):
        raise TypeError(f"table must be a name, or a tuple of the parts of a qualified name, not {table!r}.")
    if not isinstance(node_column, str | None):
        raise TypeError(f"node_column must be a name or None, not {node_column!r}.")
    query = Query(model, parts, dialect, node_column)
    sql = query.write().replace(BREAK, "\n")
    if (length := len(sql.encode())) > query.dialect.max_length:
        raise query.too_large(f"its query has {length:,} bytes", query.dialect.max_length)
    return JIT_ADVICE + sql if dialect == "postgresql" else sql


def find_dialect(engine: str) -> Dialect:
    if engine in BUILT_IN:
        return BUILT_IN[engine]
    with importing:
        from cdtree._export.sql.warehouses import WAREHOUSES

    return WAREHOUSES[engine]


class Query:
    def __init__(self, model: ModelData, table: tuple[str, ...], engine: str, node_column: str | None) -> None:
        self.model, self.engine, self.dialect = model, engine, find_dialect(engine)
        dialect, features = self.dialect, model.schema.features
        self.table = ".".join(map(dialect.name, table)) + " AS t"
        # The query's own names must not hide the user's.
        self.own = "cdtree_"
        while any(name.lower().startswith(self.own) for name in [table[-1], *(f.name for f in features)]):
            self.own = "x" + self.own
        self.labels = [] if model.classes is None else model.classes.tolist()
        self.with_node = node_column is not None
        self.is_plain = model.is_rule_list or (model.is_one_tree and not blends(model.tree))
        self.is_recursive = model.is_one_tree and not self.is_plain and dialect.is_recursive
        self._check_size()
        self.names = self._output_names(node_column)
        self._check_namesakes()
        tested = np.flatnonzero(model.is_required)
        # A recursive query has the cells beside columns of its own.
        cells = {features[i]: f"x{i}" if self.is_recursive else dialect.name(features[i].name) for i in tested}
        conditions = Conditions(dialect, {feature: "x." * (engine in JOINS) + cell for feature, cell in cells.items()})
        self.features, self.conditions = list(cells), conditions
        self.cells = {cell: conditions.read(feature) for feature, cell in cells.items()}
        if not cells and engine not in JOINS:
            self.cells = {f"{self.own}nothing": "0"}
        self.routings = [Routing(tree, features, conditions) for tree in model.trees]

    def write(self) -> str:
        layout = self._plain() if self.is_plain else self._recursive() if self.is_recursive else self._summed()
        recursive = "RECURSIVE " * self.is_recursive
        opening = f"WITH {recursive}{commas(layout.tables)}\n" if layout.tables else ""
        outputs = named(dict(zip(self.names, layout.outputs, strict=True)))
        return f"{opening}{select([layout.star, *outputs])}\nFROM {layout.source}"

    def too_large(self, fact: str, limit: float) -> ValueError:
        return ValueError(
            f"This model is too large for {self.dialect.title}: {fact}, and the limit is {limit:,}. "
            "Fit fewer or smaller trees, or use to_onnx()."
        )

    def _lay_out(self, outputs: dict[str, str], steps: Iterable[Step] = ()) -> Layout:
        return lay_out(self.engine, Plan(self.table, self.own, self.features, [Step(self.cells), *steps], outputs))

    def _plain(self) -> Layout:
        """Each row ends at one node, or is decided by one rule."""
        literal, (ends, values) = self.dialect.literal, self._ends()
        descend = self._first_rule if self.model.is_rule_list else self.routings[0].descend
        answers = dict(zip(ends.tolist(), self.model.decide(values).tolist(), strict=True))
        outputs = {"prediction": descend(lambda end: literal(answers[end]))}
        is_looked_up = bool(self.labels) and self.dialect.is_recursive
        if self.labels and not is_looked_up:
            for k, column in enumerate(values.T.tolist()):
                outputs[f"probability_{k}"] = descend(dict(zip(answers, map(literal, column), strict=True)).__getitem__)
        if is_looked_up or self.with_node:
            outputs["node"] = descend(str)
        layout = self._lay_out(outputs)
        if not is_looked_up:
            return layout
        prediction, node = layout.outputs
        if self.engine == "duckdb":  # where a join would shuffle the rows
            shares = [dict(zip(answers, map(literal, column), strict=True)) for column in values.T.tolist()]
            lists = [commas(share.get(end, "NULL") for end in range(ends[-1] + 1)) for share in shares]
            looked_up = [f"[{items}][{node} + 1]" for items in lists]
            return layout._replace(outputs=[prediction, *looked_up, *[node] * self.with_node])
        return Layout(
            [*layout.tables, self._answers()],
            layout.star,
            [prediction, *(f"a.{value}" for value in self._values()), *["a.node"] * self.with_node],
            f"{layout.source}\nLEFT JOIN {self.own}answers AS a ON a.node = {node}",
        )

    def _first_rule(self, result: Callable[[int], str]) -> str:
        rules = [rule_conditions(tree, self.model.schema.features).values() for tree in self.model.trees]
        return case([(" AND ".join(map(self.conditions.write, rule)), result(i)) for i, rule in enumerate(rules)])

    def _ends(self) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The nodes at which a row can end, or the rules of a list; and their values."""
        if self.model.is_rule_list:
            return np.arange(self.model.n_trees), rule_values(self.model.trees)
        tree = self.model.tree
        nodes = np.flatnonzero((tree.n_children == 0) | (tree.fallback == NO_BRANCH))
        return nodes, tree.value[nodes]

    def _summed(self) -> Layout:
        scores = Scores(self.model, self.dialect, self.own)
        values = scores.add_trees(self.routings, tuple(self.cells))
        if not self.labels:
            return self._lay_out({"prediction": values[0]}, scores.steps)
        best, shares = scores.choose(values)
        layout = self._lay_out({"class": best, **dict(zip(self._values(), shares, strict=True))}, scores.steps)
        return layout._replace(outputs=[self._label(layout.outputs[0]), *layout.outputs[1:]])

    def _recursive(self) -> Layout:
        """Each row is shared among the nodes at which it ends."""
        own, cells, (routing,), dialect = self.own, commas(self.cells), self.routings, self.dialect
        encoded = commas(named(self.cells))
        constants = [self._answers(), self._edges()]
        join = "CROSS JOIN" if self.engine == "sqlite" else "JOIN"  # which fixes SQLite's order of loops
        walk = (
            f"{own}walk(id, node, share, {cells}) AS (\n"
            f"SELECT id, {routing.descend()}, {dialect.double(1.0)}, {cells} FROM {own}cells\n"
            f"UNION ALL SELECT w.id, {routing.step('e.child')}, w.share * e.ratio, {cells}\n"
            f"FROM {own}walk AS w {join} {own}edges AS e ON e.node = w.node)"
        )
        parts = [f"w.share * a.{value} AS {value}" for value in self._values()]
        totals = [f"sum({value}) AS {value}" for value in self._values()]
        if self.with_node:
            parts.append("a.node, row_number() OVER (PARTITION BY w.id ORDER BY w.share DESC, a.turn) AS place")
            totals.append("max(CASE WHEN place = 1 THEN node END) AS node")
        ends = f"SELECT w.id, {commas(parts)}\nFROM {own}walk AS w {join} {own}answers AS a ON a.node = w.node"
        values = [f"s.{value}" for value in self._values()]
        merits = merits_of(self.model, dialect, values)
        bar = least_merit(dialect, merits)
        sums = f"(SELECT s.*, {bar} AS bar FROM (SELECT id, {commas(totals)} FROM ({ends}) AS s GROUP BY id) AS s) AS s"
        outputs = [first_reaching(merits, "s.bar"), *values]
        outputs += ["s.node"] * self.with_node
        if self.engine == "sqlite":
            packed, outputs = through_json(outputs)
            tables = [*constants, f"{own}cells AS (SELECT 0 AS id, {encoded} LIMIT 1 OFFSET 0)", walk]
            star, source = "t.*", f"{self.table}, json_each((SELECT {packed} FROM {sums})) AS j"
        else:
            packed, opened = ROW[self.engine]
            rows = f"SELECT row_number() OVER () AS id, {packed} AS source, {encoded} FROM {self.table}"
            tables = [*constants, f"{own}cells AS MATERIALIZED ({rows})", walk]
            star, source = opened.format("x.source"), f"{own}cells AS x JOIN {sums} ON s.id = x.id"
        return Layout(tables, star, [self._label(outputs[0]), *outputs[1:]] if self.labels else outputs[1:], source)

    def _label(self, position: str) -> str:
        return switch(position, {str(k): self.dialect.literal(label) for k, label in enumerate(self.labels)})

    def _values(self) -> list[str]:
        return [f"probability_{k}" for k in range(len(self.labels))] or ["prediction"]

    def _check_size(self) -> None:
        model, dialect = self.model, self.dialect
        is_in_steps = not (self.is_plain or self.is_recursive)
        if self.with_node and is_in_steps:
            which = f"a tree that blends in {dialect.title}" if model.is_one_tree else "a forest or a boosted model"
            raise ValueError(f"node_column cannot be given for {which}.")
        n_features, n_classes = len(model.schema.features), len(self.labels)
        width = max(n_features + n_classes, 2 * n_classes * is_in_steps) + 3
        if width > dialect.max_columns:
            raise ValueError(f"{dialect.title} allows {dialect.max_columns} columns, and this model needs {width}.")
        if model.is_one_tree and dialect.is_recursive:
            return
        if (n_trees := -(-len(model.trees) * model.tree_width // model.n_scores)) > MAX_TREES:
            raise self.too_large(f"it adds {n_trees:,} trees into one score", MAX_TREES)
        n_values = sum(int(np.count_nonzero(tree.n_children == 0)) for tree in model.trees) * model.tree_width
        if n_values > MAX_VALUES:
            raise self.too_large(f"its leaves hold {n_values:,} values", MAX_VALUES)
        if (depth := max((int(t.depths().max()) for t in model.trees if blends(t)), default=0)) > MAX_BLEND_DEPTH:
            raise self.too_large(f"a tree that blends has depth {depth:,}", MAX_BLEND_DEPTH)

    def _output_names(self, node_column: str | None) -> list[str]:
        names = [f"probability_{label}" for label in self.labels]
        # Some engines ignore the case of a name.
        if len({name.lower() for name in names}) < len(names) or not all(map(self.dialect.can_name, names)):
            names = self._values()
        names = ["prediction", *names]
        if node_column is not None:
            if node_column.lower() in map(str.lower, names):
                raise ValueError(f"node_column cannot be {node_column!r}, because the result has that column already.")
            names.append(node_column)
        return list(map(self.dialect.name, names))

    def _check_namesakes(self) -> None:
        dialect, features = self.dialect, self.model.schema.features
        namesakes: dict[bytes, list[str]] = {}
        for feature in features:
            namesakes.setdefault(dialect.identity(feature.name), []).append(feature.name)
        for i in np.flatnonzero(self.model.is_required):
            if len(names := namesakes[dialect.identity(features[i].name)]) > 1:
                raise ValueError(f"{dialect.title} cannot tell the columns {names[0]!r} and {names[1]!r} apart.")

    def _answers(self) -> str:
        """A row for each node at which a row can end."""
        nodes, values = self._ends()
        columns = {"node": nodes.tolist(), **dict(zip(self._values(), values.T.tolist(), strict=True))}
        if self.with_node and self.is_recursive:
            # Of equal shares, `apply` gives the one that a breadth-first walk meets first.
            tree, order = self.model.tree, [0]
            for node in order:
                order += range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
            columns["turn"] = np.argsort(order)[nodes].tolist()
        return self._constants("answers", list(columns), zip(*columns.values(), strict=True))

    def _edges(self) -> str:
        """From a blending node to each child, with its share; and from `~node`, which a step gives, to that node."""
        rows = list(zip(*(array.tolist() for array in blended_branches(self.model.tree)), strict=True))
        rows += [(~node, node, 1.0) for node in self.routings[0].outcomes]
        return self._constants("edges", ["node", "child", "ratio"], rows)

    def _constants(self, name: str, columns: list[str], rows: Iterable[tuple[object, ...]]) -> str:
        lines = indent(",\n".join(f"({commas(map(self.dialect.literal, row))})" for row in rows))
        hint = "" if self.engine == "sqlite" else "MATERIALIZED "  # which SQLite has known only since 3.35
        return f"{self.own}{name}({commas(columns)}) AS {hint}(VALUES{lines}\n)"
