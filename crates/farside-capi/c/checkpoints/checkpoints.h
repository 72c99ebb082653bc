/* The entry points for checkpoints. */
#ifndef FARSIDE_CHECKPOINTS_H
#define FARSIDE_CHECKPOINTS_H

#include "../wrapper.h"

#include <farside/x/checkpoints.h>

int farside_protect(const char *routine, const char *name, void *address, size_t bytes);
int farside_checkpoint(const char *routine);
int farside_rollback(const char *routine);

#endif
