/* Walks a table of steps, and shares the large ones among threads. It is compiled once.
 *
 * A step is a row of 64-bit integers: the fields of `Step`, then, with one entry per array in each,
 *   the slots, the offsets, the strides along a row, and the strides between rows;
 *   EXTRAS integers that only the kernel reads;
 *   the offsets between the parts' own copies;
 * and last, for each outer axis, its length and then its strides. Offsets and strides are in bytes.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

typedef long long i8;
typedef void Kernel(char **p, const i8 *s, i8 rows, i8 n);
typedef void Part(void *data, i8 part);

enum { EXTRAS = 3, MAX_THREADS = 64, MAX_AXES = 66, SPIN_NANOSECONDS = 300000 };

typedef struct {
    i8 size, kernel, count, rows, n, outer_axes;
    i8 parts, split; /* The axis that the parts divide, counting the outer ones, rows and n. */
    i8 rest[];
} Step;

typedef struct {
    const Step *step;
    char *const *bases;
} Job;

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

/* The pool. Part k belongs to worker k, which keeps its data in one core's cache from step to step,
 * but the caller takes any part that has not been started when its own is done. Which thread runs a
 * part never shows in the result. */
static struct {
    _Alignas(128) atomic_int waiting; /* Whether this part is ready, and no thread has it yet. */
} parts[MAX_THREADS];
static struct {
    Part *run;
    void *data;
    int workers;
    atomic_int unfinished, sleepers, busy;
} pool;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

static void take(i8 part) {
    if (atomic_load(&parts[part].waiting) && atomic_exchange(&parts[part].waiting, 0)) {
        pool.run(pool.data, part);
        atomic_fetch_sub(&pool.unfinished, 1);
    }
}

static void relax(i8 turn) {
    if (turn % 128 == 127) sched_yield(); /* The awaited thread may need this core. */
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static i8 now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* A worker spins for a while after each part, and then sleeps until it is woken. */
static void *work(void *argument) {
    atomic_int *waiting = &parts[(i8)argument].waiting;
    for (;;) {
        i8 since = now();
        for (i8 turn = 0; !atomic_load(waiting); turn++) {
            relax(turn);
            if (turn % 128 == 0 && now() - since > SPIN_NANOSECONDS) {
                pthread_mutex_lock(&lock);
                atomic_fetch_add(&pool.sleepers, 1);
                if (!atomic_load(waiting)) pthread_cond_wait(&wake, &lock);
                atomic_fetch_sub(&pool.sleepers, 1);
                pthread_mutex_unlock(&lock);
                since = now();
            }
        }
        take((i8)argument);
    }
    return 0;
}

static void hire(i8 count) {
    sigset_t all, old; /* Workers block all signals, which are for Python's threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    for (pthread_t thread; pool.workers < count; pthread_detach(thread), pool.workers++)
        if (pthread_create(&thread, 0, work, (void *)(i8)(pool.workers + 1))) break;
    pthread_sigmask(SIG_SETMASK, &old, 0);
}

/* Runs `count` parts side by side. Compiled loops call this too. */
void share(Part *run, void *data, i8 count) {
    /* If another call has the pool, this thread runs all the parts. */
    if (count == 1 || atomic_exchange(&pool.busy, 1)) {
        for (i8 part = 0; part < count; part++) run(data, part);
        return;
    }
    if (pool.workers < count - 1) hire(count - 1);
    pool.run = run, pool.data = data;
    atomic_store(&pool.unfinished, count - 1);
    for (i8 part = 1; part < count; part++) atomic_store(&parts[part].waiting, 1);
    if (atomic_load(&pool.sleepers)) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&wake);
    }
    run(data, 0);
    for (i8 part = 1; part < count; part++) take(part);
    for (i8 turn = 0; atomic_load(&pool.unfinished); turn++) relax(turn);
    atomic_store(&pool.busy, 0);
}

/* BLAS, as NumPy loaded it. Two pools that spin on the same cores slow each other, so where OpenBLAS
 * lets us, it keeps to one thread while a table with products runs, and our pool divides them. */
static struct {
    void *gemm[2], *gemv[2];
    int (*get_threads)(void);
    void (*set_threads)(int);
} blas;
static int blas_users, blas_threads;
static pthread_mutex_t blas_lock = PTHREAD_MUTEX_INITIALIZER;

static void hold_blas(int change) {
    pthread_mutex_lock(&blas_lock);
    if (change > 0 && !blas_users) blas_threads = blas.get_threads();
    blas_users += change;
    if (blas_threads > 1 && blas_users == (change > 0)) blas.set_threads(change > 0 ? 1 : blas_threads);
    pthread_mutex_unlock(&blas_lock);
}

enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };

/* c = a b. The extras are the length of the sum, and a's and b's strides along it. */
#define PRODUCT(T, which)                                                                          \
    void product_##T(char **p, const i8 *s, i8 m, i8 n) {                                          \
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
PRODUCT(float, 0)
PRODUCT(double, 1)

static void after_fork(void) { /* The child has none of the other threads. */
    for (int part = 0; part < MAX_THREADS; part++) parts[part].waiting = 0;
    pool.workers = blas_users = 0;
    pool.unfinished = 0, pool.sleepers = 0, pool.busy = 0; /* Clang refuses a chain of atomics. */
    pthread_mutex_init(&lock, 0);
    pthread_mutex_init(&blas_lock, 0);
    pthread_cond_init(&wake, 0);
}

/* Where a tuple keeps its items and an ndarray its data. Reading them here saves a microsecond per
 * array, and needs no lock, as the caller holds the tuple and nothing resizes the arrays. */
static i8 items_offset, data_offset;

void configure(i8 items, i8 data, void **functions) {
    items_offset = items, data_offset = data;
    blas.gemm[0] = functions[0], blas.gemm[1] = functions[1];
    blas.gemv[0] = functions[2], blas.gemv[1] = functions[3];
    blas.get_threads = functions[4], blas.set_threads = functions[5];
    pthread_atfork(0, 0, after_fork);
}

char *address(char *arrays, i8 k) {
    return *(char **)(((char **)(arrays + items_offset))[k] + data_offset);
}

/* The table starts with the numbers of steps and of arrays, and whether there is a product. Slot 0
 * is for absolute addresses, and the others are the arrays'. */
void run(const i8 *table, char *arrays) {
    const int holds = table[2] && blas.set_threads;
    char *bases[table[1] + 1];
    bases[0] = 0;
    for (i8 k = 0; k < table[1]; k++) bases[k + 1] = address(arrays, k);
    if (holds) hold_blas(1);
    const i8 *next = table + 3;
    for (i8 left = table[0]; left--; next += *next) {
        const Step *step = (const Step *)next;
        if (step->parts > 1 || step->outer_axes) {
            share(run_part, &(Job){step, bases}, step->parts);
            continue;
        }
        const i8 count = step->count;
        char *p[count];
        for (i8 k = 0; k < count; k++) p[k] = bases[step->rest[k]] + step->rest[count + k];
        ((Kernel *)step->kernel)(p, step->rest + 2 * count, step->rows, step->n);
    }
    if (holds) hold_blas(-1);
}
