"""Runs exported SQL in each engine. CDTREE_TEST_POSTGRES and CDTREE_TEST_MARIADB name the servers, if there are any,
and CDTREE_TEST_SPARK=1 starts a local Spark."""

import datetime as dt
import functools
import os
import sqlite3

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pymysql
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

    quoted = staticmethod(quoted)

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

    def check(self, fitted, rows, types=None, table="rows", node_column=None):
        """Asserts that the query gives the library's answer for each row, and returns the added columns' names."""
        model = getattr(fitted, "model_", fitted)
        types = {"row": "int"} | {f.name: column_type(f) for f in model.schema.features} | (types or {})
        self.create(table, types, [row | {"row": i} for i, row in enumerate(rows)])
        names, columns = self.query(fitted.to_sql(table, self.dialect, node_column))
        assert names[: len(types)] == self.query(f"SELECT * FROM {self.quoted(table)} LIMIT 0")[0]
        order = list(columns[0])
        assert sorted(order) == list(range(len(rows)))
        if node_column:
            assert list(columns.pop()) == fitted.apply(rows)[order].tolist()
        prediction, *probabilities = columns[len(types) :]
        if model._data.rule.link == "exp":  # engines have their own exponential function
            np.testing.assert_allclose(prediction, fitted.predict(rows)[order], rtol=1e-15)
        else:
            assert list(prediction) == fitted.predict(rows)[order].tolist()
        if model.classes_ is None:
            assert not probabilities
        else:
            expected = fitted.predict_proba(rows)[order]
            np.testing.assert_allclose(np.transpose(probabilities), expected, rtol=0, atol=1e-12)
        return names[len(types) :]


def backticked(name):
    return "`" + name.replace("`", "``") + "`"


def for_warehouse(value):
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, dt.timedelta):
        return value // dt.timedelta(microseconds=1)
    return str(value) if isinstance(value, dt.time) else value


class MariaDB(Database):
    """Its collation ignores case and trailing spaces. It has no NaN."""

    dialect, quoted = "mysql", staticmethod(backticked)
    zone = dt.timezone(dt.timedelta(hours=5, minutes=45))

    def __init__(self):
        if not (socket := os.environ.get("CDTREE_TEST_MARIADB")):
            pytest.skip("CDTREE_TEST_MARIADB is not set")
        self.connection = pymysql.connect(unix_socket=socket, user="root")
        self.execute("CREATE DATABASE IF NOT EXISTS cdtree_test COLLATE utf8mb4_general_ci")
        self.execute("USE cdtree_test")
        self.execute("SET time_zone = '+05:45'")

    def __del__(self):
        if hasattr(self, "connection") and self.connection.open:
            self.connection.close()

    def execute(self, sql):
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def create(self, table, types, rows):
        own = {"timestamp": "datetime(6)", "timestamptz": "timestamp(6) NULL", "time": "time(6)", "interval": "bigint"}
        columns = ", ".join(f"{backticked(name)} {own.get(kind, kind)}" for name, kind in types.items())
        self.execute(f"CREATE TEMPORARY TABLE {backticked(table)} ({columns})")
        values = ", ".join(f"({', '.join(self._literal(row[name]) for name in types)})" for row in rows)
        self.execute(f"INSERT INTO {backticked(table)} VALUES {values}")

    def _literal(self, value):
        if getattr(value, "tzinfo", None):
            value = value.astimezone(self.zone)
        return self.connection.escape(for_warehouse(value))


@functools.cache
def spark_session():
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "Asia/Kathmandu",
    }
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


class Spark(Database):
    dialect, quoted = "spark", staticmethod(backticked)

    def __init__(self):
        if not os.environ.get("CDTREE_TEST_SPARK"):
            pytest.skip("CDTREE_TEST_SPARK is not set")
        self.session = spark_session()

    def create(self, table, types, rows):
        own = {"float8": "double", "float4": "float", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"}
        own |= {"time": "string", "interval": "bigint", "text": "string"}
        schema = ", ".join(f"{backticked(name)} {own.get(kind, kind)}" for name, kind in types.items())
        values = [[for_warehouse(row[name]) for name in types] for row in rows]
        self.session.createDataFrame(values, schema).createOrReplaceTempView(backticked(table))

    def query(self, sql):
        frame = self.session.sql(sql)
        return frame.columns, list(zip(*frame.collect(), strict=True))


def connect(dialect):
    return {"mysql": MariaDB, "spark": Spark}.get(dialect, functools.partial(Database, dialect))()
