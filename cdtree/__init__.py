"""Exact, fast decision trees for real tables.

Names are imported on first use, so that a service which only predicts never loads scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cdtree import _migrations as _migrations  # an old pickle imports cdtree before the modules that it names
from cdtree._base.caching import importing

if TYPE_CHECKING:
    from cdtree._estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from cdtree._estimators.adapters.tree_view import TreeView as TreeView
    from cdtree._estimators.cart import CARTClassifier as CARTClassifier
    from cdtree._estimators.cart import CARTRegressor as CARTRegressor
    from cdtree._estimators.decision_tree import DecisionTreeClassifier as DecisionTreeClassifier
    from cdtree._estimators.decision_tree import DecisionTreeRegressor as DecisionTreeRegressor
    from cdtree._estimators.fringe_features import FringeFeatures as FringeFeatures
    from cdtree._estimators.gradient_boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from cdtree._estimators.gradient_boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from cdtree._estimators.incremental import ID4Classifier as ID4Classifier
    from cdtree._estimators.quinlan import C45Classifier as C45Classifier
    from cdtree._estimators.quinlan import ID3Classifier as ID3Classifier
    from cdtree._estimators.random_forest import RandomForestClassifier as RandomForestClassifier
    from cdtree._estimators.random_forest import RandomForestRegressor as RandomForestRegressor
    from cdtree._estimators.rule_list import RuleListClassifier as RuleListClassifier
    from cdtree._estimators.small_tree import SmallTreeClassifier as SmallTreeClassifier
    from cdtree._estimators.small_tree import SmallTreeRegressor as SmallTreeRegressor
    from cdtree._evaluate.leaves import LeafTable as LeafTable
    from cdtree._evaluate.reports import ClassificationReport as ClassificationReport
    from cdtree._evaluate.reports import ClassScores as ClassScores
    from cdtree._evaluate.reports import RegressionReport as RegressionReport
    from cdtree._evaluate.reports import evaluate as evaluate
    from cdtree._evaluate.split_scores import split_scores as split_scores
    from cdtree._explain.one_row import Explanation as Explanation
    from cdtree._explain.one_row import Step as Step
    from cdtree._explain.rule_list import RuleList as RuleList
    from cdtree._explain.rules import Rule as Rule
    from cdtree._explain.rules import RuleCondition as RuleCondition
    from cdtree._explain.rules import Rules as Rules
    from cdtree._model.model import Model as Model
    from cdtree._model.model import load as load
    from cdtree._tree.schema import Feature as Feature
    from cdtree._tree.schema import Schema as Schema

__version__ = "0.2.0"

_HOMES = {
    "DecisionTreeClassifier": "_estimators.decision_tree",
    "DecisionTreeRegressor": "_estimators.decision_tree",
    "RandomForestClassifier": "_estimators.random_forest",
    "RandomForestRegressor": "_estimators.random_forest",
    "GradientBoostingClassifier": "_estimators.gradient_boosting",
    "GradientBoostingRegressor": "_estimators.gradient_boosting",
    "AdaBoostClassifier": "_estimators.adaboost",
    "SmallTreeClassifier": "_estimators.small_tree",
    "SmallTreeRegressor": "_estimators.small_tree",
    "RuleListClassifier": "_estimators.rule_list",
    "ID3Classifier": "_estimators.quinlan",
    "ID4Classifier": "_estimators.incremental",
    "C45Classifier": "_estimators.quinlan",
    "CARTClassifier": "_estimators.cart",
    "CARTRegressor": "_estimators.cart",
    "FringeFeatures": "_estimators.fringe_features",
    "LeafTable": "_evaluate.leaves",
    "split_scores": "_evaluate.split_scores",
    "evaluate": "_evaluate.reports",
    "Model": "_model.model",
    "load": "_model.model",
}
__all__ = list(_HOMES)
# The types of results, for annotations and pickles.
_HOMES |= {
    "ClassificationReport": "_evaluate.reports",
    "ClassScores": "_evaluate.reports",
    "RegressionReport": "_evaluate.reports",
    "Explanation": "_explain.one_row",
    "Step": "_explain.one_row",
    "Rule": "_explain.rules",
    "RuleCondition": "_explain.rules",
    "RuleList": "_explain.rule_list",
    "Rules": "_explain.rules",
    "Feature": "_tree.schema",
    "Schema": "_tree.schema",
    "TreeView": "_estimators.adapters.tree_view",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cdtree' has no attribute {name!r}")
    try:
        with importing:
            module = import_module(f"cdtree.{_HOMES[name]}")
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("cdtree._core."):
            raise
        raise ImportError(
            f"The cdtree in {__path__[0]} is not compiled. Run Python from another folder to use an installed "
            "copy, or build this one with `pip install -e .`."
        ) from error
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
