/* Runs a short program of NumPy's own inner loops, on numbers or on arrays.
 *
 * A program has registers. The first are its inputs, then come its constants, and each instruction
 * fills one more. On arrays a register is a block of elements that fits in the cache, so a formula
 * of several ufuncs passes through memory once. Threads share out the blocks. `formulas.py` makes
 * the programs, and nothing here touches a Python object.
 */
#include <fenv.h>
#include <math.h>
#include <string.h>

#include "threads.h"

enum { INPUTS = 5, MOST_REGISTERS = 40, MOST_AXES = 8, BLOCK_BYTES = 4096 };
/* An instruction calls its `loop`, or is a selection or a cast. On numbers the rest are inlined. */
enum { CALL, WHERE, CAST, ADD, SUBTRACT, MULTIPLY, DIVIDE, NEGATE, POWER };

typedef union {
    double d;
    float f;
    npy_bool b;
} Number;

typedef struct {
    PyUFuncGenericFunction loop;
    void *data;
    int code, count, operands[3];
} Instruction;

typedef struct {
    int first, registers; /* The instructions fill the registers from `first` on. */
    int result, live;     /* `live` is the register of the result's mask, or is -1. */
    int reads;            /* A bit for each input that it uses. */
    int cost;             /* The time for an element, in additions. */
    char sizes[MOST_REGISTERS]; /* Of an element: 8 for a double, 4 for a float, 1 for a bool. */
    Number constants[MOST_REGISTERS];
    Instruction instructions[MOST_REGISTERS]; /* By the register that each fills. */
    Instruction add;                          /* It adds two results. */
} Program;

#define ELEMENT(T, k) (*(T *)(p[k] + i * s[k]))
#define EACH(statement) for (npy_intp i = 0; i < n; i++) statement; break

/* `p` and `s` have the address and the stride of each operand, and then those of the result. */
static void execute(const Program *program, int out, char **p, npy_intp *s, npy_intp n) {
    const Instruction *step = &program->instructions[out];
    const int to = program->sizes[out], from = program->sizes[step->operands[0]];
    if (step->code == WHERE) {
        /* Both sides are loaded first, so that the compiler need not branch. */
#define SELECT(T) { const T x = ELEMENT(T, 1), y = ELEMENT(T, 2), m = -(T)!!ELEMENT(npy_bool, 0); \
                    ELEMENT(T, 3) = (x & m) | (y & ~m); }
        switch (to) {
            case 8: EACH(SELECT(npy_uint64));
            case 4: EACH(SELECT(npy_uint32));
            default: EACH(SELECT(npy_uint8));
        }
    } else if (step->code == CAST) {
        switch (from * 10 + to) {
            case 18: EACH(ELEMENT(double, 1) = ELEMENT(npy_bool, 0) != 0);
            case 14: EACH(ELEMENT(float, 1) = ELEMENT(npy_bool, 0) != 0);
            case 48: EACH(ELEMENT(double, 1) = ELEMENT(float, 0));
            case 84: EACH(ELEMENT(float, 1) = (float)ELEMENT(double, 0));
            case 81: EACH(ELEMENT(npy_bool, 1) = ELEMENT(double, 0) != 0);
            case 41: EACH(ELEMENT(npy_bool, 1) = ELEMENT(float, 0) != 0);
        }
    } else
        step->loop(p, &n, s, step->data);
}

