# Only other extensions use this one.

USES_AVX2: bool
