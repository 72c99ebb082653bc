/* What the other headers must spell differently in C and C++, or from compiler to compiler. */
#ifndef FARSIDE_LANGUAGE_H
#define FARSIDE_LANGUAGE_H

#include <stdint.h>

/* `oshcc --check` would take the accesses of inline routines for the program's own. */
#if defined __GNUC__ && defined __OPTIMIZE__ && !defined __NO_INLINE__ &&                          \
    !defined FARSIDE_INSTRUMENTED
#define FARSIDE_OPTIMIZING 1
#else
#define FARSIDE_OPTIMIZING 0
#endif

#ifdef __GNUC__
#define FARSIDE_NORETURN __attribute__((__noreturn__))
#define FARSIDE_EXTENSION __extension__
#else
#define FARSIDE_NORETURN
#define FARSIDE_EXTENSION
#endif

FARSIDE_EXTENSION typedef float _Complex farside_complex_float;
FARSIDE_EXTENSION typedef double _Complex farside_complex_double;

#ifdef __cplusplus

#define FARSIDE_BEGIN_C extern "C" {
#define FARSIDE_END_C }
#define FARSIDE_CAST(T, x) (static_cast<T>(x))
#define FARSIDE_REINTERPRET(T, x) (reinterpret_cast<T>(x))
#define FARSIDE_NULL(T) (static_cast<T>(nullptr))
#define FARSIDE_DROP_VOLATILE(T, p) const_cast<T *>(static_cast<volatile T *>(p))

#if FARSIDE_OPTIMIZING
#define FARSIDE_OVERLOAD inline __attribute__((__always_inline__))
#else
#define FARSIDE_OVERLOAD inline
#endif

/* Matches std::complex without <complex>, which takes longer to compile than all of shmem.h. */
#define FARSIDE_COMPLEX_OVERLOAD                                                                   \
    template <template <class> class farside_complex,                                              \
              class = decltype(farside_complex<float>().imag())>                                   \
    inline

#else

#define FARSIDE_BEGIN_C
#define FARSIDE_END_C
#define FARSIDE_CAST(T, x) ((T)(x))
#define FARSIDE_REINTERPRET(T, x) ((T)(x))
#define FARSIDE_NULL(T) ((T)0)
/* The compound literal checks the type, and the integer keeps -Wcast-qual quiet. */
#define FARSIDE_DROP_VOLATILE(T, p) ((T *)(uintptr_t)(volatile T *){p})
#define FARSIDE_DROP_TYPE(p) ((void *)(uintptr_t)(const volatile void *){p})

/* The argument after the first N, with which a generic counts its arguments. */
#define FARSIDE_AFTER_3(a, b, c, chosen, ...) chosen
#define FARSIDE_AFTER_4(a, b, c, d, chosen, ...) chosen
#define FARSIDE_AFTER_5(a, b, c, d, e, chosen, ...) chosen
#define FARSIDE_AFTER_6(a, b, c, d, e, f, chosen, ...) chosen
#define FARSIDE_AFTER_7(a, b, c, d, e, f, g, chosen, ...) chosen
#define FARSIDE_AFTER_8(a, b, c, d, e, f, g, h, chosen, ...) chosen

#endif

#endif
