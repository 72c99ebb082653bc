//! Turns this process's addresses into those of the records.

use crate::runtime::Runtime;
use crate::space::{Place, Region};
use farside_proto::check::{Extent, GLOBALS, HEAP, PRIVATE};

fn encode(place: Place) -> u64 {
    place.offset as u64
        + if place.region == Region::Heap {
            HEAP
        } else {
            GLOBALS
        }
}

/// Unless the address is private or constant. Freed memory still counts.
pub(super) fn symmetric(runtime: &Runtime, address: usize) -> Option<u64> {
    let (pe, place) = runtime.space.owner(address)?;
    (pe == runtime.identity()).then(|| encode(place))
}

/// An address of the caller's own, whatever it is.
pub(super) fn own(runtime: &Runtime, address: usize) -> u64 {
    symmetric(runtime, address).unwrap_or(PRIVATE | address as u64)
}

/// Hands over the parts of `extent` by the PE whose memory they are.
pub(super) fn divide(runtime: &Runtime, extent: Extent, mut take: impl FnMut(u32, Extent)) {
    let Some(extent) = extent.normalized() else {
        return;
    };
    let locate = |address: u64| match runtime.space.owner(address as usize) {
        Some((pe, place)) => (pe, encode(place)),
        None => (runtime.identity(), PRIVATE | address),
    };
    let span = extent.span();
    let ((pe, start), last) = (locate(span.start), locate(span.end - 1));
    if last == (pe, start.wrapping_add(span.end - 1 - span.start)) && start < PRIVATE {
        return take(pe, Extent { start, ..extent });
    }
    for block in extent.blocks_in(span) {
        let (pe, start) = locate(block.start);
        take(pe, Extent::bytes(start, extent.block));
    }
}
