"""ID4 as docs/guide/streams.md states it, slowly. Text is a category, a float is a number, and None is missing."""

import math
from collections import Counter, defaultdict

from scipy.stats import chi2, norm


def total(counters):
    result = Counter()
    for counter in counters:
        result.update(counter)
    return result


def measure(table):
    """The weight, the merit, the p-value and the number of branches."""
    rows = [+row for row in table if row.total() > 0]
    classes = total(rows)
    n, freedom = classes.total(), (len(rows) - 1) * (len(classes) - 1)
    if len(rows) < 2 or len(classes) < 2:
        return n, 0, 1, 0
    cells = [(row[k], row.total() * classes[k] / n) for row in rows for k in classes]
    pearson = sum((seen - expected) ** 2 / expected for seen, expected in cells)
    ratio = 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen)
    statistic, variance = max(min(pearson, ratio), 0), 2 / (9 * freedom)
    z = ((statistic / freedom) ** (1 / 3) - 1 + variance) / variance**0.5
    merit = max(ratio - freedom, 0) / (2 * n) / max(len(rows) / 4, 1) ** 0.5
    return n, merit, chi2.sf(statistic, 1) if freedom == 1 else norm.sf(z), len(rows)


def purity(side):
    return sum(count**2 for count in side.values()) / side.total() if side.total() else 0


def merging_cost(a, b):
    return (a.total() + b.total()) * (1 if a & b else 8)


class Numbers:
    def __init__(self):
        self.intervals, self.missing_cells = [], Counter()

    def counters(self):
        return [self.missing_cells] + [counts for _, _, counts in self.intervals]

    def add(self, value, label, weight):
        homes = (
            [self.missing_cells] if value is None else [c for low, high, c in self.intervals if low <= value <= high]
        )
        if homes:
            homes[0][label] += weight
            return
        at = sum(high < value for _, high, _ in self.intervals)
        if len(self.intervals) == 15 and 0 < at < 15:
            at = min(at - 1, at, key=lambda i: self.intervals[i][2].total())
            low, high, counts = self.intervals[at]
            self.intervals[at] = min(low, value), max(high, value), total([counts, {label: weight}])
            return
        self.intervals.insert(at, (value, value, Counter({label: weight})))
        if len(self.intervals) == 16:
            at = min(range(15), key=lambda i: merging_cost(self.intervals[i][2], self.intervals[i + 1][2]))
            a, b = self.intervals[at : at + 2]
            self.intervals[at : at + 2] = [(a[0], b[1], total([a[2], b[2]]))]

    def best_cut(self):
        """The two sides, the threshold, the missing values' side and the number of cuts tried."""
        counts, has_missing, cuts = self.counters()[1:], self.missing_cells.total() > 0, []
        for i in range(1, len(counts) + has_missing):
            is_last = i == len(counts)
            threshold = math.inf if is_last else (self.intervals[i - 1][1] + self.intervals[i][0]) / 2
            for side in (0, 1) if has_missing and not is_last else (1,):
                sides = [total(counts[:i]), total(counts[i:])]
                sides[side].update(self.missing_cells)
                cuts.append((sides, threshold, side if has_missing else int(sides[1].total() > sides[0].total())))
        best, most = ([], None, None), 0
        for cut in cuts:
            if (found := sum(map(purity, cut[0]))) > most * (1 + 1e-9):
                best, most = cut, found
        return *best, max(len(cuts), 1)

    def is_crowded(self):
        half = total(self.counters()[1:]).total() / 2
        return any(low < high and counts.total() > half for low, high, counts in self.intervals)


class Categories(defaultdict):
    def __init__(self):
        super().__init__(Counter)

    def counters(self):
        return list(self.values())

    def add(self, value, label, weight):
        self[value][label] += weight


class Node:
    def __init__(self, kinds, depth, value=()):
        self.kinds, self.depth, self.value = kinds, depth, Counter(value)
        self.arrived, self.column, self.children = self.value.total(), None, {}
        self.clear()

    def clear(self):
        self.tables, self.sides = [kind() for kind in self.kinds], [Counter(), Counter()]
        self.weight = self.worth = self.n_rows = self.n_errors = self.excess = 0
        self.due, self.is_trial, self.untried = 8, False, list(range(len(self.kinds)))

    def family(self):
        return [self] + [node for child in self.children.values() for node in child.family()]

    def branch(self, row):
        value = row[self.column]
        if self.kinds[self.column] is Categories:
            return value
        return self.missing_side if value is None else int(value > self.threshold)


