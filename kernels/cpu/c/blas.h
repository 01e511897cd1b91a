/* BLAS, as NumPy loaded it. This follows threads.h.
 *
 * Two pools that spin on the same cores slow each other. So where OpenBLAS lets us, it keeps to one
 * thread while we hold it, and our pool divides the products.
 */

/* Every library that includes this file shares one of these. */
typedef struct {
    atomic_int is_locked;
    int count, threads;
} Holders;

static struct {
    void *gemm[2], *gemv[2];
    int (*get_threads)(void);
    void (*set_threads)(int);
    Holders *holders;
    i8 is_wide; /* Whether its integers have 64 bits. */
} blas;

/* `words` are the `Blas.words` of runtime.py, in the order of the fields above. */
static void use_blas(const void *words) { __builtin_memcpy(&blas, words, sizeof blas); }

static void hold_blas(int change) {
    Holders *holders = blas.holders;
    for (i8 turn = 0; atomic_exchange(&holders->is_locked, 1); turn++) relax(turn);
    if (change > 0 && !holders->count) holders->threads = blas.get_threads();
    holders->count += change;
    if (holders->threads > 1 && holders->count == (change > 0))
        blas.set_threads(change > 0 ? 1 : holders->threads);
    atomic_store(&holders->is_locked, 0);
}

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

/* c = a b, for the three addresses in `p`. `s` has their strides in bytes along a row of c, then
 * those between its rows, then the length of the sum, and a's and b's strides along that. */
#define PRODUCT(name, T, which, BLAS_INT)                                                          \
    static void name(char **p, const i8 *s, i8 m, i8 n) {                                          \
        typedef void Gemm(int, int, int, BLAS_INT, BLAS_INT, BLAS_INT, T, void *, BLAS_INT,        \
                          void *, BLAS_INT, T, void *, BLAS_INT);                                  \
        typedef void Gemv(int, int, BLAS_INT, BLAS_INT, T, void *, BLAS_INT, void *, BLAS_INT, T,  \
                          void *, BLAS_INT);                                                       \
        const i8 size = sizeof(T), k = s[6], a_k = s[7] / size, b_k = s[8] / size;                 \
        const i8 a_m = s[3] / size, b_n = s[1] / size, c_m = s[5] / size;                          \
        const int a_rows = a_k == 1 && a_m >= k, b_rows = b_n == 1 && b_k >= n;                    \
        const i8 lda = a_rows ? a_m : a_k, ldb = b_rows ? b_k : b_n;                               \
        if (n == 1)                                                                                \
            ((Gemv *)blas.gemv[which])(ROW_MAJOR, a_rows ? AS_IS : TRANSPOSED, a_rows ? m : k,     \
                                       a_rows ? k : m, 1, p[0], lda, p[1], b_k, 0, p[2], c_m);     \
        else if (m == 1)                                                                           \
            ((Gemv *)blas.gemv[which])(ROW_MAJOR, b_rows ? TRANSPOSED : AS_IS, b_rows ? k : n,     \
                                       b_rows ? n : k, 1, p[1], ldb, p[0], a_k, 0, p[2], 1);       \
        else                                                                                       \
            ((Gemm *)blas.gemm[which])(ROW_MAJOR, a_rows ? AS_IS : TRANSPOSED,                     \
                                       b_rows ? AS_IS : TRANSPOSED, m, n, k, 1, p[0], lda, p[1],   \
                                       ldb, 0, p[2], c_m);                                         \
    }
PRODUCT(narrow_floats, float, 0, int)
PRODUCT(narrow_doubles, double, 1, int)
PRODUCT(wide_floats, float, 0, long long)
PRODUCT(wide_doubles, double, 1, long long)

void product_float(char **p, const i8 *s, i8 m, i8 n) {
    (blas.is_wide ? wide_floats : narrow_floats)(p, s, m, n);
}

void product_double(char **p, const i8 *s, i8 m, i8 n) {
    (blas.is_wide ? wide_doubles : narrow_doubles)(p, s, m, n);
}