/* The result for double inputs. `live` gets its mask. */
static inline double on_numbers(const Program *program, double g, double out, double x, double y,
                                int *live) {
    Number r[MOST_REGISTERS];
    r[0].d = g, r[1].d = out, r[2].d = x, r[3].d = y;
    for (int k = INPUTS; k < program->first; k++) r[k] = program->constants[k];
    for (int k = program->first; k < program->registers; k++) {
        const Instruction *step = &program->instructions[k];
        const Number *a = &r[step->operands[0]], *b = &r[step->operands[1]];
        switch (step->code) {
            case ADD: r[k].d = a->d + b->d; break;
            case SUBTRACT: r[k].d = a->d - b->d; break;
            case MULTIPLY: r[k].d = a->d * b->d; break;
            case DIVIDE: r[k].d = a->d / b->d; break;
            case NEGATE: r[k].d = -a->d; break;
            case POWER: r[k].d = pow(a->d, b->d); break;
            default: {
                /* NumPy's loops take another path if their operands are neighbours in memory. */
                Number apart[4][4];
                char *p[4];
                npy_intp s[4];
                for (int j = 0; j <= step->count; j++) {
                    const int source = j < step->count ? step->operands[j] : k;
                    if (j < step->count) apart[j][0] = r[source];
                    p[j] = (char *)apart[j], s[j] = program->sizes[source];
                }
                execute(program, k, p, s, 1);
                r[k] = apart[step->count][0];
            }
        }
    }
    *live = program->live < 0 || r[program->live].b;
    return r[program->result].d;
}

/* On arrays. */

enum { TARGET = INPUTS, MASK, ARRAYS };
enum { SETS, ADDS, REDUCES }; /* What is done with the target. One that `REDUCES` has doubles. */

typedef struct {
    const Program *program;
    int mode, ndim, parts;
    int reports;           /* Whether its floating-point errors matter. */
    npy_intp shape[MOST_AXES], strides[ARRAYS][MOST_AXES];
    char *data[ARRAYS];    /* NULL for an array that is not used. */
    npy_intp part_bytes;   /* With `REDUCES`, each part has a target of its own, this far apart. */
    npy_intp rows, width;  /* Those of a block. */
    npy_intp blocks;
    atomic_int errors;
} Job;

/* A block of an array, in which the last two axes have these strides. */
typedef struct {
    char *data;
    npy_intp down, across;
} Tile;

static inline int is_flat(Tile tile, npy_intp rows, npy_intp n) {
    return rows == 1 || tile.down == n * tile.across;
}

#define COPY_AS(T)                                                                                 \
    if (from.across == 0 && to.across == sizeof(T))                                                \
        for (npy_intp i = 0; i < n; i++) ((T *)to.data)[i] = *(const T *)source;                   \
    else                                                                                           \
        for (npy_intp i = 0; i < n; i++)                                                           \
            *(T *)(to.data + i * to.across) = *(const T *)(from.data + i * from.across);           \
    break

static void copy_tile(Tile to, Tile from, npy_intp rows, npy_intp n, int size) {
    if (is_flat(to, rows, n) && is_flat(from, rows, n)) n *= rows, rows = 1;
    for (; rows--; to.data += to.down, from.data += from.down) {
        if (n >= 8 && to.across == size && from.across == size) {
            memcpy(to.data, from.data, n * size);
            continue;
        }
        Number source[1]; /* A local copy cannot alias the target, which lets the fill vectorise. */
        switch (size) {
            case 8: source->d = *(double *)from.data; COPY_AS(double);
            case 4: source->f = *(float *)from.data; COPY_AS(float);
            default: source->b = *from.data; COPY_AS(npy_bool);
        }
    }
}

/* Adds a dense block to the doubles of `to`, whose strides may be 0. */
#define REDUCE(T)                                                                                  \
    static void reduce_##T(Tile to, const T *restrict x, npy_intp rows, npy_intp n) {              \
        if (!to.down && !to.across) n *= rows, rows = 1;                                           \
        for (; rows--; to.data += to.down, x += n) {                                               \
            double *restrict sums = (double *)to.data;                                             \
            npy_intp i = 0;                                                                        \
            if (to.across) {                                                                       \
                for (; i < n; i++) sums[i] += x[i];                                                \
                continue;                                                                          \
            }                                                                                      \
            double lanes[8] = {0}, total = 0;                                                      \
            for (; i + 8 <= n; i += 8)                                                             \
                for (int j = 0; j < 8; j++) lanes[j] += x[i + j];                                  \
            for (int j = 0; j < 8 && i; j++) total += lanes[j];                                    \
            for (; i < n; i++) total += x[i];                                                      \
            *sums += total;                                                                        \
        }                                                                                          \
    }
