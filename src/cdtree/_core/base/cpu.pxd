cdef bint uses_avx2() noexcept nogil

# The address that the module `name` holds as `KERNELS`; or that its twin `name_avx2` does, where AVX2 is used.
cdef const void* load_kernels(str name) except NULL
