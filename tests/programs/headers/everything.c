/* Every header, or with ONLY_SYSTEM the system headers that they include. */
#include <stddef.h>
#include <stdint.h>

#ifndef ONLY_SYSTEM
#include <pshmem.h>
#include <shmemx.h>
#endif
