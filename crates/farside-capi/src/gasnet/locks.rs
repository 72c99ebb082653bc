//! Handler-safe locks and no-interrupt sections.

use super::Status;
use crate::boundary::Routine;
use farside_core::{Error, Result, active, aside};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// C's `gasnet_hsl_t`, which starts as zeros.
#[repr(C)]
pub struct Lock {
    holder: AtomicUsize,
    /// The lock that the holder took before this one.
    previous: AtomicUsize,
}

struct Holder {
    latest: Cell<usize>,
    in_section: Cell<bool>,
}

thread_local! {
    static HOLDER: Holder = const { Holder { latest: Cell::new(0), in_section: Cell::new(false) } };
}

fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

fn with_lock<T>(
    routine: Routine,
    lock: Option<&Lock>,
    body: impl FnOnce(&Lock, &Holder) -> Result<T>,
) -> T {
    routine.check(match lock {
        Some(lock) => HOLDER.with(|me| body(lock, me)),
        None => Error::argument("hsl is a null pointer"),
    })
}

impl Lock {
    #[inline]
    fn try_take(&self, me: &Holder) -> Result<bool> {
        match self
            .holder
            .compare_exchange(0, address(me), Acquire, Relaxed)
        {
            Ok(_) => {
                self.previous
                    .store(me.latest.replace(address(self)), Relaxed);
                active::hold_handlers();
                Ok(true)
            }
            Err(holder) if holder == address(me) => {
                Error::argument("a handler-safe lock must not be locked recursively")
            }
            Err(_) => Ok(false),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_lock(routine: Routine, lock: Option<&Lock>) {
    // A handler may take the lock, and so can't enter the wait loop. The rules keep every hold brief.
    with_lock(routine, lock, |lock, me| {
        while !lock.try_take(me)? {
            aside::back_off_until(|| lock.holder.load(Relaxed) == 0);
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_trylock(routine: Routine, lock: Option<&Lock>) -> Status {
    Status::ready(with_lock(routine, lock, Lock::try_take))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_unlock(routine: Routine, lock: Option<&Lock>) {
    with_lock(routine, lock, |lock, me| {
        if me.latest.get() != address(lock) {
            return Error::argument(match lock.holder.load(Relaxed) == address(me) {
                true => "handler-safe locks must be unlocked in the reverse order of locking",
                false => "only the thread that holds a handler-safe lock may unlock it",
            });
        }
        me.latest.set(lock.previous.load(Relaxed));
        lock.holder.store(0, Release);
        active::release_handlers();
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_destroy_lock(routine: Routine, lock: Option<&Lock>) {
    with_lock(routine, lock, |lock, _| match lock.holder.load(Relaxed) {
        0 => Ok(()),
        _ => Error::argument("a handler-safe lock must not be destroyed while it is locked"),
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_hold(routine: Routine, holds: bool) {
    routine.check(HOLDER.with(|me| {
        // A handler and a lock's holder are in a section already.
        if active::is_in_handler() || me.latest.get() != 0 {
            return Ok(());
        }
        match (me.in_section.replace(holds), holds) {
            (true, true) => return Error::argument("no-interrupt sections must not be nested"),
            (false, false) => return Error::argument("this thread is in no no-interrupt section"),
            (false, true) => active::hold_handlers(),
            (true, false) => active::release_handlers(),
        }
        Ok(())
    }));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_thread_info() -> usize {
    HOLDER.with(address)
}
