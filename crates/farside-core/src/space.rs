//! Symmetric memory: which addresses belong to it, and where each PE's copy is mapped.

use crate::error::{Error, Result};
use crate::fast_path;
use crate::heap::{Budget, TeamHeap};
use crate::process::Process;
use farside_sys::address::Owner;
use farside_sys::job::layout;
use farside_sys::mapping::Mapping;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

mod scratch;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Region {
    Heap,
    Globals,
    /// The same on every PE, so each reads its own.
    Constants,
    /// A replacement's stand-ins for blocks that have been freed. The offset is an address.
    Scratch,
}

/// A symmetric address, in a form that means the same on every PE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub region: Region,
    pub offset: usize,
}

impl Place {
    const REGION_SHIFT: u32 = 62;

    pub fn encode(self) -> u64 {
        (self.region as u64) << Self::REGION_SHIFT | self.offset as u64
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }

    #[inline(always)]
    pub fn decode(word: u64) -> Self {
        let region = match word >> Self::REGION_SHIFT {
            0 => Region::Heap,
            1 => Region::Globals,
            2 => Region::Constants,
            _ => Region::Scratch,
        };
        Self {
            region,
            offset: (word & ((1 << Self::REGION_SHIFT) - 1)) as usize,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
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

        let hint = fast_path::heap_address(first_global);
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

    /// Checks that `bytes` at `address` are symmetric. `argument` names them in an error.
    #[inline(always)]
    pub fn locate(
        &self,
        argument: &'static str,
        address: usize,
        bytes: usize,
        access: Access,
    ) -> Result<Place> {
        let (offset, top) = (address.wrapping_sub(self.heap.start()), self.heap_top());
        if offset < top && bytes <= top - offset {
            return Ok(Place {
                region: Region::Heap,
                offset,
            });
        }
        if self
            .globals
            .iter()
            .any(|segment| segment.contains(&address) && bytes <= segment.end - address)
        {
            return Ok(Place {
                region: Region::Globals,
                offset: address - self.globals[0].start,
            });
        }
        self.locate_elsewhere(argument, address, bytes, access)
    }

    /// Likewise for a word on which atomic operations act.
    #[inline(always)]
    pub fn locate_word(
        &self,
        argument: &'static str,
        address: usize,
        width: usize,
        access: Access,
    ) -> Result<Place> {
        let place = self.locate(argument, address, width, access)?;
        if address & (width - 1) != 0 {
            return Err(Error::Misaligned {
                argument,
                address,
                width,
            }
            .into());
        }
        Ok(place)
    }

    #[cold]
    fn locate_elsewhere(
        &self,
        argument: &'static str,
        address: usize,
        bytes: usize,
        access: Access,
    ) -> Result<Place> {
        let Some((region, range)) = self.region_of(address) else {
            return Err(Box::new(match self.heap().contains(&address) {
                true => Error::Unallocated { argument, address },
                false => Error::NotSymmetric {
                    argument,
                    address,
                    owner: Owner::of(address),
                },
            }));
        };
        let room = range.end - address;
        let region = match region {
            Region::Constants if access == Access::Write => {
                return Err(Error::ReadOnly { argument, address }.into());
            }
            Region::Constants if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address - self.constants[0].start,
                });
            }
            Region::Scratch if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address,
                });
            }
            Region::Heap if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address - self.heap.start(),
                });
            }
            Region::Scratch => "its block",
            Region::Constants => "the executable's constants",
            Region::Globals => "the executable's global variables",
            Region::Heap => "the allocated part of the symmetric heap",
        };
        Err(Error::Overrun {
            argument,
            address,
            bytes,
            room,
            region,
        }
        .into())
    }

    fn region_of(&self, address: usize) -> Option<(Region, Range<usize>)> {
        let heap = (
            Region::Heap,
            self.heap.start()..self.heap.start() + self.heap_top(),
        );
        let globals = self
            .globals
            .iter()
            .map(|range| (Region::Globals, range.clone()));
        let constants = self
            .constants
            .iter()
            .map(|range| (Region::Constants, range.clone()));
        [heap, (Region::Heap, self.team_pages())]
            .into_iter()
            .chain(globals)
            .chain(constants)
            .find(|(_, range)| range.contains(&address))
            .or_else(|| Some((Region::Scratch, self.scratch.around(address)?)))
    }

    /// Like `locate` for one byte, without the cost of explaining a refusal.
    pub fn find(&self, address: usize) -> Option<Place> {
        self.region_of(address)?;
        self.locate("", address, 1, Access::Read).ok()
    }

    /// The PE whose heap or globals are mapped at `address`, whether or not a block is there.
    pub fn owner(&self, address: usize) -> Option<(u32, Place)> {
        let first_global = self.globals.first().map_or(0, |segment| segment.start);
        let within = |pe: u32| {
            let mapped = self.peers[pe as usize].mapped;
            let [heap, global] = mapped.map(|base| address.wrapping_sub(base));
            let is_global = |it: &Range<usize>| it.contains(&first_global.wrapping_add(global));
            let (region, offset) = match mapped[0] {
                0 => return None,
                _ if heap < self.heap().len() => (Region::Heap, heap),
                _ if self.globals.iter().any(is_global) => (Region::Globals, global),
                _ => return None,
            };
            Some((pe, Place { region, offset }))
        };
        within(self.pe).or_else(|| {
            self.windows().find(|window| window.contains(&address))?;
            (0..self.peers.len() as u32).find_map(within)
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
        fast_path::set_heap_size(self.heap.start(), top);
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
