//! A PE's part in a [repair](farside_proto::repair).

use super::status::{self, Fate};
use super::{Event, Repair, announce};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::{Predefined, Runtime};
use crate::wait::Blocker;
use crate::{link, remains};
use farside_proto::repair::{Era, Request, Standing};
use std::sync::atomic::Ordering::{Acquire, SeqCst};

impl Runtime {
    /// Collective over the survivors, and how a replacement joins them. Returns once an era has
    /// begun in which no death is agreed.
    ///
    /// # Safety
    /// A repair frees the teams that it replaces. So no thread may keep a reference to one for longer
    /// than a call, nor this one across this call unless it is [within another](remains::within_call).
    pub unsafe fn repair(&'static self, mut repair: Repair) -> Result<()> {
        super::resilient::refuse_in_body()?;
        self.listen()?;
        if self.is_catching_up() && matches!(repair, Repair::Shrink | Repair::Blank) {
            return Ok(());
        }
        let _alert = self.alert(true)?;
        let mut deaths = if self.is_catching_up() {
            repair = self.repair_to_join();
            self.join()?
        } else {
            self.agree()?
        };
        let has_blanks = self.world().size() < self.n_pes();
        if deaths == 0 && has_blanks && repair == Repair::Shrink {
            deaths = self.next_era(repair)?;
        }
        self.repair_agreed(repair, deaths)
    }

    /// The rest of a repair, after the survivors have agreed on `deaths`.
    pub(super) fn repair_agreed(&'static self, repair: Repair, mut deaths: u32) -> Result<()> {
        while deaths > 0 {
            deaths = self.next_era(repair)?;
        }
        crate::active::resume(self)?;
        let _news = self.news();
        if status::deaths() == 0 {
            status::forget_deaths();
            self.open_fast_path();
            announce(Event::Repaired);
        }
        Ok(())
    }

    /// Gives the deaths that are agreed on in the new era.
    fn next_era(&'static self, repair: Repair) -> Result<u32> {
        self.leave_era(repair)?;
        self.enter_era(self.era() + 1)?;
        self.confirm_era()
    }

    /// For a replacement, in its initialization. It goes on to catch up, while the survivors wait.
    pub(super) fn enter_as_replacement(&'static self) -> Result<()> {
        let _alert = self.alert(true)?;
        let mut era = self.process.header().era.load(Acquire);
        while !self.enter_era(era)? {
            self.agree()?;
            self.leave_era(Repair::Resume)?;
            era += 1;
        }
        self.space.set_isolated(self.process, true)
    }

    /// Ends the catching up, and gives the deaths that the survivors then agree on.
    pub(super) fn join(&'static self) -> Result<u32> {
        self.space.set_isolated(self.process, false)?;
        self.drop_scratch_objects();
        self.results.close();
        status::finish_catching_up();
        self.close_scratch_heap()?;
        self.confirm_era()
    }

    /// Locks are taken again once no replacement can reset them, and before anybody competes.
    fn confirm_era(&'static self) -> Result<u32> {
        match self.agree()? {
            0 => self.retake_locks().and_then(|()| self.agree()),
            deaths => Ok(deaths),
        }
    }

    fn leave_era(&self, repair: Repair) -> Result<()> {
        self.await_survivors(repair)?;
        self.results.stop_recording();
        self.reset_locks(None)?;
        link::shut();
        Ok(())
    }

    /// Returns when every survivor has completed its traffic.
    fn await_survivors(&self, repair: Repair) -> Result<()> {
        crate::active::suspend();
        self.abandon_lanes()?;
        crate::chaos::deliver_all()?;
        self.quiet()?;
        let (era, heap) = (self.era() + 1, self.heap_records()?);
        self.ask_supervisor(&Request::Arrive { era, repair, heap })?;
        self.await_listener(|| Blocker::Survivors, || self.news().quiesced >= era)
    }

