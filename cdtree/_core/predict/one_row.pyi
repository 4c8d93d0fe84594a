from typing import Any, final

from typing_extensions import disjoint_base

from cdtree._core.predict.ensemble import Ensemble

@final
class RowRouter:
    def __init__(
        self, reader: Any, ensemble: Ensemble, class_lists: list[Any], costs: Any, leaf_masks: Any
    ) -> None: ...
    def respond(self, row: Any, wants_shares: bool) -> Any: ...

@disjoint_base
class RowPredictor:
    def predict_one(self, row: Any) -> Any: ...
    def predict_proba_one(self, row: Any) -> Any: ...

def predict_one(self: Any, row: Any) -> Any: ...
