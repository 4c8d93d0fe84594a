"""Saving and loading."""

import datetime as dt
import os
import pickle
import pickletools
import shutil
import struct
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cdtree
import zoo
from cdtree._file import MAGIC, VERSION
from cdtree._file.writer import save
from cdtree._tree.data import ModelData
from processes import linux_only, posix_only, run_python

HERE = Path(__file__).parent
DIGESTS = {"weighted": 3711792096, "forest": 1178645112, "boosted": 1253221610}  # of the arrays that were saved


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cdtree"


@pytest.mark.parametrize("name", zoo.NAMES)
def test_a_loaded_model_is_whole(name, path):
    fitted, rows = zoo.case(name)
    fitted.save(path)
    model = cdtree.load(path)
    assert model.schema == fitted.model_.schema
    for ours, theirs in zip(model.trees[0], fitted.model_.trees[0], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    np.testing.assert_array_equal(model.predict(rows), fitted.predict(rows), strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([b"\xff", b"a"]),
        np.array(["a" * 300, "\ud800"], object),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([3, -4], np.float32),
        np.array([False, True]),
        [10**30, 1],
    ],
)
def test_classes_keep_their_values_and_type(labels, path):
    fitted = cdtree.DecisionTreeClassifier().fit([[0], [1]], labels)
    fitted.save(path)
    np.testing.assert_array_equal(cdtree.load(path).classes_, fitted.classes_, strict=True)


@pytest.mark.parametrize("name", ["learn", "c45", "learn-regression"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_file_holds_several_trees_and_outputs(name, n_outputs, path):
    model, rows = zoo.forest(name)
    model = zoo.with_two_outputs(model) if n_outputs == 2 else model
    model.save(path)
    for loaded in (cdtree.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(loaded.trees, model.trees)
        np.testing.assert_equal(loaded.classes_, model.classes_)
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)


@pytest.mark.parametrize("name", zoo.SUMS)
def test_a_file_holds_a_sum_of_trees(name, path):
    model, rows = zoo.summed(name)
    model.save(path)
    for loaded in (cdtree.load(path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(loaded.trees, model.trees)
        assert loaded._data.rule == model._data.rule
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)


@pytest.mark.parametrize(
    "change", [{"link": "probit"}, {"link": "exp"}, {"offset": ()}, {"offset": (0.0, 0.0)}, {"offset": (np.inf,)}]
)
def test_a_files_output_rule_must_suit_its_model(change, path):
    data = zoo.summed("logistic")[0]._data
    save(data.replace(rule=data.rule._replace(**change)), path)
    with pytest.raises(ValueError, match="damaged.*(output rule|offset)"):
        cdtree.load(path)


def test_each_outputs_probabilities_must_sum_to_one(path):
    leaf = zoo.case("leaf")[0].model_
    tree = leaf.trees[0]._replace(value=np.array([[0.5, 0.25, 0.25, 1]]))
    save(ModelData(leaf.schema, (tree,), [np.arange(2), np.arange(2)]), path)
    with pytest.raises(ValueError, match="damaged.*do not sum to 1"):
        cdtree.load(path)


def test_an_unpickled_estimator_can_be_pruned():
    fitted, rows = zoo.case("surrogate")
    labels = np.resize(fitted.classes_, len(rows))
    assert pickle.loads(pickle.dumps(fitted)).prune(rows, labels).to_text() == fitted.prune(rows, labels).to_text()


def test_an_estimator_pickles_through_the_file_format(path):
    fitted, _ = zoo.case("surrogate")
    fitted.save(path)
    assert path.read_bytes() in [argument for _, argument, _ in pickletools.genops(pickle.dumps(fitted))]


def test_every_format_version_has_a_file_that_still_gives_its_answers():
    assert {path.name[:2] for path in (HERE / "models").iterdir()} == {f"v{v + 1}" for v in range(VERSION)}
    c45, cart = (cdtree.load(HERE / "models" / f"v1-{name}.cdtree") for name in ("c45", "cart"))
    assert c45.classes_.tolist() == ["no", "yes"]
    assert c45.predict_one({"sky": "sun", "day": dt.date(2020, 1, 2)}) == "yes"
    assert c45.predict_one({"sky": "sun", "day": dt.date(2020, 1, 9)}) == "no"
    np.testing.assert_allclose(c45.predict_proba_one({"sky": None, "day": dt.date(2020, 1, 2)}), [0.5, 0.5])
    assert cart.predict([[0.5, None], [None, True], [None, False], [None, None]]).tolist() == [1, 5, 1, 3]
    forest = cdtree.load(HERE / "models" / "v1-forest.cdtree")
    assert forest.predict_proba([["sun", 1], ["rain", None], ["fog", 3]]).tolist() == [[0, 1], [1, 0], [0.25, 0.75]]
    outputs = cdtree.load(HERE / "models" / "v2-outputs.cdtree")
    assert [classes.tolist() for classes in outputs.classes_] == [["high", "low", "mid"], [False, True]]
    assert outputs.predict([[0], [1], [2]]).tolist() == [["low", False], ["mid", False], ["high", True]]
    medians = cdtree.load(HERE / "models" / "v2-medians.cdtree")
    assert medians.predict([[0], [1]]).tolist() == [[2, -20], [60, 5]]
    weighted = cdtree.load(HERE / "models" / "v3-weighted.cdtree")
    assert weighted.to_text().startswith(
        "code = a or missing: bad (n=4; good 3 (75%), bad 1 (25%); adjusted: bad 75%, good 25%)"
    )


@pytest.mark.parametrize("name", DIGESTS)
def test_a_packed_file_still_gives_every_bit_of_its_trees(name):
    """The estimates that unpacking makes must come out the same on every processor, and in every release."""
    trees = cdtree.load(HERE / "models" / f"v3-{name}.cdtree").trees
    assert (
        zlib.crc32(b"".join(array.tobytes() for tree in trees for array in tree if array is not None)) == DIGESTS[name]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "not a cdtree model"),
        (lambda data: pickle.dumps({}), "not a cdtree model"),
        (lambda data: data[:15], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\0", "damaged"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
        (lambda data: MAGIC + struct.pack("<I", VERSION + 1) + data[12:], "Upgrade"),
    ],
)
def test_a_bad_file_is_named_and_explained(change, message, path):
    zoo.case("c45")[0].save(path)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"model.cdtree.*{message}"):
        cdtree.load(path)


@linux_only
def test_ten_thousand_damaged_files_give_an_error_or_a_valid_model(tmp_path):
    for name in ("c45", "costs", "mode", "leaf-regression"):
        zoo.case(name)[0].save(tmp_path / f"{name}.cdtree")
    for name in ("costs", "leaf-regression"):
        zoo.with_two_outputs(zoo.case(name)[0].model_).save(tmp_path / f"outputs-{name}.cdtree")
    for name in ("one-tree", "one-leaf", "leaves", "surrogate"):
        zoo.summed(name)[0].save(tmp_path / f"summed-{name}.cdtree")
    for name in ("learn", "surrogate-regression"):
        zoo.forest(name)[0].save(tmp_path / f"forest-{name}.cdtree")
    shutil.copytree(HERE / "models", tmp_path, dirs_exist_ok=True)
    command = [sys.executable, "-W", "error", HERE.parent / "support" / "damage.py", tmp_path, "10000"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert 100 < int(done.stdout) < 5000  # so that both outcomes are exercised


def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch):
    zoo.case("leaf")[0].save(path)
    earlier = path.read_bytes()

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space.*model.cdtree"):
        zoo.case("c45")[0].save(path)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]