    /// Says whether the era began undisturbed.
    fn enter_era(&'static self, number: u32) -> Result<bool> {
        let opening = link::Opening::new(self.process, &self.space, &self.settings, number)?;
        let card = opening
            .as_ref()
            .map_or_else(Vec::new, |opening| opening.card(locked(&self.heap).budget));
        self.ask_supervisor(&Request::Ready { era: number, card })?;
        // SAFETY: the caller of a repair holds nothing of an earlier era, and neither do its steps.
        unsafe { remains::sweep() };
        let mut commit = None;
        self.await_listener(
            || Blocker::Launcher,
            || {
                commit = self.news().commit.take();
                commit.is_some()
            },
        )?;
        let era = commit.expect("the wait ended with one");
        self.install(&era, opening)?;
        self.news().is_paused = false;
        self.process.node.rouse_listeners();
        match era.repair {
            Repair::Resume => self.prepare_rollback(),
            _ => Ok(true),
        }
    }

    /// Rebuilds all that depends on who is alive. The listener is paused.
    fn install(&self, era: &Era, opening: Option<link::Opening>) -> Result<()> {
        let is_newcomer = self.era() == 0 && self.process.is_replacement();
        self.recovery.era.store(era.number, SeqCst);
        self.recovery.rollbacks.store(0, SeqCst);
        era.hosts.clone_into(&mut locked(&self.recovery.hosts));
        self.news().first_death = None;
        for (pe, &standing) in (0..).zip(&era.standings) {
            let is_member = standing == Standing::Member;
            status::set_fate(pe, if is_member { Fate::Alive } else { Fate::Gone });
            self.space.set_reachable(pe, is_member);
        }
        let roll = (0..)
            .zip(&era.standings)
            .filter(|(_, standing)| **standing != Standing::Removed);
        self.arena.begin_era(era.number)?;
        self.active_sets.forget();
        self.set_predefined(Predefined::new(
            self.process,
            &self.arena,
            roll.map(|(pe, _)| pe).collect(),
        )?);
        self.adopt_heap_records(era.heap.as_ref())?;
        if let Some(opening) = opening {
            let budget = locked(&self.heap).budget;
            opening.connect(&era.cards, budget, self.space.allocated_pages().len())?;
            self.adopt_heap_records(None)?;
        }
        if is_newcomer {
            self.note_repair_to_join(era.repair);
            self.restore_objects_from_journal()?;
        } else {
            self.rebuild_teams()?;
        }
        self.forget_locks_not_held(is_newcomer);
        status::forget_deaths();
        Ok(())
    }

    fn ask_supervisor(&self, request: &Request) -> Result<()> {
        let posted = self.process.node.post_request(self.process.index, request);
        posted.map_err(Error::system("write to the supervisor"))
    }

    /// Runs the collective `steps` of a finalization. If a crash interrupts them, the launcher
    /// tells the survivors when all have come this far.
    pub(crate) fn part_despite_crashes(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.is_catching_up() {
            return Error::argument(
                "this PE replaces one that crashed, but has reached its end without joining \
                 the others by shmemx_ftreplace or shmemx_run_resilient",
            );
        }
        if crate::tags::is_logging() {
            return self.part_locally();
        }
        let _alert = self.alert(false)?;
        match steps() {
            Err(error) if matches!(*error, Error::Crashed) => {
                self.await_survivors(Repair::Finalize)?;
                link::shut();
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// The barrier of a finalization that is not the last.
    pub(crate) fn nested_finalization(&self) -> Result<()> {
        match self.is_catching_up() {
            true => Ok(()),
            false => self.last_barrier(crate::mailbox::Kind::Finalize),
        }
    }

    /// By node, the name of its host. Empty in a job of one node.
    pub(crate) fn hosts(&self) -> Vec<String> {
        match (self.era(), &self.process.cluster) {
            (0, Some(cluster)) => cluster.names.clone(),
            _ => locked(&self.recovery.hosts).clone(),
        }
    }
}
