"""A stream's tree as it stands, in the one node form."""

from libc.math cimport INFINITY, M_LN2, NAN, rint
from libc.stdint cimport INT32_MAX, int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport NO_BRANCH, Node, Test
from cdtree._core.criteria.impurity cimport class_impurity
from cdtree._core.grow.linked cimport LinkedTree, make_multiway
from cdtree._core.id4.learner cimport Learner
from cdtree._core.id4.nodes cimport CATEGORIES, LEAF, StreamNode
from cdtree._core.search.midpoints cimport widen_float32


def snapshot(Learner learner not None, tuple features, list level_codes, const int32_t[::1] class_positions, int width):
    """The arrays of a `Tree`.

    `level_codes` has the learner's code for each of each feature's levels, or -1. `class_positions` has the position of
    each of the learner's classes among the model's `width`.
    """
    cdef LinkedTree tree = LinkedTree(width, False)
    cdef Arena arena = Arena()
    # Each of the stream's nodes, level by level, and its copy.
    cdef StreamNode** sources = <StreamNode**>arena.take(learner.nodes.n_nodes * sizeof(void*))
    cdef Node** copies = <Node**>arena.take(learner.nodes.n_nodes * sizeof(void*))
    cdef int32_t* levels = <int32_t*>arena.take(learner.nodes.n_nodes * sizeof(int32_t))
    cdef const StreamNode* source
    cdef StreamNode** children
    cdef Node* node
    cdef int32_t i, k, code, n_listed, n_found = 1
    cdef double arrived
    tree.arenas.append(arena)
    tree.capacity = learner.nodes.n_nodes
    sources[0], copies[0], tree.root.weight = learner.nodes.root, &tree.root, learner.nodes.root.at.arrived
    for i in range(learner.nodes.n_nodes):
        source, node, children = sources[i], copies[i], sources + n_found
        node.value = <double*>arena.take(width * sizeof(double))
        learner.write_shares(source, class_positions, node.value, width)
        node.impurity = class_impurity(node.value, width, 1, True) / M_LN2 * node.weight
        node.n_rows = <int32_t>min(rint(node.weight), <double>INT32_MAX)
        node.n_children = node.n_tests = 0
        if source.at.feature == LEAF:
            continue
        node.n_tests, node.tests = 1, <Test*>arena.take(sizeof(Test))
        node.tests[0] = Test(source.at.threshold, source.at.gain / M_LN2 * node.weight, source.at.feature, 0, 1, NULL)
        if learner.nodes.fields[source.at.feature].form == CATEGORIES:
            n_listed = 0
            for k, code in enumerate(<list>level_codes[source.at.feature]):
                if 0 <= code < source.n_branches - 1 and source.children[code + 1] != NULL:
                    children[n_listed], levels[n_listed] = source.children[code + 1], k
                    n_listed += 1
            # The branch for the other levels is that of the missing values, if there have been any.
            make_multiway(node, n_listed, n_listed + (source.children[0] != NULL), arena)
            node.fallback, node.tests.threshold = NO_BRANCH, NAN
            if source.children[0] != NULL:
                children[n_listed], node.fallback = source.children[0], n_listed
            for k in range(n_listed):
                node.tests.levels[k] = levels[k]
        else:
            children[0], children[1] = source.children[0], source.children[1]
            node.n_children, node.fallback = 2, source.at.missing_side
            node.children = <Node*>arena.take(2 * sizeof(Node))
            if features[source.at.feature].kind == "float32" and source.at.threshold < INFINITY:
                node.tests.threshold = widen_float32(source.at.threshold)
        # Children are younger than their parent, so their weights are scaled to add up to its own.
        arrived = 0
        for k in range(node.n_children):
            arrived += children[k].at.arrived
        for k in range(node.n_children):
            copies[n_found + k] = &node.children[k]
            node.children[k].weight = children[k].at.arrived * (node.weight / arrived)
        n_found += node.n_children
    return tree.to_arrays(None)
