from typing import final

@final
class Signal:
    def cancel(self) -> None: ...
