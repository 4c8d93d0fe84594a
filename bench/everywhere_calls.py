"""The calls that `everywhere.py` times, each with its peer's."""

import pickle
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shap
from sklearn import ensemble, metrics, tree
from sklearn.preprocessing import OrdinalEncoder

import cdtree
from everywhere_tables import INPUTS, LARGE, TABLES

TREE = {"min_samples_leaf": 5}
FOREST = {"n_estimators": 5, **TREE}
BOOSTING = {"learning_rate": 0.1, "max_depth": 6, "min_samples_leaf": 20, "max_features": 1.0}
ROUNDS = 10
FOLDER = TemporaryDirectory()


@lru_cache(maxsize=2)
def make_data(table: str, size: int) -> Any:
    return TABLES[table].make(size, 0)


class Case:
    """One table in one container. Models and the peer's inputs are made when a call first needs them."""

    def __init__(self, table: str, size: int, container: str) -> None:
        is_one_row = TABLES[table].is_one_row(size)
        self.frame, self.y, self.values = make_data(table, 10_000 if size == 1 else size)
        self.training = INPUTS[container](self.frame)
        self.X = INPUTS[container](self.frame[:1]) if is_one_row else self.training
        self.n_rows = 1 if is_one_row else len(self.frame)
        self.text = list(self.frame.select_dtypes(["str", "category"]))
        self.dates = list(self.frame.select_dtypes("datetime"))
        self.weights = np.random.default_rng(0).uniform(0.5, 2, len(self.y))
        self.path = Path(FOLDER.name, f"{table} {size}")
        self.encoder = OrdinalEncoder()

    def encoded(self, X: Any, *, fit: bool = False) -> Any:
        """What scikit-learn's trees can take, by the quickest route that its users have."""
        if isinstance(X, np.ndarray):
            return X
        if isinstance(X, dict | list):
            X = pd.DataFrame(X)
        if not self.text:
            return X
        X = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        codes = (self.encoder.fit_transform if fit else self.encoder.transform)(X[self.text])
        dates = [X[name].to_numpy().view(np.int64) for name in self.dates]
        return np.column_stack([X.drop(columns=self.text + self.dates).to_numpy(np.float64), codes, *dates])

    def input_for(self, peer: Any, X: Any, *, fit: bool = False) -> Any:
        """scikit-learn's AdaBoost refuses missing values."""
        encoded = self.encoded(X, fit=fit)
        return np.nan_to_num(encoded) if isinstance(peer, ensemble.AdaBoostClassifier) else encoded

    def fit_peer(self, peer: Any, y: Any = None, weights: Any = None) -> Any:
        return peer.fit(self.input_for(peer, self.training, fit=True), self.y if y is None else y, weights)

    @cached_property
    def tree(self) -> Any:
        return cdtree.DecisionTreeClassifier(**TREE).fit(self.training, self.y)

    @cached_property
    def forest(self) -> Any:
        return cdtree.RandomForestClassifier(**FOREST, random_state=0).fit(self.training, self.y)

    @cached_property
    def boosted(self) -> Any:
        return cdtree.GradientBoostingClassifier(n_estimators=ROUNDS, **BOOSTING).fit(self.training, self.y)

    @cached_property
    def adaboost(self) -> Any:
        return cdtree.AdaBoostClassifier(n_estimators=ROUNDS).fit(self.training, self.y)

    @cached_property
    def rule_list(self) -> Any:
        return cdtree.RuleListClassifier(random_state=0).fit(self.training, self.y)

    @cached_property
    def with_costs(self) -> Any:
        return self.tree.with_costs(self.costs)

    @cached_property
    def costs(self) -> np.ndarray:
        n = len(self.tree.classes_)
        return (1 - np.eye(n)) * np.arange(1, n + 1)

    @cached_property
    def c45(self) -> Any:
        return cdtree.C45Classifier().fit(self.training, self.y)

    @cached_property
    def fringe(self) -> Any:
        return cdtree.FringeFeatures(max_iter=2).fit(self.training, self.y)

    @cached_property
    def peer(self) -> Any:
        return self.fit_peer(tree.DecisionTreeClassifier(**TREE))

    @cached_property
    def peer_forest(self) -> Any:
        return self.fit_peer(ensemble.RandomForestClassifier(**FOREST, random_state=0))

    @cached_property
    def peer_boosted(self) -> Any:
        return self.fit_peer(ensemble.HistGradientBoostingClassifier(max_iter=ROUNDS, early_stopping=False, **BOOSTING))

    @cached_property
    def peer_adaboost(self) -> Any:
        return self.fit_peer(ensemble.AdaBoostClassifier(n_estimators=ROUNDS))

    @cached_property
    def row(self) -> Any:
        return self.X[0] if isinstance(self.X, np.ndarray | list) else self.frame.iloc[0].to_dict()

    @cached_property
    def first_rows(self) -> Any:
        """At most a thousand, since the time of SHAP values grows with both the rows and the leaves."""
        return {name: cells[:1000] for name, cells in self.X.items()} if isinstance(self.X, dict) else self.X[:1000]

    def saved(self, model: str) -> Path:
        getattr(self, model).save(self.path)
        return self.path


