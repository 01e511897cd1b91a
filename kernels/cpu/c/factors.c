/* LU and Cholesky factors in double precision, and what is computed from them. This follows
 * lapack.h, and factorisations.py describes each subroutine's arrays.
 *
 * A call of LAPACK costs more than factoring a tiny matrix, so that is tried here first. If a pivot
 * has lost nearly all of its digits, rounding decides whether the matrix counts as singular. LAPACK
 * then gets the matrix after all, so that the verdict is NumPy's.
 */
double exp(double), log(double);

static const double DOUBTFUL = 1e-10; /* The size of such a pivot, relative to the elements. */

/* These two change `out` only if they succeed. */
static int tiny_lu(T *out, INT *pivots, i8 n) {
    T a[TINY * TINY], size = 0;
    for (i8 k = 0; k < n * n; k++) a[k] = out[k], size += fabs(a[k]);
    for (i8 k = 0; k < n; k++) {
        T *column = a + k * n;
        i8 best = k;
        for (i8 i = k + 1; i < n; i++) best = fabs(column[i]) > fabs(column[best]) ? i : best;
        if (!(fabs(column[best]) > DOUBTFUL * size)) return 0;
        pivots[k] = best + 1;
        for (i8 j = 0; j < n; j++) SWAP(a[j * n + k], a[j * n + best]);
        for (i8 i = k + 1; i < n; i++) {
            const T factor = column[i] /= column[k];
            for (i8 j = k + 1; j < n; j++) a[j * n + i] -= factor * a[j * n + k];
        }
    }
    for (i8 k = 0; k < n * n; k++) out[k] = a[k];
    return 1;
}

static int tiny_cholesky(T *out, i8 n) {
    T a[TINY * TINY];
    for (i8 j = 0; j < n; j++)
        for (i8 i = j; i < n; i++) {
            T rest = out[j * n + i];
            for (i8 k = 0; k < j; k++) rest -= a[k * n + i] * a[k * n + j];
            if (i == j && !(rest > DOUBTFUL * fabs(out[j * n + j]))) return 0;
            a[j * n + i] = i == j ? __builtin_sqrt(rest) : rest / a[j * n + j];
        }
    for (i8 j = 0; j < n; j++)
        for (i8 i = j; i < n; i++) out[j * n + i] = a[j * n + i];
    return 1;
}

/* Loops over the elements (i, j) above the diagonal, a few columns at a time, so that their mirror
 * images share cache lines too. */
#define EACH_ABOVE_DIAGONAL(i, j, n)                                                               \
    for (i8 start = 0; start < n; start += 8)                                                      \
        for (i8 end = start + 8 < n ? start + 8 : n, i = 0; i < end; i++)                          \
            for (i8 j = i < start ? start : i + 1; j < end; j++)

/* If `a` is symmetric, it is C C' for its Cholesky factor C, whose diagonal is D. Then L = C / D
 * and U = D C', with no rows swapped. */
static int lu_from_cholesky(T *a, INT *pivots, const T *c, i8 n) {
    int is_unfit = 0;
    for (i8 j = 0; j < n; j++) is_unfit |= !(c[j * n + j] * c[j * n + j] > DOUBTFUL * a[j * n + j]);
    EACH_ABOVE_DIAGONAL(i, j, n) is_unfit |= a[j * n + i] != a[i * n + j];
    if (is_unfit) return 0;
    EACH_ABOVE_DIAGONAL(i, j, n) a[j * n + i] = c[i * n + i] * c[i * n + j];
    for (i8 j = 0; j < n; j++) {
        const T root = c[j * n + j];
        pivots[j] = j + 1, a[j * n + j] = root * root;
#pragma omp simd
        for (i8 i = j + 1; i < n; i++) a[j * n + i] = c[j * n + i] / root;
    }
    return 1;
}

