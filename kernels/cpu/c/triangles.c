/* Inverses and products of triangular matrices, which make up the gradient of a Cholesky factor.
 * This follows lapack.h, and factorisations.py describes each subroutine's arrays.
 *
 * The columns of a result are independent, so the parts divide them in blocks, whose width is the
 * first own number. Each block skips the rows that are zero or unwanted.
 */
typedef struct {
    i8 matrix, start, end;
} Block;

/* Sets `block` to this part's next one. The work changes steadily from block to block, so the
 * blocks of a matrix are dealt to the parts forwards and backwards in turn. */
INLINE int deal(const Problem *problem, i8 part, i8 parts, i8 turn, Block *block) {
    const i8 n = problem->n, width = problem->own[0], each = (n + width - 1) / width;
    const i8 first = problem->count * part / parts, end = problem->count * (part + 1) / parts;
    const i8 k = each == 1 ? first + turn : turn * parts + (turn % 2 ? parts - 1 - part : part);
    const i8 matrix = each == 1 ? k : k / each, start = (k - matrix * each) * width;
    *block = (Block){matrix, start, start + width < n ? start + width : n};
    return matrix < (each == 1 ? end : problem->count);
}

#define EACH_BLOCK(block)                                                                          \
    Block block;                                                                                   \
    for (i8 turn = 0; deal(problem, part, parts, turn, &block); turn++)

/* c = a b, where c and b have `n` elements from one column to the next. */
static void multiply(const Problem *problem, Flag transposed, const T *a, INT lda, const T *b, T *c,
                     INT rows, INT terms, INT columns) {
    INT n = problem->n;
    if (rows)
        problem->gemm(transposed, "N", &rows, &columns, &terms, &(T){1}, a, &lda, b, &n, &(T){0}, c,
                      &n, 1, 1);
}

/* Writes the blocks on the diagonal of the inverse, and the zeros above them. */
SUBROUTINE(invert_diagonal_blocks) {
    const i8 n = problem->n;
    EACH_BLOCK(block) {
        const T *a = (T *)p[0] + block.matrix * n * n;
        T *out = (T *)p[1] + block.matrix * n * n;
        for (i8 j = block.start; j < block.end; j++) {
            if (a[j * n + j] == 0) return 1;
            for (i8 i = 0; i < block.end; i++) {
                T rest = i == j;
                for (i8 k = j; n <= TINY && k < i; k++) rest -= a[k * n + i] * out[j * n + k];
                out[j * n + i] = i < j ? 0 : n <= TINY ? rest / a[i * n + i] : a[j * n + i];
            }
        }
        INT info;
        if (n > TINY)
            problem->trtri("L", "N", BY_REFERENCE(block.end - block.start),
                           out + block.start * (n + 1), BY_REFERENCE(n), &info, 1, 1);
    }
    return 0;
}

/* Completes the inverse by forward substitution, a block of rows at a time. */
SUBROUTINE(invert_below_diagonal) {
    const i8 n = problem->n, width = problem->own[0];
    EACH_BLOCK(block) {
        const T *a = (T *)p[0] + (block.matrix * n + block.start) * n;
        T *out = (T *)p[1] + block.matrix * n * n, *x = out + block.start * n;
        INT columns = block.end - block.start, step = n;
        for (i8 i = block.end; i < n; i += width) {
            INT rows = n - i < width ? n - i : width;
            multiply(problem, "N", a + i, n, x + block.start, x + i, rows, i - block.start,
                     columns);
            problem->trmm("L", "L", "N", "N", &rows, &columns, &(T){-1}, out + i * (n + 1), &step,
                          x + i, &step, 1, 1, 1, 1);
        }
    }
    return 0;
}

/* The rows that the columns from `start` to `end` have in the triangle `form`. */
INLINE i8 first_row(i8 form, i8 start) { return form == 'L' ? start : 0; }
INLINE i8 end_row(i8 form, i8 end, i8 n) { return form == 'U' ? end : n; }

/* Copies the part of column `j` that is in the triangle `form`, and fills the rest with zeros. */
INLINE void keep(T *out, const T *column, i8 step, i8 form, i8 j, i8 n) {
    const i8 first = first_row(form, j), end = end_row(form, j + 1, n);
    for (i8 i = 0; i < first; i++) out[i] = 0;
    for (i8 i = end; i < n; i++) out[i] = 0;
    if (out == column) return;
    if (step == 1)
#pragma omp simd
        for (i8 i = first; i < end; i++) out[i] = column[i];
    else
        for (i8 i = first; i < end; i++) out[i] = column[i * step];
}

/* The further own numbers are the three forms, and whether x and y are stored by rows. */
SUBROUTINE(triangular_product) {
    const i8 n = problem->n, left = problem->own[1], right = problem->own[2];
    const i8 result = problem->own[3], x_by_rows = problem->own[4], y_by_rows = problem->own[5];
    const i8 down = x_by_rows ? n : 1, across = x_by_rows ? 1 : n;
    const Flag transposed = x_by_rows ? "T" : "N", half = (left == 'L') != x_by_rows ? "L" : "U";
    EACH_BLOCK(block) {
        const T *x = (T *)p[0] + block.matrix * n * n, *y = (T *)p[1] + block.matrix * n * n;
        T *out = (T *)p[2] + block.matrix * n * n, *b = out + block.start * n;
        const i8 first = first_row(right, block.start), end = end_row(right, block.end, n);
        INT terms = end - first, columns = block.end - block.start, step = n;
        for (i8 j = block.start; j < block.end; j++)
            keep(out + j * n, y + (y_by_rows ? j : j * n), y_by_rows ? n : 1, right, j, n);
        if (n <= TINY) {
            for (T *column = out; column < out + n * n; column += n)
                for (i8 done = 0; done < n; done++) {
                    const i8 i = left == 'L' ? n - 1 - done : done; /* No later row reads it. */
                    T total = 0;
                    for (i8 k = left == 'L' ? 0 : i; k < (left == 'L' ? i + 1 : n); k++)
                        total += x[i * down + k * across] * column[k];
                    column[i] = total;
                }
        } else {
            const T *beside = x + first * across;
            if (left == 'U' && result != 'L')
                multiply(problem, transposed, beside, n, b + first, b, first, terms, columns);
            if (left == 'L' && result != 'U')
                multiply(problem, transposed, beside + end * down, n, b + first, b + end, n - end,
                         terms, columns);
            problem->trmm("L", half, transposed, "N", &terms, &columns, &(T){1},
                          x + first * (n + 1), &step, b + first, &step, 1, 1, 1, 1);
        }
        for (i8 j = block.start; j < block.end; j++)
            keep(out + j * n, out + j * n, 1, result, j, n);
    }
    return 0;
}
