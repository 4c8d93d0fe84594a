"""The kernels of the search for small trees."""
