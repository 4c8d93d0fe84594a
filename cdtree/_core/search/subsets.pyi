from typing import final

@final
class Levels: ...
