USES_AVX2: bool
