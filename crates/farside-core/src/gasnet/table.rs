//! The table that the inline code of `gasnet.h` reads. Its C twin is in `farside/gasnet_inline.h`.

use super::GASNET;
use farside_proto::members::Members;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, Release};

#[repr(C)]
pub struct Table {
    /// Zero while the library must see every call.
    nodes: AtomicUsize,
    entries: AtomicUsize,
    /// This node's number plus one, or zero like `nodes`.
    successor: AtomicUsize,
    reserve: [AtomicUsize; 5],
}

#[derive(Default)]
#[repr(C)]
struct Entry {
    start: AtomicUsize,
    /// A word that starts fewer bytes than this into the segment lies in it. Zero on another node.
    word_limit: AtomicUsize,
    offset: AtomicUsize,
    size: AtomicUsize,
}

static TABLE: OnceLock<&'static Table> = OnceLock::new();
/// Programs may hold on to the array, so it is made once.
static ENTRIES: OnceLock<Box<[Entry]>> = OnceLock::new();

pub fn register_table(table: &'static Table) {
    TABLE.get_or_init(|| table);
}

pub(crate) fn open_table(roll: &Members) {
    let Some((table, gasnet)) = TABLE.get().zip(GASNET.get()) else {
        return;
    };
    let entries = ENTRIES.get_or_init(|| gasnet.peers.iter().map(|_| Entry::default()).collect());
    for (entry, pe) in entries.iter().zip(roll.iter()) {
        let (segment, offset) = (gasnet.peers[pe as usize].segment, gasnet.offset_of(pe));
        let size = offset.map_or(0, |_| segment.size);
        entry.start.store(segment.start, Relaxed);
        entry.offset.store(offset.unwrap_or(0), Relaxed);
        entry.word_limit.store(size.saturating_sub(7), Relaxed);
        entry.size.store(size, Relaxed);
    }
    let me = roll.rank_of(gasnet.runtime.identity());
    table.entries.store(entries.as_ptr() as usize, Relaxed);
    table
        .successor
        .store(me.map_or(0, |me| me as usize + 1), Relaxed);
    table.nodes.store(roll.size() as usize, Release);
}

pub(crate) fn close_table() {
    if let Some(table) = TABLE.get() {
        table.nodes.store(0, Relaxed);
        table.successor.store(0, Relaxed);
    }
}
