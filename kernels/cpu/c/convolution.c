/* Two-dimensional convolution and its transposes, for a floating type `T` and the integer type
 * `Bits` of the same size. convolution.py defines those two, and explains the method in
 * Note [Packed windows]. All strides and offsets count elements. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT ON
#else
#pragma GCC optimize("fp-contract=fast")
#endif

#if defined(__AVX512F__)
enum { BYTES = 64, REGISTERS = 32 };
#elif defined(__AVX__)
enum { BYTES = 32, REGISTERS = 16 };
#elif defined(__aarch64__)
enum { BYTES = 16, REGISTERS = 32 };
#else
enum { BYTES = 16, REGISTERS = 16 };
#endif

enum {
    LANES = BYTES / sizeof(T),
    /* `multiply_tile` keeps up to 6 channels by this many vectors of sums in registers. */
    TILE_VECTORS = REGISTERS / 8,
    /* `dot_tile` keeps this many channels by this many terms. */
    DOT_CHANNELS = 4,
    DOT_TERMS = REGISTERS == 32 ? 6 : 2,
    /* This many terms are added one after another, before their sum joins the total. */
    RUN = 256,
};

typedef long long i8;
typedef T Vector __attribute__((vector_size(BYTES), aligned(sizeof(T)), may_alias));
typedef Bits Mask __attribute__((vector_size(BYTES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

/* These two mirror the classes in convolution.py, which explains their fields. */
typedef struct {
    i8 pixels, windows, taps, stride, first, dilation;
    i8 weight_step, target_pixels, target_step, per_box;
} Sweep;

typedef struct {
    Sweep y, x;
    i8 groups, sources, targets, source_weight_step, target_weight_step, group_weight_step;
    i8 images, images_per_box, sources_per_block, plane, result_plane, scratch_size, table_size;
    i8 skips_padding, slabs, packed_rows;
    i8 rows[]; /* The image row of each packed row, and then the first packed row of each tap. */
} Layout;

/* The windows that are computed together: a range of images, of rows and of columns. */
typedef struct {
    i8 image, images, row, rows, column, columns;
} Box;

/* Where a term finds its packed pixels and its weight. */
typedef struct {
    i8 pixels, weight;
} Term;

INLINE i8 least(i8 a, i8 b) { return a < b ? a : b; }
INLINE i8 pieces(i8 n, i8 size) { return (n + size - 1) / size; }

INLINE Mask lane_numbers(void) {
    Mask numbers = {0};
    UNROLLED for (int k = 0; k < LANES; k++) numbers[k] = k;
    return numbers;
}

/* The mask of the lanes from `low` up to `high`. */
INLINE Mask lanes_between(i8 low, i8 high) {
    return (lane_numbers() >= (Bits)low) & (lane_numbers() < (Bits)high);
}

INLINE Vector masked(Vector v, Mask mask) { return (Vector)((Mask)v & mask); }

/* Every other lane of `a` and then of `b`, from the lane `first` on. */
INLINE Vector every_other(Vector a, Vector b, const int first) {
#if defined(__clang__)
    Vector chosen = a;
    UNROLLED for (int k = 0; k < LANES / 2; k++)
        chosen[k] = a[2 * k + first], chosen[LANES / 2 + k] = b[2 * k + first];
    return chosen;
#else
    return __builtin_shuffle(a, b, 2 * lane_numbers() + first);
#endif
}

/* Adds up the lanes of each of `count` vectors. The sums become the first elements of the array. */
INLINE void add_up_lanes(Vector *vectors, const int count) {
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        const int left = pieces(count, 1 << round);
        UNROLLED for (int k = 0; k < left; k += 2) {
            const Vector a = vectors[k], b = k + 1 < left ? vectors[k + 1] : a;
            vectors[k / 2] = every_other(a, b, 0) + every_other(a, b, 1);
        }
    }
}

INLINE i8 size_of(const Box *box) { return box->rows * box->images * box->columns; }

static i8 count_boxes(const Layout *l) {
    return pieces(l->images, l->images_per_box) * pieces(l->y.windows, l->y.per_box) *
           pieces(l->x.windows, l->x.per_box);
}

static Box box_at(const Layout *l, i8 k) {
    const i8 across = pieces(l->x.windows, l->x.per_box), down = pieces(l->y.windows, l->y.per_box);
    const i8 image = k / across / down * l->images_per_box;
    const i8 row = k / across % down * l->y.per_box, column = k % across * l->x.per_box;
    return (Box){image,  least(l->images_per_box, l->images - image),
                 row,    least(l->y.per_box, l->y.windows - row),
                 column, least(l->x.per_box, l->x.windows - column)};
}

/* The rows of an array of images that a box reads, in the order in which they are packed. */
typedef struct {
    const T *data;
    i8 size, plane, width; /* The elements in the array, in one channel and in one row. */
    const i8 *starts;      /* Where each row starts in the first channel, or else `OUTSIDE`. */
    i8 count;
} Rows;

static const i8 OUTSIDE = -(1LL << 62);

/* Lists the rows `top + rows[k]` of the box's images in `starts`. If `rows` is null, they are
 * consecutive. */
static Rows list_rows(i8 *starts, const T *data, const Layout *l, const Box *box, i8 channels,
                      i8 height, i8 width, i8 top, const i8 *rows, i8 count) {
    const i8 image = l->groups * channels * height * width;
    for (i8 k = 0; k < count; k++)
        for (i8 n = 0; n < box->images; n++) {
            const i8 y = top + (rows ? rows[k] : k), start = (box->image + n) * image + y * width;
            starts[k * box->images + n] = y >= 0 && y < height ? start : OUTSIDE;
        }
    return (Rows){data, l->images * image, height * width, width, starts, count * box->images};
}

static Rows list_source_rows(i8 *starts, const T *source, const Layout *l, const Box *box) {
    return list_rows(starts, source, l, box, l->sources, l->y.pixels, l->x.pixels,
                     l->y.first + box->row * l->y.stride, l->rows, l->packed_rows);
}

/* Copies the pixels `left + k * stride` of one channel to `to`, `columns` from each row, with zeros
 * for those outside the image.
 *
 * Every store is a whole vector, and may run on into the next row. So the last vectors of the rows
 * are stored first, and `to` needs a vector to spare. A load may run over the ends of its row too,
 * but never over those of the array. */
INLINE void pack_plane(T *to, const Rows from, i8 channel, i8 left, i8 stride, i8 columns) {
    const i8 safe = from.size - stride * LANES;
    const unsigned long long end = stride > 2 || safe < 0 ? 0 : safe + 1;
    for (i8 column = (columns - 1) / LANES * LANES; column >= 0; column -= LANES) {
        const i8 x = left + column * stride, origin = channel * from.plane + x;
        const i8 low = x >= 0 ? 0 : least(pieces(-x, stride), LANES);
        const i8 high = x >= from.width ? 0 : least(pieces(from.width - x, stride), LANES);
        const Mask inside = lanes_between(low, high);
        T *next = to + column;
        for (i8 row = 0; row < from.count; row++, next += columns) {
            const i8 at = origin + from.starts[row];
            if (__builtin_expect((unsigned long long)at < end, 1)) { /* A negative one is huge. */
                const Vector *v = (Vector *)(from.data + at);
                __builtin_prefetch((T *)v + from.plane); /* The next channel follows. */
                *(Vector *)next = masked(stride == 1 ? v[0] : every_other(v[0], v[1], 0), inside);
                continue;
            }
            *(Vector *)next = (Vector){0};
            if (from.starts[row] == OUTSIDE) continue;
            for (i8 k = low; k < least(high, columns - column); k++)
                next[k] = from.data[at + k * stride];
        }
    }
}

/* Packs the planes of `count` source channels, from the number `first` on. */
static __attribute__((noinline)) void pack(T *to, const Rows *from, const Layout *l, const Box *box,
                                           i8 first, i8 count) {
    const i8 stride = l->x.stride;
    for (i8 c = first; c < first + count; c++)
        for (i8 j = 0; j < l->x.taps; j++, to += l->plane) {
            const i8 left = l->x.first + box->column * stride + j * l->x.dilation;
            if (stride == 1) pack_plane(to, *from, c, left, 1, box->columns);
            else pack_plane(to, *from, c, left, stride, box->columns);
        }
}

/* Lists the terms of one block of source channels. Those that share a plane are neighbours. */
static void list_terms(Term *terms, const Layout *l, const Box *box) {
    const i8 *starts = l->rows + l->packed_rows;
    for (i8 c = 0; c < l->sources_per_block; c++)
        for (i8 j = 0; j < l->x.taps; j++)
            for (i8 i = 0; i < l->y.taps; i++)
                *terms++ = (Term){
                    (c * l->x.taps + j) * l->plane + starts[i] * box->images * box->columns,
                    c * l->source_weight_step + i * l->y.weight_step + j * l->x.weight_step};
}

/* Sums `count` terms for `vectors` vectors of windows in `channels` target channels. The sums are
 * stored in `result`, or added to it if `adds` is set. */
INLINE void multiply_tile(const int channels, const int vectors, T *result, const T *packed,
                          const T *weights, const Term *terms, i8 count, const Layout *l,
                          int adds) {
    const i8 step = l->target_weight_step, plane = l->result_plane;
    Vector sums[6][TILE_VECTORS];
    UNROLLED for (int o = 0; o < channels; o++)
        UNROLLED for (int v = 0; v < vectors; v++) sums[o][v] = (Vector){0};
    for (const Term *term = terms; term < terms + count; term++) {
        Vector pixels[TILE_VECTORS];
        const Vector *const run = (Vector *)(packed + term->pixels);
        UNROLLED for (int v = 0; v < vectors; v++) pixels[v] = run[v];
        UNROLLED for (int o = 0; o < channels; o++) {
            const T weight = weights[o * step + term->weight];
            UNROLLED for (int v = 0; v < vectors; v++) sums[o][v] += pixels[v] * weight;
        }
    }
    UNROLLED for (int o = 0; o < channels; o++) {
        Vector *row = (Vector *)(result + o * plane);
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (adds) row[v] += sums[o][v];
            else row[v] = sums[o][v];
        }
    }
}

/* The same for all of the box's `size` windows, in all target channels. */
static __attribute__((noinline)) void multiply(T *result, const T *packed, const T *weights,
                                               const Term *terms, i8 count, const Layout *l,
                                               i8 size, int adds) {
    for (i8 at = 0; at < size; at += TILE_VECTORS * LANES)
        for (i8 o = 0; o < l->targets;) {
            T *const to = result + o * l->result_plane + at;
            const T *const w = weights + o * l->target_weight_step;
            const i8 left = l->targets - o;
#define TILE(n) multiply_tile(n, TILE_VECTORS, to, packed + at, w, terms, count, l, adds), o += n
            if (left >= 6 && size - at <= TILE_VECTORS / 2 * LANES) { /* Most of a tile is spare. */
                for (i8 k = 0; k < size - at; k += LANES)
                    multiply_tile(6, 1, to + k, packed + at + k, w, terms, count, l, adds);
                o += 6;
            } else if (left >= 6 && left != 8) TILE(6);
            else if (left >= 4) TILE(4);
            else if (left == 3) TILE(3);
            else if (left == 2) TILE(2);
            else TILE(1);
        }
}

/* Copies exactly `count` elements, since the next ones may belong to another thread. */
INLINE void copy_row(T *to, i8 step, const T *from, i8 count) {
    enum { QUARTER = 16 / sizeof(T) };
    if (step == 1 && count >= LANES) {
        for (i8 k = 0; k < count - LANES; k += LANES) *(Vector *)(to + k) = *(Vector *)(from + k);
        *(Vector *)(to + count - LANES) = *(Vector *)(from + count - LANES);
    } else if (step == 1 && count >= QUARTER) {
        for (i8 k = 0; k < count - QUARTER; k += QUARTER) __builtin_memcpy(to + k, from + k, 16);
        __builtin_memcpy(to + count - QUARTER, from + count - QUARTER, 16);
    } else {
        for (i8 k = 0; k < count; k++) to[k * step] = from[k];
    }
}

/* Copies the box's sums for one group from `result` to their places in `target`. */
static __attribute__((noinline)) void unpack(T *target, const T *result, const Layout *l, Box box,
                                             i8 group) {
    const i8 step = l->x.target_step, down = l->y.target_step * l->x.target_pixels;
    const i8 plane = l->y.target_pixels * l->x.target_pixels;
    const i8 image = l->groups * l->targets * plane;
    target += box.image * image + group * l->targets * plane + box.row * down + box.column * step;
    if (box.images == 1 && down == box.columns * step) box.columns *= box.rows, box.rows = 1;
    for (i8 o = 0; o < l->targets; o++, target += plane, result += l->result_plane)
        for (i8 n = 0; n < box.images; n++) {
            T *to = target + n * image;
            const T *from = result + n * box.columns;
            for (i8 row = 0; row < box.rows; row++, to += down, from += box.images * box.columns)
                copy_row(to, step, from, box.columns);
        }
}

static int is_finite(const T *x, i8 count) {
    Mask wrong = {0}; /* Zero times an infinity or a NaN is NaN. */
    i8 k = 0;
    for (; k + LANES <= count; k += LANES) wrong |= *(Vector *)(x + k) * (T)0 != 0;
    for (; k < count; k++) wrong[0] |= x[k] * 0 != 0;
    for (k = 1; k < LANES; k++) wrong[0] |= wrong[k];
    return !wrong[0];
}

/* One window's sum, without the terms that lie outside the source image. */
static T sum_inside(const T *image, const T *weights, const Layout *l, i8 row, i8 column) {
    double sum = 0;
    for (i8 c = 0; c < l->sources; c++)
        for (i8 i = 0; i < l->y.taps; i++)
            for (i8 j = 0; j < l->x.taps; j++) {
                const i8 y = l->y.first + row * l->y.stride + i * l->y.dilation;
                const i8 x = l->x.first + column * l->x.stride + j * l->x.dilation;
                if (y < 0 || y >= l->y.pixels || x < 0 || x >= l->x.pixels) continue;
                const i8 tap = i * l->y.weight_step + j * l->x.weight_step;
                sum += image[(c * l->y.pixels + y) * l->x.pixels + x] *
                       weights[c * l->source_weight_step + tap];
            }
    return sum;
}

/* Fills `result` by `sum_inside`. It is slow, and serves only for weights that are not finite. */
static void multiply_inside(T *result, const T *source, const T *weights, const Layout *l,
                            const Box *box, i8 group) {
    for (i8 o = 0; o < l->targets; o++)
        for (i8 k = 0; k < size_of(box); k++) {
            const i8 line = k / box->columns, image = box->image + line % box->images;
            result[o * l->result_plane + k] = sum_inside(
                source + (image * l->groups + group) * l->sources * l->y.pixels * l->x.pixels,
                weights + o * l->target_weight_step, l, box->row + line / box->images,
                box->column + k % box->columns);
        }
}

/* A convolution, or one phase of its transpose. The parts divide the boxes of all groups. Here and
 * in `correlate_outputs`, `p` starts with the parts' planes and their tables. */
int correlate(char **p, const i8 *numbers, i8 part, i8 parts) {
    const Layout *l = (const Layout *)numbers;
    const T *const source = (T *)p[2], *const filters = (T *)p[3], *const first_tap = (T *)p[4];
    T *const target = (T *)p[5];
    T *const packed = (T *)p[0] + part * l->scratch_size;
    T *const result = packed + l->sources_per_block * l->x.taps * l->plane;
    Term *const terms = (Term *)((i8 *)p[1] + part * l->table_size);
    i8 *const starts = (i8 *)(terms + l->sources_per_block * l->y.taps * l->x.taps);
    const i8 items = count_boxes(l) * l->groups, taps = l->y.taps * l->x.taps;
    const int may_pad = !l->skips_padding || is_finite(filters, l->groups * l->group_weight_step);
    /* The last tile reads past the packed pixels, where a stale subnormal could slow it down. */
    __builtin_memset(packed, 0, l->scratch_size * sizeof(T));
    for (i8 item = items * part / parts; item < items * (part + 1) / parts; item++) {
        const i8 group = item % l->groups;
        const Box box = box_at(l, item / l->groups);
        const T *const weights = first_tap + group * l->group_weight_step;
        const Rows rows = list_source_rows(starts, source, l, &box);
        list_terms(terms, l, &box);
        for (i8 c = 0; may_pad && c < l->sources; c += l->sources_per_block) {
            const i8 channels = least(l->sources_per_block, l->sources - c);
            pack(packed, &rows, l, &box, group * l->sources + c, channels);
            for (i8 k = 0; k < channels * taps; k += RUN)
                multiply(result, packed, weights + c * l->source_weight_step, terms + k,
                         least(RUN, channels * taps - k), l, size_of(&box), c || k);
        }
        if (!may_pad) multiply_inside(result, source, weights, l, &box, group);
        unpack(target, result, l, box, group);
    }
    return 0;
}

/* Adds to `totals` the dot products of `channels` rows of `outputs` with the pixels of `count`
 * terms, over `size` windows. */
INLINE void dot_tile(const int channels, double *totals, const T *packed, const T *outputs,
                     const Term *terms, i8 count, const Layout *l, i8 size) {
    const i8 plane = l->result_plane, step = l->target_weight_step;
    const T *pixels[DOT_TERMS];
    Vector sums[DOT_TERMS * DOT_CHANNELS];
    UNROLLED for (int k = 0; k < DOT_TERMS; k++) {
        pixels[k] = packed + terms[least(k, count - 1)].pixels;
        UNROLLED for (int o = 0; o < channels; o++) sums[k * channels + o] = (Vector){0};
    }
#define ADD_PRODUCTS(LOAD)                                                                       \
    Vector output[DOT_CHANNELS];                                                                 \
    UNROLLED for (int o = 0; o < channels; o++) output[o] = LOAD(outputs + o * plane);           \
    UNROLLED for (int k = 0; k < DOT_TERMS; k++) {                                               \
        const Vector pixel = LOAD(pixels[k]);                                                    \
        UNROLLED for (int o = 0; o < channels; o++) sums[k * channels + o] += output[o] * pixel; \
    }
#define WHOLE(row) (*(Vector *)(row + at))
#define PARTIAL(row) masked(WHOLE(row), inside)
    i8 at = 0;
    for (; at + LANES <= size; at += LANES) {
        ADD_PRODUCTS(WHOLE)
    }
    if (at < size) {
        const Mask inside = lanes_between(0, size - at);
        ADD_PRODUCTS(PARTIAL)
    }
    add_up_lanes(sums, DOT_TERMS * channels);
    T found[DOT_TERMS * DOT_CHANNELS + LANES];
    UNROLLED for (int k = 0; k < DOT_TERMS * channels; k += LANES)
        *(Vector *)(found + k) = sums[k / LANES];
    for (i8 k = 0; k < least(count, DOT_TERMS); k++)
        UNROLLED for (int o = 0; o < channels; o++)
            totals[o * step + terms[k].weight] += found[k * channels + o];
}

/* The same for all `count` terms, in one channel or in `DOT_CHANNELS` of them. */
static __attribute__((noinline)) void dot(i8 channels, double *totals, const T *packed,
                                          const T *outputs, const Term *terms, i8 count,
                                          const Layout *l, i8 size) {
    for (i8 k = 0; k < count; k += DOT_TERMS)
        if (channels == 1) dot_tile(1, totals, packed, outputs, terms + k, count - k, l, size);
        else dot_tile(DOT_CHANNELS, totals, packed, outputs, terms + k, count - k, l, size);
}

/* The gradient of the filters, for each slab of boxes. The parts divide the blocks of channels of
 * all slabs. */
int correlate_outputs(char **p, const i8 *numbers, i8 part, i8 parts) {
    const Layout *l = (const Layout *)numbers;
    const T *const images = (T *)p[2], *const outputs = (T *)p[3];
    double *const gradients = (double *)p[4];
    T *const packed = (T *)p[0] + part * l->scratch_size;
    T *const planes = packed + l->sources_per_block * l->x.taps * l->plane;
    Term *const terms = (Term *)((i8 *)p[1] + part * l->table_size);
    i8 *const starts = (i8 *)(terms + l->sources_per_block * l->y.taps * l->x.taps);
    const i8 boxes = count_boxes(l), blocks = pieces(l->sources, l->sources_per_block);
    const i8 items = l->slabs * l->groups * blocks, taps = l->y.taps * l->x.taps;
    for (i8 item = items * part / parts; item < items * (part + 1) / parts; item++) {
        const i8 slab = item / blocks / l->groups, group = item / blocks % l->groups;
        const i8 c = item % blocks * l->sources_per_block;
        const i8 channels = least(l->sources_per_block, l->sources - c);
        double *const totals =
            gradients + (slab * l->groups + group) * l->group_weight_step + c * taps;
        for (i8 o = 0; o < l->targets; o++)
            __builtin_memset(totals + o * l->target_weight_step, 0,
                             channels * taps * sizeof(double));
        for (i8 k = boxes * slab / l->slabs; k < boxes * (slab + 1) / l->slabs; k++) {
            const Box box = box_at(l, k);
            list_terms(terms, l, &box);
            const Rows rows = list_source_rows(starts, images, l, &box);
            const Rows output_rows = list_rows(starts + rows.count, outputs, l, &box, l->targets,
                                               l->y.windows, l->x.windows, box.row, 0, box.rows);
            pack(packed, &rows, l, &box, group * l->sources + c, channels);
            for (i8 o = 0, count; o < l->targets; o += count) {
                count = l->targets - o >= DOT_CHANNELS ? DOT_CHANNELS : 1;
                for (i8 n = 0; n < count; n++)
                    pack_plane(planes + n * l->result_plane, output_rows,
                               group * l->targets + o + n, box.column, 1, box.columns);
                dot(count, totals + o * l->target_weight_step, packed, planes, terms,
                    channels * taps, l, size_of(&box));
            }
        }
    }
    return 0;
}
