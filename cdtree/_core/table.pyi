from typing import final

from cdtree._tables.columns import Encoded

@final
class Table:
    n_rows: int
    n_features: int
    def __init__(self, encoded: Encoded) -> None: ...