REDUCE(double)
REDUCE(float)

static void run_block(const Job *job, const Tile *tiles, npy_intp rows, npy_intp n) {
    /* The padding keeps NumPy from taking two registers for overlapping ones. */
    _Alignas(64) char memory[MOST_REGISTERS + 1][BLOCK_BYTES + 64];
    const Program *program = job->program;
    const int result = program->result, size = program->sizes[result];
    const npy_intp count = rows * n;
    const Tile target = tiles[TARGET];
    char *at[MOST_REGISTERS];
    npy_intp stride[MOST_REGISTERS];
    for (int k = 0; k < program->first; k++) {
        if (k >= INPUTS) {
            at[k] = (char *)&program->constants[k], stride[k] = 0;
        } else if (!tiles[k].data) {
            continue;
        } else if (is_flat(tiles[k], rows, n)) {
            at[k] = tiles[k].data, stride[k] = tiles[k].across;
        } else {
            at[k] = memory[k], stride[k] = program->sizes[k];
            copy_tile((Tile){at[k], n * stride[k], stride[k]}, tiles[k], rows, n, (int)stride[k]);
        }
    }
    /* The target may be an input too, so only the last instruction may write to it. */
    const int is_direct = job->mode == SETS && result == program->registers - 1 &&
                          result >= program->first && is_flat(target, rows, n);
    for (int k = program->first; k < program->registers; k++) {
        const Instruction *step = &program->instructions[k];
        char *p[4];
        npy_intp s[4], varies = 0;
        for (int j = 0; j < step->count; j++)
            p[j] = at[step->operands[j]], varies |= s[j] = stride[step->operands[j]];
        const int is_last = is_direct && k == result && varies;
        at[k] = p[step->count] = is_last ? target.data : memory[k];
        s[step->count] = is_last ? target.across : program->sizes[k];
        stride[k] = varies ? s[step->count] : 0; /* What is the same throughout is computed once. */
        execute(program, k, p, s, varies ? count : 1);
        if (is_last && !tiles[MASK].data) return;
    }
    if (tiles[MASK].data) {
        const Tile live = {at[program->live], n * stride[program->live], stride[program->live]};
        copy_tile(tiles[MASK], live, rows, n, 1);
    }
    Tile found = {at[result], n * stride[result], stride[result]};
    if (job->mode == SETS) {
        if (found.data != target.data) copy_tile(target, found, rows, n, size);
    } else if (job->mode == ADDS) {
        npy_intp s[] = {target.across, found.across, target.across};
        if (is_flat(target, rows, n)) n = count, rows = 1;
        for (npy_intp row = 0; row < rows; row++) {
            char *to = target.data + row * target.down;
            program->add.loop((char *[]){to, found.data + row * found.down, to}, &n, s,
                              program->add.data);
        }
    } else {
        const Tile dense = {memory[MOST_REGISTERS], n * size, size};
        if (found.across != size) copy_tile(dense, found, rows, n, size), found = dense;
        if (size == 8) reduce_double(target, (double *)found.data, rows, n);
        else reduce_float(target, (float *)found.data, rows, n);
    }
}

enum { REPORTED = FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INVALID };

static inline void clear_errors(void) {
    if (fetestexcept(REPORTED)) feclearexcept(REPORTED);
}

static inline void report_errors(atomic_int *errors) {
    const int raised = fetestexcept(REPORTED);
    if (raised)
        atomic_fetch_or(errors, (raised & FE_DIVBYZERO ? NPY_FPE_DIVIDEBYZERO : 0) |
                                    (raised & FE_OVERFLOW ? NPY_FPE_OVERFLOW : 0) |
                                    (raised & FE_UNDERFLOW ? NPY_FPE_UNDERFLOW : 0) |
                                    (raised & FE_INVALID ? NPY_FPE_INVALID : 0));
}

