/* AVX2 intrinsics, and the run-time test that allows them. Every caller has a portable path. */
#ifndef CDTREE_SIMD_H
#define CDTREE_SIMD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
/* Without the empty asm, GCC deletes a function that does nothing but prefetch. */
#define CDTREE_PREFETCH(address) do { __builtin_prefetch(address); __asm__ __volatile__(""); } while (0)
#else
#define CDTREE_PREFETCH(address) ((void)(address))
#endif

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define CDTREE_X86 1
#define CDTREE_AVX2 __attribute__((target("avx2,bmi,popcnt")))
static inline int cdtree_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"); }

#elif defined(_M_X64) && !defined(_M_ARM64EC)
#include <immintrin.h>
#include <intrin.h>
#define CDTREE_X86 1
#define CDTREE_AVX2
static inline int cdtree_has_avx2(void) {
    int info[4];
    __cpuid(info, 1);
    /* The system must save the wide registers: OSXSAVE, then the XMM and YMM bits of XCR0. */
    if (!(info[2] & (1 << 27)) || (_xgetbv(0) & 6) != 6) return 0;
    __cpuidex(info, 7, 0);
    return (info[1] & 0x28) == 0x28; /* AVX2 and BMI1 */
}

#else
#define CDTREE_AVX2
static inline int cdtree_has_avx2(void) { return 0; }
#endif

/* Partitions whole groups of eight entries, and returns how many went left.
   lanes[m] lists the set bits of m, so that one permute packs those lanes together. */
CDTREE_AVX2 static inline ptrdiff_t cdtree_partition_avx2(
    const uint32_t *entries, ptrdiff_t n_groups, const uint32_t *marks, uint32_t row_mask, int marked_left,
    const uint32_t *lanes, uint32_t *left, uint32_t *right)
{
    const uint32_t *start = left;
#ifdef CDTREE_X86
    const unsigned word_bits = (unsigned)_mm_popcnt_u32(row_mask >> 5);
    const __m256i row_bits = _mm256_set1_epi32((int)row_mask), low_bits = _mm256_set1_epi32(31);
    const __m256i *order = (const __m256i *)lanes;
    const unsigned flip = marked_left ? 0 : 255;
    for (; n_groups > 0; n_groups--, entries += 8) {
        CDTREE_PREFETCH(entries + 512);
        __m256i group = _mm256_loadu_si256((const __m256i *)entries);
        /* Eight loads and seven blends are faster than one gather instruction. */
#define WORD(i) _mm256_set1_epi32((int)marks[_bextr_u32(entries[i], 5, word_bits)])
#define PAIR(i) _mm256_blend_epi32(WORD(i), WORD(i + 1), 0xAA)
#define FOUR(i) _mm256_blend_epi32(PAIR(i), PAIR(i + 2), 0xCC)
        __m256i words = _mm256_blend_epi32(FOUR(0), FOUR(4), 0xF0);
#undef WORD
#undef PAIR
#undef FOUR
        __m256i signs = _mm256_sllv_epi32(words, _mm256_andnot_si256(_mm256_and_si256(group, row_bits), low_bits));
        unsigned mask = (unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) ^ flip;
        int n_left = _mm_popcnt_u32(mask);
        _mm256_storeu_si256((__m256i *)left, _mm256_permutevar8x32_epi32(group, _mm256_loadu_si256(order + mask)));
        _mm256_storeu_si256((__m256i *)right,
                            _mm256_permutevar8x32_epi32(group, _mm256_loadu_si256(order + (mask ^ 255))));
        left += n_left;
        right += 8 - n_left;
    }
#endif
    return left - start;
}

#endif
