"""The pickles of released estimators open whole, and new ones name nothing private."""

import gzip
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import cdtree
from stored_rows import MAKERS, rows

FOLDER = Path(__file__).parent / "pickles"
NEW_ROWS = rows(1, 60)[0]

# scikit-learn warns of any pickle that another release of it made.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def released(request):
    return pickle.loads(gzip.decompress(request.param.read_bytes()))


def answers(estimator):
    call = next(name for name in ("transform", "predict") if hasattr(estimator, name))
    return np.asarray(getattr(estimator, call)(NEW_ROWS), object)


def fit(name, estimator):
    X, classes, values = rows(0, 600)
    weights = {"sample_weight": np.arange(600) % 4} if "weights" in name else {}
    return estimator.fit(X, values if "Regressor" in name else classes, **weights)


@pytest.mark.parametrize("name", MAKERS)
def test_a_released_pickle_gives_its_answers_and_can_be_pickled_and_fitted_again(released, name):
    estimator, expected = released[name]["estimator"], released[name]["answers"]
    assert type(estimator) is type(MAKERS[name](cdtree))
    for copy in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert answers(copy).tolist() == np.asarray(expected, object).tolist()
    assert len(answers(fit(name, clone(estimator)))) == len(NEW_ROWS)


def test_a_released_stream_resumes_from_its_counts(released):
    stream = released["ID4Classifier"]["estimator"]
    stream.partial_fit(*rows(2, 3000)[:2])
    np.testing.assert_allclose(stream.predict_proba(NEW_ROWS), released["ID4Classifier"]["resumed"], rtol=1e-12)


@pytest.mark.parametrize("name", [name for name in MAKERS if "Forest" in name])
def test_a_released_forest_knows_its_samples_and_takes_more_trees(released, name):
    forest = released[name]["estimator"]
    assert list(map(list, forest.estimators_samples_)) == list(map(list, released[name]["samples"]))
    assert len(fit(name, forest.set_params(warm_start=True, n_estimators=5)).estimators_) == 5


def test_a_released_tree_can_be_pruned(released):
    tree = released["CARTClassifier"]["estimator"]
    assert tree.prune(*rows(3, 200)[:2]).get_n_leaves() <= tree.get_n_leaves()


@pytest.mark.parametrize("name", MAKERS)
def test_a_pickle_names_only_public_classes(name):
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    estimator = fit(name, MAKERS[name](cdtree))
    assert answers(Watcher(io.BytesIO(pickle.dumps(estimator))).load()).tolist() == answers(estimator).tolist()
    assert {module for module in named if module.startswith("cdtree")} == {"cdtree"}


def test_a_pickle_from_a_later_release_is_refused():
    state = cdtree.CARTClassifier().__getstate__() | {"_state_version": 1000}
    with pytest.raises(ValueError, match="newer cdtree"):
        cdtree.CARTClassifier().__setstate__(state)
