//! A PE's life under `oshrun --recover local`: joining, hearing of replacements, and leaving.

use super::engine::Engine;
use super::prologue::Prologue;
use super::wake_program;
use crate::aside;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link::{self, Opening};
use crate::mailbox::{Call, Kind};
use crate::process::Process;
use crate::runtime::Runtime;
use crate::wait::Blocker;
use crate::{ending, recovery};
use farside_proto::repair::{Era, HeapRecords, Notice, Repair, Request};
use farside_proto::tags::Exchange;
use farside_sys::settings;
use farside_sys::threads;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// How long the launcher may take to pronounce on a PE that the network has lost.
const VERDICT_DELAY: Duration = Duration::from_secs(15);

static IS_LOGGING: AtomicBool = AtomicBool::new(false);
static HAS_SEEN_DEATH: AtomicBool = AtomicBool::new(false);
/// All PEs have come to their end.
static IS_DISMISSED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn is_logging() -> bool {
    IS_LOGGING.load(Relaxed)
}

pub(crate) fn has_seen_death() -> bool {
    HAS_SEEN_DEATH.load(Relaxed)
}

/// The first step of an initialization.
pub(crate) fn prepare(process: &Process) {
    let is_local = settings::RECOVERY
        .value()
        .is_some_and(|mode| mode == "local");
    IS_LOGGING.store(is_local && process.is_supervised(), Relaxed);
}

/// For whatever reaches into another PE's memory.
#[inline]
pub fn refuse_one_sided() -> Result<()> {
    if !is_logging() {
        return Ok(());
    }
    Error::argument(
        "one-sided access to another PE can't be replayed, so --recover local refuses it; \
         use tagged messages, or use shmemx_run_resilient without that flag",
    )
}

/// The network has lost a PE. Waits until the launcher has accounted for that, and says whether it has.
#[cold]
pub(crate) fn await_replacement() -> bool {
    let has_failed = || link::current().is_some_and(|link| link.network.failure().is_some());
    let has_time = aside::for_at_most(VERDICT_DELAY);
    // This is how the wait loop deals with the loss, so it can't be used.
    aside::nap_until(
        Duration::from_millis(1),
        || !has_failed() || IS_DISMISSED.load(Acquire),
        || has_time() && !ending::has_begun(),
    )
}

impl Runtime {
    pub(crate) fn refuse_locally(&self, what: &str) -> Result<()> {
        match is_logging() {
            true => Error::argument(format!("{what} is not possible under --recover local")),
            false => Ok(()),
        }
    }

    /// Ends once every PE has a process, and a replacement has its checkpoint.
    pub(super) fn join_locally(&'static self) -> Result<()> {
        let (process, me) = (self.process, self.process.pe);
        recovery::leave_crashes_to_caller(process);
        self.results.close();
        for pe in (0..process.pes).filter(|&pe| pe != me) {
            self.space.set_reachable(pe, false);
        }
        let opening = match process.is_replacement() {
            true => Opening::new(process, &self.space, &self.settings, 0)?,
            false => None,
        };
        let budget = locked(&self.heap).budget;
        let card = match (&opening, link::current()) {
            (Some(opening), _) => opening.card(budget),
            (None, link) => link.map_or_else(Vec::new, |link| link.card(budget)),
        };
        self.tell_launcher(&Request::Ready { era: 0, card })?;
        let era = loop {
            match self.next_notice()? {
                Notice::Commit(era) if era.incarnations[me as usize] == self.incarnation() => {
                    break era;
                }
                _ => {}
            }
        };
        if let Some(opening) = opening {
            opening.connect(&era.cards, budget, 0)?;
        }
        let room = self.settings.replay_size as usize;
        self.with_engine(|engine| {
            engine.prologue = Prologue::Recording(Default::default(), room);
            if process.is_replacement() {
                HAS_SEEN_DEATH.store(true, Relaxed);
                engine.exchange = Exchange::replacement(me, process.pes);
            }
            engine.exchange.on_commit(&era.incarnations);
            engine.wire.lives = era.incarnations;
            Ok(())
        })?;
        let listen = move || {
            let Err(error) = self.follow_notices();
            ending::fail("the crash listener", &error)
        };
        threads::spawn_helper("crashes", listen).map_err(Error::system("start a thread"))?;
        match process.is_replacement() {
            true => self.fetch_checkpoint(),
            false => Ok(()),
        }
    }

    fn tell_launcher(&self, request: &Request) -> Result<()> {
        let posted = self.process.node.post_request(self.process.index, request);
        posted.map_err(Error::system("write to the supervisor"))
    }

    /// If the job ends meanwhile, another thread ends the process.
    fn next_notice(&self) -> Result<Notice> {
        let node = &self.process.node;
        loop {
            let (rousings, notice) = (node.rousings(), node.next_notice(self.process.index));
            match notice.map_err(Error::system("read a notice"))? {
                Some(notice) => return Ok(notice),
                None => node.listen(rousings, Duration::from_secs(3600)),
            }
        }
    }

    fn follow_notices(&'static self) -> Result<std::convert::Infallible> {
        loop {
            match self.next_notice()? {
                Notice::Died(deaths) => {
                    HAS_SEEN_DEATH.store(true, Relaxed);
                    if let Some(link) = link::current() {
                        (deaths.iter()).for_each(|death| link.network.abandon(death.pe as usize));
                    }
                }
                Notice::Commit(era) => self.with_engine(|engine| welcome(engine, &era))?,
                Notice::Quiesced { .. } => IS_DISMISSED.store(true, Release),
            }
            super::doors().1.bell.ring();
            wake_program();
        }
    }

    /// Collective. Returns when no PE can need this one's log any more.
    pub(crate) fn part_locally(&self) -> Result<()> {
        if IS_DISMISSED.load(Acquire) {
            return Ok(());
        }
        let runtime = self.lasting();
        runtime.check_resumed()?;
        // The barrier is what explains a PE that has not come.
        self.meet(self.world(), Call::plain(Kind::Finalize))?;
        self.tell_launcher(&Request::Arrive {
            era: 1,
            repair: Repair::Finalize,
            heap: HeapRecords::default(),
        })?;
        let is_dismissed = |_: &mut _| Ok(IS_DISMISSED.load(Acquire));
        runtime.await_engine(None, || Blocker::Launcher, is_dismissed)?;
        link::shut();
        Ok(())
    }

    /// The same runtime, for callers that hold it only briefly.
    pub(super) fn lasting(&self) -> &'static Self {
        crate::lifecycle::created().expect("there is only this one")
    }
}

fn welcome(engine: &mut Engine, era: &Era) -> Result<()> {
    engine.exchange.on_commit(&era.incarnations);
    for (pe, &life) in (0..).zip(&era.incarnations) {
        if std::mem::replace(&mut engine.wire.lives[pe as usize], life) != life {
            if let Some(link) = link::current() {
                link.readmit(pe, &era.cards[pe as usize])?;
            }
            engine.wire.forget(pe);
            engine.on_restart(pe)?;
        }
    }
    Ok(())
}
