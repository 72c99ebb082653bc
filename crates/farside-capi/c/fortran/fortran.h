/* What the generated routines.c instantiates. gfortran adds an underscore to each name, and passes
 * every argument by reference. */
#ifndef FARSIDE_FORTRAN_H
#define FARSIDE_FORTRAN_H

#include "../wrapper.h"

typedef int32_t logical;

#if __LDBL_MANT_DIG__ == 113
typedef long double real16;
#else
typedef __float128 real16;
#endif

/* The name by which shmem.fh reaches the routine. */
#define HEADER_ALIAS(name)                                                                         \
    extern __typeof__(name##_) farside_##name##_ __attribute__((alias(#name "_")));

#define COUNT(routine, count)                                                                      \
    (*(count) < 0 ? farside_reject(routine, #count " is negative") : (void)0, (size_t)*(count))

static inline void get_padded_name(char *name, size_t length) {
    const size_t used = strlen(SHMEM_VENDOR_STRING);
    memset(name, ' ', length);
    memcpy(name, SHMEM_VENDOR_STRING, used < length ? used : length);
}

extern farside_combine *const farside_combine_real16[];

#define FORTRAN_REDUCTION(T, op)                                                                   \
    _Generic((T)0,                                                                                 \
        real16: &(const struct farside_reduction){FARSIDE_TOTAL, op, FARSIDE_LONG_DOUBLE,          \
                                                  sizeof(T), farside_combine_real16[op]},          \
        default: REDUCTION(T, FARSIDE_TOTAL, op))

/* Each returns the standard's code, unless that is an error and `fatal` is set. */
int farside_fortran_allocate(const char *routine, void **address, int words, bool fatal);
int farside_fortran_resize(const char *routine, void **address, int words, bool fatal);
int farside_fortran_free(const char *routine, void *address, bool fatal);

void farside_fortran_set_lock(const char *routine, uint32_t *lock);
int farside_fortran_test_lock(const char *routine, uint32_t *lock);
void farside_fortran_clear_lock(const char *routine, uint32_t *lock);

#endif
