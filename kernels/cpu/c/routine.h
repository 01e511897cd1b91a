/* What a routine needs on the CPU. It comes after vector_math.h, and before routine_scalars.h. */
typedef struct {
    i8 first, last; /* The iterations of the outermost loop to run. */
    void **buffers;
    const i8 *integers;
    const f8 *floats;
    char *top, *end; /* The tape. It has some room beyond `end`, for one record. */
    /* These are Python's PyEval_SaveThread, PyEval_RestoreThread and PyErr_CheckSignals. */
    void *(*release)(void);
    void (*acquire)(void *);
    int (*check_signals)(void);
    void (*share)(void (*)(void *, i8), void *, i8); /* It is that of executor.c. */
    i8 threads;
    void *thread;
} Context;

#define FUEL (1 << 21) /* The steps between two looks for Ctrl-C, which take some milliseconds. */

#define LIBM(name) __builtin_##name
#define FUNCTION static inline
#define STOP(status) return status
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define START const i8 first = c->first, last = c->last; char *const end = c->end; i8 fuel = FUEL
#define WITHOUT_GIL(call) \
    c->thread = c->release(); const i8 status = call; c->acquire(c->thread); return status

/* A record on the tape is packed, so its fields need not be aligned. */
#define PACKED(T) typedef T __attribute__((aligned(1))) packed_##T;
PACKED(f4) PACKED(f8) PACKED(b1) PACKED(i1) PACKED(i2) PACKED(i4) PACKED(i8)
PACKED(u1) PACKED(u2) PACKED(u4) PACKED(u8)
#define AT(T, address) (*(packed_##T *)(address))

/* Runs Python's signal handlers. If one raises, its exception is left set for the caller. */
static __attribute__((noinline, cold)) int interrupted(Context *c) {
    c->acquire(c->thread);
    const int status = c->check_signals();
    c->thread = c->release();
    return status;
}

/* A loop that threads divide. Two iterations that are over `halo` apart never write to one element. */
typedef struct {
    void (*run)(void *variables, i8 low, i8 high, i8 part);
    void *variables;
    i8 start, count, halo, parts;
} Division;

enum { MAX_THREADS = 64, GRAIN = 1 << 17 }; /* A thread must get this many steps to be worth it. */

INLINE i8 edge(const Division *d, i8 part) { return d->start + d->count * part / d->parts; }

static void run_division(void *data, i8 part) {
    const Division *d = data;
    d->run(d->variables, edge(d, part), edge(d, part + 1) - (part + 1 < d->parts) * d->halo, part);
}

/* The last `halo` iterations of each part wait until all the parts are done. */
static void divide(Context *c, Division d, i8 steps) {
    d.parts = steps / GRAIN < c->threads ? steps / GRAIN : c->threads;
    while (d.parts > 1 && d.count / d.parts <= 2 * d.halo) d.parts--;
    if (d.parts < 1) d.parts = 1;
    c->share(run_division, &d, d.parts);
    for (i8 part = 1; part < d.parts && d.halo; part++)
        d.run(d.variables, edge(&d, part) - d.halo, edge(&d, part), 0);
}

INLINE b1 add_fits(i8 a, i8 b) { i8 out; return !__builtin_add_overflow(a, b, &out); }
INLINE b1 sub_fits(i8 a, i8 b) { i8 out; return !__builtin_sub_overflow(a, b, &out); }
INLINE b1 mul_fits(i8 a, i8 b) { i8 out; return !__builtin_mul_overflow(a, b, &out); }
