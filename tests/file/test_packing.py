"""The packed form of trees: it loses nothing, is small, and cannot demand much memory."""

import pickle
import tracemalloc

import numpy as np
import pytest

import cdtree
import zoo
from cdtree._core.base.bit_columns import ColumnReader, pack
from cdtree._file import FREE_NUMBERS, NUMBERS_PER_BYTE, SLACK, unpacking
from cdtree._file.reader import from_bytes
from cdtree._file.writer import to_bytes
from cdtree._model.model import as_model
from cdtree._tree.tree import Tree
from damage import header_of, sealed, with_header


def bits(trees):
    return [[None if a is None else (a.dtype, a.shape, a.tobytes()) for a in tree] for tree in trees]


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("signed", [False, True])
def test_columns_of_any_width_come_back(signed):
    rng = np.random.default_rng(0)
    columns = []
    for width in range(65):
        for n in (0, 1, 7, 300):
            widths = np.where(rng.random(n) < rng.choice([0, 0.05, 0.5]), rng.integers(65, size=n), width)
            items = [int.from_bytes(rng.bytes(8)) >> 64 - int(w) for w in widths]
            columns.append(np.array(items, np.uint64).view(np.int64) * (rng.choice([-1, 1], n) if signed else 1))
    reader = ColumnReader(b"".join(pack(column, signed) for column in columns) + bytes(SLACK))
    for column in columns:
        np.testing.assert_array_equal(reader.read(len(column), signed), column, strict=True)
    with pytest.raises(IndexError):
        reader.read(1)


def test_a_column_that_is_read_into_a_used_array_keeps_nothing_of_it():
    columns = [[0] * 50, [0] * 49 + [2**40], list(range(-20, 20))]
    reader = ColumnReader(b"".join(pack(column, True) for column in columns * 2) + bytes(SLACK))
    room = np.full(50, -1, np.int64)
    for column in columns:
        assert reader.read(len(column), True, room).tolist() == column
    with pytest.raises(IndexError, match="no room"):
        reader.read(50, True, room[1:])


@pytest.mark.parametrize("name", zoo.NAMES)
def test_numbers_that_no_estimate_foresees_keep_their_bits(name):
    rng, model = np.random.default_rng(0), zoo.case(name)[0].model_
    tree = model.trees[0]
    odd = [0.0, -0.0, 5e-324, 1e-200, 0.1, 3.0, 1e308]
    changes = {
        "impurity": rng.choice([*odd, np.inf], tree.impurity.shape),
        "gain": rng.choice(odd, tree.gain.shape),
        "n_rows": rng.choice([0, 1, 2**31 - 1], tree.n_rows.shape),
        "threshold": np.where(np.diff(tree.level_start) > 0, -np.nan, tree.threshold),
    }
    if model.classes_ is None:
        changes["value"] = rng.choice(odd, tree.value.shape) * rng.choice([-1, 1], tree.value.shape)
    else:
        changes["observed"] = rng.choice(odd, tree.value.shape)
    for trees in ([tree], [tree._replace(**changes)] * 2):
        saved = cdtree.Model(model.schema, trees, model.classes_)
        assert bits(reloaded(saved).trees) == bits(saved.trees)


@pytest.mark.parametrize("name", zoo.FORESTS)
def test_a_loaded_forest_explains_as_the_saved_one_does(name):
    model, rows = zoo.forest(name)
    loaded = reloaded(model)
    assert [str(loaded.explain(row)) for row in rows[:10]] == [str(model.explain(row)) for row in rows[:10]]
    assert bits(loaded.trees) == bits(model.trees)
    assert not any(array.flags.writeable for array in loaded.trees[0] if array is not None)


def test_a_loaded_forest_predicts_without_unpacking_its_trees_again(monkeypatch):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    fitted = cdtree.RandomForestRegressor(5, random_state=0).fit(X, X.sum(axis=1))
    loaded = reloaded(fitted.model_)
    monkeypatch.delattr(unpacking, "_unpack")
    assert loaded.predict(X).tolist() == fitted.predict(X).tolist() == list(map(loaded.predict_one, X))
    assert loaded.apply(X).tolist() == fitted.apply(X).tolist()


@pytest.mark.parametrize("n_levels", [2, 47, 48, 49, 64, 65, 700, 5000])
@pytest.mark.parametrize("otherwise", [-1, 0, 1])
def test_a_set_of_levels_of_any_size_directs_every_level(n_levels, otherwise):
    rng = np.random.default_rng(n_levels)
    levels = np.union1d(rng.integers(n_levels, size=3), [n_levels - 1])
    branches, numbers = rng.integers(2, size=len(levels)), [2, 1, 1]
    nodes = ([1, 0, 0], [2, 0, 0], [1, -1, -1], numbers, numbers, numbers, [[9], [0], [1]], [0, 1, 1, 1])
    tree = Tree(*nodes, [0], [0], [otherwise], [0], [0, len(levels)], levels, branches)
    names = tuple(f"c{level}" for level in range(n_levels))
    schema = cdtree.Schema((cdtree.Feature("x0", "category", names),), False)
    expected = np.full(n_levels + 1, abs(otherwise))
    expected[levels], expected[-1] = branches, 1
    rows = [[name] for name in (*names, None)]
    for n_trees in (1, 2):
        model = reloaded(cdtree.Model(schema, [tree] * n_trees, None))
        assert model.predict(rows).tolist() == list(map(model.predict_one, rows)) == expected.tolist()


@pytest.mark.parametrize(("n_classes", "share"), [(2, 1 / 5), (100, 1 / 50)])
def test_a_forests_file_is_a_small_share_of_its_arrays(n_classes, share):
    rng = np.random.default_rng(0)
    fitted = cdtree.RandomForestClassifier(5, random_state=0).fit(
        rng.normal(size=(1000, 5)), np.arange(1000) % n_classes
    )
    n_bytes = sum(array.nbytes for tree in fitted.model_.trees for array in tree if array is not None)
    assert len(to_bytes(fitted.model_._data)) < share * n_bytes


def test_trees_that_pack_too_well_are_padded_and_are_refused_without_the_padding():
    model = cdtree.DecisionTreeClassifier().fit(np.arange(1000)[:, None], np.arange(1000)).model_
    data = to_bytes(model._data)
    assert bits(as_model(from_bytes(data)).trees) == bits(model.trees)
    unpadded = data[:-4].rstrip(b"\0") + bytes(100)
    assert len(unpadded) < len(data)
    with pytest.raises(ValueError, match="too large for a file of its size"):
        from_bytes(sealed(unpadded))


@pytest.mark.parametrize("size", [10**3, 10**4, 10**5, 10**7, 2**31 - 2, 10**30])
@pytest.mark.parametrize("key", ["nodes", "tests", "levels", "width", "dictionaries"])
def test_a_small_file_cannot_demand_much_memory(key, size):
    """One zero byte is a column of any length, so only the limit on declared sizes stands in the way."""
    data = to_bytes(zoo.case("leaf-regression")[0].model_._data)
    header = header_of(data)
    (header if key in header else header["trees"][0])[key] = [size] * 6 if key == "dictionaries" else size
    data = sealed(with_header(data, header) + bytes(50))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="damaged"):
            from_bytes(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * 8 * (FREE_NUMBERS + NUMBERS_PER_BYTE * len(data))
