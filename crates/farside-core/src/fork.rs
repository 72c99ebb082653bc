//! Makes the child of a `fork` an ordinary process, with its own copy of symmetric memory.

use crate::ending;
use crate::lifecycle;
use crate::process::{Process, descriptors, is_attached, shared_globals};
use farside_sys::pages::{self, Snapshot};
use farside_sys::process;
use farside_sys::settings;
use std::cell::Cell;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A larger heap is not copied, since most children only call `exec`. Such a child still keeps
/// its writes to itself, but may see those that the job makes later.
const LARGEST_COPIED_HEAP: usize = 256 << 20;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Not a global, because with the static library those are what parent and child still share.
    static SNAPSHOTS: Cell<Option<(Detachment, io::Result<Vec<Snapshot>>)>> = const { Cell::new(None) };
}

/// What the child must let go of, noted before the fork.
struct Detachment {
    /// Under a foreign launcher there is none before `shmem_init`.
    process: Option<&'static Process>,
    descriptors: Vec<BorrowedFd<'static>>,
    runtime: Option<&'static crate::Runtime>,
    heap_is_copied: bool,
}

pub(crate) fn install() {
    process::at_fork(before, in_parent, in_child);
}

pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Relaxed)
}

extern "C" fn before() {
    if !is_attached() || is_child() {
        return;
    }
    let (process, runtime) = (Process::current(), lifecycle::created());
    let heap =
        runtime.map(|runtime| (runtime.space.heap_offset(), runtime.space.allocated_pages()));
    let heap = heap.filter(|(_, pages)| (1..=LARGEST_COPIED_HEAP).contains(&pages.len()));
    let detachment = Detachment {
        process,
        descriptors: descriptors().collect(),
        runtime,
        heap_is_copied: heap.is_some(),
    };
    let heap = process
        .zip(heap)
        .map(|(process, (offset, pages))| (process.node.memory(), offset, pages));
    let snapshots = shared_globals()
        .into_iter()
        .map(|(file, offset, segment)| (file, offset, segment.pages()))
        .chain(heap)
        .map(|(file, offset, pages)| Snapshot::take(file, offset, pages));
    SNAPSHOTS.set(Some((detachment, snapshots.collect())));
}

extern "C" fn in_parent() {
    SNAPSHOTS.take();
}

extern "C" fn in_child() {
    let Some((detachment, snapshots)) = SNAPSHOTS.take() else {
        return;
    };
    // SAFETY: the child has one thread.
    if let Err(cause) = snapshots.and_then(|snapshots| unsafe { detachment.apply(snapshots) }) {
        // The child is no PE, so the job goes on.
        ending::say(format_args!(
            "fork: could not give the child its own memory: {cause}"
        ));
        process::exit_now(ending::FAILURE);
    }
}

impl Detachment {
    unsafe fn apply(self, snapshots: Vec<Snapshot>) -> io::Result<()> {
        // SAFETY: the caller is alone in the process, and `IS_CHILD` keeps the library away from
        // the abandoned memory and the closed descriptors for good.
        unsafe {
            snapshots
                .into_iter()
                .try_for_each(|snapshot| snapshot.install())?;
            IS_CHILD.store(true, Relaxed);
            lifecycle::deactivate();
            if let Some((process, runtime)) = self.process.zip(self.runtime) {
                let allocated = runtime.space.allocated_pages();
                if !self.heap_is_copied && !allocated.is_empty() {
                    let offset = runtime.space.heap_offset();
                    pages::copy_on_write(process.node.memory(), offset, allocated.clone())?;
                }
                let teams = runtime.space.team_pages();
                if !teams.is_empty() {
                    let offset =
                        runtime.space.heap_offset() + (teams.start - allocated.start) as u64;
                    pages::copy_on_write(process.node.memory(), offset, teams)?;
                }
                runtime
                    .space
                    .unallocated()
                    .for_each(|gap| pages::abandon(gap));
                runtime
                    .space
                    .windows()
                    .chain(runtime.arena.windows())
                    .chain(crate::active::current().map(|post| post.window()))
                    .for_each(|range| pages::abandon(range));
            }
            if let Some(process) = self.process {
                pages::abandon(process.node.board());
            }
            self.descriptors.iter().for_each(|&fd| process::close(fd));
        }
        process::blank_variable(settings::TICKET);
        Ok(())
    }
}
