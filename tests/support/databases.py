"""Runs exported SQL in each engine. PostgreSQL is the server that CDTREE_TEST_POSTGRES names, if any."""

import datetime as dt
import os
import sqlite3

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pytest

DIALECTS = ["sqlite", "duckdb", "postgresql"]
TYPES = {
    "float64": "float8",
    "float32": "float8",
    "integer": "bigint",
    "boolean": "boolean",
    "date": "date",
    "datetime": "timestamp",
    "datetime_utc": "timestamptz",
    "time": "time",
    "duration": "interval",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def column_type(feature):
    return TYPES.get(feature.kind) or ("bigint" if feature.levels and type(feature.levels[0]) is int else "text")


def for_sqlite(value):
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return str(value) if isinstance(value, (dt.date, dt.time)) else value


class Database:
    """A connection whose settings are unlike the defaults, and whose tables vanish with it."""

    def __init__(self, dialect):
        self.dialect = dialect
        if dialect == "sqlite":
            self.connection = sqlite3.connect(":memory:")
            return
        if dialect == "duckdb":
            self.connection = duckdb.connect()
        elif address := os.environ.get("CDTREE_TEST_POSTGRES"):
            self.connection = psycopg.connect(address, cursor_factory=psycopg.RawCursor)
            self.execute("SET standard_conforming_strings = off; SET jit = off")
        else:
            pytest.skip("CDTREE_TEST_POSTGRES is not set")
        self.execute("SET TIME ZONE 'Asia/Kathmandu'")

    def __del__(self):
        if hasattr(self, "connection"):
            self.connection.close()

    def execute(self, sql):
        return self.connection.execute(sql)

    def create(self, table, types, rows):
        self.execute(f"CREATE TEMP TABLE {quoted(table)} ({', '.join(f'{quoted(n)} {t}' for n, t in types.items())})")
        rows = [[v.item() if isinstance(v := row[name], np.generic) else v for name in types] for row in rows]
        if self.dialect == "sqlite":
            insert = f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(types))})"
            self.connection.executemany(insert, [list(map(for_sqlite, row)) for row in rows])
        elif self.dialect == "duckdb":
            columns = {f"c{i}": list(column) for i, column in enumerate(zip(*rows, strict=True))}
            self.connection.from_arrow(pa.table(columns)).insert_into(quoted(table))
        else:
            with self.connection.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def query(self, sql):
        """The names of the result's columns, and the columns."""
        if self.dialect == "duckdb":  # its Python values for zoned timestamps need one more package
            result = self.connection.sql(sql).to_arrow_table()
            return result.column_names, [column.to_pylist() for column in result.columns]
        cursor = self.execute(sql)
        return [column[0] for column in cursor.description], list(zip(*cursor.fetchall(), strict=True))

    def check(self, fitted, rows, types=None, table="rows"):
        """Asserts that the query gives the library's answer for each row, and returns the added columns' names."""
        types = {"row": "int"} | {f.name: column_type(f) for f in fitted.model_.schema.features} | (types or {})
        self.create(table, types, [row | {"row": i} for i, row in enumerate(rows)])
        names, columns = self.query(fitted.to_sql(table, self.dialect))
        assert names[: len(types)] == self.query(f"SELECT * FROM {quoted(table)} LIMIT 0")[0]
        order = list(columns[0])
        assert sorted(order) == list(range(len(rows)))
        prediction, *probabilities = columns[len(types) :]
        assert list(prediction) == fitted.predict(rows)[order].tolist()
        if fitted.model_.classes_ is None:
            assert not probabilities
        else:
            expected = fitted.predict_proba(rows)[order]
            np.testing.assert_allclose(np.transpose(probabilities), expected, rtol=0, atol=1e-12)
        return names[len(types) :]
