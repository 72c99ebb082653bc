//! A mutex that unlocks with a plain store.
//!
//! The lock is most of what a packed put costs, and the standard one takes a second atomic
//! instruction to unlock. The price is that a thread which starts to wait during an unlock may
//! miss its wake-up, so waiters look again after a short time.

use rustix::thread::futex::{self, Flags, Timespec};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

const LOOK_AGAIN: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000,
};

const CONTEST_MEMORY: u32 = 1024;

pub(crate) struct Lock<T> {
    held: AtomicU32,
    wanted: AtomicBool,
    /// How many more times [`Guard::is_contested`] will say yes.
    contest: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: Only the lock's holder reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

pub(crate) struct Guard<'a, T>(&'a Lock<T>, PhantomData<&'a mut T>);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self {
            held: AtomicU32::new(0),
            wanted: AtomicBool::new(false),
            contest: AtomicU32::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        if self.held.swap(1, Acquire) != 0 {
            self.wait();
        }
        Guard(self, PhantomData)
    }

    #[cold]
    fn wait(&self) {
        loop {
            self.contest.store(CONTEST_MEMORY, Relaxed);
            // It stays set on success, so that the next unlock wakes the next waiter.
            self.wanted.store(true, SeqCst);
            if self.held.swap(1, SeqCst) == 0 {
                return;
            }
            // Whatever ends the sleep, we look again.
            let _ = futex::wait(&self.held, Flags::PRIVATE, 1, Some(&LOOK_AGAIN));
        }
    }

    #[cold]
    fn wake(&self) {
        self.wanted.store(false, SeqCst);
        // This fails only for an invalid address.
        let _ = futex::wake(&self.held, Flags::PRIVATE, 1);
    }
}

impl<T> Guard<'_, T> {
    /// Whether a thread has had to wait lately, where time is counted in these calls.
    #[inline(always)]
    pub fn is_contested(&self) -> bool {
        let left = self.0.contest.load(Relaxed);
        if left > 0 {
            self.0.contest.store(left - 1, Relaxed);
        }
        left > 0
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.held.store(0, Release);
        compiler_fence(SeqCst);
        if self.0.wanted.load(Relaxed) {
            self.0.wake();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: The lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::Lock;

    #[test]
    fn a_contest_is_known_while_a_thread_waits_and_then_forgotten() {
        let lock = Lock::new(());
        let guard = lock.lock();
        assert!(!guard.is_contested());
        std::thread::scope(|scope| {
            scope.spawn(|| drop(lock.lock()));
            // More than one notice's worth.
            for _ in 0..3 * super::CONTEST_MEMORY {
                while !guard.is_contested() {
                    std::thread::yield_now();
                }
            }
            drop(guard);
        });
        let guard = lock.lock();
        assert!((0..=super::CONTEST_MEMORY).any(|_| !guard.is_contested()));
    }

    #[test]
    fn no_update_is_lost() {
        let lock = Lock::new(0);
        let count = || (0..100_000).for_each(|_| *lock.lock() += 1);
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(count)));
        assert_eq!(*lock.lock(), 400_000);
    }
}
