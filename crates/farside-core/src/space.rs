//! Symmetric memory: where each PE's copy is mapped.

use crate::error::{Error, Result};
use crate::fast_path;
use crate::heap::{Budget, TeamHeap};
use crate::process::Process;
use farside_sys::job::layout;
use farside_sys::mapping::Mapping;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

mod locate;
mod place;
mod scratch;

pub(crate) use locate::Access;
pub(crate) use place::{Place, Region};

/// Where a PE's heap and first global variable are mapped here, or 0.
#[derive(Default)]
struct Peer {
    mapped: [usize; 2],
    /// The same while the PE lives, and then 0.
    reachable: [AtomicUsize; 2],
}

impl Peer {
    fn at(heap: usize, globals: usize) -> Self {
        let mapped = [heap, globals];
        Self {
            mapped,
            reachable: mapped.map(AtomicUsize::new),
        }
    }
}

pub(crate) struct Space {
    heap: Mapping,
    heap_offset: u64,
    /// The end of the last page that holds a block.
    heap_top: AtomicUsize,
    /// The start and end of the pages that have held blocks of teams.
    team_pages: [AtomicUsize; 2],
    pub teams: TeamHeap,
    globals: Box<[Range<usize>]>,
    constants: Box<[Range<usize>]>,
    peers: Box<[Peer]>,
    /// The node's heaps and globals, each in one mapping.
    windows: Vec<Mapping>,
    scratch: scratch::Scratch,
    pe: u32,
}

impl Space {
    /// Maps the node's memory, with room for each heap to use up its budget.
    pub fn map(process: &Process, budget: Budget) -> Result<Self> {
        let heap_span = budget.span();
        process.header().heap_span.store(heap_span as u64, Relaxed);
        let (seats, file) = (process.node.seats(), process.node.memory());
        let heap_offset = layout::HEAPS + u64::from(process.index) * heap_span as u64;

        let globals: Box<[_]> = process
            .image
            .writable
            .iter()
            .map(|segment| segment.addresses.clone())
            .collect();
        let first_global = globals.first().map_or(0, |segment| segment.start);

        let hint = fast_path::Heaps::ADDRESS;
        let heap = Mapping::shared_aligned(file, heap_offset, heap_span, hint, budget.alignment())
            .map_err(Error::system("map the symmetric heap"))?;

        let mut peers = Vec::from_iter((0..process.pes).map(|_| Peer::default()));
        let mut windows = Vec::new();
        if seats.len() > 1 {
            let span = process.image.writable_span();
            let all_heaps = Mapping::shared(file, layout::HEAPS, seats.len() * heap_span, 0)
                .map_err(Error::system("map the node's heaps"))?;
            let all_globals = process
                .map_neighbours_globals()
                .map_err(Error::system("map the node's global variables"))?;
            for (index, seat) in seats.iter().enumerate() {
                peers[seat.pe.load(Relaxed) as usize] = Peer::at(
                    all_heaps.start() + index * heap_span,
                    all_globals.start() + index * span.len() + (first_global - span.start),
                );
            }
            windows = vec![all_heaps, all_globals];
        }
        peers[process.pe as usize] = Peer::at(heap.start(), first_global);
        let constants = process.image.constant.clone().into();
        Ok(Self {
            heap,
            heap_offset,
            heap_top: AtomicUsize::new(0),
            team_pages: Default::default(),
            teams: TeamHeap::default(),
            globals,
            constants,
            peers: peers.into(),
            scratch: scratch::Scratch::default(),
            pe: process.pe,
            windows,
        })
    }

    /// Where `pe`'s copy of `place` is mapped in this process, unless it is dead or on another node.
    #[inline(always)]
    pub fn view(&self, place: Place, pe: u32) -> Option<*mut u8> {
        match self.peers[pe as usize].reachable.get(place.region as usize) {
            Some(base) => Self::offset(base.load(Relaxed), place),
            None => self.unshared(place, pe),
        }
    }

    /// Likewise for a PE that may have died since it was counted on.
    #[inline(always)]
    pub fn mapped(&self, place: Place, pe: u32) -> Option<*mut u8> {
        match self.peers[pe as usize].mapped.get(place.region as usize) {
            Some(&base) => Self::offset(base, place),
            None => self.unshared(place, pe),
        }
    }

    #[inline(always)]
    fn offset(base: usize, place: Place) -> Option<*mut u8> {
        (base != 0).then(|| (base + place.offset) as *mut u8)
    }

    fn unshared(&self, place: Place, pe: u32) -> Option<*mut u8> {
        (place.region == Region::Constants || pe == self.pe).then(|| self.own(place))
    }

