/* A gather or a scatter, for the step `Indexed`. This follows types.h. indexing.py defines the
 * function's NAME, the type T of an element, and how to MOVE one.
 *
 * The arrays are `dense`, `spread`, and then the indices. The numbers are the rank, the count of
 * indices and the axis that the parts divide; the shape; each array's strides, in elements; and for
 * each index, the length and the stride of the axis that it selects from.
 *
 * No index varies along the last axis, so it is moved as a row. The axis before it is taken in
 * chunks, whose offsets are found and checked before any of their rows is moved.
 */
enum { CHUNK = 256 };

/* Adds the share of one index to `count` offsets. The result tells whether any is out of range. */
INLINE int locate(i8 *offsets, i8 count, const i8 *index, i8 step, i8 length, i8 stride) {
    i8 is_outside = 0;
#pragma omp simd reduction(| : is_outside)
    for (i8 k = 0; k < count; k++) {
        const i8 given = index[k * step], position = given < 0 ? given + length : given;
        is_outside |= (u8)position >= (u8)length;
        offsets[k] += position * stride;
    }
    return is_outside;
}

/* `d` and `s` are the strides of `dense` and of `spread` along the last two axes. */
INLINE void move_rows(T *dense, const i8 *d, T *spread, const i8 *s, const i8 *offsets, i8 count,
                      i8 n) {
    const i8 down = d[0], across = d[1], spread_across = s[1];
    if (n == 1)
        for (i8 k = 0; k < count; k++) MOVE(dense[k * down], spread[offsets[k]]);
    else if (across == 1 && spread_across == 1 && n >= 8)
        for (i8 k = 0; k < count; k++) {
            T *const x = dense + k * down, *const y = spread + offsets[k];
#pragma omp simd
            for (i8 i = 0; i < n; i++) MOVE(x[i], y[i]);
        }
    else
        for (i8 k = 0; k < count; k++)
            for (i8 i = 0; i < n; i++)
                MOVE(dense[k * down + i * across], spread[offsets[k] + i * spread_across]);
}

int NAME(char **p, const i8 *numbers, i8 part, i8 parts) {
    const i8 rank = numbers[0], arrays = 2 + numbers[1], split = numbers[2], picks = rank - 2;
    const i8 *shape = numbers + 3, *strides = shape + rank, *selected = strides + arrays * rank;
    i8 first[rank], end[rank], at[rank], start[arrays], offsets[CHUNK];
    for (i8 a = 0; a < rank; a++) {
        at[a] = first[a] = a == split ? shape[a] * part / parts : 0;
        end[a] = a == split ? shape[a] * (part + 1) / parts : shape[a];
    }
    for (;;) {
        for (i8 j = 0; j < arrays; j++) {
            start[j] = 0;
            for (i8 a = 0; a < rank; a++) start[j] += at[a] * strides[j * rank + a];
        }
        const i8 count = end[picks] - at[picks] < CHUNK ? end[picks] - at[picks] : CHUNK;
        const i8 *spread_strides = strides + rank + picks, spread_down = spread_strides[0];
#pragma omp simd
        for (i8 k = 0; k < count; k++) offsets[k] = k * spread_down;
        for (i8 j = 2; j < arrays; j++) {
            const i8 *index = (i8 *)p[j] + start[j], step = strides[j * rank + picks];
            const i8 length = selected[2 * (j - 2)], stride = selected[2 * (j - 2) + 1];
            /* The compiler makes quicker code for the usual step. */
            if (step == 1 ? locate(offsets, count, index, 1, length, stride)
                          : locate(offsets, count, index, step, length, stride))
                return 1;
        }
        move_rows((T *)p[0] + start[0], strides + picks, (T *)p[1] + start[1], spread_strides,
                  offsets, count, end[rank - 1] - first[rank - 1]);
        i8 a = picks;
        for (at[a] += count; at[a] == end[a]; at[--a]++) {
            if (!a) return 0;
            at[a] = first[a];
        }
    }
}
