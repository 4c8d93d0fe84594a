"""The calls of estimators whose model adds up its trees. Mix them in ahead of `Classifier` or `Regressor`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cdtree._base import parameters

if TYPE_CHECKING:
    from collections.abc import Iterator

    import numpy as np
    from numpy.typing import NDArray

    from cdtree._predict.predictor import Call, Predictor


class Summed:
    """scikit-learn forbids a regressor to have `decision_function`, so there it is `model_.decision_function`."""

    if TYPE_CHECKING:

        @property
        def _predictor(self) -> Predictor: ...

    def _job_count(self) -> int | None:
        return parameters.job_count(getattr(self, "n_jobs", 1))

    def _respond(self, X: Any, call: Call) -> Any:
        return self._predictor.respond(X, call, self._job_count())

    def _stages(self, X: Any, call: Call) -> Iterator[Any]:
        return self._predictor.stages(X, call, self._job_count())

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or its value for a regressor. A table's columns are matched by name."""
        return self._respond(X, "predict")

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yields the predictions after each round. The last are those of `predict`."""
        return self._stages(X, "predict")

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yields the scores before the link, after each round."""
        return self._stages(X, "decision_function")


class SummedClassifier(Summed):
    def predict_proba(self, X: Any) -> Any:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._respond(X, "predict_proba")

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The scores before the link: the log-odds of the second of two classes, or a column per class."""
        return self._respond(X, "decision_function")

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yields the class probabilities after each round. The last are those of `predict_proba`."""
        return self._stages(X, "predict_proba")
