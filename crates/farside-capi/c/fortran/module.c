/* The one entry point that the Fortran module needs beyond the C interface. */
#include "../entry.h"

_Noreturn void farside_reject_(const char *routine, const char *cause) {
    farside_reject(routine, cause);
}
