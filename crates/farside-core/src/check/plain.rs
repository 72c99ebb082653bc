//! The program's own loads and stores, from the hooks that `oshcc --check` links into it.

mod runs;
mod table;

use super::threads;
use crate::runtime::Runtime;
use crate::{ending, fast_path};
use farside_sys::process::keeping_errno;
use runs::Access;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

const STORE: u32 = 1;
const EXTENSIBLE: u32 = 2;

/// The heap, the globals, the node's heaps, the node's globals, and private buffers.
const WATCHED_RANGES: usize = 5;
const PRIVATE: usize = WATCHED_RANGES - 1;

#[repr(C)]
struct Watched {
    start: AtomicUsize,
    size: AtomicUsize,
}

/// What the hooks read. Its C twin is in `farside-capi/hooks/hooks.h`.
#[repr(C)]
struct Checker {
    watched: [Watched; WATCHED_RANGES],
    accessed: unsafe extern "C" fn(usize, usize, u32, usize, *mut *const AtomicUsize),
    released: extern "C" fn(usize),
    acquired: extern "C" fn(usize),
    /// For each watched range that holds several PEs' memory, the size of one PE's.
    shares: [AtomicUsize; WATCHED_RANGES],
}

static CHECKER: Checker = Checker {
    watched: [const {
        Watched {
            start: AtomicUsize::new(0),
            size: AtomicUsize::new(0),
        }
    }; WATCHED_RANGES],
    accessed,
    released: threads::released,
    acquired: threads::acquired,
    shares: [const { AtomicUsize::new(0) }; WATCHED_RANGES],
};

impl Watched {
    fn set(&self, range: Range<usize>) {
        self.start.store(range.start, Relaxed);
        self.size.store(range.len(), Relaxed);
    }

    fn get(&self) -> Range<usize> {
        let start = self.start.load(Relaxed);
        start..start + self.size.load(Relaxed)
    }
}

pub(super) fn start(runtime: &'static Runtime) {
    let (space, neighbours) = (&runtime.space, runtime.process.node.seats().len());
    let globals = space.globals().iter().cloned().reduce(hull);
    CHECKER.watched[0].set(space.heap());
    CHECKER.watched[1].set(globals.unwrap_or_default());
    for (index, window) in (2..PRIVATE).zip(space.windows()) {
        CHECKER.shares[index].store(window.len() / neighbours, Relaxed);
        CHECKER.watched[index].set(window);
    }
    fast_path::set_checker(std::ptr::from_ref(&CHECKER).addr());
}

pub(super) fn is_instrumented() -> bool {
    fast_path::is_instrumented()
}

/// Hands over the buffered accesses of every thread on the caller's timeline.
pub(super) fn flush() {
    // The end of a job may halt a thread that has its table locked.
    if is_instrumented() && !ending::has_begun() {
        table::flush(super::timeline());
    }
}

/// The calling thread's later accesses belong to `timeline`.
pub(super) fn move_to(timeline: u32) {
    if super::is_on() && !ending::has_begun() {
        table::move_to(timeline);
    }
}

/// Reports accesses to `range` too, and to whatever lies between it and other such ranges.
pub(super) fn watch_private(range: Range<usize>) {
    static WIDENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    if is_instrumented() && !range.is_empty() {
        let _alone = crate::lifecycle::locked(&WIDENING);
        let private = &CHECKER.watched[PRIVATE];
        private.set(match private.get() {
            before if before.is_empty() => range,
            before => hull(before, range),
        });
    }
}

pub(super) fn unwatch_private() {
    CHECKER.watched[PRIVATE].size.store(0, Relaxed);
}

fn hull(a: Range<usize>, b: Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// The start of the one PE's heap or globals that hold `address`, or 0 for private memory.
fn home_of(address: usize) -> usize {
    let symmetric = CHECKER.watched[..PRIVATE].iter().map(Watched::get);
    let mut ranges = symmetric.zip(&CHECKER.shares);
    match ranges.find(|(range, _)| range.contains(&address)) {
        Some((range, share)) => match share.load(Relaxed) {
            0 => range.start,
            share => address - (address - range.start) % share,
        },
        None => 0,
    }
}

/// Takes an access that did not just extend a run.
///
/// # Safety
/// `ends` is the calling thread's variable through which a module's hooks find its table.
unsafe extern "C" fn accessed(
    address: usize,
    bytes: usize,
    kind: u32,
    site: usize,
    ends: *mut *const AtomicUsize,
) {
    if !super::is_on() {
        return;
    }
    let access = Access {
        address,
        bytes,
        is_store: kind & STORE != 0,
        is_extensible: kind & EXTENSIBLE != 0,
        site,
        caller: site,
        home: home_of(address),
    };
    // SAFETY: passed on from the caller.
    keeping_errno(|| unsafe { table::record(access, ends) });
}
