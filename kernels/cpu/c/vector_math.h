/* This follows types.h in every generated file. A system header would double the compile time.
 *
 * exp, log, tanh and sech2 have no branches and no tables, so the compiler vectorises the loops that
 * call them. Their polynomials are Taylor series, cut off below the type's precision.
 */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define mad_f4 __builtin_fmaf
#define mad_f8 __builtin_fma
#else
#define mad_f4(a, b, c) ((a) * (b) + (c))
#define mad_f8 mad_f4
#endif

INLINE u4 bits_f4(f4 x) { union { f4 f; u4 u; } v = {.f = x}; return v.u; }
INLINE u8 bits_f8(f8 x) { union { f8 f; u8 u; } v = {.f = x}; return v.u; }
INLINE f4 from_bits_f4(u4 x) { union { f4 f; u4 u; } v = {.u = x}; return v.f; }
INLINE f8 from_bits_f8(u8 x) { union { f8 f; u8 u; } v = {.u = x}; return v.f; }

/* (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2, in two chains that run side by side. */
INLINE f4 exp_series_f4(f4 r, f4 z) {
    f4 even = mad_f4(mad_f4(1.f / 720, z, 1.f / 24), z, 1.f / 2);
    f4 odd = mad_f4(mad_f4(1.f / 5040, z, 1.f / 120), z, 1.f / 6);
    return mad_f4(odd, r, even);
}

INLINE f8 exp_series_f8(f8 r, f8 z) {
    f8 even = mad_f8(mad_f8(1. / 479001600, z, 1. / 3628800), z, 1. / 40320);
    f8 odd = mad_f8(mad_f8(1. / 6227020800, z, 1. / 39916800), z, 1. / 362880);
    even = mad_f8(mad_f8(mad_f8(even, z, 1. / 720), z, 1. / 24), z, 1. / 2);
    odd = mad_f8(mad_f8(mad_f8(odd, z, 1. / 5040), z, 1. / 120), z, 1. / 6);
    return mad_f8(odd, r, even);
}

/* 2 atanh(s) / s - 2, where z = s^2 <= 0.03. */
INLINE f4 log_series_f4(f4 z) {
    return z * mad_f4(mad_f4(mad_f4(2.f / 9, z, 2.f / 7), z, 2.f / 5), z, 2.f / 3);
}

INLINE f8 log_series_f8(f8 z) {
    f8 w = z * z;
    f8 odd = mad_f8(mad_f8(mad_f8(mad_f8(2. / 19, w, 2. / 15), w, 2. / 11), w, 2. / 7), w, 2. / 3);
    f8 even = mad_f8(mad_f8(mad_f8(mad_f8(2. / 21, w, 2. / 17), w, 2. / 13), w, 2. / 9), w, 2. / 5);
    return z * mad_f8(even, z, odd);
}

/* T and U are the floating and unsigned types, and F the C library's suffix. DIGITS and BIAS
 * describe the format. HI + LO is log(2), with HI short enough for its multiples to be exact.
 * exp is 0 below UNDER and infinite above OVER. */
#define FUNCTIONS(T, U, F, DIGITS, BIAS, HI, LO, UNDER, OVER)                                      \
    /* Returns q, where exp(x) = 2^k (1 + q). Adding `shift` rounds k into the lowest bits. */     \
    INLINE T exp_parts_##T(T x, U *k) {                                                            \
        const T shift = (T)((U)3 << (DIGITS - 1));                                                 \
        T shifted = mad_##T(x, (T)1.4426950408889634, shift), whole = shifted - shift;             \
        T r = mad_##T(whole, -(T)LO, mad_##T(whole, -(T)HI, x)), z = r * r;                        \
        *k = bits_##T(shifted) - bits_##T(shift);                                                  \
        return mad_##T(exp_series_##T(r, z), z, r);                                                \
    }                                                                                              \
    INLINE T exp_##T(T x) {                                                                        \
        U k;                                                                                       \
        T q = exp_parts_##T(x < UNDER ? 0 : x > OVER ? OVER : x, &k);                              \
        /* 2^k in two factors, so that the result can be subnormal or overflow. */                 \
        U both = k + 2 * BIAS, half = both >> 1;                                                   \
        T a = from_bits_##T(half << DIGITS), b = from_bits_##T((both - half) << DIGITS);           \
        T y = mad_##T(q, a, a) * b;                                                                \
        return x < UNDER ? 0 : y;                                                                  \
    }                                                                                              \
    INLINE T tanh_##T(T x) {                                                                       \
        U k;                                                                                       \
        T size = __builtin_fabs##F(x), q = exp_parts_##T(size > 20 ? 40 : size + size, &k);        \
        T scale = from_bits_##T((k + BIAS) << DIGITS), e = mad_##T(q, scale, scale - 1);           \
        return __builtin_copysign##F(e / (e + 2), x);                                              \
    }                                                                                              \
    INLINE T sech2_##T(T x) {                                                                      \
        T e = exp_##T(-2 * __builtin_fabs##F(x));                                                  \
        return 4 * e / mad_##T(e, e + 2, 1);                                                       \
    }                                                                                              \
    INLINE T log_##T(T x) {                                                                        \
        const T big = (T)((U)1 << DIGITS);                                                         \
        const U root = bits_##T((T)0.7071067811865476), fraction = ((U)1 << DIGITS) - 1;           \
        b1 tiny = x < from_bits_##T((U)1 << DIGITS);                                               \
        /* x = 2^k (1 + f), with 1 + f between the roots of 1/2 and of 2. */                       \
        U u = bits_##T(tiny ? x * big : x) + (bits_##T(1) - root);                                 \
        T k = from_bits_##T(bits_##T(big) | u >> DIGITS) - (tiny ? big + BIAS + DIGITS : big + BIAS); \
        T f = from_bits_##T((u & fraction) + root) - 1, s = f / (2 + f), h = f * f / 2;            \
        T y = mad_##T(k, (T)HI, f - (h - mad_##T(s, h + log_series_##T(s * s), k * (T)LO)));       \
        T special = x == 0 ? -INFINITY : x < 0 ? NAN : x;                                          \
        return (x > 0) & (x < INFINITY) ? y : special;                                             \
    }

