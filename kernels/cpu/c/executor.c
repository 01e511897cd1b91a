/* Walks a table of steps, and shares the large ones among threads. It follows threads.h and blas.h.
 *
 * A step is a row of 64-bit integers: the fields of `Step`, then, with one entry per array in each,
 *   the slots, the offsets, the strides along a row, and the strides between rows;
 *   EXTRAS integers that only the kernel reads;
 *   the offsets between the parts' own copies;
 * and last, for each outer axis, its length and then its strides. Offsets and strides are in bytes.
 * The row of a subroutine has -1 outer axes, and its own numbers follow the offsets. Its `split`
 * tells whether BLAS may use its own threads meanwhile.
 */
typedef void Kernel(char **p, const i8 *s, i8 rows, i8 n);
typedef int Subroutine(char **p, const i8 *numbers, i8 part, i8 parts);

enum { EXTRAS = 3, MAX_AXES = 66 };

typedef struct {
    i8 size, kernel, count, rows, n, outer_axes;
    i8 parts, split; /* The axis that the parts divide, counting the outer ones, rows and n. */
    i8 rest[];
} Step;

typedef struct {
    const Step *step;
    char *const *bases;
    atomic_int has_failed;
} Job;

static void run_subroutine(void *data, i8 part) {
    Job *job = data;
    const Step *step = job->step;
    const i8 count = step->count;
    char *p[count];
    for (i8 k = 0; k < count; k++) p[k] = job->bases[step->rest[k]] + step->rest[count + k];
    if (((Subroutine *)step->kernel)(p, step->rest + 2 * count, part, step->parts))
        atomic_store(&job->has_failed, 1);
}

/* Runs one thread's share of a step, by calling the kernel once for each plane. */
static void run_part(void *data, i8 part) {
    const Step *step = ((Job *)data)->step;
    char *const *bases = ((Job *)data)->bases;
    const i8 count = step->count, axes = step->outer_axes;
    const i8 *slots = step->rest, *offsets = slots + count, *s = offsets + count;
    const i8 *own = s + 2 * count + EXTRAS, *outer = own + count;
    i8 lengths[MAX_AXES], index[MAX_AXES];
    for (i8 a = 0; a < axes; a++) lengths[a] = outer[a * (count + 1)], index[a] = 0;
    lengths[axes] = step->rows, lengths[axes + 1] = step->n;

    const i8 split = step->split, whole = lengths[split], unit = split > axes ? 16 : 1;
    const i8 *strides = split < axes ? outer + split * (count + 1) + 1 : split == axes ? s + count : s;
    const i8 start = whole * part / step->parts / unit * unit;
    const i8 end = part + 1 == step->parts ? whole : whole * (part + 1) / step->parts / unit * unit;
    if (start == end) return;
    lengths[split] = end - start;

    char *p[count];
    for (i8 k = 0; k < count; k++)
        p[k] = bases[slots[k]] + (offsets[k] + part * own[k] + start * strides[k]);
    for (;;) {
        ((Kernel *)step->kernel)(p, s, lengths[axes], lengths[axes + 1]);
        i8 a = axes;
        while (a--) {
            const i8 move = ++index[a] < lengths[a] ? 1 : (index[a] = 0, 1 - lengths[a]);
            for (i8 k = 0; k < count; k++) p[k] += move * outer[a * (count + 1) + 1 + k];
            if (index[a]) break;
        }
        if (a < 0) return;
    }
}

/* A product of matrices so small that a call of BLAS would cost more than the sums. The arguments
 * are as for PRODUCT in blas.h. It sums four columns side by side where it can. */
