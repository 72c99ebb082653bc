/* The entry points for crashes and repairs, in ../../src/recovery.rs, jump.c and cleanup.c. */
#ifndef FARSIDE_RECOVERY_ENTRY_H
#define FARSIDE_RECOVERY_ENTRY_H

#include "../wrapper.h"

#include <farside/x/recovery.h>

enum farside_repair { FARSIDE_SHRINK, FARSIDE_BLANK, FARSIDE_REPLACE };

void farside_register_crash_handler(const char *routine, shmemx_crash_handler_fn_t handler);
void farside_break_waits(void);
int farside_pe_crashed(const char *routine, int pe);
int farside_ft_barrier(const char *routine);
int farside_repair(const char *routine, enum farside_repair repair);
int farside_incarnation(const char *routine);

/* Calls `attempt` until it has run to its end on every PE with no crash. */
int farside_run_attempts(const char *routine, void (*attempt)(void *), void *argument);
/* Whether this thread must leave the attempt. If so, no operation will touch its buffers again. */
bool farside_must_leave(void);
/* Has `observer` told of each interruption of an attempt, and of each repair. Once is enough. */
void farside_observe_recovery(void (*observer)(bool is_repaired));

#pragma GCC visibility push(hidden)
void farside_report_crash(int errcode);
int farside_run_resilient(const char *routine, void (*body)(void *), void *argument);

void farside_cleanup_push(const char *routine, shmemx_cleanup_fn_t cleanup, void *argument);
void farside_cleanup_pop(const char *routine, int execute);
/* These two enclose a call of the body. */
void farside_open_cleanups(void);
void farside_close_cleanups(const char *routine);
/* Runs those of the body's that have yet to, newest first. */
void farside_run_cleanups(void);
bool farside_is_in_cleanup(void);
#pragma GCC visibility pop

#endif
