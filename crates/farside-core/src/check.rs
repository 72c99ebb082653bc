//! The PE's side of `oshrun --check`: it describes each event to the analysis in the launcher.

mod addresses;
mod buffers;
mod collectives;
mod handlers;
mod plain;
mod recorder;
pub(crate) mod threads;
mod tickets;
mod transfers;

pub(crate) use handlers::{around_handler, before_answer};
pub(crate) use recorder::stop;
pub(crate) use tickets::serve;

use crate::error::Result;
use crate::observe::{Call, Event, Perform, Site, Tool};
use crate::runtime::Runtime;
use farside_proto::check::{Action, Extent, Gate};
use recorder::{Recorder, record};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// What follows each block of the heap, so that an overrun does not land in the next.
const RED_ZONE: usize = 32;
/// The elements of a `pSync` array.
const SYNC_SIZE: usize = 16;

/// `count` blocks of `block` bytes, `stride` apart, that the program has loaded or stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub address: usize,
    pub block: usize,
    pub stride: usize,
    pub count: usize,
    pub is_store: bool,
    /// A return address.
    pub site: usize,
}

thread_local! {
    /// Threads on one timeline count as ordered as their steps happen.
    static TIMELINE: Cell<u32> = const { Cell::new(0) };
}

struct Checker;

pub(crate) fn start(runtime: &'static Runtime) -> Result<&'static dyn Tool> {
    recorder::open(runtime)?;
    plain::start(runtime);
    threads::start();
    record(|recorder| recorder.begin(plain::is_instrumented()));
    Ok(&Checker)
}

impl Tool for Checker {
    fn around(
        &self,
        _: &'static Runtime,
        call: Call,
        event: &Event,
        perform: Perform,
    ) -> Result<()> {
        plain::flush();
        record(|recorder| recorder.before(call, event));
        let outcome = perform()?;
        // Another thread of this timeline may have run.
        plain::flush();
        record(|recorder| recorder.after(call, event, outcome));
        Ok(())
    }
}

impl Recorder {
    fn before(&mut self, call: Call, event: &Event) {
        match *event {
            Event::Put { .. } | Event::Get { .. } | Event::Atomic { .. } => {
                self.transfer(call, event)
            }
            Event::Fence(pes) => {
                let (context, pes) = (call.context as u64, pes.map(Vec::from));
                self.step(call.site, Action::Fence { context, pes });
            }
            Event::Quiet(pes) => self.quiet(call.site, Some(call.context), pes),
            Event::QuietEverything => self.quiet(call.site, None, None),
            Event::Unlock { lock } => {
                self.quiet(call.site, Some(call.context), None);
                self.pass_lock(call.site, lock, Action::Release);
            }
            Event::Wait {
                variable, width, ..
            } => self.watch(call.site, variable, width),
            Event::Watch { watch, .. } => {
                let bytes = watch.count.saturating_mul(watch.integer.width);
                self.watch(call.site, watch.variables, bytes);
            }
            Event::Collective(gathering, collective) => {
                // It may free what has been watched.
                self.watched.clear();
                self.enter(call, gathering, collective);
            }
            Event::Start {
                completes: true, ..
            } => self.quiet(call.site, Some(call.context), None),
            Event::Send { .. } | Event::Receive { .. } => self.release_to_messages(),
            _ => {}
        }
    }

    fn after(&mut self, call: Call, event: &Event, outcome: u64) {
        match *event {
            Event::Put { .. } | Event::Get { .. } | Event::Atomic { .. } => {
                self.transferred(call, event)
            }
            Event::Wait {
                variable,
                width,
                blocks,
            } if blocks || outcome == 1 => {
                self.awaited(call.site, [(variable, width)]);
            }
            Event::Watch { watch, .. } => {
                // SAFETY: the operation has just used the same arrays.
                let satisfied = unsafe { watch.satisfied(outcome as usize) };
                let width = watch.integer.width;
                let words = satisfied
                    .into_iter()
                    .map(|index| (watch.variables + index * width, width));
                self.awaited(call.site, words);
            }
            Event::Lock { lock, blocks } if blocks || outcome == 1 => {
                self.pass_lock(call.site, lock, Action::Acquire);
            }
            Event::Collective(gathering, collective) => {
                self.leave(call.site, gathering, collective, outcome as usize);
            }
            Event::Start { gathering, .. } => self.start(call.site, gathering, outcome),
            Event::Finish { gathering, number } => self.finish(call.site, gathering, number),
            Event::Receive { blocks } if blocks || outcome == 1 => self.acquire_from_messages(),
            _ => {}
        }
    }
}

/// Whether this PE is being checked, or was until a crash.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    recorder::is_open()
}

/// The room that a block of `size` bytes is to take in the heap.
#[inline(always)]
pub(crate) fn with_red_zone(size: usize) -> usize {
    if is_on() {
        size.saturating_add(RED_ZONE)
    } else {
        size
    }
}

/// Whether a new block is to hold garbage. Fresh memory is zero, and would pass for a `pSync` that
/// has been initialized.
#[inline(always)]
pub(crate) fn scribbles_on(size: usize) -> bool {
    is_on() && (size == 8 * SYNC_SIZE || size == 16 * SYNC_SIZE)
}

/// For a thread that will make no further call. A race may well be why it fails.
pub(crate) fn report_last_accesses() {
    if is_on() && !recorder::is_busy() {
        plain::flush();
    }
}

pub(crate) fn touched(touch: Touch) {
    touched_by(timeline(), touch);
}

pub(crate) fn touched_by(timeline: u32, touch: Touch) {
    static SITES: Mutex<BTreeMap<(usize, bool), &Site>> = Mutex::new(BTreeMap::new());
    record(|recorder| {
        let action = if touch.is_store { "store" } else { "load" };
        let site = *crate::lifecycle::locked(&SITES)
            .entry((touch.site, touch.is_store))
            .or_insert_with(|| Site::at(action, touch.site));
        let extent = Extent {
            start: touch.address as u64,
            block: touch.block as u64,
            stride: touch.stride as u64,
            count: touch.count as u64,
        };
        addresses::divide(recorder.runtime, extent, |pe, extent| {
            let writes = touch.is_store;
            recorder.step_of(timeline, Some(site), Action::Touch { pe, extent, writes });
        });
    });
}

/// Call it just before this thread lets another pass through `object`.
pub(crate) fn released(object: usize) {
    thread_step(Action::Release(Gate::Threads(object as u64), None));
}

/// Call it just after this thread has passed through `object`.
pub(crate) fn acquired(object: usize) {
    thread_step(Action::Acquire(Gate::Threads(object as u64), None));
}

fn thread_step(action: Action) {
    if is_on() && !recorder::is_busy() {
        plain::flush();
        record(|recorder| recorder.step_of(timeline(), None, action));
    }
}

pub(crate) fn fresh_timeline() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

pub(crate) fn adopt_timeline(timeline: u32) {
    TIMELINE.set(timeline);
}

pub(crate) fn end_timeline() {
    if timeline() != 0 {
        thread_step(Action::End);
        TIMELINE.set(0);
    }
}

pub(crate) fn timeline() -> u32 {
    TIMELINE.get()
}
