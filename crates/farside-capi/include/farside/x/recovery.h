/* Surviving the death of other PEs, in a job that oshrun started.
 *
 * shmemx_run_resilient(body, argument)
 *     Collective. Takes a first checkpoint, or resumes from --checkpoint-dir, and calls the body. After
 *     a crash it leaves the body, replaces the dead, rolls back and calls the body again. It returns 0
 *     once every PE has finished the body.
 *
 * shmemx_cleanup_push(cleanup, argument), shmemx_cleanup_pop(execute)
 *     Local, and paired on one thread. Before a crash takes the thread out of the body, the cleanups
 *     that the body has pushed run, newest first. The repair waits for them, so they can stop the
 *     body's threads. A pop removes the newest, and runs it unless execute is 0.
 *
 * shmemx_register_crash_handler(handler)
 *     Local, and may come before shmem_init. The handler gets the count and the numbers of the dead.
 *
 * shmemx_crash_handler_abort(errcode)
 *     Ends the job with that status.
 *
 * shmemx_crash_handler_report(errcode)
 *     Sets shmemx_error. A collective or lock that then waits for a dead PE ends the job.
 *
 * shmemx_crash_handler_break(errcode)
 *     Sets it too. Until a repair, collectives, waits and locks return at once, with undefined results.
 *
 * shmemx_pe_crashed(pe), shmemx_pe_my_incarnation()
 *     The first gives 1 for a dead PE. The second gives 1 in an original PE, and more in a replacement.
 *
 * shmemx_ft_barrier_all()
 *     A barrier that no crash interrupts. It gives all survivors the same number of unrepaired deaths.
 *
 * shmemx_ftshrink(), shmemx_ftblank(), shmemx_ftreplace()
 *     The repairs, of which all survivors call the same one. The dead are removed and the rest
 *     renumbered, or keep their numbers and are left out of collectives, or start again at main and
 *     join by calling shmemx_ftreplace. Each clears shmemx_error, and returns 0. */
#ifndef FARSIDE_X_RECOVERY_H
#define FARSIDE_X_RECOVERY_H

#include "../../shmem.h"

FARSIDE_BEGIN_C

/* What the last handler reported, or 0 since the last repair. */
extern volatile int shmemx_error;

/* Runs on a thread of the library, once for each crash, and ends by calling
 * shmemx_crash_handler_abort, shmemx_crash_handler_break or shmemx_crash_handler_report. */
typedef void (*shmemx_crash_handler_fn_t)(int, int *);

/* The part of a program that shmemx_run_resilient repeats after a crash. */
typedef void (*shmemx_body_fn_t)(void *);

/* Releases something that the body holds. No crash takes a thread out of it, and it must not throw. */
typedef void (*shmemx_cleanup_fn_t)(void *);

/* Not part of the interface: shmemx_run_resilient, with another way to leave the body, and what
 * that must call before it does. */
int farside_run_resilient_with(void (*)(void *), void *, void (*)(void));
void farside_prepare_to_leave(void);

FARSIDE_END_C

#include "recovery_routines.h"

#if defined __cplusplus && defined __cpp_exceptions
extern "C++" {
/* This is std::uncaught_exception, without the names that its header would take from programs. */
bool farside_is_unwinding() noexcept __asm__("_ZSt18uncaught_exceptionv");
/* Takes the thread out of the body after a crash. A handler for every exception must rethrow it. */
struct shmemx_crash_exception {};

inline int farside_run_resilient_throwing(void (*farside_body)(void *), void *farside_argument) {
    struct farside_call {
        void (*farside_body)(void *);
        void *farside_argument;

        static void farside_attempt(void *farside_self) noexcept {
            const farside_call &farside_it = *static_cast<farside_call *>(farside_self);
            try {
                farside_it.farside_body(farside_it.farside_argument);
            } catch (const shmemx_crash_exception &) {
            }
        }

        /* Destructors may communicate while the stack unwinds. */
        static void farside_leave() {
            if (farside_is_unwinding()) return;
            farside_prepare_to_leave();
            throw shmemx_crash_exception();
        }
    } farside_it = {farside_body, farside_argument};
    return farside_run_resilient_with(farside_call::farside_attempt, &farside_it,
                                      farside_call::farside_leave);
}
}
#define shmemx_run_resilient farside_run_resilient_throwing
#endif

#ifdef SHMEMX_PROPOSAL_NAMES
#define shmem_error shmemx_error
#define shmem_crash_handler_fn_t shmemx_crash_handler_fn_t
#define shmem_register_crash_handler shmemx_register_crash_handler
#define shmem_crash_handler_abort shmemx_crash_handler_abort
#define shmem_crash_handler_break shmemx_crash_handler_break
#define shmem_crash_handler_report shmemx_crash_handler_report
#define shmem_pe_crashed shmemx_pe_crashed
#define shmem_ft_barrier_all shmemx_ft_barrier_all
#define shmem_ftshrink shmemx_ftshrink
#define shmem_ftblank shmemx_ftblank
#define shmem_ftreplace shmemx_ftreplace
#define shmem_pe_my_incarnation shmemx_pe_my_incarnation
#endif

#endif
