/* Divides a stack of matrix products among the pool's threads. This follows programs.h. */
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

static void after_fork(void) {
    forget_workers();
    if (blas.holders) *blas.holders = (Holders){0};
}