class Call(NamedTuple):
    """`ours` and `peer` do any fitting that is not to be timed, and return the call to time."""

    ours: Callable[[Case], Callable[[], Any]]
    peer: Callable[[Case], Callable[[], Any]] | None = None
    every_input: bool = False  # otherwise pandas alone: the other containers are read by the same code
    largest: int = LARGE  # rows, unless it is asked for by name
    is_slow_when_wide: bool = False  # it or its peer takes seconds on thousands of columns


def fitting(name: str, options: dict[str, Any], peer: Any = None, *, weighted: bool = False, **scope: Any) -> Call:
    def targets(case: Case) -> tuple[Any, Any]:
        return case.values if name.endswith("Regressor") else case.y, case.weights if weighted else None

    return Call(
        lambda c: partial(getattr(cdtree, name)(**options).fit, c.X, *targets(c)),
        None if peer is None else lambda c: partial(c.fit_peer, peer, *targets(c)),
        **scope,
    )


def predicting(method: str, ours: str = "tree", peer: str = "peer", **scope: Any) -> Call:
    def theirs(case: Case) -> Callable[[], Any]:
        model = getattr(case, peer)
        return lambda: getattr(model, method)(case.input_for(model, case.X))

    return Call(lambda c: partial(getattr(getattr(c, ours), method), c.X), theirs, **scope)


def reading(
    call: Callable[[Any], Any], peer: Callable[[Any], Any] | None = None, model: str = "tree", **scope: Any
) -> Call:
    return Call(lambda c: partial(call, getattr(c, model)), peer and (lambda c: partial(peer, c.peer)), **scope)


def staging(ours: str, peer: str) -> Call:
    return Call(
        lambda c: partial(lambda model: list(model.staged_predict(c.X)), getattr(c, ours)),
        lambda c: partial(lambda model: list(model.staged_predict(c.input_for(model, c.X))), getattr(c, peer)),
        **MANY_FITS,
    )


def attributing(ours: str, peer: str | None, **scope: Any) -> Call:
    def theirs(case: Case) -> Callable[[], Any]:
        explainer = shap.TreeExplainer(getattr(case, peer))
        return lambda: explainer.shap_values(case.encoded(case.first_rows), check_additivity=False)

    return Call(lambda c: partial(getattr(c, ours).shap_values, c.first_rows), peer and theirs, **scope)


def starting(ours: str, peer: str, **scope: Any) -> Call:
    """From a file to the first answer, in a process that has done its imports. The peer's row is already encoded."""

    def theirs(case: Case) -> Callable[[], Any]:
        case.path.write_bytes(pickle.dumps(getattr(case, peer)))
        row = case.encoded(case.first_rows)[:1]
        return lambda: pickle.loads(case.path.read_bytes()).predict(row)

    return Call(
        lambda c: partial(lambda path, row: cdtree.load(path).predict_one(row), c.saved(ours), c.row), theirs, **scope
    )


