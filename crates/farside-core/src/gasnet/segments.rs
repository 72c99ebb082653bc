//! Each node's segment, and what a remote address refers to.

use super::Gasnet;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::space::{Place, Region};
use bytemuck::{Pod, Zeroable};
use std::sync::atomic::Ordering::Relaxed;

/// `GASNET_PAGESIZE`, which no system's pages exceed.
const GRAIN: usize = if cfg!(target_arch = "x86_64") {
    4 << 10
} else {
    64 << 10
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Remote addresses lie in the segments.
    Fast,
    /// Any address of a node will do.
    Everything,
}

/// C's `gasnet_seginfo_t`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Segment {
    pub start: usize,
    pub size: usize,
}

/// Addresses in one PE.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Peer {
    pub segment: Segment,
    pub heap: usize,
    globals: usize,
    mode: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// Mapped in this process.
    Direct(*mut u8),
    /// Symmetric memory on another node, or of a dead PE.
    Afar(Place),
    /// Memory that only its owner has mapped.
    Private(usize),
}

impl Target {
    #[inline(always)]
    pub fn plus(self, bytes: usize) -> Self {
        match self {
            Self::Direct(pointer) => Self::Direct(pointer.wrapping_add(bytes)),
            Self::Afar(place) => Self::Afar(place.plus(bytes)),
            Self::Private(address) => Self::Private(address + bytes),
        }
    }
}

impl Runtime {
    /// The largest segment that every node can have. It leaves a little of the heap for others.
    pub fn largest_segment(&self) -> usize {
        let limit = locked(&self.heap).budget.tightest().0 as usize;
        (limit - limit / 64).saturating_sub(self.space.allocated_pages().len()) / GRAIN * GRAIN
    }
}

/// Collective. It uses only the calls that a replacement can replay.
pub(super) fn allocate(runtime: &Runtime, mode: Mode, bytes: usize) -> Result<Box<[Peer]>> {
    let size = match mode {
        Mode::Fast => bytes.min(runtime.largest_segment()),
        Mode::Everything => 0,
    };
    let mine = Peer {
        segment: Segment { start: 0, size },
        heap: runtime.space.heap().start,
        globals: runtime
            .space
            .globals()
            .first()
            .map_or(0, |first| first.start),
        mode: mode as usize,
    };
    let mut peers = gather(runtime, mine)?;
    if let Some(other) = runtime
        .world()
        .roll()
        .iter()
        .find(|&pe| peers[pe as usize].mode != mine.mode)
    {
        return Error::argument(format!(
            "node {other} was compiled for another segment mode"
        ));
    }
    let largest = peers.iter().map(|peer| peer.segment.size).max();
    let start = runtime.allocate(1, largest.unwrap_or(0), GRAIN, false)?;
    for peer in &mut peers {
        peer.segment = match start != 0 && peer.segment.size != 0 {
            true => Segment {
                start: peer.heap + (start - mine.heap),
                ..peer.segment
            },
            false => Segment::zeroed(),
        };
    }
    Ok(peers)
}

fn gather(runtime: &Runtime, mine: Peer) -> Result<Box<[Peer]>> {
    let (world, width) = (runtime.world(), size_of::<Peer>());
    let count = world.n_pes() as usize;
    let scratch = runtime.allocate(count + 1, width, align_of::<Peer>(), true)?;
    if scratch == 0 {
        return Error::argument("the symmetric heap has no room left for the table of segments");
    }
    let entries = scratch as *mut Peer;
    // SAFETY: the block has room for these entries, and no peer uses it outside the collective.
    unsafe { entries.add(count).write(mine) };
    runtime.fcollect(
        world,
        scratch,
        scratch + count * width,
        Elements { count: 1, width },
    )?;
    let mut peers = vec![
        Peer {
            mode: mine.mode,
            ..Peer::zeroed()
        };
        runtime.process.pes as usize
    ];
    for (number, pe) in world.roll().iter().enumerate() {
        // SAFETY: as above.
        peers[pe as usize] = unsafe { entries.add(number).read() };
    }
    runtime.free(scratch)?;
    Ok(peers.into())
}

impl Gasnet {
    pub fn segment(&self, pe: u32) -> Segment {
        match self.mode {
            Mode::Fast => self.peers[pe as usize].segment,
            Mode::Everything => Segment {
                start: 0,
                size: usize::MAX,
            },
        }
    }

    /// Checks `bytes` at `address` on `pe`. `argument` names them in an error.
    #[inline(always)]
    pub(super) fn resolve(
        &self,
        argument: &str,
        pe: u32,
        address: usize,
        bytes: usize,
    ) -> Result<Target> {
        let peer = &self.peers[pe as usize];
        let offset = address.wrapping_sub(peer.segment.start);
        if offset < peer.segment.size && bytes <= peer.segment.size - offset {
            return Ok(self.target(pe, Region::Heap, address - peer.heap));
        }
        self.resolve_elsewhere(argument, pe, address, bytes)
    }

    #[inline(always)]
    fn target(&self, pe: u32, region: Region, offset: usize) -> Target {
        let place = Place { region, offset };
        self.runtime
            .space
            .view(place, pe)
            .map_or(Target::Afar(place), Target::Direct)
    }

    #[inline(never)]
    fn resolve_elsewhere(
        &self,
        argument: &str,
        pe: u32,
        address: usize,
        bytes: usize,
    ) -> Result<Target> {
        if address == 0 {
            return Error::argument(format!("{argument} is a null pointer"));
        }
        if pe == self.runtime.identity() {
            return Ok(Target::Direct(address as *mut u8));
        }
        let (peer, space) = (&self.peers[pe as usize], &self.runtime.space);
        if self.mode == Mode::Fast || address.checked_add(bytes).is_none() {
            let (Segment { start, size }, node) = (self.segment(pe), self.node_of(pe));
            return Error::argument(format!(
                "the {bytes} bytes at {argument} ({address:#x}) are not in the segment of node {node}, \
                 which has {size} bytes at {start:#x}"
            ));
        }
        let (offset, top) = (
            address.wrapping_sub(peer.heap),
            space.allocated_pages().len(),
        );
        if offset < top && bytes <= top - offset {
            return Ok(self.target(pe, Region::Heap, offset));
        }
        // A replacement's executable is loaded at another address.
        let seat = self.runtime.process.seat_of(pe);
        if seat.is_some_and(|seat| seat.deaths.load(Relaxed) == 0)
            && let Some(first) = space.globals().first()
        {
            let offset = address.wrapping_sub(peer.globals);
            let own = first.start.wrapping_add(offset);
            let holds =
                |range: &std::ops::Range<usize>| range.contains(&own) && bytes <= range.end - own;
            if space.globals().iter().any(holds) {
                return Ok(self.target(pe, Region::Globals, offset));
            }
        }
        Ok(Target::Private(address))
    }

    /// What turns an address in `pe`'s segment into one in this process, if they share memory.
    pub fn offset_of(&self, pe: u32) -> Option<usize> {
        match self.target(pe, Region::Heap, 0) {
            Target::Direct(view) => {
                Some((view as usize).wrapping_sub(self.peers[pe as usize].heap))
            }
            _ => None,
        }
    }
}

impl Runtime {
    /// The index of the machine, real or virtual, that `pe` runs on.
    pub fn machine_of(&self, pe: u32) -> u32 {
        let cluster = self.process.cluster.as_ref();
        cluster.map_or(0, |cluster| cluster.node_of[pe as usize])
    }
}
