from typing import final

@final
class Surrogates: ...
