/* The matrix product, for processors with AVX-512 on which NumPy's BLAS uses only half of a vector.
 *
 * It is called as executor.c's products are, and is compiled with SINGLE as 1 or 0. A block of b is
 * packed into panels that stay in the L2 cache, and a few rows of a at a time are multiplied into
 * each panel, with all of the sums in registers.
 */
#include <immintrin.h>
#include <pthread.h>
#include <stdlib.h>

typedef long long i8;
#if SINGLE
typedef float T;
typedef __m512 V;
typedef int Index;
#define OP(name) _mm512_##name##_ps
#else
typedef double T;
typedef __m512d V;
typedef i8 Index;
#define OP(name) _mm512_##name##_pd
#endif

enum { W = 64 / sizeof(T), PANEL = 4 * W, BLOCK = 4 * PANEL, DEPTH = 256 };
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define UNROLL _Pragma("GCC unroll 16")

static pthread_key_t key;

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&key, free); }

/* This thread's room for a packed block. It is too large for the stack of some threads. */
static V *scratch(void) {
    void *room = pthread_getspecific(key);
    if (!room && posix_memalign(&room, 64, DEPTH * BLOCK * sizeof(T))) abort();
    pthread_setspecific(key, room);
    return room;
}

static inline __attribute__((always_inline)) void tile(
    const int rows, const int vectors, const T *a, i8 a_m, i8 a_k, const V *b, i8 k, T *c, i8 c_m,
    i8 m, i8 n, int add) {
    V sums[12][4];
    const T *row[12];
    UNROLL for (int i = 0; i < rows; i++) {
        row[i] = a + (i < m ? i : 0) * a_m; /* past the end, any row will do: it is not stored */
        UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = OP(setzero)();
    }
    for (i8 at = 0; k--; at += a_k, b += vectors)
        UNROLL for (int i = 0; i < rows; i++) {
            const V x = OP(set1)(row[i][at]);
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = OP(fmadd)(x, b[j], sums[i][j]);
        }
    const unsigned last = (1u << (n - (vectors - 1) * W)) - 1;
    UNROLL for (int i = 0; i < rows; i++)
        if (i < m) UNROLL for (int j = 0; j < vectors; j++) {
            const unsigned mask = j + 1 < vectors ? -1 : last;
            T *target = c + i * c_m + j * W;
            if (add) sums[i][j] += OP(maskz_loadu)(mask, target);
            OP(mask_storeu)(target, mask, sums[i][j]);
        }
}

static unsigned first(i8 count) { return count >= W ? -1 : (1u << count) - 1; }

/* Up to PANEL columns of b, row after row, padded with zeros to whole vectors. */
static void pack(V *panel, const T *b, i8 b_k, i8 b_n, i8 k, i8 n) {
    const i8 vectors = (n + W - 1) / W;
    if (b_n == 1) {
        for (i8 q = 0; q < k; q++)
            for (i8 j = 0; j < vectors; j++)
                *panel++ = OP(maskz_loadu)(first(n - j * W), b + q * b_k + j * W);
        return;
    }
    Index low[W], high[W];
    for (int i = 0; i < W; i++) low[i] = i / 2 + i % 2 * W, high[i] = low[i] + W / 2;
    const __m512i lows = _mm512_loadu_si512(low), highs = _mm512_loadu_si512(high);
    for (i8 j = 0; j < vectors; j++)
        for (i8 q = 0; q < k; q += W) {
            V x[W], y[W];
            UNROLL for (int i = 0; i < W; i++)
                x[i] = OP(maskz_loadu)(j * W + i < n ? first(k - q) : 0, b + (j * W + i) * b_n + q);
            UNROLL for (int round = 1; round < W; round *= 2) { /* log W riffles transpose it */
                UNROLL for (int i = 0; i < W; i++)
                    y[i] = OP(permutex2var)(x[i / 2], i % 2 ? highs : lows, x[i / 2 + W / 2]);
                UNROLL for (int i = 0; i < W; i++) x[i] = y[i];
            }
            UNROLL for (int i = 0; i < W; i++)
                if (q + i < k) panel[(q + i) * vectors + j] = x[i];
        }
}

void product(char **p, const i8 *s, i8 m, i8 n) {
    const i8 size = sizeof(T), k = s[6], a_k = s[7] / size, b_k = s[8] / size;
    const i8 a_m = s[3] / size, b_n = s[1] / size, c_m = s[5] / size;
    const i8 depth = (k - 1) / ((k - 1) / DEPTH + 1) + 1; /* equal blocks, with no thin last one */
    V *const panels = scratch();
    T sliver[DEPTH * 12 + W];
    for (i8 q = 0; q < k; q += depth)
        for (i8 start = 0; start < n; start += BLOCK) {
            const i8 kc = MIN(depth, k - q), nc = MIN(BLOCK, n - start);
            for (i8 j = 0; j < nc; j += PANEL)
                pack(panels + j / W * kc, (T *)p[1] + q * b_k + (start + j) * b_n, b_k, b_n, kc,
                           MIN(PANEL, nc - j));
            for (i8 i = 0; i < m; i += 12) {
                const i8 mc = MIN(12, m - i);
                const T *a = (T *)p[0] + i * a_m + q * a_k;
                i8 down = a_m, along = a_k;
                if (a_k != 1 && nc > W) { /* its columns would crowd into a few cache sets */
                    for (i8 at = 0; at < kc; at++)
                        for (int r = 0; r < mc; r += W)
                            OP(storeu)(sliver + at * 12 + r,
                                       OP(maskz_loadu)(first(mc - r), a + at * a_k + r));
                    a = sliver, down = 1, along = 12;
                }
                for (i8 j = 0; j < nc; j += PANEL) {
                    const i8 width = MIN(PANEL, nc - j);
                    T *c = (T *)p[2] + i * c_m + start + j;
#define TILE(rows, vectors)                                                                        \
    for (i8 r = 0; r < mc; r += rows)                                                              \
        tile(rows, vectors, a + r * down, down, along, panels + j / W * kc, kc, c + r * c_m,       \
                   c_m, mc - r, width, q > 0)
                    if (width > 3 * W) TILE(6, 4);
                    else if (width > 2 * W) TILE(6, 3);
                    else if (width > W) TILE(6, 2);
                    else TILE(12, 1);
                }
            }
        }
}
