from typing import Any, final

from typing_extensions import disjoint_base

from cdtree._core.predict.ensemble import Ensemble
from cdtree._tables.reader import Reader

@final
class RowRouter:
    def __init__(self, reader: Reader, ensemble: Ensemble, class_lists: list[Any], costs: Any) -> None: ...

@disjoint_base
class RowPredictor:
    def predict_one(self, row: Any) -> Any: ...
    def predict_proba_one(self, row: Any) -> Any: ...

def predict_one(self: Any, row: Any) -> Any: ...
