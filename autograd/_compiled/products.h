/* Divides matrix products and the sums of rows among the pool's threads. This follows programs.h. */
#include "blas.h"

typedef struct {
    int ndim, parts, is_double; /* `ndim` counts the axes of the stack. */
    npy_intp shape[MOST_AXES], strides[3][MOST_AXES];
    char *data[3];
    i8 m, n, s[9]; /* The arguments of `product_double`. */
    atomic_int errors;
} Products;

/* A part takes whole matrices if there are enough. Otherwise it takes some rows or columns of each,
 * whichever leaves it only the smaller factor to pack whole. */
static void multiply_part(void *data, i8 part) {
    Products *job = data;
    i8 count = 1, m = job->m, n = job->n, start = 0;
    for (int a = 0; a < job->ndim; a++) count *= job->shape[a];
    const int by_stack = count >= 4 * job->parts || count % job->parts == 0, by_columns = n > m;
    if (!by_stack) {
        i8 *length = by_columns ? &n : &m;
        const i8 whole = *length;
        const i8 end = part + 1 == job->parts ? whole : whole * (part + 1) / job->parts / 16 * 16;
        start = *length * part / job->parts / 16 * 16, *length = end - start;
    }
    clear_errors();
    const i8 end = by_stack ? count * (part + 1) / job->parts : m && n ? count : 0;
    for (i8 which = by_stack ? count * part / job->parts : 0; which < end; which++) {
        char *p[3];
        for (int k = 0; k < 3; k++) {
            p[k] = job->data[k] + start * job->s[by_columns ? k : 3 + k];
            for (i8 rest = which, a = job->ndim - 1; a >= 0; rest /= job->shape[a--])
                p[k] += rest % job->shape[a] * job->strides[k][a];
        }
        (job->is_double ? product_double : product_float)(p, job->s, m, n);
    }
    report_errors(&job->errors);
}

/* The result is the NPY_FPE flags that it has raised. */
static int multiply(Products *job) {
    atomic_init(&job->errors, 0);
    hold_blas(1);
    share(multiply_part, job, job->parts);
    hold_blas(-1);
    return atomic_load(&job->errors);
}

typedef struct {
    const Instruction *add;
    char *x, *sums; /* `x` is in C's order, and `sums` start as zeros. */
    npy_intp rows, n, size;
    int parts;
    atomic_int errors;
} RowSums;

/* NumPy's loop adds in pairs if it is called as a reduction calls it, which gives NumPy's bits. */
static void sum_some_rows(void *data, i8 part) {
    RowSums *job = data;
    const npy_intp strides[] = {0, job->size, 0}, end = job->rows * (part + 1) / job->parts;
    clear_errors();
    for (npy_intp row = job->rows * part / job->parts; row < end; row++) {
        char *sum = job->sums + row * job->size, *x = job->x + row * job->n * job->size;
        job->add->loop((char *[]){sum, x, sum}, &job->n, strides, job->add->data);
    }
    report_errors(&job->errors);
}

static int sum_rows(RowSums *job) {
    atomic_init(&job->errors, 0);
    share(sum_some_rows, job, job->parts);
    return atomic_load(&job->errors);
}

static void after_fork(void) {
    forget_workers();
    if (blas.holders) *blas.holders = (Holders){0};
}
