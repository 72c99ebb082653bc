//! Recognises a call that has been seen before, without unwinding the stack again.
//!
//! A function's frame has a fixed size, so one return address says where the next one lies. The first
//! call from each place unwinds and learns those distances, and later ones only follow them.

use crate::source::{Line, Lines};
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Mutex, PoisonError};

/// A larger frame may be of varying size. Every stack has this much above its outermost frame.
const LARGEST_FRAME: usize = 2048;
const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy)]
enum Step<T> {
    /// The next return address lies so far above the starting point.
    Onward {
        node: usize,
        offset: usize,
    },
    Arrived(T),
}

/// One thread's memory of its calls, each with a `T`.
pub struct Callers<T> {
    steps: HashMap<[usize; 2], Step<T>, BuildHasherDefault<Multiplier>>,
}

impl<T: Copy> Callers<T> {
    pub const fn new() -> Self {
        Self {
            steps: HashMap::with_hasher(BuildHasherDefault::new()),
        }
    }

    /// The value for the program's line that is calling `routine`, an address that stands for it. For
    /// a new one, `make` gets the line and the return address.
    #[inline(never)]
    pub fn on_stack(
        &mut self,
        routine: usize,
        lines: &Mutex<Lines>,
        make: impl FnOnce(Option<Line>, usize) -> T,
    ) -> T {
        let anchor = 0usize;
        let base = std::hint::black_box(&raw const anchor).expose_provenance();
        let mut key = [0, routine];
        loop {
            match self.steps.get(&key) {
                Some(&Step::Arrived(value)) => return value,
                Some(&Step::Onward { node, offset }) => {
                    // SAFETY: that is at most one frame above a return address on this stack.
                    key = [node, unsafe { word(base + offset) }]
                }
                None => break,
            }
        }
        let mut lines = lines.lock().unwrap_or_else(PoisonError::into_inner);
        let (line, frames) = lines.frames_to_program(base);
        drop(lines);
        let value = make(line, frames.last().map_or(0, |frame| frame.0));
        self.learn(routine, base, &frames, value);
        value
    }

    /// The value for a call that identifies itself, by two addresses.
    pub fn by_key(&mut self, key: [usize; 2], make: impl FnOnce() -> T) -> T {
        if let Some(&Step::Arrived(value)) = self.steps.get(&key) {
            return value;
        }
        let value = make();
        self.steps.insert(key, Step::Arrived(value));
        value
    }

    /// `frames` holds each return address, with the stack pointer that it returns to.
    fn learn(&mut self, routine: usize, base: usize, frames: &[(usize, usize)], value: T) {
        let (mut key, mut below) = ([0, routine], base);
        for &(address, top) in frames {
            let mut slots = (below..top.min(below + LARGEST_FRAME)).step_by(WORD).rev();
            // SAFETY: the slots lie between two live frames of this stack.
            let Some(slot) = slots.find(|&slot| unsafe { word(slot) } == address) else {
                return;
            };
            let node = match self.steps.get(&key) {
                Some(&Step::Onward { node, .. }) => node,
                _ => self.steps.len() + 1,
            };
            let offset = slot - base;
            self.steps.insert(key, Step::Onward { node, offset });
            (key, below) = ([node, address], top);
        }
        self.steps.insert(key, Step::Arrived(value));
    }
}

impl<T: Copy> Default for Callers<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// # Safety
/// The address must be aligned, and on the calling thread's stack.
unsafe fn word(address: usize) -> usize {
    // SAFETY: passed on from the caller.
    unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() }
}

/// The keys are addresses in this process, so nobody chooses them to collide.
#[derive(Default)]
struct Multiplier(u64);

impl Hasher for Multiplier {
    fn write(&mut self, bytes: &[u8]) {
        for &word in bytes.as_chunks().0 {
            self.0 = (self.0 ^ u64::from_ne_bytes(word))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(26);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
