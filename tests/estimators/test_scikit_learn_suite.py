"""scikit-learn's own tests of its trees and AdaBoost, loaded from where it is installed and run on cdtree's classes."""

import importlib.util
import inspect
import re
from pathlib import Path
from unittest import mock

import pytest
import sklearn.ensemble
import sklearn.tree

import cdtree

if not sklearn.__version__.startswith("1.9."):
    pytest.skip("The differences below are those from scikit-learn 1.9's tests.", allow_module_level=True)

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast:RuntimeWarning:test_tree")

# These call scikit-learn's private code, so they are not run.
INTERNAL = {
    "test_absolute_errors_precomputation_function",
    "test_build_pruned_tree_infinite_loop",
    "test_build_pruned_tree_py",
    "test_check_n_classes",
    "test_check_node_ndarray",
    "test_check_value_ndarray",
    "test_criterion_copy",
    "test_different_bitness_joblib_pickle",
    "test_different_bitness_pickle",
    "test_realloc",
    "test_splitter_serializable",
}

# Each function that must fail, with a pattern for the cases that do, and one for their error.
DIFFERENT = {
    "test_almost_constant_feature": ("", "^$"),
    "test_big_input": ("", "DID NOT RAISE"),
    "test_error": ("", "X has 1 rows, but y has 3"),
    "test_friedman_mse_deprecation": ("", "DID NOT WARN"),
    "test_huge_allocations": ("", "DID NOT RAISE"),
    "test_missing_value_errors": ("", "DID NOT RAISE"),
    "test_missing_values_best_splitter_on_equal_nodes_no_missing": ("", r"ACTUAL: array\(\[0\.2\]\)"),
    "test_random_splitter_missing_values_uses_non_missing_min_max": ("single-non-missing", "^$"),
    "test_sample_weight_invalid": ("", r"one-dimensional, but its shape is \(\)"),
}


def with_defaults(constructor, **defaults):
    """The constructor with other defaults, in its signature too, where `get_params` looks for names."""

    def __init__(self, **parameters):
        constructor(self, **defaults | parameters)

    __init__.__signature__ = inspect.signature(constructor)
    return __init__


class ExtraTreeClassifier(cdtree.DecisionTreeClassifier):
    __init__ = with_defaults(cdtree.DecisionTreeClassifier.__init__, splitter="random", max_features="sqrt")


class ExtraTreeRegressor(cdtree.DecisionTreeRegressor):
    __init__ = with_defaults(cdtree.DecisionTreeRegressor.__init__, splitter="random", max_features=1.0)


class ExtraTreesClassifier(cdtree.RandomForestClassifier):
    __init__ = with_defaults(cdtree.RandomForestClassifier.__init__, bootstrap=False)
    _tree_class = ExtraTreeClassifier


class ExtraTreesRegressor(cdtree.RandomForestRegressor):
    __init__ = with_defaults(cdtree.RandomForestRegressor.__init__, bootstrap=False)
    _tree_class = ExtraTreeRegressor


TREES = {
    "DecisionTreeClassifier": cdtree.DecisionTreeClassifier,
    "DecisionTreeRegressor": cdtree.DecisionTreeRegressor,
    "ExtraTreeClassifier": ExtraTreeClassifier,
    "ExtraTreeRegressor": ExtraTreeRegressor,
}
FORESTS = {
    "RandomForestClassifier": cdtree.RandomForestClassifier,
    "RandomForestRegressor": cdtree.RandomForestRegressor,
    "ExtraTreesClassifier": ExtraTreesClassifier,
    "ExtraTreesRegressor": ExtraTreesRegressor,
}


ENSEMBLES = FORESTS | {"AdaBoostClassifier": cdtree.AdaBoostClassifier}

# scikit-learn's other tests of boosting are of its regressor or of other kinds of estimator, mix text and numbers in y,
# match the words of an error, or expect the weights to overflow.
ADABOOST = [
    "test_adaboost_consistent_predict",
    "test_adaboost_decision_function",
    "test_adaboost_numerically_stable_feature_importance_with_small_weights",
    "test_gridsearch",
    "test_importances",
    "test_iris",
    "test_oneclass_adaboost_proba",
    "test_pickle",
    "test_staged_predict",
]


def load(name, package=sklearn.tree):
    path = Path(package.__file__).parent / "tests" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    with mock.patch.multiple(sklearn.tree, **TREES), mock.patch.multiple(sklearn.ensemble, **ENSEMBLES):
        module.zip = lambda *columns: list(zip(*columns, strict=True))  # pytest no longer takes cases from an iterator
        spec.loader.exec_module(module)
    return {name: value for name, value in vars(module).items() if name.startswith("test_")}


FUNCTIONS = load("test_tree") | load("test_monotonic_tree")
globals().update({name: function for name, function in FUNCTIONS.items() if name not in INTERNAL})
BOOSTING = load("test_weight_boosting", sklearn.ensemble)
globals().update({f"{name}_boosted": BOOSTING[name] for name in ADABOOST})


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def differences_must_fail(request):
    name, _, case = request.node.name.partition("[")
    if name in DIFFERENT and re.search(DIFFERENT[name][0], case):
        error = pytest.RaisesExc(BaseException, match=DIFFERENT[name][1])
        request.applymarker(pytest.mark.xfail(strict=True, raises=error, reason="see docs/guide/scikit-learn.md"))


def test_the_docs_list_every_exception_and_no_other():
    page = (Path(__file__).parents[2] / "docs/guide/scikit-learn.md").read_text("utf-8")
    assert set(re.findall(r"`(test_\w+)`", page)) == INTERNAL | DIFFERENT.keys() <= FUNCTIONS.keys()
    n_run = len(FUNCTIONS) - len(INTERNAL)
    assert f"Of their {len(FUNCTIONS)} functions, {n_run} apply, and {n_run - len(DIFFERENT)} of those pass" in page
