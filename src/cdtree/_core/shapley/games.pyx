"""Prepares trees for the kernel, and takes a table through them a block of rows at a time."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node, Test, branches_of
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.shapley.walk cimport (
    BLOCK_ROW_STEP, MAX_BLOCK_ROWS, MAX_WALK_POINTS, PathEdge, PathFrame, ShapleyKernels, ShapleyWalk,
)

import numpy as np

cdef const ShapleyKernels* kernels = <const ShapleyKernels*>load_kernels("cdtree._core.shapley.kernels")

cdef double HEADROOM = 256  # more than the sum of a rule's weights over t(1 - t), so that no sum overflows
cdef Py_ssize_t MAX_FRAME_DOUBLES = 1 << 22  # for all depths. Above it, blocks have fewer rows


cdef struct Game:  # one tree
    Node* nodes
    PathEdge* edges
    double* points
    double* weights
    Py_ssize_t n_points, first_score


cdef struct Ancestor:
    Node* node
    int32_t next_branch
    int32_t n_columns  # distinct ones, down to this node's split
    double share  # of the root's weight


@cython.final
cdef class Games:
    """A model's trees, whose values are added and divided by `divisor`. Threads can share it.

    `quadrature(n)` gives the points and weights of a rule of n points on [0, 1].
    """

    cdef readonly object expected  # each score, if no column is known
    cdef Arena arena
    cdef list values  # the arrays that the nodes point into
    cdef Game* games
    cdef Py_ssize_t n_games, n_features, n_scores, width, n_frames, n_points

    def __cinit__(self, trees, first_scores, Py_ssize_t n_features, Py_ssize_t n_scores, double divisor, quadrature):
        self.arena, self.values, self.expected = Arena(), [], np.zeros(n_scores)
        self.n_features, self.n_scores = n_features, n_scores
        self.games = <Game*>self.arena.take(len(trees) * sizeof(Game))
        cdef int32_t[::1] last_split = np.zeros(n_features, np.int32)
        cdef Game* game
        for tree, first_score in zip(trees, first_scores):
            self.width = tree.value.shape[1]
            fed = self.expected[first_score:first_score + self.width]
            if len(tree.weight) == 1:
                fed += tree.value[0] / divisor
                continue
            game = &self.games[self.n_games]
            self.n_games += 1
            game.first_score = first_score
            self.link(game, tree)
            self.survey(game, np.empty(len(tree.weight) * sizeof(Ancestor) // 8), last_split, 1 / divisor, fed)
            points, weights = quadrature(game.n_points)
            game.points = self.keep(points)
            game.weights = self.keep(weights / (points * (1 - points) * HEADROOM * divisor))
            self.n_points = max(self.n_points, min(game.n_points, <Py_ssize_t>MAX_WALK_POINTS))

    cdef double* keep(self, const double[::1] numbers) except NULL:
        cdef size_t size = numbers.shape[0] * sizeof(double)
        return <double*>memcpy(self.arena.take(size), &numbers[0], size)

    cdef int link(self, Game* game, tree) except -1:
        """Make the nodes and their tests, and find each edge's share."""
        cdef const int32_t[::1] first_child = tree.first_child, n_children = tree.n_children, fallback = tree.fallback
        cdef const int32_t[::1] test_start = tree.test_start, feature = tree.feature, otherwise = tree.otherwise
        cdef const int32_t[::1] level_start = tree.level_start, levels = tree.levels, branches = tree.branches
        cdef const double[::1] weight = tree.weight, threshold = tree.threshold
        cdef const double[:, ::1] value = tree.value
        cdef Test* tests = <Test*>self.arena.take(feature.shape[0] * sizeof(Test))
        cdef Py_ssize_t i, k, n
        cdef double total
        self.values.append(value)
        game.nodes = <Node*>self.arena.take(weight.shape[0] * sizeof(Node))
        game.edges = <PathEdge*>self.arena.take(weight.shape[0] * sizeof(PathEdge))
        with nogil:
            for i in range(feature.shape[0]):
                n = level_start[i + 1] - level_start[i]
                tests[i] = Test(threshold[i], 0, feature[i], <int32_t>n, otherwise[i], NULL)
                if n:
                    tests[i].levels = <int32_t*>self.arena.take(2 * n * sizeof(int32_t))
                    memcpy(tests[i].levels, &levels[level_start[i]], n * sizeof(int32_t))
                    memcpy(branches_of(tests + i), &branches[level_start[i]], n * sizeof(int32_t))
            for i in range(weight.shape[0]):
                game.nodes[i] = Node(
                    weight[i], 0, <double*>&value[i, 0], tests + test_start[i], game.nodes + first_child[i], 0,
                    test_start[i + 1] - test_start[i], n_children[i], fallback[i],
                )
                total = 0
                for k in range(first_child[i], first_child[i] + n_children[i]):
                    total += weight[k]
                for k in range(first_child[i], first_child[i] + n_children[i]):
                    game.edges[k].share = weight[k] / total if total > 0 else 1.0 / n_children[i]
        return 0

    cdef void survey(
        self, Game* game, double[::1] room, int32_t[::1] last_split, double scale, double[::1] expected
    ) noexcept nogil:
        """Find the repeated columns, the points needed and the mean value. `last_split` starts and ends as zeros."""
        cdef Ancestor* path = <Ancestor*>&room[0]
        cdef Ancestor* at
        cdef PathEdge* edge
        cdef Node* node
        cdef Py_ssize_t k, depth = 0
        path[0], game.n_points = Ancestor(game.nodes, 0, 0, scale), 1
        while depth >= 0:
            at = path + depth
            node, edge = at.node, game.edges + (at.node - game.nodes)
            if not node.n_children:
                for k in range(self.width):
                    expected[k] += at.share * node.value[k]
                depth -= 1
            elif at.next_branch == node.n_children:
                last_split[node.tests.feature] = edge.earlier
                depth -= 1
            else:
                depth += 1
                if at.next_branch == 0:
                    edge.earlier, last_split[node.tests.feature] = last_split[node.tests.feature], <int32_t>depth
                    at.n_columns += edge.earlier == 0
                    game.n_points = max(game.n_points, (at.n_columns + 1) // 2)
                    self.n_frames = max(self.n_frames, depth)
                node = node.children + at.next_branch
                at.next_branch += 1
                path[depth] = Ancestor(node, 0, at.n_columns, at.share * game.edges[node - game.nodes].share)

    def credit(self, Table table, double[:, :, ::1] out, Signal signal):
        """Write the table's Shapley values to `out`, which is [row, column, score]."""
        if (table.n_rows, table.n_features, self.n_scores) != (out.shape[0], out.shape[1], out.shape[2]):
            raise ValueError("the output does not match the table")
        if table.n_features != self.n_features:
            raise ValueError(f"expected {self.n_features} columns")
        cdef Py_ssize_t per_row = self.n_frames * self.n_points * (2 + self.width) + self.n_features * self.n_scores
        cdef Py_ssize_t block = max(1, min(table.n_rows, <Py_ssize_t>MAX_BLOCK_ROWS, MAX_FRAME_DOUBLES // per_row))
        block = (block + BLOCK_ROW_STEP - 1) // BLOCK_ROW_STEP * BLOCK_ROW_STEP
        cdef Arena scratch = Arena()
        cdef Column* columns = <Column*>scratch.take(self.n_features * sizeof(Column))
        cdef double* cells = take_doubles(scratch, self.n_features * block)
        cdef double* credits = take_doubles(scratch, self.n_features * self.n_scores * block)
        cdef Py_ssize_t i, j, n, first = 0, n_credits = self.n_features * self.n_scores
        cdef double* written
        cdef ShapleyWalk walk
        walk.frames, walk.columns, walk.cancelled = self.make_frames(scratch, block), columns, &signal.cancelled
        walk.width, walk.n_scores, walk.n_steps = self.width, self.n_scores, 0
        with nogil:
            while first < table.n_rows and not signal.cancelled:
                n = min(block, table.n_rows - first)
                walk.n_rows = (n + BLOCK_ROW_STEP - 1) // BLOCK_ROW_STEP * BLOCK_ROW_STEP
                for j in range(self.n_features):
                    columns[j] = Column(<const char*>(cells + j * block), sizeof(double), False)
                    for i in range(walk.n_rows):  # the last row fills any spare places
                        cells[j * block + i] = cell(&table.columns[j], first + min(i, n - 1))
                memset(credits, 0, n_credits * walk.n_rows * sizeof(double))
                for i in range(self.n_games):
                    play(&self.games[i], &walk, credits)
                for i in range(n):
                    written = &out[first + i, 0, 0]
                    for j in range(n_credits):
                        written[j] = credits[j * walk.n_rows + i] * HEADROOM
                allow_interrupt(&walk.n_steps, n * n_credits)
                first += n

    cdef PathFrame* make_frames(self, Arena scratch, Py_ssize_t n_rows) except NULL:
        cdef PathFrame* frames = <PathFrame*>scratch.take((self.n_frames + 1) * sizeof(PathFrame))
        cdef Py_ssize_t depth, size = n_rows * self.n_points
        for depth in range(self.n_frames):
            frames[depth].branches = take_doubles(scratch, n_rows + size * (2 + self.width))
            frames[depth].reach = frames[depth].branches + n_rows
            frames[depth].known = frames[depth].reach + size
            frames[depth].sums = frames[depth].known + size
            frames[depth].has_sum = <char*>scratch.take(self.width)
        return frames


cdef double* take_doubles(Arena arena, Py_ssize_t n) except NULL:
    """Aligned, so that no vector straddles two cache lines."""
    return <double*>((<size_t>arena.take(n * sizeof(double) + 64) + 63) & ~<size_t>63)


cdef int play(const Game* game, ShapleyWalk* walk, double* credits) except -1 nogil:
    cdef Py_ssize_t done = 0
    walk.nodes, walk.edges, walk.credits = game.nodes, game.edges, credits + game.first_score * walk.n_rows
    while done < game.n_points:
        walk.points, walk.weights = game.points + done, game.weights + done
        walk.n_points = min(game.n_points - done, <Py_ssize_t>MAX_WALK_POINTS)
        kernels.credit_tree(walk)
        allow_interrupt(&walk.n_steps, walk.n_rows)
        done += walk.n_points
    return 0
