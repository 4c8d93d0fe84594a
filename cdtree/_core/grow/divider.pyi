from typing import final

@final
class Divider: ...
