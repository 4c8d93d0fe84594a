# Called from other extensions only: see src/cdtree/_core/flatten.pxd.
