/* As many doubles as one register holds, with C's arithmetic operators. Each lane gets the bits that a double would. */
#ifndef CDTREE_VECTORS_H
#define CDTREE_VECTORS_H

#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) || defined(__clang__)
#ifdef __AVX2__
#include <immintrin.h>
#define CDTREE_LANES 4
#define cdtree_larger(a, b) _mm256_max_pd(a, b)
#elif defined(__aarch64__)
#include <arm_neon.h>
#define CDTREE_LANES 2
#define cdtree_larger(a, b) ((cdtree_doubles)vmaxq_f64((float64x2_t)(a), (float64x2_t)(b)))
#else
#define CDTREE_LANES 2
#endif
typedef double cdtree_doubles __attribute__((vector_size(8 * CDTREE_LANES)));
typedef int64_t cdtree_masks __attribute__((vector_size(8 * CDTREE_LANES)));
#define CDTREE_WHERE(condition, x) ((cdtree_doubles)((cdtree_masks)(condition) & (cdtree_masks)(x)))
#define cdtree_lowest_bit(word) __builtin_ctzll(word)
#else /* Microsoft's compiler has no operators on vectors. */
#include <intrin.h>
#define CDTREE_LANES 1
typedef double cdtree_doubles;
#define CDTREE_WHERE(condition, x) ((condition) ? (x) : 0.0)
static inline int cdtree_lowest_bit(uint64_t word) { unsigned long at; _BitScanForward64(&at, word); return (int)at; }
#endif

static inline cdtree_doubles cdtree_splat(double x) { cdtree_doubles zero = {0}; return x - zero; }
static inline cdtree_doubles cdtree_load(const double *at) { cdtree_doubles x; memcpy(&x, at, sizeof x); return x; }
static inline void cdtree_store(double *at, cdtree_doubles x) { memcpy(at, &x, sizeof x); }
#define cdtree_if_at_most(a, b, x) CDTREE_WHERE((a) <= (b), x)
#define cdtree_if_below(a, b, x) CDTREE_WHERE((a) < (b), x)

#ifndef cdtree_larger
static inline cdtree_doubles cdtree_larger(cdtree_doubles a, cdtree_doubles b) {
    return cdtree_if_below(a, b, b) + cdtree_if_at_most(b, a, a);
}
#endif

#endif
