/* Moves pixels between images and their patches, for a type `T` whose sum is `PLUS(a, b)`, and
 * is kept in the type `Wide`. patches.py defines those three. All steps count elements. */
typedef long long i8;

#define INLINE static inline __attribute__((always_inline))

/* A loop over the taps or over the windows of one axis, and its steps through the two arrays. */
typedef struct {
    i8 count, image_step, patch_step;
} Loop;

typedef struct {
    i8 planes, height, width, top, left;
    i8 patch_plane, tap_step, taps, windows; /* A sum has one tap, since all share their place. */
    Loop outer_rows, rows, outer_columns, columns;
} Layout;

/* A pixel is copied to its tap or added to it, or else the tap is added to its pixel. */
enum Mode { COPY, GATHER, SCATTER };

/* The range of the turns of `loop` whose pixel lies within `size`, if the first is `first`. */
INLINE void clip(Loop loop, i8 first, i8 size, i8 *low, i8 *high) {
    *low = 0;
    while (*low < loop.count && first + *low * loop.image_step < 0) ++*low;
    *high = loop.count;
    while (*high > *low && first + (*high - 1) * loop.image_step >= size) --*high;
}

INLINE void fill(T *to, T value, i8 count) {
#pragma omp simd
    for (i8 k = 0; k < count; k++) to[k] = value;
}

INLINE void move_row(const enum Mode mode, T *pixels, i8 pixel_step, T *taps, i8 tap_step, i8 n) {
#pragma omp simd simdlen(8)
    for (i8 k = 0; k < n; k++) {
        T *const pixel = pixels + k * pixel_step, *const tap = taps + k * tap_step;
        if (mode == SCATTER) *pixel = PLUS(*pixel, *tap);
        else *tap = mode == COPY ? *pixel : PLUS(*tap, *pixel);
    }
}

INLINE void add_row(const T *pixels, i8 step, T *total, i8 n) {
    Wide sum = *total;
    for (i8 k = 0; k < n; k++) sum = PLUS(sum, pixels[k * step]);
    *total = sum;
}

/* Runs the two inner loops, whose first pixel is at the row `y` and the column `x`. The usual steps
 * get their own copies of `move_row`, which the compiler can vectorise. */
INLINE void move_rows(const enum Mode mode, T *image, T *patch, const Layout *l, i8 y, i8 x) {
    const i8 pixel_step = l->columns.image_step, tap_step = l->columns.patch_step;
    i8 row, end, low, high;
    clip(l->rows, y, l->height, &row, &end);
    clip(l->columns, x, l->width, &low, &high);
    for (const i8 n = high - low; row < end && n; row++) {
        T *const pixels = image + (y + row * l->rows.image_step) * l->width + x + low * pixel_step;
        T *const taps = patch + row * l->rows.patch_step + low * tap_step;
        if (mode == GATHER && !tap_step) add_row(pixels, pixel_step, taps, n);
        else if (pixel_step == 1 && tap_step == 1) move_row(mode, pixels, 1, taps, 1, n);
        else if (pixel_step == 2 && tap_step == 1) move_row(mode, pixels, 2, taps, 1, n);
        else move_row(mode, pixels, pixel_step, taps, tap_step, n);
    }
}

/* `p` has the images, the patches, and the value that the result starts from. The parts divide the
 * planes. */
INLINE void walk(const enum Mode mode, char **p, const Layout l, i8 part, i8 parts) {
    const T start = *(T *)p[2];
    const Loop down = l.outer_rows, across = l.outer_columns;
    for (i8 plane = l.planes * part / parts; plane < l.planes * (part + 1) / parts; plane++) {
        T *const image = (T *)p[0] + plane * l.height * l.width;
        T *const patch = (T *)p[1] + plane * l.patch_plane;
        if (mode == SCATTER) fill(image, start, l.height * l.width);
        else if (mode == GATHER || l.top || l.left)
            for (i8 tap = 0; tap < l.taps; tap++) fill(patch + tap * l.tap_step, start, l.windows);
        for (i8 i = 0; i < down.count; i++)
            for (i8 j = 0; j < across.count; j++)
                move_rows(mode, image, patch + i * down.patch_step + j * across.patch_step, &l,
                          i * down.image_step - l.top, j * across.image_step - l.left);
    }
}

#define SUBROUTINE(name, mode)                                 \
    int name(char **p, const i8 *numbers, i8 part, i8 parts) { \
        walk(mode, p, *(const Layout *)numbers, part, parts);  \
        return 0;                                              \
    }

SUBROUTINE(unfold, COPY)
SUBROUTINE(window_sum, GATHER)
SUBROUTINE(fold, SCATTER)
