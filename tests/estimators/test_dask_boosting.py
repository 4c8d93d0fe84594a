"""Boosting a Dask table gives the local model's file, and leaves the cluster as it was."""

import os
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from cdtree import GradientBoostingClassifier, GradientBoostingRegressor
from cluster import left_on, local_cluster

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

N = 600
CUTS = (0, 0, 130, 131, 400, 400, N)
FEW = {"n_estimators": 3, "max_leaf_nodes": 6, "random_state": 0}
STOPPING = {"learning_rate": 0.9, "n_iter_no_change": 1, "max_leaf_nodes": 3, "random_state": 0}


@pytest.fixture(scope="module")
def client():
    with local_cluster() as client:
        yield client


def table(n=N):
    rng = np.random.default_rng(0)
    x, is_late = rng.normal(size=n), np.arange(n) >= 400
    level = np.digitize(x + rng.normal(size=n), [-1, 0, 1])
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, x),
            "text": pd.array(np.where(is_late & (x > 1), "late", np.array(["b", "a", None, "c"])[level]), "string"),
            "known": pd.Categorical.from_codes(level, ["z", "y", "x", "w", "unused"]),
            "ordered": pd.Categorical.from_codes(level - 1, ["low", "mid", "high"], ordered=True),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "flag": x > 0.3,
            "maybe": pd.Series(x > 0, dtype="boolean").mask(level == 1),
            "count": pd.Series(level, dtype="Int64").mask(~is_late),
            "late": np.where(is_late, x, np.nan).astype(np.float32),
            "whole_at_first": np.where(is_late, x, x.round()),
            "many": pd.array([f"k{k}" for k in (x * 20 + rng.normal(size=n) * 9).astype(int)], "string"),
        }
    )
    return X, pd.Series(np.exp(x / 2 + rng.normal(size=n) / 3) + level)


def divided(whole, cuts=CUTS):
    if whole is None:
        return None
    parts = [whole[start:stop] for start, stop in pairwise(cuts)]
    if isinstance(whole, np.ndarray):
        return da.from_array(whole, chunks=(tuple(map(len, parts)), *[2] * (whole.ndim - 1)))
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=whole[:0])


@pytest.fixture
def check(client, tmp_path):
    def file_of(fitted):
        fitted.save(tmp_path / "model.cdtree")
        return (tmp_path / "model.cdtree").read_bytes()

    def check(estimator, *given, whole=None, **options):
        found = clone(estimator).fit(*given, **options)
        whole = whole or [None if x is None else x.compute(scheduler="sync") for x in given]
        local = clone(estimator).fit(*whole, **options)
        assert found.model_.schema == local.model_.schema
        assert file_of(found) == file_of(local)
        np.testing.assert_array_equal(found.validation_loss_, local.validation_loss_)
        assert not left_on(client)

    return check


def weights():
    """The first partitions' are all zero."""
    rng = np.random.default_rng(1)
    return pd.Series(rng.random(N) * (rng.random(N) > 0.2) * (np.arange(N) > 130))


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"])
def test_each_loss(check, loss):
    X, y = table()
    given = X[["x", "many"]], y, weights() if loss in ("squared_error", "quantile", "gamma") else None
    check(GradientBoostingRegressor(loss=loss, **FEW), *(divided(x, (0, 100, 350, N)) for x in given))


@pytest.mark.parametrize("class_weight", [None, "balanced", {"rare": 0, "low": 2}])
def test_every_kind_of_column_and_a_class_in_one_partition(check, class_weight):
    X, y = table()
    labels = pd.Series(np.where(y > 2.5, "high", "low"), dtype="string").mask(y.index > 570, "rare")
    w = divided(weights()) if class_weight == "balanced" else None
    check(GradientBoostingClassifier(class_weight=class_weight, **FEW), divided(X), divided(labels), w)


def test_subsample_and_constraints(check):
    options = {"subsample": 0.6, "max_features": 0.5, "monotonic_cst": {"x": 1, "flag": -1}}
    check(GradientBoostingRegressor(**options, **FEW), *map(divided, table()))


@pytest.mark.parametrize(
    "estimator", [GradientBoostingClassifier(**STOPPING), GradientBoostingRegressor(loss="quantile", **STOPPING)]
)
def test_early_stopping(check, estimator):
    X, y = table()
    y = y > 2.5 if isinstance(estimator, GradientBoostingClassifier) else y
    check(estimator, *(divided(x, (0, 250, N)) for x in (X[["x", "many"]], y)))


def test_validation_rows_in_memory(check):
    X, y = table()
    check(GradientBoostingRegressor(**STOPPING), divided(X), divided(y), X_val=X[::3], y_val=y[::3] + 0.1)


def test_arrays(check):
    X, y = table()
    X = X[["x", "late", "whole_at_first", "flag"]].to_numpy(float)
    check(GradientBoostingClassifier(**FEW), divided(X), divided(y.to_numpy().astype(int) % 3))
    labels = np.where(y > 2, "yes", "no")
    check(GradientBoostingClassifier(categorical_features=[3], **FEW), divided(X.astype("f4")), divided(labels))


@pytest.mark.parametrize(
    "columns", [["x", "text", "known", "ordered", "date", "flag", "maybe", "count", "many"], ["many"]]
)
def test_filtered_parquet_files_with_unknown_categories(check, tmp_path, columns):
    """Dask joins small files, and more of them the fewer columns are read."""

    def chosen(frame):
        frame = frame[frame.row >= 200].astype({"text": "category", "many": "category"})
        return frame[columns], frame.y.round().astype("category")

    X, y = table()
    whole = X.assign(y=y, row=np.arange(N))
    dd.from_pandas(whole, 12).to_parquet(tmp_path / "rows")
    check(GradientBoostingClassifier(**FEW), *chosen(dd.read_parquet(tmp_path / "rows")), whole=chosen(whole))


