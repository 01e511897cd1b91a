/* An allocator for NumPy (NEP 49) that keeps freed blocks for reuse. pool.py says why.
 *
 * It wraps NumPy's own allocator, and puts each block's size in a header before the data, since the
 * size that NumPy passes to `free` is only a hint. SMALLEST, LARGEST and LIMIT come from pool.py.
 */
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

/* These two mirror PyDataMemAllocator and PyDataMem_Handler, version 1. */
typedef struct {
    void *context;
    void *(*allocate)(void *, size_t);
    void *(*allocate_zeros)(void *, size_t, size_t);
    void *(*resize)(void *, void *, size_t);
    void (*release)(void *, void *, size_t);
} Allocator;

typedef struct {
    char name[127];
    uint8_t version;
    Allocator allocator;
} Handler;

typedef struct {
    _Alignas(16) size_t size; /* Of the data that follows. */
} Block;

static Allocator inner;
static Block *kept[LIMIT / SMALLEST]; /* The oldest comes first. */
static size_t count, kept_bytes;

/* Nobody waits for this lock. A thread that finds it taken, as it may be for good after a fork,
 * goes to NumPy's allocator. */
static atomic_flag busy = ATOMIC_FLAG_INIT;

static int lock_for(size_t size) {
    return size >= SMALLEST && size <= LARGEST && !atomic_flag_test_and_set(&busy);
}

static Block *take(size_t k) {
    Block *block = kept[k];
    memmove(kept + k, kept + k + 1, (--count - k) * sizeof *kept);
    kept_bytes -= block->size;
    return block;
}

/* The newest kept block that is at most an eighth too large. It is the likeliest to be in cache. */
static Block *reuse(size_t size) {
    Block *found = NULL;
    if (!lock_for(size)) return NULL;
    for (size_t k = count; k-- > 0 && !found;)
        if (kept[k]->size >= size && kept[k]->size - size <= size / 8) found = take(k);
    atomic_flag_clear(&busy);
    return found;
}

static void *data_of_new(Block *block, size_t size) {
    if (!block) return NULL;
    block->size = size;
    return block + 1;
}

static void give_back(Block *block) {
    inner.release(inner.context, block, sizeof *block + block->size);
}

static void *allocate(void *context, size_t size) {
    Block *block = reuse(size);
    if (block) return block + 1;
    if (size > SIZE_MAX - sizeof *block) return NULL;
    return data_of_new(inner.allocate(inner.context, sizeof *block + size), size);
}

static void *allocate_zeros(void *context, size_t items, size_t item_size) {
    if (item_size && items > (SIZE_MAX - sizeof(Block)) / item_size) return NULL;
    size_t size = items * item_size;
    Block *block = reuse(size);
    if (block) return memset(block + 1, 0, size);
    return data_of_new(inner.allocate_zeros(inner.context, sizeof *block + size, 1), size);
}

static void *resize(void *context, void *data, size_t size) {
    if (size > SIZE_MAX - sizeof(Block)) return NULL;
    Block *old = data ? (Block *)data - 1 : NULL;
    return data_of_new(inner.resize(inner.context, old, sizeof *old + size), size);
}

static void release(void *context, void *data, size_t hint) {
    if (!data) return;
    Block *block = (Block *)data - 1;
    if (!lock_for(block->size)) {
        give_back(block);
        return;
    }
    while (kept_bytes + block->size > LIMIT) give_back(take(0));
    kept[count++] = block;
    kept_bytes += block->size;
    atomic_flag_clear(&busy);
}

static Handler handler = {"autograd_pool", 1, {NULL, allocate, allocate_zeros, resize, release}};

/* The pool's handler, which gets its memory from `numpys`. */
Handler *wrap(const Handler *numpys) {
    inner = numpys->allocator;
    return &handler;
}

size_t bytes_kept(void) { return kept_bytes; }

const char capsule_name[] = "mem_handler"; /* A capsule does not copy its name. */
