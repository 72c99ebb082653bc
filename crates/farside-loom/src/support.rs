//! What the models share.

use std::loom::cell::UnsafeCell;
use std::loom::thread;
use std::sync::Arc;

/// Ordinary memory. Loom fails the model if two accesses race.
#[derive(Default)]
pub struct Plain(UnsafeCell<u64>);

// SAFETY: loom runs one thread at a time, and stops at a race.
unsafe impl Sync for Plain {}

impl Plain {
    pub fn get(&self) -> u64 {
        // SAFETY: as above.
        self.0.with(|value| unsafe { *value })
    }

    pub fn set(&self, new: u64) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value = new });
    }

    pub fn increment(&self) {
        self.set(self.get() + 1);
    }
}

/// What a PE finds in fresh shared memory.
pub fn zeroed<T>() -> T {
    // SAFETY: the models ask only for structures of atomics, as the runtime does.
    unsafe { std::mem::zeroed() }
}

pub fn spin_until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    loop {
        match look() {
            Some(found) => return found,
            None => thread::yield_now(),
        }
    }
}

/// Runs `body` on `count` threads, each with its rank, and gives back what they shared.
pub fn together<T: 'static>(count: u32, shared: T, body: fn(&T, u32)) -> Arc<T> {
    let shared = Arc::new(shared);
    let start = |rank| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || body(&shared, rank))
    };
    let others: Vec<_> = (1..count).map(start).collect();
    body(&shared, 0);
    others.into_iter().for_each(|other| other.join().unwrap());
    shared
}
