from typing import final

@final
class Gatherer: ...
