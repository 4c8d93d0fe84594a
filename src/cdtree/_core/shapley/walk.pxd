"""What a walk over one tree reads and writes. Its rows are a *block*, and go through the tree side by side."""

from libc.stdint cimport int32_t

from cdtree._core.base.cancel cimport Flag
from cdtree._core.base.nodes cimport Node
from cdtree._core.base.table cimport Column

cdef enum:
    MAX_BLOCK_ROWS = 32  # in a block
    BLOCK_ROW_STEP = 4  # a block's rows are a multiple of this, and so of any processor's lanes
    MAX_WALK_POINTS = 16  # of the quadrature, in one walk. A rule with more takes several walks


cdef struct PathEdge:  # from a node's parent to the node
    double share  # of the siblings' weight
    int32_t earlier  # the depth below the last ancestor that splits on the same column as the node, or 0


cdef struct PathFrame:  # a node on the path from the root. `reach`, `known` and each of `sums` have rows x points items
    const Node* node
    int32_t next_branch
    double* branches  # each row's
    double* reach
    double* known  # for the column of the parent's split
    double* sums  # for each of a node's values: the sum of reach x value over the leaves below
    char* has_sum  # false while that sum is zero, and its memory is not yet set


cdef struct ShapleyWalk:
    const Node* nodes
    const PathEdge* edges
    PathFrame* frames  # one for each depth
    const double* points  # t
    const double* weights  # the quadrature's, over t(1 - t)
    const Column* columns  # adjacent doubles
    double* credits  # [column, score, row], from the first score that the tree feeds
    Py_ssize_t n_rows, n_points, width, n_scores, n_steps
    const Flag* cancelled


cdef struct ShapleyKernels:
    int (*credit_tree)(ShapleyWalk* walk) except -1 nogil
