/* Intrinsics for AVX2 and NEON, and the run-time test that allows AVX2. Every caller has a portable path.
   clang defines __GNUC__ except on Windows, where it imitates Microsoft's compiler. */
#ifndef CDTREE_SIMD_H
#define CDTREE_SIMD_H

#include <stddef.h>
#include <stdint.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif

#if defined(__x86_64__) && defined(__GNUC__) || defined(_M_X64) && !defined(_M_ARM64EC)
#define CDTREE_X86 1
#include <immintrin.h>
#if defined(__clang__) && defined(_MSC_VER)
/* There immintrin.h may leave out what the command line does not enable. */
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#undef _bextr_u32
#define _bextr_u32(word, start, length) __builtin_ia32_bextr_u32(word, (start) | (length) << 8)
#endif
#elif defined(__AARCH64EL__) || defined(_M_ARM64)
#define CDTREE_NEON 1 /* Every arm64 processor has it. */
#include <arm_neon.h>
#endif

#if defined(__GNUC__) || defined(__clang__)
#define CDTREE_TARGET(features) __attribute__((target(features)))
/* Without the empty asm, GCC deletes a function that does nothing but prefetch. */
#define CDTREE_PREFETCH(address) do { __builtin_prefetch(address); __asm__ __volatile__(""); } while (0)
#else
#define CDTREE_TARGET(features)
#if defined(CDTREE_X86)
#define CDTREE_PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#elif defined(CDTREE_NEON)
#define CDTREE_PREFETCH(address) __prefetch(address)
#else
#define CDTREE_PREFETCH(address) ((void)(address))
#endif
#endif

#if !defined(CDTREE_X86)
static inline int cdtree_has_avx2(void) { return 0; }
#elif defined(__GNUC__)
static inline int cdtree_has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"); }
#else
CDTREE_TARGET("xsave") static inline int cdtree_has_avx2(void) {
    int info[4];
    __cpuid(info, 1);
    /* The system must save the wide registers: OSXSAVE, then the XMM and YMM bits of XCR0. */
    if (!(info[2] & (1 << 27)) || (_xgetbv(0) & 6) != 6) return 0;
    __cpuidex(info, 7, 0);
    return (info[1] & 0x28) == 0x28; /* AVX2 and BMI1 */
}
#endif

/* `cdtree_partition` divides whole groups of eight entries, and returns how many went left. Row m of `lanes` lists the
   set bits of m, each as CDTREE_LANE(bit), so that one permute packs those lanes together. */
#if defined(CDTREE_NEON)
#define CDTREE_HAS_NEON 1
#define CDTREE_LANE(lane) (0x03020100u + 0x04040404u * (uint32_t)(lane)) /* NEON permutes bytes */

static inline void cdtree_pack(uint8x16x2_t group, const uint32_t *order, uint32_t *out) {
    uint8x16_t first = vqtbl2q_u8(group, vreinterpretq_u8_u32(vld1q_u32(order)));
    uint8x16_t second = vqtbl2q_u8(group, vreinterpretq_u8_u32(vld1q_u32(order + 4)));
    vst1q_u32(out, vreinterpretq_u32_u8(first));
    vst1q_u32(out + 4, vreinterpretq_u32_u8(second));
}

/* All ones in the lanes of those four entries whose rows are marked. */
static inline uint32x4_t cdtree_marked(const uint32_t *entries, const uint32_t *marks, uint32_t row_mask) {
    const uint32_t word_mask = row_mask >> 5;
    uint32x4_t words = vld1q_dup_u32(marks + (entries[0] >> 5 & word_mask));
    uint32x4_t places = vandq_u32(vld1q_u32(entries), vdupq_n_u32(row_mask & 31));
    words = vld1q_lane_u32(marks + (entries[1] >> 5 & word_mask), words, 1);
    words = vld1q_lane_u32(marks + (entries[2] >> 5 & word_mask), words, 2);
    words = vld1q_lane_u32(marks + (entries[3] >> 5 & word_mask), words, 3);
    return vtstq_u32(words, vshlq_u32(vdupq_n_u32(1), vreinterpretq_s32_u32(places)));
}

static inline ptrdiff_t cdtree_partition(
    const uint32_t *entries, ptrdiff_t n_groups, const uint32_t *marks, uint32_t row_mask, int marked_left,
    const uint32_t *lanes, uint32_t *left, uint32_t *right)
{
    /* A sum of these has a bit for each lane in its low byte, and the number of lanes above that. */
    static const uint32_t terms[8] = {0x101, 0x102, 0x104, 0x108, 0x110, 0x120, 0x140, 0x180};
    const uint32x4_t first_terms = vld1q_u32(terms), second_terms = vld1q_u32(terms + 4);
    const uint32_t *start = left;
    for (; n_groups > 0; n_groups--, entries += 8) {
        CDTREE_PREFETCH(entries + 512);
        uint8x16x2_t group;
        group.val[0] = vreinterpretq_u8_u32(vld1q_u32(entries));
        group.val[1] = vreinterpretq_u8_u32(vld1q_u32(entries + 4));
        size_t sum = vaddvq_u32(vaddq_u32(vandq_u32(cdtree_marked(entries, marks, row_mask), first_terms),
                                          vandq_u32(cdtree_marked(entries + 4, marks, row_mask), second_terms)));
        if (!marked_left) sum = 0x8FF - sum;
        cdtree_pack(group, lanes + 8 * (sum & 255), left);
        cdtree_pack(group, lanes + 8 * (~sum & 255), right);
        left += sum >> 8;
        right += 8 - (sum >> 8);
    }
    return left - start;
}

#else
#define CDTREE_HAS_NEON 0
#define CDTREE_LANE(lane) (lane)

#ifdef CDTREE_X86
CDTREE_TARGET("avx2,bmi,popcnt")
#endif
static inline ptrdiff_t cdtree_partition(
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

/* Prediction's inner loops use `isunordered`, for which Microsoft's math.h calls the library. Python.h has already
   included that header, so this replaces its macro. */
#ifdef _MSC_VER
static inline int cdtree_isunordered(double a, double b) { return (a != a) | (b != b); }
#undef isunordered
#define isunordered cdtree_isunordered
#endif

#endif
