"""The enums of types.pxd, for Python."""
