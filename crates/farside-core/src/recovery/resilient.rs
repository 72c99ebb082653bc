//! Running a body again from its last checkpoint after each crash.

use super::layout::Marks;
use super::{Event, Repair, announce, status};
use crate::ending;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

static RUNNING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IN_BODY: Cell<bool> = const { Cell::new(false) };
}

/// The program's calls of `run_resilient`, as a checkpoint saves them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    pub begun: u64,
    pub ended: u64,
    /// What had been created by the end of each run that created anything.
    marks: Vec<(u64, Marks)>,
}

#[derive(Default)]
pub(super) struct Runs {
    pub history: History,
    /// The finished runs that a replacement has passed over.
    skipped: u64,
    /// What the survivors were doing when this replacement started.
    repair: Option<Repair>,
    /// The body's own `ft_barrier` has met the other survivors' agreement.
    has_agreed: bool,
}

pub(super) fn is_running() -> bool {
    RUNNING.load(Relaxed)
}

/// Whether this thread is in the body of [`Runtime::run_resilient`], and there has been a crash.
pub fn must_leave_body() -> bool {
    IN_BODY.get() && status::is_broken() && !crate::active::is_in_handler()
}

/// A repair of the body's own would hide the crash from its run, which would then not roll back.
pub(super) fn refuse_in_body() -> Result<()> {
    match IN_BODY.get() {
        true => Error::argument("a resilient run repairs the job itself, so its body must not"),
        false => Ok(()),
    }
}

/// `None` if a crash interrupted the call.
fn unless_crashed<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(*error, Error::Crashed) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Runtime {
    /// Collective. Takes a checkpoint, or resumes from disk, and calls `body`. After a crash, which
    /// `body` must answer by returning soon, replaces the dead, rolls back and calls it again.
    ///
    /// # Safety
    /// As for [`repair`](Self::repair).
    pub unsafe fn run_resilient(&'static self, body: &mut dyn FnMut()) -> Result<()> {
        if self.is_catching_up() && self.skip_finished_run() {
            return Ok(());
        }
        self.listen()?;
        if RUNNING.swap(true, SeqCst) {
            return Error::argument("a resilient run is already in progress on this PE");
        }
        let (alert, was_recording) = (self.alert(true)?, self.results.pause());
        let outcome = self.run_until_done(body);
        RUNNING.store(false, SeqCst);
        self.results.resume(was_recording);
        drop(alert);
        outcome?;
        if self.awaited_phase().is_none() {
            self.check_restored()?;
        }

        let marks = self.marks();
        let history = &mut locked(&self.recovery.runs).history;
        history.ended = history.begun;
        if history.marks.last().is_none_or(|(_, last)| *last != marks) {
            history.marks.push((history.ended, marks));
        }
        // The listener left this crash to the run, which had just ended.
        if let (Some(death), None) = (self.news().first_death, super::handler()) {
            ending::fail_for_crash(death);
            return Err(Error::Ending.into());
        }
        Ok(())
    }

    fn run_until_done(&'static self, body: &mut dyn FnMut()) -> Result<()> {
        if self.is_catching_up() {
            self.repair_agreed(Repair::Resume, self.join()?)?;
        }
        let mut is_ready = unless_crashed(self.begin_run())?.is_some();
        // The checkpoint on disk is from a later run, so this one had finished.
        if is_ready && self.awaited_phase().is_some() {
            return Ok(());
        }
        loop {
            if is_ready {
                IN_BODY.set(true);
                body();
                IN_BODY.set(false);
            }
            let has_agreed = std::mem::take(&mut locked(&self.recovery.runs).has_agreed);
            let deaths = if has_agreed {
                status::deaths()
            } else {
                self.agree()?
            };
            if deaths == 0 {
                return match is_ready {
                    true => Ok(()),
                    false => Error::argument("blocking calls are broken, though no PE has crashed"),
                };
            }
            self.repair_agreed(Repair::Resume, deaths)?;
            is_ready = unless_crashed(self.rollback())?.is_some();
        }
    }

    fn begin_run(&self) -> Result<()> {
        let mut runs = locked(&self.recovery.runs);
        if runs.history.begun > runs.history.ended {
            // This PE is a replacement, and has joined a run in progress.
            drop(runs);
            return self.rollback().map(drop);
        }
        runs.history.begun += 1;
        drop(runs);
        if self.process.seat().checkpoints.load(Relaxed) == 0 {
            self.rollback()?;
        }
        // Even after resuming: only a checkpoint of this run lets the disk stand in for lost nodes.
        self.checkpoint()
    }

    /// How many runs the program has begun, and how many of them have ended.
    pub(crate) fn resilient_runs(&self) -> (u64, u64) {
        let history = &locked(&self.recovery.runs).history;
        (history.begun, history.ended)
    }

    /// For a replacement: passes over a run that had ended before the crash, if this is one.
    fn skip_finished_run(&self) -> bool {
        let mut runs = locked(&self.recovery.runs);
        let is_finished = runs.skipped < runs.history.ended || runs.repair != Some(Repair::Resume);
        if is_finished {
            runs.skipped += 1;
            let marks = runs
                .history
                .marks
                .iter()
                .find(|(run, _)| *run == runs.skipped);
            marks.inspect(|(_, marks)| self.skip_to(*marks));
        }
        is_finished
    }

    /// The start of an era that is to resume. A replacement must catch up with the allocations and
    /// teams that the rollback will bring back. Says whether no crash interrupted it.
    pub(super) fn prepare_rollback(&self) -> Result<bool> {
        let Some(saved) = unless_crashed(self.settle_checkpoints())? else {
            return Ok(false);
        };
        let layout = saved
            .as_deref()
            .map(super::layout::Layout::decode)
            .transpose()?;
        let begun = locked(&self.recovery.runs).history.begun;
        match layout {
            Some(layout) if self.is_catching_up() => {
                locked(&self.recovery.runs).history = layout.runs.clone();
                self.adopt_layout(layout, 0)?;
            }
            Some(layout) if layout.runs.begun == begun => {}
            _ => {
                return Error::argument(
                    "the job can't recover: the crash came before the first checkpoint \
                     of shmemx_run_resilient was complete",
                );
            }
        }
        Ok(true)
    }

    pub(super) fn note_agreed_deaths(&self) {
        if IN_BODY.get() {
            locked(&self.recovery.runs).has_agreed = true;
            announce(Event::Interrupted);
        }
    }

    /// If so, the other survivors have gone on to the repair, and would not meet this PE again.
    pub(super) fn has_body_agreed(&self) -> bool {
        IN_BODY.get() && locked(&self.recovery.runs).has_agreed
    }

    pub(super) fn note_repair_to_join(&self, repair: Repair) {
        locked(&self.recovery.runs).repair = Some(repair);
    }

    pub(super) fn repair_to_join(&self) -> Repair {
        locked(&self.recovery.runs)
            .repair
            .unwrap_or(Repair::Replace)
    }
}