def peer_report(peer: Any, case: Case) -> Any:
    X = case.encoded(case.X)
    answers, shares = peer.predict(X), peer.predict_proba(X)
    report = metrics.classification_report(case.y, answers), metrics.confusion_matrix(case.y, answers)
    losses = metrics.log_loss(case.y, shares), metrics.brier_score_loss(case.y, shares)
    return report, losses, metrics.roc_auc_score(case.y, shares, multi_class="ovr")


def peer_text(peer: Any) -> str:
    return tree.export_text(peer, max_depth=1000)


PEER = tree.DecisionTreeClassifier(**TREE)
MANY_FITS = {"largest": 10_000, "is_slow_when_wide": True}
CALLS = {
    "fit": fitting("DecisionTreeClassifier", TREE, PEER, every_input=True),
    "fit weights": fitting("DecisionTreeClassifier", TREE, PEER, weighted=True),
    "fit mode": fitting("DecisionTreeClassifier", {**TREE, "missing": "mode"}, PEER),
    "fit regressor": fitting("DecisionTreeRegressor", TREE, tree.DecisionTreeRegressor(**TREE)),
    "fit ID3": fitting("ID3Classifier", {}, tree.DecisionTreeClassifier(criterion="entropy")),
    "fit C4.5": fitting("C45Classifier", {}, tree.DecisionTreeClassifier(criterion="entropy")),
    "fit CART": fitting("CARTClassifier", {}, largest=10_000),
    "fit CART regressor": fitting("CARTRegressor", {}, largest=10_000),
    "fit forest": fitting("RandomForestClassifier", FOREST, ensemble.RandomForestClassifier(**FOREST)),
    "fit forest regressor": fitting(
        "RandomForestRegressor", FOREST, ensemble.RandomForestRegressor(**FOREST), largest=10_000
    ),
    "fit boosting": fitting(
        "GradientBoostingClassifier",
        {"n_estimators": ROUNDS, **BOOSTING},
        ensemble.HistGradientBoostingClassifier(max_iter=ROUNDS, early_stopping=False, **BOOSTING),
        is_slow_when_wide=True,
    ),
    "fit boosting regressor": fitting(
        "GradientBoostingRegressor",
        {"n_estimators": ROUNDS, **BOOSTING},
        ensemble.HistGradientBoostingRegressor(max_iter=ROUNDS, early_stopping=False, **BOOSTING),
        is_slow_when_wide=True,
    ),
    "fit AdaBoost": fitting(
        "AdaBoostClassifier",
        {"n_estimators": ROUNDS},
        ensemble.AdaBoostClassifier(n_estimators=ROUNDS),
        is_slow_when_wide=True,
    ),
    "fit small tree": fitting("SmallTreeClassifier", {"random_state": 0}, **MANY_FITS),
    "fit small tree regressor": fitting("SmallTreeRegressor", {"random_state": 0}, **MANY_FITS),
    "fit rule list": fitting("RuleListClassifier", {"random_state": 0}, **MANY_FITS),
    "fit FringeFeatures": fitting("FringeFeatures", {"max_iter": 2}, largest=10_000),
    "partial_fit": Call(lambda c: lambda: cdtree.ID4Classifier().partial_fit(c.X, c.y)),
    "cost_complexity_pruning_path": Call(
        lambda c: partial(cdtree.DecisionTreeClassifier(**TREE).cost_complexity_pruning_path, c.X, c.y),
        lambda c: lambda: PEER.cost_complexity_pruning_path(c.encoded(c.X, fit=True), c.y),
    ),
    "split_scores": Call(lambda c: partial(cdtree.split_scores, c.X, c.y)),
    "prune": Call(lambda c: partial(c.tree.prune, c.X, c.y)),
    "score": Call(lambda c: partial(c.tree.score, c.X, c.y), lambda c: lambda p=c.peer: p.score(c.encoded(c.X), c.y)),
    "evaluate": Call(lambda c: partial(cdtree.evaluate, c.tree, c.X, c.y), lambda c: partial(peer_report, c.peer, c)),
    "by_leaf": Call(lambda c: partial(lambda report: str(report.by_leaf), cdtree.evaluate(c.tree, c.X, c.y))),
    "predict": predicting("predict", every_input=True),
    "predict_proba": predicting("predict_proba", every_input=True),
    "apply": predicting("apply", every_input=True),
    "decision_path": predicting("decision_path", every_input=True),
    "predict forest": predicting("predict", "forest", "peer_forest", every_input=True),
    "predict C4.5": predicting("predict", "c45"),
    "predict boosting": predicting("predict", "boosted", "peer_boosted", is_slow_when_wide=True),
    "predict AdaBoost": predicting("predict", "adaboost", "peer_adaboost", is_slow_when_wide=True),
    "predict rule list": Call(lambda c: partial(c.rule_list.predict, c.X), **MANY_FITS),
    "predict with costs": predicting("predict", "with_costs"),
    "staged_predict boosting": staging("boosted", "peer_boosted"),
    "staged_predict AdaBoost": staging("adaboost", "peer_adaboost"),
    "predict_one": Call(lambda c: partial(c.tree.predict_one, c.row)),
    "predict_one Series": Call(lambda c: partial(c.tree.predict_one, c.frame.iloc[0])),
    "predict_one boosting": Call(lambda c: partial(c.boosted.predict_one, c.row)),
    "shap_values": attributing("tree", "peer", largest=10_000),
    "shap_values forest": attributing("forest", "peer_forest", largest=10_000),
    "shap_values boosting": attributing("boosted", "peer_boosted", **MANY_FITS),
    "shap_values rule list": attributing("rule_list", None, **MANY_FITS),
    "with_costs": Call(lambda c: partial(c.tree.with_costs, c.costs)),
    "tree(i)": reading(lambda t: t.tree(-1), model="boosted"),
    "explain boosting": Call(lambda c: partial(c.boosted.explain, c.row)),
    "transform": Call(lambda c: partial(c.fringe.transform, c.X), every_input=True, largest=10_000),
    "explain": Call(lambda c: partial(c.tree.explain, c.row)),
    "to_text": reading(lambda t: t.to_text(max_leaves=None), peer_text),
    "rules": reading(lambda t: t.rules(), peer_text),
    "str(rules)": reading(lambda t: str(t.rules()), peer_text),
    "to_dict": reading(lambda t: t.to_dict(), peer_text),
    "to_dot": reading(lambda t: t.to_dot(max_leaves=None), tree.export_graphviz),
    "to_html": reading(lambda t: t.to_html()),
    "to_sql": reading(lambda t: t.to_sql("orders")),
    "to_c": reading(lambda t: t.to_c()),
    "to_sql forest": reading(lambda t: t.to_sql("orders"), model="forest", largest=10_000),
    "to_sql boosting": reading(lambda t: t.to_sql("orders"), model="boosted"),
    "to_c forest": reading(lambda t: t.to_c(), model="forest", largest=10_000),
    "to_c boosting": reading(lambda t: t.to_c(), model="boosted"),
    "to_onnx": reading(lambda t: t.to_onnx()),
    "to_shap": reading(lambda t: t.to_shap()),
    "tree_": reading(lambda t: (t.tree_.children_left, t.tree_.value)),
    "pickle": reading(lambda t: pickle.loads(pickle.dumps(t)), lambda t: pickle.loads(pickle.dumps(t))),
    "save": Call(lambda c: partial(c.tree.save, c.path)),
    "load": Call(lambda c: partial(cdtree.load, c.saved("tree"))),
    "first answer": starting("tree", "peer"),
    "first answer forest": starting("forest", "peer_forest"),
    "first answer boosting": starting("boosted", "peer_boosted", is_slow_when_wide=True),
}
