from typing import final

@final
class Levels:
    def __init__(self, capacity: int, n_stats: int) -> None: ...