SUBROUTINE(lu) {
    const i8 n = problem->n;
    EACH(k, problem->count) {
        T *a = (T *)p[0] + k * n * n;
        INT *pivots = (INT *)p[1] + k * n, rows = n, info;
        if (problem->own[0] && lu_from_cholesky(a, pivots, (T *)p[2] + k * n * n, n)) continue;
        if (n > TINY || !tiny_lu(a, pivots, n))
            problem->getrf(&rows, &rows, a, &rows, pivots, &info);
    }
    return 0;
}

SUBROUTINE(cholesky) {
    const i8 n = problem->n;
    EACH(k, problem->count) {
        T *a = (T *)p[0] + k * n * n;
        INT rows = n, info = 0;
        if (n > TINY || !tiny_cholesky(a, n)) problem->potrf("L", &rows, a, &rows, &info, 1);
        if (info) return 1;
        for (i8 j = 1; j < n; j++) __builtin_memset(a + j * n, 0, j * sizeof(T));
    }
    return 0;
}

static void tiny_solve(const T *lu, const INT *pivots, i8 n, T *x) {
    for (i8 i = 0; i < n; i++) SWAP(x[i], x[pivots[i] - 1]);
    for (i8 j = 0; j < n; j++)
        for (i8 i = j + 1; i < n; i++) x[i] -= lu[j * n + i] * x[j];
    for (i8 j = n - 1; j >= 0; j--) {
        const T found = x[j] /= lu[j * n + j];
        for (i8 i = 0; i < j; i++) x[i] -= lu[j * n + i] * found;
    }
}

static void tiny_solve_transposed(const T *lu, const INT *pivots, i8 n, T *x) {
    for (i8 j = 0; j < n; j++) {
        T rest = x[j];
        for (i8 i = 0; i < j; i++) rest -= lu[j * n + i] * x[i];
        x[j] = rest / lu[j * n + j];
    }
    for (i8 j = n - 2; j >= 0; j--)
        for (i8 i = j + 1; i < n; i++) x[j] -= lu[j * n + i] * x[i];
    for (i8 i = n - 1; i >= 0; i--) SWAP(x[i], x[pivots[i] - 1]);
}

/* The parts divide all the columns of all the systems. */
SUBROUTINE(solve) {
    const i8 n = problem->n, columns = problem->own[0], all = problem->count * columns;
    const int is_transposed = problem->own[1], is_strict = problem->own[2];
    for (i8 first = all * part / parts, end = all * (part + 1) / parts, width; first < end;
         first += width) {
        const i8 system = first / columns, matrix = ((i8 *)p[2])[system];
        const T *lu = (T *)p[0] + matrix * n * n;
        const INT *pivots = (INT *)p[1] + matrix * n;
        T *x = (T *)p[3] + first * n;
        INT rows = n, info;
        width = ((system + 1) * columns < end ? (system + 1) * columns : end) - first;
        if (has_zero_on_diagonal(lu, n)) {
            if (is_strict) return 1;
            for (i8 k = 0; k < width * n; k++) x[k] = NAN;
        } else if (n > TINY || width > 4 * TINY)
            problem->getrs(is_transposed ? "T" : "N", &rows, BY_REFERENCE(width), lu, &rows, pivots,
                           x, &rows, &info, 1);
        else
            for (i8 j = 0; j < width; j++)
                (is_transposed ? tiny_solve_transposed : tiny_solve)(lu, pivots, n, x + j * n);
    }
    return 0;
}

/* As in NumPy, the determinant comes from its logarithm, so no partial product can overflow. */
SUBROUTINE(determinant) {
    const i8 n = problem->n;
    EACH(k, problem->count) {
        const T *lu = (T *)p[0] + k * n * n;
        const INT *pivots = (INT *)p[1] + k * n;
        T sign = 1, logarithm = 0;
        for (i8 i = 0; i < n; i++) {
            sign = (pivots[i] != i + 1) != (lu[i * n + i] < 0) ? -sign : sign;
            logarithm += log(fabs(lu[i * n + i]));
        }
        if (has_zero_on_diagonal(lu, n)) sign = 0, logarithm = -INFINITY;
        ((T *)p[2])[k] = sign, ((T *)p[3])[k] = logarithm, ((T *)p[4])[k] = sign * exp(logarithm);
    }
    return 0;
}
