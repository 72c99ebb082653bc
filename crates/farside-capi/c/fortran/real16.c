/* Reductions on REAL*16, which is not C's long double on x86. */
#include "fortran.h"

#define ELEMENTWISE(name, result)                                                                  \
    static void name(void *out, const void *left, const void *right, size_t count) {               \
        for (size_t i = 0; i < count; i++) {                                                       \
            const real16 a = ((const real16 *)left)[i], b = ((const real16 *)right)[i];            \
            ((real16 *)out)[i] = (result);                                                         \
        }                                                                                          \
    }

ELEMENTWISE(max, b > a ? b : a)
ELEMENTWISE(min, b < a ? b : a)
ELEMENTWISE(sum, a + b)
ELEMENTWISE(prod, a * b)

farside_combine *const farside_combine_real16[] = {
    [FARSIDE_REDUCE_MAX] = max,
    [FARSIDE_REDUCE_MIN] = min,
    [FARSIDE_REDUCE_SUM] = sum,
    [FARSIDE_REDUCE_PROD] = prod,
};