class ID4:
    def __init__(self, kinds, significance=0.05, margin=0.08, window=20_000, max_nodes=10_000, max_depth=None):
        self.root, self.classes, self.events = Node(kinds, 0), [], Counter()
        self.significance, self.margin, self.window = significance, margin, window
        self.max_nodes, self.max_depth = max_nodes, max_depth
        self.n_seen = 0

    def find(self, row):
        node = self.root
        while node.children and (child := node.children.get(node.branch(row)) or node.children.get(None)):
            node = child
        return node

    def shares(self, row):
        value = self.find(row).value
        return [value[label] / value.total() for label in sorted(self.classes)]

    def learn(self, row, label, weight):
        self.classes += [label] * (label not in self.classes)
        is_wrong = max(self.classes, key=self.find(row).value.__getitem__) != label
        is_sampled = self.n_seen * 0x9E3779B9 % 2**32 < 2**29
        self.n_seen += 1
        node = self.root
        while True:
            self.watch(node, is_wrong)
            counted = [
                kind
                for kind, settled in [(Numbers, 256), (Categories, 4096)]
                if is_sampled or not node.children or node.weight < settled
            ]
            self.events["sampling"] += not counted
            node.arrived += weight
            node.weight += weight
            node.value[label] += weight
            for table, value in zip(node.tables, row, strict=True):
                if type(table) in counted:
                    table.add(value, label, weight)
            if node.children and node.kinds[node.column] is Numbers:
                node.sides[node.branch(row)][label] += weight
            if (node.weight >= node.due and self.review(node)) or not node.children:
                return
            if node.branch(row) not in node.children:
                if len(self.root.family()) == self.max_nodes:
                    return
                node.children[node.branch(row)] = Node(node.kinds, node.depth + 1)
            node = node.children[node.branch(row)]

    def watch(self, node, is_wrong):
        node.excess = max(node.excess + is_wrong - ((node.n_errors + 8) / (node.n_rows + 8) + 0.1), 0)
        node.n_rows += 1
        node.n_errors += is_wrong
        if node.excess > 20 and self.window:
            self.events["alarm"] += 1
            for other in node.family():
                share = min(4 / other.value.total(), 1)
                other.value = Counter({label: count * share for label, count in other.value.items()})
                other.lead = 4
                other.clear()

    def review(self, node):
        usual = self.root.n_errors / self.root.n_rows * node.n_rows
        is_poor = node.n_errors > usual + 2 * math.sqrt(usual)
        best, column, luck = (0, 0, 1, 0), None, 0
        for j, table in enumerate(node.tables if node.depth != self.max_depth else []):
            rows, *_, n_tried = table.best_cut() if isinstance(table, Numbers) else (table.counters(), 1)
            found = measure(rows)
            p_value = found[2] * n_tried * max(found[3] / 4, 1) * len(node.tables)
            level = self.significance * (5 if is_poor and not node.children and isinstance(table, Numbers) else 1)
            if p_value < level and found[1] > best[1] * (1 + 1e-9):
                best, column, luck = found, j, math.sqrt(2 * math.log(n_tried * max(found[3] / 4, 1)))
        is_new = column is not None
        if node.children:
            table, children = node.tables[node.column], node.children.values()
            weight, gain, p_value, _ = measure(node.sides if isinstance(table, Numbers) else table.counters())
            node.worth = gain + sum(c.arrived * c.worth for c in children) / sum(c.arrived for c in children)
            lead = math.sqrt(2 * best[0] * best[1]) - math.sqrt(2 * best[0] * gain)
            to_beat = (node.worth if column == node.column else gain) + self.margin * node.worth
            is_new = best[1] > to_beat and lead > node.lead + luck
            self.events["swap"] += is_new
            is_idle = p_value > 0.1 and weight >= 100 and not any(c.children for c in children)
            if not is_new and (node.worth * 200 < 8 if node.is_trial else is_idle):
                self.events["removal"] += 1
                node.children, node.worth = {}, 0
        is_new, node.is_trial = is_new and self.split(node, column, best), False
        while is_poor and node.weight >= 200 and node.depth != self.max_depth and node.untried and not node.children:
            column = node.untried.pop(0)
            found = measure(node.tables[column].counters())
            if node.kinds[column] is Categories and 1 < found[3] <= 4 and self.split(node, column, found):
                self.events["trial"] += 1
                is_new = node.is_trial = True
        self.fade(node)
        node.due = node.weight + (200 if node.is_trial else max(node.weight / 4, 8))
        return is_new

    def split(self, node, column, found):
        if len(self.root.family()) - len(node.family()) + 1 + found[3] > self.max_nodes:
            return False
        node.column, node.worth, node.lead, branches = column, found[1], 1.5, node.tables[column]
        if isinstance(branches, Numbers):
            node.sides, node.threshold, node.missing_side, _ = branches.best_cut()
            branches = dict(enumerate(node.sides))
        node.children = {b: Node(node.kinds, node.depth + 1, c) for b, c in branches.items() if c.total() > 0}
        return True

    def fade(self, node):
        for j, table in enumerate(node.tables):
            if isinstance(table, Numbers) and table.is_crowded():
                self.events["restart"] += 1
                node.tables[j] = Numbers()
        if self.window and node.weight >= self.window:
            self.events["halving"] += 1
            for counts in [node.value, *node.sides, *(c for table in node.tables for c in table.counters())]:
                for label, count in counts.items():
                    counts[label] = count / 2 if count >= 0.02 or counts is node.value else 0
            node.weight, node.n_rows, node.n_errors = node.weight / 2, node.n_rows / 2, node.n_errors / 2