#define TINY_PRODUCT(name, T)                                                                      \
    void name(char **p, const i8 *s, i8 m, i8 n) {                                                 \
        const i8 size = sizeof(T), terms = s[6], a_k = s[7] / size, b_k = s[8] / size;             \
        const i8 a_m = s[3] / size, b_n = s[1] / size, c_m = s[5] / size;                          \
        const T *a = (T *)p[0], *b = (T *)p[1];                                                    \
        for (T *c = (T *)p[2]; m--; a += a_m, c += c_m) {                                          \
            i8 j = 0;                                                                              \
            for (; j + 4 <= n; j += 4) {                                                           \
                T sums[4] = {0};                                                                   \
                for (i8 k = 0; k < terms; k++)                                                     \
                    _Pragma("GCC unroll 4") for (i8 i = 0; i < 4; i++)                             \
                        sums[i] += a[k * a_k] * b[k * b_k + (j + i) * b_n];                        \
                __builtin_memcpy(c + j, sums, sizeof sums);                                        \
            }                                                                                      \
            for (; j < n; j++) {                                                                   \
                T sum = 0;                                                                         \
                for (i8 k = 0; k < terms; k++) sum += a[k * a_k] * b[k * b_k + j * b_n];           \
                c[j] = sum;                                                                        \
            }                                                                                      \
        }                                                                                          \
    }
TINY_PRODUCT(tiny_product_float, float)
TINY_PRODUCT(tiny_product_double, double)

static void after_fork(void) { /* The child has none of the other threads. */
    forget_workers();
    *blas.holders = (Holders){0};
}

/* Where a tuple keeps its items and an ndarray its data. Reading them here saves a microsecond per
 * array, and needs no lock, as the caller holds the tuple and nothing resizes the arrays. */
static i8 items_offset, data_offset;

void configure(i8 items, i8 data, void **functions) {
    items_offset = items, data_offset = data;
    use_blas(functions);
    pthread_atfork(0, 0, after_fork);
}

char *address(char *arrays, i8 k) {
    return *(char **)(((char **)(arrays + items_offset))[k] + data_offset);
}

/* The result is 0, or the number of the subroutine's step that has failed, counting from 1. */
static inline i8 run_steps(const i8 *table, char *const *bases, int holds) {
    const i8 *next = table + 3;
    i8 failed = 0;
    for (i8 number = 1; number <= table[0] && !failed; number++, next += *next) {
        const Step *step = (const Step *)next;
        if (step->outer_axes < 0) {
            Job job = {step, bases};
            if (holds && step->split) hold_blas(-1);
            share(run_subroutine, &job, step->parts);
            if (holds && step->split) hold_blas(1);
            failed = job.has_failed ? number : 0;
            continue;
        }
        if (step->parts > 1 || step->outer_axes) {
            share(run_part, &(Job){step, bases}, step->parts);
            continue;
        }
        const i8 count = step->count;
        char *p[count];
        for (i8 k = 0; k < count; k++) p[k] = bases[step->rest[k]] + step->rest[count + k];
        ((Kernel *)step->kernel)(p, step->rest + 2 * count, step->rows, step->n);
    }
    return failed;
}

/* Runs a table `times` times. It starts with the numbers of steps and of arrays, and whether to
 * hold BLAS. Slot 0 is for absolute addresses, and the others are the arrays'. Between runs,
 * array k moves on by `moves[2 * k]` bytes, and that stride is multiplied by `moves[2 * k + 1]`. */
i8 repeat(const i8 *table, char *arrays, i8 times, i8 *moves) {
    const int holds = table[2] && blas.set_threads;
    char *bases[table[1] + 1];
    bases[0] = 0;
    for (i8 k = 0; k < table[1]; k++) bases[k + 1] = address(arrays, k);
    if (holds) hold_blas(1);
    i8 failed = run_steps(table, bases, holds);
    while (--times && !failed) {
        for (i8 k = 0; k < table[1]; k++)
            bases[k + 1] += moves[2 * k], moves[2 * k] *= moves[2 * k + 1];
        failed = run_steps(table, bases, holds);
    }
    if (holds) hold_blas(-1);
    return failed;
}

i8 run(const i8 *table, char *arrays) { return repeat(table, arrays, 1, 0); }
