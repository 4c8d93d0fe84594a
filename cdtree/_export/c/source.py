"""The fixed parts of the C export. "@" stands for the prefix. The tables are those of `tables.Tables`."""

HEAD = """\
/* A tree model, written by cdtree. C99 or C++17. It allocates nothing, and any number of threads may call it.
 * Compile this file and declare its functions (extern "C" in C++), or #include it in one source file.
$LINKING *
$API *
 * The three arrays hold one row. Each is indexed by column, and is read only at the places listed below.
 *   numbers  NaN is missing. May be NULL if no column is a number.
 *   texts    UTF-8; a NULL item is missing, and "" is a category. May be NULL if no column is text.
 *   lengths  Each text's length in bytes; or NULL, if the texts end at their first NUL.
 * A category that training did not see counts as missing.
 *
 * Columns (names in JSON notation):
"""

LINKING = " * It calls exp(), so link it with the maths library (-lm).\n"

CLASSIFIER_API = """\
 *   int @_predict(const double *numbers, const char *const *texts, const size_t *lengths, double *probabilities);
 *     Returns the number of the row's class. Writes a probability per class, unless probabilities is NULL.
 *   const char *@_label(int number, size_t *length);
 *     Returns that class as UTF-8, or NULL if there is none. Writes its length in bytes, unless length is NULL.
"""

REGRESSOR_API = """\
 *   double @_predict(const double *numbers, const char *const *texts, const size_t *lengths);
 *     Returns the row's value.
"""

OPEN = """\
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "Missing values are NaN: compile this file without -ffast-math and -ffinite-math-only."
#endif

#ifdef __cplusplus
extern "C" {
#endif
"""

CLOSE = """\
#ifdef __cplusplus
}
#endif
"""

TYPES = """\
/* A state below n_tests is a test; the others are ends, at which a row rests. */
struct @_test {
    double threshold;
    int32_t source; /* a column of numbers, or -1 - i for categorical column i */
    int32_t next[3]; /* the state for a missing value, above the threshold, and at or below it */
};
struct @_column { int32_t index, is_text, first, end; };
struct @_row {
    const double *numbers;
    const char *const *texts;
    const size_t *lengths;
    int32_t codes[@_n_codes]; /* by categorical column: 2 + its code, or 0 until a test needs it */
};

static int32_t @_compare(const struct @_test *test, double x) {
    return test->next[(x > test->threshold) + 2 * (x <= test->threshold)];
}
"""

NO_CATEGORIES = """\
static int32_t @_descend(const struct @_row *row, int32_t state) {
    while (@_n_tests > 0 && state < @_n_tests)
        state = @_compare(&@_tests[state], row->numbers[@_tests[state].source]);
    return state - @_n_tests;
}
"""

CATEGORIES = """\
/* The code of the row's category, or -1 for a missing value. */
static int32_t @_encode(const struct @_row *row, const struct @_column *column) {
    int32_t low = column->first, high = column->end, j = column->index;
    if (column->is_text) {
        const char *text = row->texts[j];
        size_t length = !text ? 0 : row->lengths ? row->lengths[j] : strlen(text);
        while (text && low < high) {
            int32_t mid = low + (high - low) / 2;
            size_t size = @_text_start[mid + 1] - @_text_start[mid] - 1;
            int order = memcmp(text, @_text_bytes + @_text_start[mid], length < size ? length : size);
            if (!order && length == size) return @_text_codes[mid];
            if (order ? order > 0 : length > size) low = mid + 1; else high = mid;
        }
    } else {
        while (low < high) {
            int32_t mid = low + (high - low) / 2;
            if (row->numbers[j] == @_numbers[mid]) return @_number_codes[mid];
            if (row->numbers[j] > @_numbers[mid]) low = mid + 1; else high = mid;
        }
    }
    return -1;
}

static int32_t @_choose(int32_t state, int32_t code) {
    int32_t low = @_level_start[state], high = @_level_start[state + 1];
    if (code < 0) return @_tests[state].next[0];
    if (low == high) return @_compare(&@_tests[state], code);
    while (low < high) {
        int32_t mid = low + (high - low) / 2;
        if (code == @_levels[mid]) return @_level_targets[mid];
        if (code > @_levels[mid]) low = mid + 1; else high = mid;
    }
    return @_tests[state].next[1];
}

static int32_t @_code(struct @_row *row, int32_t i) {
    if (!row->codes[i]) row->codes[i] = 2 + @_encode(row, &@_columns[i]);
    return row->codes[i] - 2;
}

static int32_t @_descend(struct @_row *row, int32_t state) {
    while (state < @_n_tests) {
        int32_t source = @_tests[state].source;
        state = source >= 0 ? @_compare(&@_tests[state], row->numbers[source])
                            : @_choose(state, @_code(row, -1 - source));
    }
    return state - @_n_tests;
}
"""

