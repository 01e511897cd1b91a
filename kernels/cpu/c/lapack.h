/* What the subroutines that call LAPACK share. This follows types.h. factorisations.py defines the
 * type T of an element, LAPACK's integer INT, and the size up to which a matrix is TINY.
 *
 * Every subroutine works on a stack of `count` matrices with `n` rows, each in Fortran's order. Its
 * numbers are the fields of `Problem`, and then any of its own.
 */
typedef const char *Flag; /* Fortran takes the length of each flag after all other arguments. */
typedef unsigned long Length;

typedef struct {
    void (*getrf)(INT *m, INT *n, T *a, INT *lda, INT *pivots, INT *info);
    void (*getrs)(Flag transposed, INT *n, INT *columns, const T *a, INT *lda, const INT *pivots,
                  T *b, INT *ldb, INT *info, Length);
    void (*potrf)(Flag half, INT *n, T *a, INT *lda, INT *info, Length);
    void (*trtri)(Flag half, Flag unit, INT *n, T *a, INT *lda, INT *info, Length, Length);
    void (*trmm)(Flag side, Flag half, Flag transposed, Flag unit, INT *m, INT *n, T *alpha,
                 const T *a, INT *lda, T *b, INT *ldb, Length, Length, Length, Length);
    void (*gemm)(Flag a_transposed, Flag b_transposed, INT *m, INT *n, INT *k, T *alpha, const T *a,
                 INT *lda, const T *b, INT *ldb, T *beta, T *c, INT *ldc, Length, Length);
    i8 count, n;
    i8 own[];
} Problem;

#define SUBROUTINE(name) int name(char **p, const Problem *problem, i8 part, i8 parts)
/* Loops over this part's share of `count` things. */
#define EACH(k, count) for (i8 k = (count) * part / parts; k < (count) * (part + 1) / parts; k++)
#define BY_REFERENCE(x) (&(INT){x})
#define SWAP(x, y) do { const __typeof__(x) held = x; x = y, y = held; } while (0)
#define fabs __builtin_fabs

INLINE int has_zero_on_diagonal(const T *a, i8 n) {
    for (i8 k = 0; k < n; k++)
        if (a[k * n + k] == 0) return 1;
    return 0;
}
