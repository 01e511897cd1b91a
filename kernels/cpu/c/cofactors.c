/* The matrix of cofactors, which is the gradient of the determinant. This follows lapack.h.
 *
 * Usually it is the determinant times the transposed inverse. For a matrix that is singular or
 * nearly so, elimination with complete pivoting gives P A Q = L D U, where the triangles L and U
 * are well conditioned and the diagonal D takes all the trouble. The adjugate is then
 * ±Q inv(U) adj(D) inv(L) P, in which adj(D) has the products of all elements of D but one.
 */
double frexp(double, int *), ldexp(double, int);

INLINE T largest(const T *x, i8 count, i8 step) {
    T found = 0;
    for (i8 k = 0; k < count; k++) {
        const T size = fabs(x[k * step]);
        found = size > found || size != size ? size : found;
    }
    return found;
}

/* Scales the largest of the elements to about 1, and returns the power of two that it took out. */
static int normalise(T *x, i8 count, i8 step) {
    int power;
    frexp(largest(x, count, step), &power);
    for (i8 k = 0; k < count; k++) x[k * step] = ldexp(x[k * step], -power);
    return power;
}

/* Leaves L, D and U in `a`, and the permutations in `rows` and `columns`. Returns their sign. */
static T eliminate(T *a, i8 n, i8 *rows, i8 *columns) {
    T sign = 1;
    for (i8 k = 0; k < n; k++) rows[k] = columns[k] = k;
    for (i8 k = 0; k < n; k++) {
        i8 row = k, column = k;
        T size = 0;
        for (i8 j = k; j < n; j++)
            for (i8 i = k; i < n; i++)
                if (fabs(a[j * n + i]) > size) size = fabs(a[j * n + i]), row = i, column = j;
        if (size == 0) break;
        for (i8 j = 0; j < n; j++) SWAP(a[j * n + k], a[j * n + row]);
        for (i8 i = 0; i < n; i++) SWAP(a[k * n + i], a[column * n + i]);
        SWAP(rows[k], rows[row]);
        SWAP(columns[k], columns[column]);
        sign = (row != k) != (column != k) ? -sign : sign;
        for (i8 i = k + 1; i < n; i++) a[k * n + i] /= a[k * n + k];
        for (i8 j = k + 1; j < n; j++) {
            const T factor = a[j * n + k];
#pragma omp simd
            for (i8 i = k + 1; i < n; i++) a[j * n + i] -= factor * a[k * n + i];
            a[j * n + k] /= a[k * n + k];
        }
    }
    return sign;
}

/* Puts adj(D) in `products`, over the power of two that it returns, so that nothing overflows. */
static i8 all_but_one(const T *a, i8 n, T *products) {
    T rest = 1;
    i8 least = 0, power = 0;
    for (i8 k = 1; k < n; k++) least = fabs(a[k * n + k]) < fabs(a[least * n + least]) ? k : least;
    for (i8 k = 0; k < n; k++) {
        int more;
        rest = frexp(k == least ? rest : rest * a[k * n + k], &more), power += more;
    }
    for (i8 k = 0; k < n; k++)
        products[k] = k == least || rest == 0 ? rest : rest * (a[least * n + least] / a[k * n + k]);
    return power;
}

/* This overwrites `a`. `work` has room for 6 n numbers. */
static void at_any_rank(T *a, i8 n, T *out, T *work) {
    T *products = work, *x = work + n;
    i8 *rows = (i8 *)(x + n), *columns = rows + n, *row_powers = columns + n;
    i8 *column_powers = row_powers + n, power = 0;
    for (i8 i = 0; i < n; i++) power += row_powers[i] = normalise(a + i, n, n);
    for (i8 j = 0; j < n; j++) power += column_powers[j] = normalise(a + j * n, n, 1);
    const T sign = eliminate(a, n, rows, columns);
    power += all_but_one(a, n, products);
    for (i8 k = 0; k < n; k++) {
        for (i8 i = 0; i < n; i++) x[i] = i == k ? sign : 0;
        for (i8 j = k; j < n; j++)
#pragma omp simd
            for (i8 i = j + 1; i < n; i++) x[i] -= a[j * n + i] * x[j];
        for (i8 i = k; i < n; i++) x[i] *= products[i];
        for (i8 j = n - 1; j > 0; j--)
#pragma omp simd
            for (i8 i = 0; i < j; i++) x[i] -= a[j * n + i] * x[j];
        for (i8 j = 0; j < n; j++)
            out[columns[j] * n + rows[k]] =
                ldexp(x[j], power - row_powers[rows[k]] - column_powers[columns[j]]);
    }
}

/* `out` holds the transposed inverse at first. The own number is the largest condition number at
 * which that is used. */
SUBROUTINE(cofactors) {
    const i8 n = problem->n, size = n * n;
    EACH(k, problem->count) {
        T *a = (T *)p[0] + k * size, *out = (T *)p[2] + k * size;
        const T det = ((T *)p[1])[k], scale = largest(a, size, 1);
        if (__builtin_isnormal(det) && scale * largest(out, size, 1) < problem->own[0])
            for (i8 i = 0; i < size; i++) out[i] *= det;
        else if (scale < INFINITY)
            at_any_rank(a, n, out, (T *)p[3] + part * 6 * n);
        else
            for (i8 i = 0; i < size; i++) out[i] = NAN;
    }
    return 0;
}