DENSE_VALUES = """\
static void @_add_end(int32_t end, double share, double *sums) {
    size_t k;
    for (k = 0; k < @_width; k++) sums[k] += share * @_values[(size_t)end * @_width + k];
}
"""

SPARSE_VALUES = """\
/* Only the values that are not 0 are listed. */
static void @_add_end(int32_t end, double share, double *sums) {
    int32_t i;
    for (i = @_value_start[end]; i < @_value_start[end + 1]; i++) sums[@_value_places[i]] += share * @_values[i];
}
"""

NO_BLEND = """\
static void @_add_tree(struct @_row *row, int32_t state, double *scores) {
    @_add_end(@_descend(row, state), 1, scores);
}
"""

BLEND = """\
/* An end from n_ends on is a blend: the row goes on in each of its parts, and the results are summed by share. */
static void @_add_tree(struct @_row *row, int32_t state, double *scores) {
    struct { double share; int32_t part, end; } stack[@_depth];
    int32_t top = -1, k;
    double share = 1, sums[@_width] = {0};
    for (;;) {
        int32_t end = @_descend(row, state);
        if (end >= @_n_ends) {
            stack[++top].share = share;
            stack[top].part = @_part_start[end - @_n_ends];
            stack[top].end = @_part_start[end - @_n_ends + 1];
        } else {
            @_add_end(end, share, sums);
        }
        if (top < 0) break;
        share = stack[top].share * @_part_shares[stack[top].part];
        state = @_part_states[stack[top].part];
        if (++stack[top].part == stack[top].end) top--;
    }
    for (k = 0; k < @_width; k++) scores[k] += sums[k];
}
"""

# How the trees' values become scores, by the output rule.
COMBINE = {
    "mean": """\
    for (k = 0; k < @_n_scores; k++) values[k] = 0;
    for (k = 0; k < @_n_trees; k++) @_add_tree(row, @_roots[k], values);
    for (k = 0; k < @_n_scores; k++) values[k] /= (double)@_n_trees;
""",
    "sum": """\
    for (k = 0; k < @_n_scores; k++) values[k] = @_offsets[k];
    for (k = 0; k < @_n_trees; k++) @_add_tree(row, @_roots[k], values + k % (@_n_scores / @_width));
""",
    "first": """\
    for (k = 0; k < @_n_scores; k++) values[k] = 0;
    for (k = 0; k < @_n_trees && values[0] == 0; k++) @_add_tree(row, @_roots[k], values); /* until a rule fires */
""",
}

# How the scores become probabilities or a value, in place.
LINK = {
    "identity": "",
    "exp": "    values[0] = exp(values[0]);\n",
    "logistic": """\
    double odds = exp(-fabs(values[0]));
    k = values[0] >= 0;
    values[k] = 1 / (1 + odds);
    values[1 - k] = odds / (1 + odds);
""",
    "softmax": """\
    double largest = values[0], total = 0;
    for (k = 0; k < @_n_scores; k++) largest = values[k] > largest ? values[k] : largest;
    for (k = 0; k < @_n_scores; k++) total += values[k] = exp(values[k] - largest);
    for (k = 0; k < @_n_scores; k++) values[k] /= total;
""",
}

EVALUATE = """\
static void @_evaluate(struct @_row *row, double *values) {
    int32_t k;
$STEPS}
"""

LIKELIEST = """\
static double @_merit(const double *probabilities, int answer) {
    return probabilities[answer];
}
"""

CHEAPEST = """\
/* Minus the expected cost. The costs have a row for each true class, and the largest is 1. */
static double @_merit(const double *probabilities, int answer) {
    double total = 0;
    size_t k;
    for (k = 0; k < @_n_values; k++) total -= probabilities[k] * @_costs[k * @_n_values + (size_t)answer];
    return total;
}
"""

CLASSIFY = """\
int @_predict(const double *numbers, const char *const *texts, const size_t *lengths, double *probabilities) {
    struct @_row row = {numbers, texts, lengths, {0}};
    double spare[@_n_values], *values = probabilities ? probabilities : spare, best = -HUGE_VAL;
    int k;
    @_evaluate(&row, values);
    for (k = 0; k < @_n_values; k++) {
        double merit = @_merit(values, k);
        if (merit > best) best = merit;
    }
    for (k = 0; k < @_n_values - 1 && @_merit(values, k) < best - $TOLERANCE; k++) {} /* a tie goes to the first */
    return k;
}

const char *@_label(int number, size_t *length) {
    if (number < 0 || number >= @_n_values) return NULL;
    if (length) *length = @_label_start[number + 1] - @_label_start[number] - 1;
    return (const char *)@_label_bytes + @_label_start[number];
}
"""

REGRESS = """\
double @_predict(const double *numbers, const char *const *texts, const size_t *lengths) {
    struct @_row row = {numbers, texts, lengths, {0}};
    double value;
    @_evaluate(&row, &value);
    return value;
}
"""
