//! Surviving the death of other PEs. `docs/architecture.md` has the design.

use crate::error::{Error, Result};
use crate::lifecycle::{self, locked};
use crate::process::Process;
use crate::runtime::Runtime;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};

mod agree;
mod era;
mod layout;
mod listener;
mod resilient;
mod results;
mod status;
mod vote;

pub use farside_proto::repair::Repair;
pub(crate) use listener::Recovery;
pub use resilient::must_leave_body;
pub(crate) use results::{Results, recording_as};
pub use status::break_waits;
pub(crate) use status::{
    Fate, Outset, Sleeper, await_verdict, fate, interruption, is_broken, is_catching_up, is_dead,
    is_listener, is_troubled, place_in_deaths,
};
pub(crate) use vote::Vote;

/// Takes the program's numbers for the PEs that have died.
pub type Handler = Box<dyn Fn(&[u32]) + Send + Sync>;

/// What a language surface may have to mirror in its own state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A crash has interrupted [`Runtime::run_resilient`].
    Interrupted,
    /// No crash is outstanding.
    Repaired,
}

static HANDLER: Mutex<Option<Arc<Handler>>> = Mutex::new(None);
static OBSERVERS: Mutex<Vec<fn(Event)>> = Mutex::new(Vec::new());

/// Sets what a library thread calls after each crash. It may come before initialization.
pub fn set_handler(handler: Option<Handler>) -> Result<()> {
    let listens = handler.is_some();
    *locked(&HANDLER) = handler.map(Arc::new);
    match lifecycle::active() {
        Ok(runtime) if listens => runtime.listen(),
        _ => Ok(()),
    }
}

/// 1 plus this PE's deaths. It is known before initialization.
pub fn incarnation() -> u32 {
    Process::current().map_or(1, |process| process.node.incarnation(process.index))
}

/// Has `observer` called at each event, on any thread.
pub fn observe(observer: fn(Event)) {
    locked(&OBSERVERS).push(observer);
}

fn announce(event: Event) {
    locked(&OBSERVERS)
        .iter()
        .for_each(|observer| observer(event));
}

fn handler() -> Option<Arc<Handler>> {
    locked(&HANDLER).clone()
}

/// Before this PE lets any other finish its initialization, and so perhaps die.
pub(crate) fn prepare(process: &Process) {
    status::prepare(process);
    if handler().is_some() || process.is_replacement() {
        process.seat().listens.store(true, Release);
    }
}

/// For local recovery, which reads the notices itself. No handler runs, and nothing catches up.
pub(crate) fn leave_crashes_to_caller(process: &Process) {
    status::start_listening();
    status::finish_catching_up();
    process.seat().listens.store(true, Release);
}

impl Runtime {
    /// The last step of an initialization, in which a replacement enters the job.
    pub(crate) fn start_recovery(&'static self) -> Result<()> {
        if handler().is_some() || self.process.is_replacement() {
            self.listen()?;
        }
        if self.is_catching_up() {
            self.enter_as_replacement()?;
        }
        self.process.seat().has_started.store(true, Release);
        self.process.tell_supervisor()
    }

    /// Whether the handler has been called for `pe`, and it has not been replaced.
    pub fn has_crashed(&self, pe: u32) -> bool {
        is_dead(pe)
    }

    /// 1 plus this PE's deaths.
    pub fn incarnation(&self) -> u32 {
        incarnation()
    }

    /// Whether this is a replacement that has yet to join.
    #[inline]
    pub fn is_catching_up(&self) -> bool {
        is_catching_up()
    }

    /// Refuses under a launcher that can't report deaths.
    pub(crate) fn require_oshrun(&self) -> Result<()> {
        if self.process.is_supervised() || self.process.pes == 1 {
            return Ok(());
        }
        Error::argument("crash recovery needs oshrun, and another launcher started this job")
    }
}

/// For what has no way to the runtime.
pub(crate) fn current_era() -> u32 {
    crate::lifecycle::created().map_or(0, |runtime| runtime.era())
}
