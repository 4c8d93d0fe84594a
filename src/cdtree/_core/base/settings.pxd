"""The builder's settings. `cdtree._fit.settings.Settings` documents them, and is converted to this struct by name."""

cpdef enum Missing:
    LEARN  # missing values are tried on each side
    SURROGATE  # a column is searched on its known rows, and surrogates direct the others
    FRACTIONAL  # a column is searched on its known rows, and the others take every branch in part

cpdef enum Choice:
    BY_GAIN, C45_RATIO, C45_GAIN

# Where a threshold goes between two values. The three differ only in rounding.
cpdef enum Midpoint:
    TIDY_MIDPOINT, CART_MIDPOINT, C45_MIDPOINT

# A regression tree's impurity.
cpdef enum Loss:
    SQUARED, POISSON, ABSOLUTE

cdef extern from *:
    const double C45_MARGIN "1e-6"  # within which C4.5 counts weights, and gains in bits per unit of weight, as equal


cdef struct Settings:
    bint multiway, needs_gain, random_cuts, shuffles
    int missing, choice, midpoint
    Py_ssize_t min_leaf, min_split, max_depth, max_surrogates, n_declared_classes, max_leaves, max_features
    Py_ssize_t max_free_levels
    double min_leaf_weight, min_impurity, min_gain, category_penalty, many_levels
