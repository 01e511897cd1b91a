/* What a routine needs on a GPU. It comes after the prelude, and before routine_scalars.h. */
struct Context {
    i8 status;  /* Once it is not 0, each kernel returns at once. */
    i8 request; /* A count or a condition, which the host fetches. */
    char *top, *end; /* The tape. */
    i8 first, last;  /* The iterations of the outermost loop to run. */
    volatile i8 interrupt; /* The host sets it on Ctrl-C, while a kernel runs. */
    i8 failed; /* The status from a wide kernel. Its threads must all see the same `status`. */
    void *buffers[BUFFERS];
    i8 integers[INTEGERS];
    f8 floats[FLOATS];
    i8 shared[SLOTS];
};

#define INLINE DEVICE
#define FUNCTION static __device__
#define LIBM(name) name
#define LIKELY(x) (x)
#define FUEL (1 << 16) /* The steps between two looks for Ctrl-C. */
#define STOP(number) do { c->status = number; return; } while (0)
#define AT(T, address) (*(T *)(address))
#define SHARED(T, slot) AT(T, c->shared + (slot))
#define THREAD ((i8)blockIdx.x * blockDim.x + threadIdx.x)
#define ALL_THREADS ((i8)gridDim.x * blockDim.x)
#define WIDE if (c->status) return; const i8 first = c->first, last = c->last; char *t = c->top
#define SERIAL \
    WIDE; if (c->failed) STOP(c->failed); if (c->interrupt) STOP(INTERRUPTED); \
    char *const end = c->end; i8 fuel = FUEL

INLINE b1 interrupted(Context *c) { return c->interrupt; }
INLINE u8 bits_f8(f8 x) { return __double_as_longlong(x); }
INLINE u4 bits_f4(f4 x) { return __float_as_int(x); }
INLINE f8 sech2_f8(f8 x) { return sech2(x); }
INLINE f4 sech2_f4(f4 x) { return sech2f(x); }
INLINE b1 add_fits(i8 a, i8 b) { const i8 out = (u8)a + (u8)b; return ((a ^ out) & (b ^ out)) >= 0; }
INLINE b1 sub_fits(i8 a, i8 b) { const i8 out = (u8)a - (u8)b; return ((a ^ b) & (a ^ out)) >= 0; }
INLINE b1 mul_fits(i8 a, i8 b) { return __mul64hi(a, b) == (i8)((u8)a * (u8)b) >> 63; }

/* Gives each thread of a block the `x` of them all, merged in a fixed order. */
template <class T> INLINE T across_block(T x, T (*merge)(T, T)) {
    __shared__ T parts[THREADS];
    parts[threadIdx.x] = x;
    for (u4 half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] = x = merge(x, parts[threadIdx.x + half]);
    }
    __syncthreads();
    x = parts[0];
    __syncthreads();
    return x;
}
