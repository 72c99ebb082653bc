#include "combine.h"

#define ELEMENTWISE(name, T, result)                                                               \
    static void name(void *out, const void *left, const void *right, size_t count) {               \
        for (size_t i = 0; i < count; i++) {                                                       \
            const T a = ((const T *)left)[i], b = ((const T *)right)[i];                           \
            ((T *)out)[i] = (result);                                                              \
        }                                                                                          \
    }

ELEMENTWISE(max_long_double, long double, b > a ? b : a)
ELEMENTWISE(min_long_double, long double, b < a ? b : a)
ELEMENTWISE(sum_long_double, long double, a + b)
ELEMENTWISE(prod_long_double, long double, a * b)
ELEMENTWISE(sum_complex_float, float _Complex, a + b)
ELEMENTWISE(prod_complex_float, float _Complex, a * b)
ELEMENTWISE(sum_complex_double, double _Complex, a + b)
ELEMENTWISE(prod_complex_double, double _Complex, a * b)

farside_combine *const farside_combine_long_double[] = {
    [FARSIDE_REDUCE_MAX] = max_long_double,
    [FARSIDE_REDUCE_MIN] = min_long_double,
    [FARSIDE_REDUCE_SUM] = sum_long_double,
    [FARSIDE_REDUCE_PROD] = prod_long_double,
};

farside_combine *const farside_combine_complex_float[] = {
    [FARSIDE_REDUCE_SUM] = sum_complex_float,
    [FARSIDE_REDUCE_PROD] = prod_complex_float,
};

farside_combine *const farside_combine_complex_double[] = {
    [FARSIDE_REDUCE_SUM] = sum_complex_double,
    [FARSIDE_REDUCE_PROD] = prod_complex_double,
};
