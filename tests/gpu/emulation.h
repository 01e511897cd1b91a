/* Just enough of CUDA to run a kernel on the CPU.
 *
 * Each thread of a block is a coroutine, which runs until it ends or meets a barrier. Neighbouring
 * blocks run their threads in opposite orders, so that a missing barrier gives a wrong result.
 */
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static

#define ONE(name) extern "C" double name(double); extern "C" float name##f(float);
#define TWO(name) extern "C" double name(double, double); extern "C" float name##f(float, float);
ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(cbrt) ONE(ceil) ONE(cos)
ONE(cosh) ONE(erf) ONE(erfc) ONE(exp) ONE(exp2) ONE(expm1) ONE(fabs) ONE(floor) ONE(log) ONE(log10)
ONE(log1p) ONE(log2) ONE(rint) ONE(sin) ONE(sinh) ONE(sqrt) ONE(tan) ONE(tanh) ONE(trunc)
ONE(lgamma)
TWO(atan2) TWO(copysign) TWO(fmax) TWO(fmin) TWO(fmod) TWO(hypot) TWO(nextafter) TWO(pow)

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

template <class To, class From> static To reinterpreted(From x) {
    To out;
    __builtin_memcpy(&out, &x, sizeof out);
    return out;
}

#define __int_as_float reinterpreted<float, int>
#define __float_as_int reinterpreted<int, float>
#define __double_as_longlong reinterpreted<long long, double>
static long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }

template <class T> static T atomicAdd(T *place, T x) {
    T old = *place;
    *place += x;
    return old;
}

enum { STACK = 32768 };
static char stacks[1024][STACK];
static void *waiting[1024][5], *scheduler[5];
static bool ended[1024];
static void (*kernel)(void **);
static void **arguments;

static __attribute__((noinline)) void jump(void **to) { __builtin_longjmp(to, 1); }

static __attribute__((noinline)) void __syncthreads() {
    if (!__builtin_setjmp(waiting[threadIdx.x])) jump(scheduler);
}

/* A thread stops before each block, so it needs to be made only once. */
static void thread() {
    for (;;) {
        ended[threadIdx.x] = true;
        __syncthreads();
        ended[threadIdx.x] = false;
        kernel(arguments);
    }
}

static __attribute__((noinline)) void start(ucontext_t *context) {
    if (!__builtin_setjmp(scheduler)) setcontext(context);
}

static __attribute__((noinline)) void resume() {
    if (!__builtin_setjmp(scheduler)) jump(waiting[threadIdx.x]);
}

/* Returns whether some threads of a block ended while others waited at a barrier. */
extern "C" int launch(void (*call)(void **), void **args, int blocks, int threads, int barriers) {
    static int made;
    static unsigned turn;
    kernel = call, arguments = args, turn++;
    gridDim.x = blocks, blockDim.x = threads;
    for (; barriers && made < threads; made++) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack.ss_sp = stacks[made], context.uc_stack.ss_size = STACK;
        makecontext(&context, thread, 0);
        threadIdx.x = made;
        start(&context);
    }
    for (int block = blocks; block--;) {
        blockIdx.x = block;
        for (int done = 0; done < threads;) {
            done = 0;
            for (int k = 0; k < threads; k++) {
                threadIdx.x = (block + turn) % 2 ? k : threads - 1 - k;
                barriers ? resume() : kernel(arguments);
                done += !barriers || ended[threadIdx.x];
            }
            if (done && done < threads) return 1;
        }
    }
    return 0;
}