static void run_blocks(void *data, i8 part) {
    Job *job = data;
    const int last = job->ndim - 1;
    npy_intp block = job->blocks * part / job->parts, index[MOST_AXES], steps[MOST_AXES];
    const npy_intp end = job->blocks * (part + 1) / job->parts;
    for (npy_intp rest = block, a = last; a >= 0; a--) {
        steps[a] = a == last ? job->width : a == last - 1 ? job->rows : 1;
        const npy_intp count = rest ? (job->shape[a] + steps[a] - 1) / steps[a] : 1;
        index[a] = rest ? rest % count * steps[a] : 0, rest = rest ? rest / count : 0;
    }
    if (job->reports) clear_errors();
    for (; block < end; block++) {
        Tile tiles[ARRAYS];
        for (int k = 0; k < ARRAYS; k++) {
            if (!(tiles[k].data = job->data[k])) continue;
            for (int a = 0; a <= last; a++) tiles[k].data += index[a] * job->strides[k][a];
            tiles[k].down = job->strides[k][last - 1], tiles[k].across = job->strides[k][last];
        }
        tiles[TARGET].data += part * job->part_bytes;
        const npy_intp rows = job->shape[last - 1] - index[last - 1];
        const npy_intp n = job->shape[last] - index[last];
        run_block(job, tiles, rows < job->rows ? rows : job->rows, n < job->width ? n : job->width);
        for (int a = last; a >= 0 && (index[a] += steps[a]) >= job->shape[a]; a--) index[a] = 0;
    }
    if (job->reports) report_errors(&job->errors);
}

/* Merges the axes that all arrays step through evenly, and leaves at least two. */
static void coalesce(Job *job) {
    int kept = 0;
    for (int a = 0; a < job->ndim; a++) {
        if (job->shape[a] == 1) continue;
        int merges = kept > 0;
        for (int k = 0; k < ARRAYS && merges; k++)
            merges = !job->data[k] ||
                     job->strides[k][kept - 1] == job->strides[k][a] * job->shape[a];
        kept += !merges;
        job->shape[kept - 1] = job->shape[a] * (merges ? job->shape[kept - 1] : 1);
        for (int k = 0; k < ARRAYS; k++)
            if (job->data[k]) job->strides[k][kept - 1] = job->strides[k][a];
    }
    for (; kept < 2; kept++) {
        job->shape[1] = kept ? job->shape[0] : 1, job->shape[0] = 1;
        for (int k = 0; k < ARRAYS; k++) {
            job->strides[k][1] = job->data[k] && kept ? job->strides[k][0] : 0;
            job->strides[k][0] = 0;
        }
    }
    job->ndim = kept;
}

/* Runs a job whose shape has no zero. The result is the NPY_FPE flags that it has raised. */
static int on_arrays(Job *job) {
    coalesce(job);
    int widest = 4;
    for (int k = 0; k < job->program->registers; k++)
        if (job->program->sizes[k] == 8) widest = 8;
    const Program *program = job->program;
    const npy_intp n = job->shape[job->ndim - 1], rows = job->shape[job->ndim - 2];
    const int length = program->registers - program->first;
    npy_intp most = BLOCK_BYTES / widest;
    /* A long row needs no small blocks if nothing goes through a register. */
    if (n > most && !job->data[MASK] && job->mode != REDUCES && length <= (job->mode == SETS))
        most = n < 8192 ? n : 8192;
    job->width = n < most ? n : most;
    job->rows = rows == 1 || n >= most / 4 ? 1 : most / n;
    job->blocks = n <= most ? 1 : (n + most - 1) / most;
    if (rows > 1) job->blocks *= (rows + job->rows - 1) / job->rows;
    for (int a = 0; a < job->ndim - 2; a++) job->blocks *= job->shape[a];
    atomic_init(&job->errors, 0);
    share(run_blocks, job, job->parts);
    return atomic_load(&job->errors);
}
