from typing import final

@final
class Splitter: ...
