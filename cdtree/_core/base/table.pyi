from typing import Any, Self, final

@final
class Table:
    n_rows: int
    n_features: int
    def __new__(cls, encoded: Any) -> Self: ...
