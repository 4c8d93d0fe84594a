# Called from other extensions only: see src/cdtree/_core/medians.pxd.
