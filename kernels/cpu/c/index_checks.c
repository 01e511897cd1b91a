/* Subroutines that inspect indices. This follows types.h, and indexing.py describes each. */

/* Goes through the keys from the last, with an open hash table of those that it has seen. A slot
 * holds the position of a key, or -1. */
int last_writes(char **p, const i8 *numbers, i8 part, i8 parts) {
    const i8 *keys = (i8 *)p[0], count = numbers[0], bits = numbers[1], mask = (1LL << bits) - 1;
    i8 *table = (i8 *)p[2];
    __builtin_memset(table, -1, sizeof(i8) << bits);
    for (i8 k = count - 1; k >= 0; k--) {
        i8 slot = keys[k] * 0x9e3779b97f4a7c15ULL >> (64 - bits);
        while (table[slot] >= 0 && keys[table[slot]] != keys[k]) slot = (slot + 1) & mask;
        p[1][k] = table[slot] < 0;
        table[slot] = k;
    }
    return 0;
}

int refuse_any(char **p, const i8 *numbers, i8 part, i8 parts) {
    const u1 *flags = (u1 *)p[0];
    const i8 count = numbers[0];
    u1 found = 0;
#pragma omp simd reduction(| : found)
    for (i8 k = 0; k < count; k++) found |= flags[k];
    return found;
}
