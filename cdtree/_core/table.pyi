from typing import final

from cdtree._tables import Encoded

@final
class Table:
    n_rows: int
    n_features: int
    def __init__(self, encoded: Encoded) -> None: ...
