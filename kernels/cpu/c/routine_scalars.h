/* What a routine needs on any device. `autograd.compiler.loops` writes the code that follows it. */
enum { INTERRUPTED = 1, TAPE_FULL = 2 };

#define ROOM(bytes) if (!LIKELY((bytes) <= end - t)) STOP(TAPE_FULL)
#define SPEND(steps) \
    if (!LIKELY((fuel -= (steps)) > 0)) { if (interrupted(c)) STOP(INTERRUPTED); fuel = FUEL; }

INLINE i8 floor_div(i8 a, i8 b) { return a / b - ((a % b != 0) & ((a < 0) != (b < 0))); }
INLINE i8 floor_mod(i8 a, i8 b) { const i8 r = a % b; return r != 0 && (r < 0) != (b < 0) ? r + b : r; }

FUNCTION i8 integer_power(i8 a, i8 n) {
    i8 out = 1;
    for (; n > 0; n >>= 1, a *= a) out *= n & 1 ? a : 1;
    return out;
}

FUNCTION b1 power_fits(i8 a, i8 n) {
    i8 out = 1;
    for (i8 k = 0; k < n && (a > 1 || a < -1); k++, out *= a)
        if (!mul_fits(out, a)) return 0;
    return n >= 0;
}

/* The digamma function: reflection, then the recurrence up to 12, then the asymptotic series. */
FUNCTION f8 psi_f8(f8 x) {
    const f8 pi = 0x1.921fb54442d18p+1;
    f8 sum = 0;
    if (x <= 0) {
        if (x == LIBM(floor)(x)) return x == 0 ? LIBM(copysign)(INFINITY, -x) : NAN;
        sum = -pi / LIBM(tan)(pi * (x - LIBM(rint)(x)));
        x = 1 - x;
    }
    for (; x < 12; x++) sum -= 1 / x;
    const f8 r = 1 / (x * x), tail = 1. / 240 - r * (1. / 132 - r * (691. / 32760 - r / 12));
    return sum + LIBM(log)(x) - 0.5 / x - r * (1. / 12 - r * (1. / 120 - r * (1. / 252 - r * tail)));
}
INLINE f4 psi_f4(f4 x) { return psi_f8(x); }

/* An adjoint or a tangent of -0.0 stands for one that was discarded. */
INLINE b1 is_live_f8(f8 x) { return bits_f8(x) != 1ULL << 63; }
INLINE b1 is_live_f4(f4 x) { return bits_f4(x) != 1U << 31; }
