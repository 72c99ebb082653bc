/* A tool that replaces nothing but one routine with an inline form. */
#include <pshmem.h>
#include <stdio.h>

void shmem_long_p(long *dest, long value, int pe) {
    puts("p");
    pshmem_long_p(dest, value, pe);
}
