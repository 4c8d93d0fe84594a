from typing import final

@final
class Surrogates:
    def __init__(self, n_rows: int, max_surrogates: int) -> None: ...
