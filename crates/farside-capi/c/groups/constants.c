/* The predefined sets. src/sets.rs has the same numbers. */
#include "groups.h"

shmemx_set_t *const SHMEMX_SET_EMPTY = (shmemx_set_t *)1;
shmemx_set_t *const SHMEMX_SET_WORLD = (shmemx_set_t *)3;
