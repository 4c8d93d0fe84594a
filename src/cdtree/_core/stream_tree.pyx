"""A stream's tree as it stands, in the one node form."""

from libc.math cimport M_LN2, NAN, rint
from libc.stdint cimport INT32_MAX, int32_t

from cdtree._core.impurity cimport class_impurity
from cdtree._core.linked cimport LinkedTree, make_multiway
from cdtree._core.memory cimport Arena
from cdtree._core.midpoints cimport widen_float32
from cdtree._core.nodes cimport NO_BRANCH, Node, Test
from cdtree._core.stream cimport CATEGORIES, LEAF, Learner, Sprout


def snapshot(Learner learner not None, tuple features, list level_codes, const int32_t[::1] class_positions, int width):
    """The arrays of a `Tree`.

    `level_codes` has the learner's code for each of each feature's levels, or -1. `class_positions` has the position of
    each of the learner's classes among the model's `width`.
    """
    learner.check_idle()
    cdef LinkedTree tree = LinkedTree(width, False)
    cdef Arena arena = Arena()
    cdef Node** twins = <Node**>arena.take(learner.capacity * sizeof(Node*))
    cdef int32_t* kept = <int32_t*>arena.take(learner.n_branches * sizeof(int32_t))  # a node's children, in order
    cdef int32_t* levels = <int32_t*>arena.take(learner.n_branches * sizeof(int32_t))
    cdef const int32_t* children
    cdef const Sprout* sprout
    cdef Node* node
    cdef int32_t i, k, at, code, n_listed
    cdef double arrived
    tree.arenas.append(arena)
    tree.capacity = learner.n_nodes
    twins[0], tree.root.weight = &tree.root, learner.nodes[0].arrived
    for i in range(learner.gather(0)):
        at = learner.family[i]
        node, sprout, children = twins[at], &learner.nodes[at], learner.children_of(at)
        node.value = <double*>arena.take(width * sizeof(double))
        learner.write_shares(at, &class_positions[0], node.value, width)
        node.impurity = class_impurity(node.value, width, 1, True) / M_LN2 * node.weight
        node.n_rows = <int32_t>min(rint(node.weight), <double>INT32_MAX)
        node.n_children = node.n_tests = 0
        if sprout.feature == LEAF:
            continue
        node.n_tests, node.tests = 1, <Test*>arena.take(sizeof(Test))
        node.tests[0] = Test(sprout.threshold, sprout.gain / M_LN2 * node.weight, sprout.feature, 0, 1, NULL)
        if learner.fields[sprout.feature].form == CATEGORIES:
            n_listed = 0
            for k, code in enumerate(<list>level_codes[sprout.feature]):
                if code >= 0 and children[code + 1]:
                    kept[n_listed], levels[n_listed] = children[code + 1], k
                    n_listed += 1
            # The branch for the other levels is that of the gaps, if there have been any.
            kept[n_listed] = children[0]
            make_multiway(node, n_listed, n_listed + (children[0] != 0), arena)
            node.fallback, node.tests.threshold = n_listed if children[0] else NO_BRANCH, NAN
            for k in range(n_listed):
                node.tests.levels[k] = levels[k]
        else:
            kept[0], kept[1], node.n_children, node.fallback = children[0], children[1], 2, sprout.gap_side
            node.children = <Node*>arena.take(2 * sizeof(Node))
            if features[sprout.feature].kind == "float32" and sprout.threshold < float("inf"):
                node.tests.threshold = widen_float32(sprout.threshold)
        # Children are younger than their parent, so their weights are scaled to add up to its own.
        arrived = 0
        for k in range(node.n_children):
            arrived += learner.nodes[kept[k]].arrived
        for k in range(node.n_children):
            twins[kept[k]] = &node.children[k]
            node.children[k].weight = learner.nodes[kept[k]].arrived * (node.weight / arrived)
    return tree.to_arrays(None)
