"""How each engine works out values row by row, in steps, beside the table's own columns.

The first step holds the cells. The table is read once and needs no key, and the result has none of the steps' columns.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from cdtree._export.sql.dialects import are_numbers, fit_doubles
from cdtree._export.sql.syntax import MAX_ARGUMENTS, chunks, commas, indent, named, select

if TYPE_CHECKING:
    from cdtree._tree.schema import Feature

# How a row travels as one value, and how it is opened again.
ROW = {
    "duckdb": ("struct_pack(*COLUMNS(*))", "UNNEST({})"),
    "postgresql": ("COALESCE(t.*)", "({}).*"),
    "spark": ("struct(t.*)", "{}.*"),
    "bigquery": ("(SELECT AS STRUCT t.*)", "{}.*"),
}
# These engines join each step to the table, so a cell needs its step's name to be told from the table's column.
JOINS = {"mysql": "CROSS JOIN JSON_TABLE", "snowflake": ", LATERAL", "tsql": "CROSS APPLY"}


class Step(NamedTuple):
    columns: dict[str, str]  # each new column's expression
    kept: tuple[str, ...] = ()  # the earlier columns that later steps need


class Plan(NamedTuple):
    table: str
    own: str  # begins the query's own names
    features: list[Feature]  # of the cells
    steps: list[Step]  # after the cells, they hold doubles
    outputs: dict[str, str]  # expressions over the last step


class Layout(NamedTuple):
    tables: list[str]  # for WITH
    star: str  # the table's own columns
    outputs: list[str]
    source: str  # for FROM


def lay_out(engine: str, plan: Plan) -> Layout:
    if engine in JOINS:
        return _joined(engine, plan)
    if engine == "sqlite":
        return _in_subqueries(plan)
    results = named({plan.own + name: value for name, value in plan.outputs.items()})
    outputs = [f"x.{plan.own}{name}" for name in plan.outputs]
    if engine == "postgresql":
        # OFFSET keeps a planner from copying a subquery's expressions to every place that uses them.
        body = _correlated(plan, results, "\nOFFSET 0")
        return Layout([], "t.*", outputs, f"{plan.table}\nCROSS JOIN LATERAL ({indent(body)}\n  OFFSET 0\n) AS x")
    (packed, opened), row = ROW[engine], f"{plan.own}row"
    tables, source = [], plan.table
    for i, items in enumerate([*map(_items, plan.steps), results]):
        body = f"{select([row if i else f'{packed} AS {row}', *items])}\nFROM {source}"
        source = _step_name(plan, i)
        tables.append(f"{source} AS ({indent(body)}\n)")
    return Layout(tables, opened.format(f"x.{row}"), outputs, f"{source} AS x")


def _items(step: Step) -> list[str]:
    return [*step.kept, *named(step.columns)]


def _step_name(plan: Plan, i: int) -> str:
    return f"{plan.own}step_{i}" if i else f"{plan.own}cells"


def _correlated(plan: Plan, results: list[str], fence: str) -> str:
    """A subquery of one row."""
    tables, source = [], ""
    for i, step in enumerate(plan.steps):
        tables.append(f"{_step_name(plan, i)} AS ({indent(select(_items(step)) + source + fence)}\n)")
        source = f"\nFROM {_step_name(plan, i)}"
    return f"WITH {commas(tables)}\n{select(results)}{source}"


def _in_subqueries(plan: Plan) -> Layout:
    """SQLite has no lateral join, and a subquery gives one value."""

    def value_of(expression: str) -> str:
        return "(" + indent(_correlated(plan, [expression], "\nLIMIT 1 OFFSET 0")) + "\n)"

    outputs = list(plan.outputs.values())
    if len(plan.steps) == 1 or len(outputs) == 1:
        return Layout([], "t.*", list(map(value_of, outputs)), plan.table)
    packed, unpacked = through_json(outputs)
    return Layout([], "t.*", unpacked, f"{plan.table}, json_each({value_of(packed)}) AS j")


def through_json(values: list[str]) -> tuple[str, list[str]]:
    """Several values as one for SQLite's `json_each(...) AS j`, and each as it is read back, to 15 digits."""
    groups = commas(f"json_array({commas(some)})" for some in chunks(values))
    places = (divmod(i, MAX_ARGUMENTS) for i in range(len(values)))
    return f"json_array(json_array({groups}))", [f"json_extract(j.value, '$[{i}][{j}]')" for i, j in places]


def _joined(engine: str, plan: Plan) -> Layout:
    source = plan.table
    for i, (columns, _) in enumerate(plan.steps):
        if not columns:
            continue
        if engine == "mysql":  # MariaDB's only lateral join
            types = [_mysql_type(feature) for feature in plan.features] if i == 0 else ["DOUBLE"] * len(columns)
            values = [
                f"CONVERT({value} USING utf8mb4)" if sql_type == "LONGBLOB" else value
                for value, sql_type in zip(columns.values(), types, strict=True)
            ]
            paths = [f"{name} {types[k]} PATH '$[{k}]'" for k, name in enumerate(columns)]
            array, declared = (indent(",\n".join(items)) for items in (values, paths))
            body = f"JSON_ARRAY({array}\n), '$' COLUMNS ({declared}\n)"
        else:
            body = select(named(columns))
        source += f"\n{JOINS[engine]} ({indent(body)}\n) AS {_step_name(plan, i) if i else 'x'}"
    return Layout([], "t.*", list(plan.outputs.values()), source)


def _mysql_type(feature: Feature) -> str:
    if not feature.is_categorical:
        return {"time": "TIME(6)"}.get(feature.kind, "DATETIME(6)" if feature.kind.startswith("date") else "DOUBLE")
    if are_numbers(feature):
        return "DOUBLE" if fit_doubles(feature) else "DECIMAL(65)"
    return "INT" if feature.kind == "boolean" else "LONGBLOB"  # which has no collation, and keeps trailing spaces
