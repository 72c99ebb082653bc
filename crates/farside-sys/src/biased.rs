//! A mutex that costs no atomic instruction while only one thread uses it.
//!
//! An atomic instruction waits for all earlier stores. After a store to a line that another core is
//! polling, that is a round trip between the cores. So the first thread to lock takes the mutex with
//! plain stores, until a second one comes and has the kernel put a fence into it.

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};
use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};
use std::sync::{Mutex, PoisonError};

const NOBODY: usize = 0;
const EVERYBODY: usize = 1;

pub struct Biased<T> {
    /// The favoured thread. It changes only under `shared`.
    favourite: AtomicUsize,
    /// Set by the favoured thread while it has the value.
    inside: AtomicBool,
    shared: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value.
unsafe impl<T: Send> Sync for Biased<T> {}

/// Tells the living threads apart.
#[derive(Clone, Copy)]
pub struct ThreadMark(usize, std::marker::PhantomData<*const ()>);

impl ThreadMark {
    /// # Safety
    /// `local` must be a thread-local variable of this thread that takes up room.
    #[inline(always)]
    pub unsafe fn of<T>(local: &T) -> Self {
        Self(std::ptr::from_ref(local).addr(), std::marker::PhantomData)
    }
}

struct Leave<'a>(&'a AtomicBool);

impl Drop for Leave<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

impl<T> Biased<T> {
    pub fn new(value: T) -> Self {
        let can_fence = membarrier_query().contains_command(MembarrierCommand::PrivateExpedited);
        Self {
            favourite: AtomicUsize::new(if can_fence { NOBODY } else { EVERYBODY }),
            inside: AtomicBool::new(false),
            shared: Mutex::new(()),
            value: UnsafeCell::new(value),
        }
    }

    /// Runs `body` with the mutex locked.
    ///
    /// # Safety
    /// `body` must not lock this mutex again.
    #[inline(always)]
    pub unsafe fn with<R>(&self, me: ThreadMark, body: impl FnOnce(&mut T) -> R) -> R {
        if self.favourite.load(Relaxed) == me.0 {
            self.inside.store(true, Relaxed);
            let _leave = Leave(&self.inside);
            compiler_fence(SeqCst);
            if self.favourite.load(Acquire) == me.0 {
                // SAFETY: a thread that takes the favour away then sees `inside`, and waits.
                return body(unsafe { &mut *self.value.get() });
            }
        }
        self.with_shared(me, body)
    }

    #[inline(never)]
    fn with_shared<R>(&self, me: ThreadMark, body: impl FnOnce(&mut T) -> R) -> R {
        let _guard = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        match self.favourite.load(Relaxed) {
            EVERYBODY => {}
            NOBODY => self.favourite.store(me.0, Relaxed),
            _ => self.end_favour(),
        }
        // SAFETY: the mutex is held, and no other thread is favoured.
        body(unsafe { &mut *self.value.get() })
    }

    #[cold]
    fn end_favour(&self) {
        self.favourite.store(EVERYBODY, SeqCst);
        membarrier(MembarrierCommand::RegisterPrivateExpedited)
            .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited))
            .expect("the kernel offered this command");
        while self.inside.load(Acquire) {
            std::thread::yield_now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Biased, ThreadMark};

    thread_local!(static LOCAL: u8 = const { 0 });

    #[test]
    fn no_update_is_lost_when_the_favour_ends() {
        for _ in 0..20 {
            let counter = Biased::new(0);
            // SAFETY: the variable is this thread's, and the body locks nothing.
            let add = |amount| unsafe {
                counter.with(LOCAL.with(|local| ThreadMark::of(local)), |count| {
                    *count += amount;
                    *count
                })
            };
            let count = || (0..20_000).for_each(|_| _ = add(1));
            std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(count)));
            assert_eq!(add(0), 60_000);
        }
    }
}
