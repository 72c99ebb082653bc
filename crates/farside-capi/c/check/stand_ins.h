/* Stand-ins for the routines with which threads synchronise. Under `oshrun --check`, and only then,
 * the runtime points the program's calls at them.
 *
 * They are in C so that cancellation, pthread_exit and exceptions cross no frame of Rust's. */
#ifndef FARSIDE_STAND_INS_H
#define FARSIDE_STAND_INS_H

#include "../entry.h"

#pragma GCC visibility push(hidden)
extern const struct farside_thread_events *farside_thread_events;
void farside_list_openmp(farside_add_stand_in *add, void *context);
#pragma GCC visibility pop

#define RELEASED(object) farside_thread_events->released((uintptr_t)(object))
#define ACQUIRED(object) farside_thread_events->acquired((uintptr_t)(object))

/* Declares a stand-in, and the pointer that the runtime sets to the routine itself. */
#define STAND_IN(Result, name, parameters)                                                         \
    static Result(*real_##name) parameters;                                                        \
    static Result our_##name parameters

/* For a function that has `add` and `context`. */
#define ADD_PAIR(name, opaque)                                                                     \
    add(context, #name, (uintptr_t)our_##name, (uintptr_t)opaque, &real_##name);
#define ADD(name) ADD_PAIR(name, our_##name)

#endif
