# Called from other extensions only: see src/cdtree/_core/radix.pxd.
