from collections.abc import Sequence
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from cdtree._core.base.table import Table
from cdtree._tree.schema import Feature
from cdtree._tree.tree import Tree

@final
class Router:
    def __new__(cls, tree: Tree, features: Sequence[Feature]) -> Self: ...
    @property
    def only_compares(self) -> bool: ...
    @property
    def places_gaps(self) -> bool: ...
    @property
    def blends(self) -> bool: ...
    def find(self, table: Table) -> NDArray[np.intp]: ...
    def blend(
        self, table: Table, rows: NDArray[np.intp], starts: NDArray[np.intp]
    ) -> tuple[NDArray[np.float64], NDArray[np.intp]]: ...
    def trace(self, table: Table) -> list[tuple[int, float, int]]: ...
