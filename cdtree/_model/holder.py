"""What the groups of calls on a model have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cdtree._base.caching import importing

if TYPE_CHECKING:
    from cdtree._predict.predictor import Predictor
    from cdtree._tree.data import ModelData


class HoldsModel:
    """Another thread may give an estimator a new model at any time, so a call takes all its parts from one reading."""

    if TYPE_CHECKING:

        @property
        def _model(self) -> Any: ...  # a `Model`, which is built on this module

        @property
        def _predictor(self) -> Predictor: ...

    @property
    def _data(self) -> ModelData:
        return self._predictor.model

    def _one_tree(self, call: str, *, one_output: bool = False) -> ModelData:
        """The model, if it is within the limits of this call."""
        with importing:
            from cdtree._explain.members import is_term

        model = self._data
        self._refuse_rule_list(call)
        if model.is_summed and not is_term(model):
            raise ValueError(
                f"{call}() is limited to one tree, and this boosted model is a sum of {len(model.trees)}. Call it on "
                f"one of them: tree(i).{call}(). Read the whole with explain(row), feature_importances_ or to_dict()."
            )
        if len(model.trees) > 1:
            raise ValueError(
                f"{call}() is limited to one tree, and this forest has {len(model.trees)}. "
                f"Call it on one of them: tree(i).{call}()."
            )
        return self._one_output(call) if one_output else model

    def _refuse_rule_list(self, call: str) -> None:
        if self._data.is_rule_list:
            raise ValueError(
                f"{call}() is for trees, and this model is a rule list. Use to_text(), rules(), explain(row), apply(X) "
                "or shap_values(X)."
            )

    def _one_output(self, call: str) -> ModelData:
        model = self._data
        if model.n_outputs > 1:
            raise ValueError(
                f"{call}() is limited to one output, and this model has {model.n_outputs}. "
                "Use to_onnx(), or fit a tree for each output."
            )
        return model
