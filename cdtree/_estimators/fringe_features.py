"""Pagallo and Haussler's FRINGE: attributes constructed from the last two tests on a tree's paths."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cdtree._base import parameters
from cdtree._base.public import public
from cdtree._base.threads import Threads
from cdtree._estimators.stored import Stored
from cdtree._fit.fringe.search import TermSearch
from cdtree._fit.fringe.terms import evaluate, from_plain, to_plain
from cdtree._fit.training import read_training_set
from cdtree._model.model import as_model
from cdtree._tables.add_columns import with_columns
from cdtree._tables.reading import Reader
from cdtree._tree.data import ModelData
from cdtree._tree.schema import Feature

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray
    from sklearn.utils import Tags

    from cdtree._fit.fringe.terms import Conjunction

MAX_NAME = 100  # characters
MAX_CONDITIONS = 100


@public
class FringeFeatures(TransformerMixin, Stored):
    """Adds Boolean columns that spare a classification tree from repeating its subtrees.

    Each round grows a tree, and offers the next one the conjunction of the last two tests above each leaf. The final
    tree is the one that describes the labels in the fewest bits, its attributes' definitions included. `transform`
    adds the attributes that this tree uses, which may be none.

    Parameters
    ----------
    max_iter : int
        The most rounds of construction.
    n_iter_no_change : int
        Stop after this many rounds in a row without a better tree.
    max_new_features : int
        The most constructed attributes that a tree is offered, and so the most columns added.
    max_conditions : int
        The most tests of original columns in one attribute, from 2 to 100.
    penalty : float
        Scales the bits charged for splits and definitions. 0 grows unpruned trees, for labels without noise.
    categorical_features, n_jobs
        As for `DecisionTreeClassifier`.

    Attributes
    ----------
    definitions_ : dict
        Each new column's name, and its whole condition in terms of the original columns.
    model_ : Model
        The final tree. It reads the output of `transform`.
    n_iter_ : int
        The number of trees grown.
    """

    def __init__(
        self,
        *,
        max_iter: int = 30,
        n_iter_no_change: int = 5,
        max_new_features: int = 200,
        max_conditions: int = 12,
        penalty: float = 1.0,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Construct the attributes. If this fails or is interrupted, the transformer stays as it was."""
        max_iter = parameters.whole("max_iter", self.max_iter, 1)
        patience = parameters.whole("n_iter_no_change", self.n_iter_no_change, 1)
        limit = parameters.whole("max_new_features", self.max_new_features, 1)
        max_conditions = parameters.whole("max_conditions", self.max_conditions, 2)
        parameters.number("max_conditions", self.max_conditions, 2, MAX_CONDITIONS)
        penalty = parameters.number("penalty", self.penalty, 0)
        n_jobs = parameters.job_count(self.n_jobs)
        training = read_training_set(
            X, y, sample_weight, is_classifier=True, categorical_features=self.categorical_features
        ).with_case_counts()

        with Threads(n_jobs, training.work) as threads:
            search = TermSearch(training, threads, penalty, max_conditions)
            best = last = search.grow([])
            n_rounds = best_round = 0
            while n_rounds < min(max_iter, best_round + patience) and (offer := search.next_offer(last, limit)):
                last = search.grow(offer)
                n_rounds += 1
                if last.bits < best.bits * (1 - 1e-10):
                    best, best_round = last, n_rounds

        schema, n_original = training.schema, len(training.schema.features)
        names = _names(best.used, [feature.name for feature in schema.features])
        definitions = {name: term.words(True, brief=False) for name, term in zip(names, best.used, strict=True)}
        # The tree's columns, without the attributes that it does not use.
        columns = np.union1d(np.arange(n_original), best.tree.feature)
        tree = best.tree._replace(feature=np.searchsorted(columns, best.tree.feature).astype(np.int32))
        widened = schema._replace(features=schema.features + tuple(Feature(name, "integer") for name in names))
        self.model_ = as_model(
            ModelData(widened, [training.in_user_units(tree)], training.classes, owner=type(self).__name__)
        )
        self._reader, self._attributes = Reader(schema, type(self).__name__), best.used
        self.definitions_, self.n_iter_, self.n_features_in_ = definitions, n_rounds + 1, n_original
        return self

    def transform(self, X: Any) -> Any:
        """A table of X's kind: its own columns, and then the constructed ones. Columns are matched by name."""
        names = self._names_in()
        values = evaluate(self._attributes, self._reader.each_column(X))
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return with_columns(X, dict(zip(self.definitions_, values, strict=True)), names, output)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The fitted columns' names, and then the constructed ones'."""
        names = self._names_in()
        if input_features is None:
            return np.array([*names, *self.definitions_], object)
        given = list(input_features)
        if self._reader.schema.named and given != names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(given) != len(names):
            raise ValueError(
                f"input_features should have length equal to number of features ({len(names)}), got {len(given)}."
            )
        return np.array([*given, *_names([term.renamed(given) for term in self._attributes], given)], object)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The training table's column names. Absent if it had none."""
        names = self._names_in()
        if not self._reader.schema.named:
            raise AttributeError("feature_names_in_ exists only after fitting a table with named columns.")
        return np.array(names, object)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_reader" in state:
            state |= {"_reader": self._reader.schema, "_attributes": list(map(to_plain, self._attributes))}
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        if "_reader" in state:
            state["_reader"] = Reader(state["_reader"], type(self).__name__)
            state["_attributes"] = list(map(from_plain, state["_attributes"]))

    def _names_in(self) -> list[str]:
        check_is_fitted(self)
        return [feature.name for feature in self._reader.schema.features]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _names(attributes: Sequence[Conjunction], existing: Sequence[str]) -> list[str]:
    """Each attribute's condition, cut to length, and numbered if that name is taken."""
    taken = dict.fromkeys(existing)
    names = []
    for attribute in attributes:
        text, suffix, number = attribute.words(True, brief=True), "", 1
        while True:
            room = MAX_NAME - len(suffix)
            name = (text if len(text) <= room else text[: room - 4].rsplit(" ", 1)[0] + " ...") + suffix
            if name not in taken:
                break
            number += 1
            suffix = f" #{number}"
        taken[name] = None
        names.append(name)
    return names
