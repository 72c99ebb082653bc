//! The table that inline code in programs reads. Its C twin is `farside/fast_path.h`.

use crate::space::Space;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

const VERSION: u32 = 1;

#[repr(C)]
pub struct FastPath {
    version: AtomicU32,
    pes: AtomicU32,
    peers: AtomicUsize,
    heap_start: AtomicUsize,
    heap_size: AtomicUsize,
    globals_start: AtomicUsize,
    globals_size: AtomicUsize,
    more_globals_offset: AtomicUsize,
    more_globals_size: AtomicUsize,
    all_direct: AtomicUsize,
    reserve: [AtomicUsize; 7],
}

const _: () = assert!(
    size_of::<FastPath>() == 128,
    "programs have this size built in"
);

type Intercepted = Box<dyn Fn() -> bool + Send + Sync>;

static TABLE: OnceLock<(&'static FastPath, Intercepted)> = OnceLock::new();

pub(crate) fn register(table: &'static FastPath, intercepted: Intercepted) {
    table.version.store(VERSION, Relaxed);
    let _ = TABLE.set((table, intercepted));
}

pub(crate) fn open(space: &'static Space) {
    let Some((table, _)) = TABLE.get().filter(|(_, intercepted)| !intercepted()) else {
        return;
    };
    table.peers.store(space.peers().as_ptr() as usize, Relaxed);
    table.heap_start.store(space.heap().start, Relaxed);
    // The linker starts the first segment mid-page, and the views start at its first variable.
    if let Some((first, more)) = space.globals().split_first() {
        table.globals_start.store(first.start, Relaxed);
        table.globals_size.store(first.len(), Relaxed);
        if let Some(second) = more.first() {
            table
                .more_globals_offset
                .store(second.start - first.start, Relaxed);
            table.more_globals_size.store(second.len(), Relaxed);
        }
    }
    table
        .all_direct
        .store(space.is_all_direct().into(), Relaxed);
    table.pes.store(space.peers().len() as u32, Release);
}

pub(crate) fn set_heap_size(size: usize) {
    if let Some((table, _)) = TABLE.get() {
        table.heap_size.store(size, Relaxed);
    }
}

/// Sends every call to the library.
pub(crate) fn close() {
    if let Some((table, _)) = TABLE.get() {
        table.pes.store(0, Relaxed);
        table.all_direct.store(0, Relaxed);
    }
}

pub(crate) fn is_open() -> bool {
    TABLE
        .get()
        .is_some_and(|(table, _)| table.pes.load(Relaxed) != 0)
}
