/* An allocator for NumPy (NEP 49) that keeps freed blocks for reuse. `core/memory.py` says why.
 *
 * It wraps NumPy's own allocator, and puts each block's size in a header before the data, since the
 * size that NumPy passes to `free` is only a hint.
 */
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* It keeps blocks of SMALLEST to LARGEST bytes, and LIMIT bytes in all. The C library recycles
 * smaller blocks well. Each doubling of the size has eight bins. */
enum { SMALLEST = 4 << 10, LARGEST = 32 << 20, LIMIT = 128 << 20, BINS = 8 * 27 };

typedef struct {
    _Alignas(16) size_t size; /* Of the data that follows. */
} Block;

/* A kept block is in two rings: that of its bin, and that of all blocks. The newest comes first. */
enum { IN_BIN, IN_ALL };

typedef struct Link {
    struct Link *newer, *older;
} Link;

typedef struct {
    Block block;
    Link links[2]; /* These lie in its data. */
} Kept;

static PyDataMemAllocator inner;
static Link bins[BINS], all_kept;
static size_t kept_bytes;

/* Nobody waits for this lock. A thread that finds it taken, as it may be for good after a fork,
 * goes to NumPy's allocator. */
static atomic_flag pool_is_busy = ATOMIC_FLAG_INIT;

static inline int is_kept(size_t size) { return size >= SMALLEST && size <= LARGEST; }

/* The size to allocate. That of a kept block has only its four highest bits set. */
static inline size_t rounded(size_t size) {
    if (!is_kept(size)) return size;
    const size_t step = (size_t)1 << (60 - __builtin_clzll(size));
    return (size + step - 1) & -step;
}

static inline Link *bin_of(size_t size) {
    const int top = 63 - __builtin_clzll(size);
    return &bins[8 * top + (size >> (top - 3) & 7)];
}

static void link_first(Link *ring, Link *link) {
    *link = (Link){ring, ring->older};
    ring->older->newer = link;
    ring->older = link;
}

static Block *unlinked(Kept *kept) {
    for (Link *link = kept->links; link < kept->links + 2; link++)
        link->newer->older = link->older, link->older->newer = link->newer;
    kept_bytes -= kept->block.size;
    return &kept->block;
}

#define KEPT_AT(link, ring) ((Kept *)((char *)(link) - offsetof(Kept, links[ring])))

/* The newest kept block of this rounded size. It is the likeliest to be in cache. */
static Block *reuse(size_t size) {
    if (!is_kept(size) || atomic_flag_test_and_set(&pool_is_busy)) return NULL;
    Link *bin = bin_of(size);
    Block *found = bin->older == bin ? NULL : unlinked(KEPT_AT(bin->older, IN_BIN));
    atomic_flag_clear(&pool_is_busy);
    return found;
}

static void *data_of_new(Block *block, size_t size) {
    if (!block) return NULL;
    block->size = size;
    return block + 1;
}

static void give_back(Block *block) {
    inner.free(inner.ctx, block, sizeof *block + block->size);
}

static void *allocate(void *context, size_t size) {
    Block *block = reuse(size = rounded(size));
    if (block) return block + 1;
    if (size > SIZE_MAX - sizeof *block) return NULL;
    return data_of_new(inner.malloc(inner.ctx, sizeof *block + size), size);
}

static void *allocate_zeros(void *context, size_t items, size_t item_size) {
    if (item_size && items > (SIZE_MAX - sizeof(Block)) / item_size) return NULL;
    const size_t size = rounded(items * item_size);
    Block *block = reuse(size);
    if (block) return memset(block + 1, 0, items * item_size);
    return data_of_new(inner.calloc(inner.ctx, sizeof *block + size, 1), size);
}

static void *resize(void *context, void *data, size_t size) {
    if (size > SIZE_MAX - sizeof(Block)) return NULL;
    size = rounded(size);
    Block *old = data ? (Block *)data - 1 : NULL;
    return data_of_new(inner.realloc(inner.ctx, old, sizeof *old + size), size);
}

static void release(void *context, void *data, size_t hint) {
    if (!data) return;
    Block *block = (Block *)data - 1;
    if (!is_kept(block->size) || atomic_flag_test_and_set(&pool_is_busy)) {
        give_back(block);
        return;
    }
    while (kept_bytes + block->size > LIMIT) give_back(unlinked(KEPT_AT(all_kept.newer, IN_ALL)));
    link_first(bin_of(block->size), &((Kept *)block)->links[IN_BIN]);
    link_first(&all_kept, &((Kept *)block)->links[IN_ALL]);
    kept_bytes += block->size;
    atomic_flag_clear(&pool_is_busy);
}

static PyDataMem_Handler handler = {
    "autograd_pool", 1, {NULL, allocate, allocate_zeros, resize, release}};

/* The pool's handler, which gets its memory from `numpys`. */
static void *pool_around(const PyDataMem_Handler *numpys) {
    if (!all_kept.older) {
        all_kept = (Link){&all_kept, &all_kept};
        for (int k = 0; k < BINS; k++) bins[k] = (Link){&bins[k], &bins[k]};
    }
    inner = numpys->allocator;
    return &handler;
}
