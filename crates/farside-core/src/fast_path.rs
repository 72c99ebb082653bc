//! The tables that inline code in programs reads. Their C twins are in `farside/fast_path.h`.

use crate::space::{Place, Region, Space};
use farside_proto::members::Members;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const VERSION: usize = 1;
const GLOBALS_REGIONS: [usize; 2] = [0, 2];

/// The Rust API's inline code reads the public fields, and only this module writes them.
#[repr(C)]
pub struct FastPath {
    version: AtomicUsize,
    pub pes: AtomicUsize,
    pub start: [AtomicUsize; 3],
    pub size: [AtomicUsize; 3],
    pub views: [AtomicUsize; 3],
    pub all_direct: AtomicUsize,
    checker: AtomicUsize,
    instrumented: AtomicUsize,
    reserve: [AtomicUsize; 2],
}

const _: () = assert!(
    size_of::<FastPath>() == 128,
    "programs have this size built in"
);

impl FastPath {
    pub const HEAP_REGION: usize = 1;

    /// Where each PE's copy of a region is mapped, or 0.
    ///
    /// # Safety
    /// The region has been entered, for a roll of at least `pes`.
    unsafe fn views_of(&self, region: usize, pes: usize) -> &[AtomicUsize] {
        // SAFETY: the array is never freed, and the caller vouches for its length.
        unsafe { std::slice::from_raw_parts(self.views[region].load(Relaxed) as *const _, pes) }
    }
}

/// What [`FastPath`] says of the first PEs' heaps, in a form that takes fewer instructions to read.
#[repr(C)]
pub struct Heaps {
    pub pes: AtomicUsize,
    pub size: [AtomicUsize; Self::MOST_PES],
    pub view: [AtomicUsize; Self::MOST_PES],
}

const _: () = assert!(
    size_of::<Heaps>() == 16392,
    "programs have this size built in"
);

impl Heaps {
    /// Where every PE asks for its own heap, so that pointers into it normally agree between PEs. It
    /// is clear of AddressSanitizer's shadow on x86-64 and aarch64, and has `FARSIDE_REGION_BIT`.
    pub const ADDRESS: usize = 3 << 44;
    const MOST_PES: usize = 1024;

    /// Copies the entries of up to `pes` PEs, and says how many.
    fn copy(&self, table: &FastPath, pes: usize) -> usize {
        let region = FastPath::HEAP_REGION;
        if table.start[region].load(Relaxed) != Self::ADDRESS {
            return 0;
        }
        let size = table.size[region].load(Relaxed);
        // SAFETY: the region has a start, and both callers count within a roll that was entered.
        let views = unsafe { table.views_of(region, pes.min(Self::MOST_PES)) };
        for (pe, view) in views.iter().map(|view| view.load(Relaxed)).enumerate() {
            // No view is cleared, since a stalled thread may have read the old size.
            if view != 0 {
                self.view[pe].store(view, Relaxed);
            }
            self.size[pe].store(if view == 0 { 0 } else { size }, Release);
        }
        views.len()
    }
}

type Intercepted = Box<dyn Fn() -> bool + Send + Sync>;

/// What the program gave when it was loaded.
struct Tables {
    table: &'static FastPath,
    heaps: &'static Heaps,
    intercepted: Intercepted,
}

static TABLES: OnceLock<Tables> = OnceLock::new();

pub(crate) fn register(table: &'static FastPath, heaps: &'static Heaps, intercepted: Intercepted) {
    table.version.store(VERSION, Relaxed);
    let _ = TABLES.set(Tables {
        table,
        heaps,
        intercepted,
    });
}

/// Fills the table. Whatever finds no room in it is still reached through the library.
pub(crate) fn open(space: &Space, roll: &Members) {
    let Some(Tables { table, heaps, .. }) = TABLES.get().filter(|it| !(it.intercepted)()) else {
        return;
    };
    // Inline code reads the first region's views before it knows an object's region.
    if space.globals().is_empty() {
        return;
    }
    let enter = |region: usize, place: Place, size: usize| {
        if ![0, space.own(place) as usize].contains(&table.start[region].load(Relaxed)) {
            return;
        }
        // Programs may hold on to the array, so it is made once and never freed. No roll grows.
        if table.views[region].load(Relaxed) == 0 {
            let views = Vec::from_iter(roll.iter().map(|_| AtomicUsize::new(0)));
            table.views[region].store(views.leak().as_ptr() as usize, Relaxed);
        }
        // SAFETY: that is the array, with an entry for each PE of a roll at least this long.
        let views = unsafe { table.views_of(region, roll.size() as usize) };
        for (view, pe) in views.iter().zip(roll.iter()) {
            view.store(
                space.view(place, pe).map_or(0, |view| view as usize),
                Relaxed,
            );
        }
        table.start[region].store(space.own(place) as usize, Relaxed);
        table.size[region].store(size, Relaxed);
    };
    enter(
        FastPath::HEAP_REGION,
        Place {
            region: Region::Heap,
            offset: 0,
        },
        space.allocated_pages().len(),
    );
    for (segment, region) in space.globals().iter().zip(GLOBALS_REGIONS) {
        enter(
            region,
            Place {
                region: Region::Globals,
                offset: segment.start - space.globals()[0].start,
            },
            segment.len(),
        );
    }
    table
        .all_direct
        .store(roll.iter().all(|pe| space.is_neighbour(pe)).into(), Relaxed);
    table.pes.store(roll.size() as usize, Release);
    let copied = heaps.copy(table, roll.size() as usize);
    heaps.pes.store(copied, Release);
    crate::gasnet::open_table(roll);
}

pub(crate) fn set_heap_size(size: usize) {
    // Most allocations leave it as it is, and should not pay for each PE.
    if let Some(Tables { table, heaps, .. }) = TABLES.get()
        && table.size[FastPath::HEAP_REGION].load(Relaxed) != size
    {
        table.size[FastPath::HEAP_REGION].store(size, Relaxed);
        heaps.copy(table, heaps.pes.load(Acquire));
    }
}

/// Sends every call to the library.
pub(crate) fn close() {
    crate::gasnet::close_table();
    if let Some(Tables { table, heaps, .. }) = TABLES.get() {
        heaps.pes.store(0, Relaxed);
        table.pes.store(0, Relaxed);
        table.all_direct.store(0, Relaxed);
    }
}

pub(crate) fn is_open() -> bool {
    TABLES
        .get()
        .is_some_and(|it| it.table.pes.load(Relaxed) != 0)
}

/// Gives the hooks of `oshcc --check` the address of what they report to.
pub(crate) fn set_checker(address: usize) {
    if let Some(Tables { table, .. }) = TABLES.get() {
        table.checker.store(address, Release);
    }
}

/// Whether any loaded code has those hooks.
pub(crate) fn is_instrumented() -> bool {
    TABLES
        .get()
        .is_some_and(|it| it.table.instrumented.load(Relaxed) != 0)
}
