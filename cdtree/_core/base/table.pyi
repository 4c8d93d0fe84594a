from typing import Self, final

from cdtree._tables.columns import Encoded

@final
class Table:
    n_rows: int
    n_features: int
    def __new__(cls, encoded: Encoded) -> Self: ...
