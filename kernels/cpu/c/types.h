/* The types of elements, by their dtype codes. */
typedef float f4;
typedef double f8;
typedef signed char i1;
typedef short i2;
typedef int i4;
typedef long long i8;
typedef unsigned char u1;
typedef unsigned short u2;
typedef unsigned u4;
typedef unsigned long long u8;
typedef _Bool b1;
typedef struct { f4 re, im; } c8;
typedef struct { f8 re, im; } c16;

#define COMPLEX(T, re, im) ((T){re, im})
#define INLINE static inline __attribute__((always_inline))
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