def test_a_file_can_be_saved_while_a_reader_has_it_open(path):
    zoo.case("c45")[0].save(path)
    earlier, model = path.read_bytes(), zoo.case("leaf")[0]

    def read_slowly(file):
        with file:
            time.sleep(0.1)
            return file.read()

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_slowly, path.open("rb"))
        model.save(path)
    assert (reading.result(), cdtree.load(path).get_n_leaves()) == (earlier, 1)


@pytest.mark.skipif(os.name != "nt", reason="other systems replace a file that is open")
def test_a_file_that_stays_open_on_windows_is_left_whole(path, monkeypatch):
    monkeypatch.setattr("cdtree._file.sharing.N_RETRIES", 2)
    zoo.case("leaf")[0].save(path)
    earlier = path.read_bytes()
    with path.open("rb"), pytest.raises(PermissionError, match="model.cdtree"):
        zoo.case("c45")[0].save(path)
    assert path.read_bytes() == earlier
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_saving_again_keeps_a_link_and_the_files_permissions(path):
    path.touch(0o600)
    link = path.with_name("current")
    link.symlink_to(path)
    zoo.case("leaf")[0].save(link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, cdtree.load(path).get_n_leaves()) == (0o600, 1)


def test_loading_and_predicting_import_numpy_alone():
    code = f"""
        import sys
        before = set(sys.modules)
        import cdtree, numpy as np
        model = cdtree.load({str(HERE / "models" / "v1-c45.cdtree")!r})
        row = {{"sky": None, "day": "2020-01-02"}}
        model.predict_one(row), model.predict_proba([row]), model.predict(np.array([["sun", None]], object))
        print(*{{name.partition(".")[0] for name in set(sys.modules) - before}} - sys.stdlib_module_names)
    """
    assert {name for name in run_python(code).decode().split() if "cython" not in name} == {"cdtree", "numpy"}
