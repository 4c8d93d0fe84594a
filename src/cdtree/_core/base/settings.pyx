"""Gives Python the enumerations of settings.pxd."""
