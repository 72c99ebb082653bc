/* Checkpoints of named memory. They outlive the PEs, and with oshrun --checkpoint-dir the job.
 *
 * shmemx_protect(name, address, bytes)
 *     Local. Names private or symmetric memory to save. Naming it again moves or resizes it, and 0
 *     bytes remove the name. The memory must stay valid for as long as it has the name.
 *
 * shmemx_checkpoint()
 *     Collective. Completes all traffic, and saves the named memory on every PE or on none.
 *
 * shmemx_rollback()
 *     Collective. Restores the newest checkpoint, returns allocations and teams to that moment, and
 *     frees every lock. It returns 1 if there is no checkpoint.
 *
 * Each returns 0 on success, and -1 if a crash interrupted it. Any other failure ends the job. */
#ifndef FARSIDE_X_CHECKPOINTS_H
#define FARSIDE_X_CHECKPOINTS_H

#include "../../shmem.h"

#include "checkpoints_routines.h"

#endif
