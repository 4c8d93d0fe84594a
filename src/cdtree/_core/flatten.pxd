from cdtree._core.nodes cimport Node

# `capacity` is at least the number of nodes. `fills`, unless NULL, has the value that stands in for each
# column's gaps: a node's fallback is then the branch that this value takes.
cdef dict flatten(const Node* root, Py_ssize_t capacity, int n_classes, const double* fills)