    pub fn set_reachable(&self, pe: u32, reachable: bool) {
        let peer = &self.peers[pe as usize];
        for (base, mapped) in peer.reachable.iter().zip(peer.mapped) {
            base.store(if reachable { mapped } else { 0 }, Relaxed);
        }
    }

    /// While it is isolated, a replacement reads its neighbours, but keeps its writes to itself.
    /// That covers even stores through `shmem_ptr`.
    pub fn set_isolated(&self, process: &Process, isolated: bool) -> Result<()> {
        let action = match isolated {
            true => {
                "map the node's heaps privately, which counts against ulimit -d (a smaller \
                 SHMEM_SYMMETRIC_SIZE needs less)"
            }
            false => "map the node's memory",
        };
        for (window, offset) in self.windows.iter().zip([layout::HEAPS, layout::GLOBALS]) {
            // SAFETY: under a supervisor, the windows map the node's file from these offsets.
            unsafe { window.map_again(process.node.memory(), offset, isolated) }
                .map_err(Error::system(action))?;
        }
        Ok(())
    }

    /// This PE's copy of `place`.
    #[inline(always)]
    pub fn own(&self, place: Place) -> *mut u8 {
        let base = match place.region {
            Region::Heap => self.heap.start(),
            Region::Globals => self.globals[0].start,
            Region::Constants => self.constants[0].start,
            Region::Scratch => 0,
        };
        (base + place.offset) as *mut u8
    }

    pub fn is_neighbour(&self, pe: u32) -> bool {
        self.peers[pe as usize].mapped[0] != 0
    }

    pub fn globals(&self) -> &[Range<usize>] {
        &self.globals
    }

    /// The addresses reserved for this PE's heap.
    pub fn heap(&self) -> Range<usize> {
        self.heap.range()
    }

    /// Where this PE's heap starts in the node's file.
    pub fn heap_offset(&self) -> u64 {
        self.heap_offset
    }

    #[inline(always)]
    fn heap_top(&self) -> usize {
        self.heap_top.load(Relaxed)
    }

    pub fn set_heap_top(&self, top: usize) {
        self.heap_top.store(top, Relaxed);
        fast_path::set_heap_size(top);
    }

    /// Gives whole pages of the heap back to the system. They read as zeros afterwards.
    pub fn discard(&self, pages: Range<usize>) -> Result<()> {
        // SAFETY: the library holds no reference into symmetric memory.
        unsafe { self.heap.discard(pages) }
            .map_err(Error::system("return symmetric memory to the system"))
    }

    /// Puts the first `len` bytes of the heap into core dumps.
    pub fn dump_heap(&self, len: usize) {
        self.heap.dump_first(len);
    }

    pub fn allocated_pages(&self) -> Range<usize> {
        self.heap.start()..self.heap.start() + self.heap_top()
    }

    /// The addresses that have held blocks of teams. They lie above the allocated pages.
    pub fn team_pages(&self) -> Range<usize> {
        match self.team_pages.each_ref().map(|edge| edge.load(Relaxed)) {
            [_, 0] => self.heap().end..self.heap().end,
            [start, end] => self.heap.start() + start..self.heap.start() + end,
        }
    }

    /// The end of those as an offset, or 0.
    pub fn team_top(&self) -> usize {
        self.team_pages[1].load(Relaxed)
    }

    pub fn set_team_pages(&self, offsets: Range<usize>) {
        self.team_pages[0].store(offsets.start, Relaxed);
        self.team_pages[1].store(offsets.end, Relaxed);
    }

    /// The rest of this PE's heap.
    pub fn unallocated(&self) -> impl Iterator<Item = Range<usize>> {
        let teams = self.team_pages();
        let gaps = [
            self.allocated_pages().end..teams.start,
            teams.end..self.heap().end,
        ];
        gaps.into_iter().filter(|gap| !gap.is_empty())
    }

    /// The addresses at which the node's other PEs are mapped.
    pub fn windows(&self) -> impl Iterator<Item = Range<usize>> {
        self.windows.iter().map(Mapping::range)
    }

    /// While the library is finalized, a stale pointer faults instead of reading zeros.
    pub fn set_open(&self, open: bool) {
        for mapping in self.windows.iter().chain([&self.heap]) {
            // SAFETY: the library holds no reference into symmetric memory.
            unsafe { mapping.set_open(open) };
        }
    }

    /// Keeps a leak checker from reading, and so committing, all the reserved memory at exit.
    pub fn close_unallocated(&self) {
        for range in self.windows().chain(self.unallocated()) {
            // SAFETY: the process is exiting, and the library holds no reference into these.
            unsafe { farside_sys::pages::abandon(range) };
        }
    }
}
