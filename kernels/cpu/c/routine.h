/* The start of the code of a routine, after vector_math.h. `autograd.compiler.loops` writes the rest. */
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

enum { INTERRUPTED = 1, TAPE_FULL = 2 };
#define FUEL (1 << 21) /* The steps between two looks for Ctrl-C, which take some milliseconds. */

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define START const i8 first = c->first, last = c->last; char *const end = c->end; i8 fuel = FUEL
#define ROOM(bytes) if (!LIKELY((bytes) <= end - t)) return TAPE_FULL
#define SPEND(steps) \
    if (!LIKELY((fuel -= (steps)) > 0)) { if (interrupted(c)) return INTERRUPTED; fuel = FUEL; }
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
INLINE i8 floor_div(i8 a, i8 b) { return a / b - ((a % b != 0) & ((a < 0) != (b < 0))); }
INLINE i8 floor_mod(i8 a, i8 b) { const i8 r = a % b; return r != 0 && (r < 0) != (b < 0) ? r + b : r; }

static inline i8 integer_power(i8 a, i8 n) {
    i8 out = 1;
    for (; n > 0; n >>= 1, a *= a) out *= n & 1 ? a : 1;
    return out;
}

static inline b1 power_fits(i8 a, i8 n) {
    i8 out = 1;
    for (i8 k = 0; k < n && (a > 1 || a < -1); k++)
        if (__builtin_mul_overflow(out, a, &out)) return 0;
    return n >= 0;
}

/* The digamma function: reflection, then the recurrence up to 12, then the asymptotic series. */
static inline f8 psi_f8(f8 x) {
    const f8 pi = 0x1.921fb54442d18p+1;
    f8 sum = 0;
    if (x <= 0) {
        if (x == __builtin_floor(x)) return x == 0 ? __builtin_copysign(INFINITY, -x) : NAN;
        sum = -pi / __builtin_tan(pi * (x - __builtin_rint(x)));
        x = 1 - x;
    }
    for (; x < 12; x++) sum -= 1 / x;
    const f8 r = 1 / (x * x), tail = 1. / 240 - r * (1. / 132 - r * (691. / 32760 - r / 12));
    return sum + __builtin_log(x) - 0.5 / x - r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * tail)));
}
INLINE f4 psi_f4(f4 x) { return psi_f8(x); }

/* An adjoint or a tangent of -0.0 stands for one that was discarded. */
INLINE b1 is_live_f8(f8 x) { return bits_f8(x) != 1ULL << 63; }
INLINE b1 is_live_f4(f4 x) { return bits_f4(x) != 1U << 31; }