@pytest.mark.parametrize(("n", "is_weighted"), [(1, False), (5, False), (5, True)])
def test_tiny_tables(check, n, is_weighted):
    X, y = table(n)
    given = X, y, pd.Series(np.arange(n) % 3) if is_weighted else None
    check(GradientBoostingRegressor(**FEW), *(divided(x, (0, n // 2, n)) for x in given))


BAD_INPUT = {
    "partitions, but y has 2": lambda X, y: (divided(X), divided(y, (0, 9, N))),
    "rows, but that of y": lambda X, y: (divided(X, (0, 8, N)), divided(y, (0, 9, N))),
    "y must be a Dask Series": lambda X, y: (divided(X), y),
    "sample_weight must be a Dask Series": lambda X, y: (divided(X), divided(y), y),
    "missing": lambda X, y: (divided(X), divided(y.round().mask(y.index == 500))),
    "weight is zero": lambda X, y: (divided(X), divided(y.round()), divided(y * 0)),
}


@pytest.mark.parametrize("message", BAD_INPUT)
@pytest.mark.parametrize("make", [GradientBoostingClassifier, GradientBoostingRegressor])
def test_bad_input(client, make, message):
    X, y = table()
    with pytest.raises(ValueError, match=message) as caught:
        make(**FEW).fit(*BAD_INPUT[message](X, y.round()))
    assert not left_on(client), caught  # whose traceback still has the fit's variables


def when(monkeypatch, stage, act):
    """Calls `act` once: just after some tasks of that stage are sent, or between two commands."""
    from cdtree._fit.boost.workers import Workers

    owner, name, nth = {
        "reading": (distributed.Client, "compute", 2),
        "binning": (distributed.Client, "map", 1),
        "placing": (distributed.Client, "who_has", 1),
        "starting": (distributed.Client, "submit", 2),
        "growing": (Workers, "_ask", 4),
    }[stage]
    original, calls = getattr(owner, name), []

    def counted(*arguments, **options):
        result = original(*arguments, **options)
        calls.append(None)
        if len(calls) == nth:
            act()
        return result

    monkeypatch.setattr(owner, name, counted)


@pytest.mark.parametrize("stage", ["reading", "binning", "growing"])
def test_an_interrupted_fit_leaves_only_the_users_data(client, monkeypatch, stage):
    X, y = table()
    frame = divided(X.assign(y=y)).persist()
    distributed.wait(frame)
    before = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        if stage == "growing":
            when(patch, stage, interrupt)
        else:
            when(patch, stage, lambda: patch.setattr(client, "gather", interrupt))
        with pytest.raises(KeyboardInterrupt) as caught:
            GradientBoostingRegressor(**FEW).fit(frame[list(X)], frame.y)
    assert not left_on(client, before), caught
    assert {future.status for future in distributed.futures_of(frame)} == {"finished"}
    assert frame.y.sum().compute() == pytest.approx(y.sum())
    client.cancel(frame)  # The traceback would keep it for the next test.


def test_a_persisted_partition_is_read_on_its_own_worker(client):
    from cdtree._fit.dask.reading import read_partitions

    X = da.random.default_rng(0).normal(size=(2_400_000, 4), chunks=(200_000, 4)).persist()
    distributed.wait(X)
    homes = client.who_has(X)
    parts = read_partitions(X, X[:, 0], None, False, None, None)
    assert parts.map(lambda _: distributed.get_worker().address) == [homes[X.name, i, 0][0] for i in range(12)]
    client.cancel(X)


def test_no_rows_reach_the_client(client, monkeypatch):
    X = da.random.default_rng(0).normal(size=(1_000_000, 2), chunks=(250_000, 2))
    gather, arrays = client.gather, []

    def collect(value):
        if isinstance(value, list | tuple):
            for item in value:
                collect(item)
        elif np.size(value) > 100:
            arrays.append(np.asarray(value))
        return value

    monkeypatch.setattr(client, "gather", lambda *arguments, **options: collect(gather(*arguments, **options)))
    GradientBoostingRegressor(**FEW).fit(X, X[:, 0])
    assert arrays
    assert all(x.ndim == 1 and len(x) < 125_000 and (np.diff(x) >= 0).all() for x in arrays)  # samples of one column


@pytest.mark.parametrize(
    ("stage", "is_restarted"),
    [
        ("reading", True),
        ("binning", True),
        ("placing", True),
        ("starting", True),
        ("growing", True),
        ("growing", False),
    ],
)
def test_a_lost_worker(client, check, monkeypatch, stage, is_restarted):
    client.wait_for_workers(2, timeout=60)
    nanny, killed = client.cluster.workers[0], []

    def kill():
        if not is_restarted:
            monkeypatch.setattr(nanny, "instantiate", lambda: nanny.close())
        killed.append(nanny.pid)
        os.kill(nanny.pid, 9)

    client.run(exec, "import cdtree._fit.boost.workers, cdtree._fit.dask.reading")
    when(monkeypatch, stage, kill)
    check(GradientBoostingRegressor(**FEW), *(divided(x, range(0, N + 1, 100)) for x in table()))
    assert killed
