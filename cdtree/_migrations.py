"""Opens the pickles of earlier releases.

A pickle holds an estimator's state and its version. `MIGRATIONS` brings a state up to date, a version at a time.
Version 0 also named private classes, in modules that no longer exist; `MOVED` stands in for those.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

State = dict[str, Any]


class Record:
    """An object of a private class, as the arguments and the state that its pickle holds."""

    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any) -> Record:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _model_from_file(file: bytes) -> Any:
    model_class = import_module("cdtree").Model
    model = model_class.__new__(model_class)
    model.__setstate__(file)
    return model


# By module and name, what stands for it now. None is the public class of that name.
MOVED: dict[str, dict[str, Any]] = {
    "cdtree._core.stream": {"Learner": Record},
    "cdtree._estimators.forest": {},
    "cdtree._estimators.forest.bagging": {"Bagging": Record},
    "cdtree._estimators.forest.estimators": {
        "Origin": Record,
        "RandomForestClassifier": None,
        "RandomForestRegressor": None,
    },
    "cdtree._estimators.fringe": {},
    "cdtree._estimators.fringe.terms": {"Conjunction": Record, "Test": Record},
    "cdtree._estimators.fringe.transformer": {"FringeFeatures": None},
    "cdtree._estimators.id4": {"ID4Classifier": None, "Stream": Record},
    "cdtree._file.read": {"from_bytes": _model_from_file},
    "cdtree._pruning": {"Risk": Record},
    "cdtree._schema": {"Feature": None, "Schema": None},
    "cdtree._tables.reader": {"Reader": Record},
    "cdtree._tables.stream": {"StreamClasses": Record, "StreamColumns": Record},
}


class MovedModules:
    """Makes a module of `MOVED` when a pickle imports it."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        for name, stand_in in MOVED[module.__name__].items():
            setattr(module, name, stand_in or getattr(import_module("cdtree"), name))


sys.meta_path.insert(0, MovedModules())


def _from_version_0(state: State) -> State:
    # These parameters are new, and get the values with which a refit gives the earlier tree.
    if "max_surrogates" in state:
        state["max_free_levels"] = 2
    elif "ccp_alpha" in state:
        state |= {"category_penalty": 0.0} | ({"max_unranked_levels": None} if "bootstrap" in state else {})
    if "_risk" in state:
        state["_risk"] = state["_risk"].arguments
    if "_origins" in state:
        origins = (origin.arguments for origin in state["_origins"])
        state["_origins"] = [(tree, n_features, bagging.arguments, seed) for tree, n_features, bagging, seed in origins]
    if "_reader" in state:
        state["_reader"] = state["_reader"].arguments[0]
        state["_attributes"] = list(map(_plain_term, state["_attributes"]))
    if "_stream" in state:
        state["_stream"] = _plain_stream(state["_stream"].state)
    return state


def _plain_term(term: Record) -> Any:
    return term.arguments or [(_plain_term(part), wanted) for part, wanted in term.state["parts"]]


def _plain_stream(stream: State) -> State:
    reader, chosen, max_categories = stream["columns"].arguments
    schema, owner = reader.arguments
    learner = _plain_learner(stream["learner"], [len(feature.levels) for feature in schema.features])
    columns = (chosen, max_categories, learner["settings"]["max_bytes"])
    labels, model = stream["labels"].arguments, stream["model"]
    return {"learner": learner, "schema": schema, "owner": owner, "columns": columns, "labels": labels, "model": model}


def _plain_learner(learner: Record, n_levels: list[int]) -> State:
    """Version 0 had a dense table for every column. Now those of a column's later categories are sparse."""
    np = import_module("numpy")
    n_seen, _, arrays = learner.state
    order, links = [0], [[0, 0, 0]]
    for number, node in enumerate(order):
        for branch in np.flatnonzero(arrays["children"][node]).tolist():
            order.append(arrays["children"][node, branch])
            links.append([number, branch, 0])
            links[number][2] = branch + 1
    counts = arrays["counts"][order]
    tables, sparse = [counts[:, :3]], [np.empty((0, 5))]
    for column, (form, start, n_rows, _) in enumerate(arrays["fields"].tolist()):
        table = counts[:, start : start + n_rows]
        n_dense = 17 if form else 1 + next(n for n in (0, 2, 4, 8, 16) if n >= min(n_levels[column], 16))
        tables.append(np.pad(table[:, :n_dense], [(0, 0), (0, max(n_dense - n_rows, 0)), (0, 0)]))
        nodes, levels, labels = found = table[:, n_dense:].nonzero()
        columns = np.full(len(nodes), column)
        sparse.append(np.column_stack([nodes, columns, levels + 16, labels, table[:, n_dense:][found]]))
    cells = np.concatenate(sparse)
    names = ("n_features", "max_nodes", "max_depth", "significance", "margin", "window")
    settings = dict(zip(names, learner.arguments, strict=True))
    return {
        "settings": settings | {"max_bytes": max(1 << 28, 4 * counts.nbytes)},  # so that none of it is dropped
        "n_seen": n_seen,
        "was_limited": False,
        "forms": arrays["fields"][:, 0].tolist(),
        "n_rows": [table.shape[1] for table in tables[1:]],
        "n_levels": n_levels,
        "links": np.array(links),
        "progress": arrays["nodes"][order].view(np.dtype(",".join(["f8"] * 10 + ["i4"] * 5), align=True))[:, 0],
        "counts": np.concatenate(tables, axis=1),
        "intervals": arrays["intervals"][order],
        "sparse": np.rec.fromarrays(cells.T, formats="i4,i4,i4,i4,f8"),
    }


# Item v turns the state of version v into that of version v + 1.
MIGRATIONS: list[Callable[[State], State]] = [_from_version_0]
STATE_VERSION = len(MIGRATIONS)


def migrate(cls: type, state: State) -> State:
    version = state.pop("_state_version", 0)
    if version > STATE_VERSION:
        raise ValueError(f"This {cls.__name__} was pickled by a newer cdtree. Upgrade cdtree.")
    for step in MIGRATIONS[version:]:
        state = step(state)
    # A parameter that is newer than the pickle takes its default.
    return state if version == STATE_VERSION else (cls.__init__.__kwdefaults__ or {}) | state  # type: ignore[misc]