FUNCTIONS(f4, u4, f, 23, 127, 0x1.62e4p-1, 0x1.7f7d1cf79abcap-20, -104, 89)
FUNCTIONS(f8, u8, , 52, 1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, -746, 710)

#define sum_of(a, b) ((a) + (b))
#define max_of(a, b) (((a) > (b)) | ((a) != (a)) ? (a) : (b))
#define min_of(a, b) (((a) < (b)) | ((a) != (a)) ? (a) : (b))

/* Combines the m > 0 elements of a short block: down the lanes of a vector, then across by halves. */
#define FOLD(name, T, combine)                                                                     \
    INLINE T name(const T *t, i8 m) {                                                              \
        enum { W = 64 / sizeof(T) };                                                               \
        T total = t[m - 1];                                                                        \
        i8 done = 0;                                                                               \
        if (m >= W) {                                                                              \
            T lanes[W];                                                                            \
            _Pragma("omp simd") for (int j = 0; j < W; j++) lanes[j] = t[j];                       \
            for (done = W; done + W <= m; done += W)                                               \
                _Pragma("omp simd") for (int j = 0; j < W; j++)                                    \
                    lanes[j] = combine(lanes[j], t[done + j]);                                     \
            _Pragma("GCC unroll 8") for (int w = W / 2; w > 0; w /= 2)                             \
                _Pragma("omp simd") for (int j = 0; j < w; j++)                                    \
                    lanes[j] = combine(lanes[j], lanes[j + w]);                                    \
            total = lanes[0];                                                                      \
        } else                                                                                     \
            m--;                                                                                   \
        for (; done < m; done++) total = combine(total, t[done]);                                  \
        return total;                                                                              \
    }

/* Under Clang, loops call glibc's vector functions by name. libmvec.py explains why and how. */
#if defined(HAS_LIBMVEC) && defined(__clang__)
#define SPLITS_LOOPS 1
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define SYMBOL_START_f4 "_ZGVeN16"
#define SYMBOL_START_f8 "_ZGVeN8"
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define SYMBOL_START_f4 "_ZGVdN8"
#define SYMBOL_START_f8 "_ZGVdN4"
#else
#define VECTOR_BYTES 16
#define SYMBOL_START_f4 "_ZGVbN4"
#define SYMBOL_START_f8 "_ZGVbN2"
#endif
typedef f4 vector_f4 __attribute__((vector_size(VECTOR_BYTES)));
typedef f8 vector_f8 __attribute__((vector_size(VECTOR_BYTES)));
#define LANES(T) (i8)(VECTOR_BYTES / sizeof(T))

/* Repeats the last of the m > 0 elements of x to the end of its vector. Whatever else lay there
 * could send the function down its slow path for special values. */
#define PAD(T, m, x) for (i8 j = (m); j % LANES(T); j++) x[j] = x[(m) - 1];

/* These replace the first m elements of the aligned buffer x with f(x), or with f(x, y). */
#define APPLY1(T, f, m, x)                                                                         \
    PAD(T, m, x)                                                                                   \
    for (i8 j = 0; j < (m); j += LANES(T)) *(vector_##T *)(x + j) = f(*(vector_##T *)(x + j));
#define APPLY2(T, f, m, x, y)                                                                      \
    PAD(T, m, x) PAD(T, m, y)                                                                      \
    for (i8 j = 0; j < (m); j += LANES(T))                                                         \
        *(vector_##T *)(x + j) = f(*(vector_##T *)(x + j), *(vector_##T *)(y + j));
#else
#define SPLITS_LOOPS 0
#endif
