/* What the Fortran module needs beyond the C interface. */
#include <shmem.h>
#include "../entry.h"

/* Fortran cannot call a variadic routine. */
void farside_pcontrol_(int level) { shmem_pcontrol(level); }

_Noreturn void farside_reject_(const char *routine, const char *cause) {
    farside_reject(routine, cause);
}
