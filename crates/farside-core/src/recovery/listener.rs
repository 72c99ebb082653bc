//! The thread that reads the launcher's notices, and runs the crash handler.

use super::status::{self, break_waits};
use super::{Event, announce, handler, resilient};
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::runtime::Runtime;
use crate::wait::{Bed, Blocker, Condition};
use crate::{ending, fast_path, link, remains};
use farside_proto::repair::{Death, Era, Notice};
use farside_sys::board::Phase;
use farside_sys::threads;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// How soon a message of an agreement that found no room is tried again.
const RETRY: Duration = Duration::from_millis(1);

/// Where threads sleep while they wait for the listener.
static BED: Bed = Bed::new();

/// One PE's state of recovery.
#[derive(Default)]
pub(crate) struct Recovery {
    pub(super) era: AtomicU32,
    /// Held while a notice is dealt with, and so while the handler runs.
    pub(super) news: Mutex<News>,
    pub(super) runs: Mutex<resilient::Runs>,
    pub(super) hosts: Mutex<Vec<String>>,
    /// The rollbacks in this era.
    pub(super) rollbacks: AtomicU32,
}

#[derive(Default)]
pub(super) struct News {
    /// The latest era for which all survivors have arrived.
    pub quiesced: u32,
    pub commit: Option<Era>,
    /// Later notices concern the committed era, and must wait until it has begun here.
    pub is_paused: bool,
    /// This era's first death.
    pub first_death: Option<Death>,
    /// The calls in progress that a crash interrupts, whatever the handler does.
    pub breakers: u32,
    /// Those among them that make a handler unnecessary.
    pub repairers: u32,
}

/// While this lives, a crash breaks the waits.
pub(super) struct Alert<'a> {
    recovery: &'a Recovery,
    repairs: bool,
}

impl Drop for Alert<'_> {
    fn drop(&mut self) {
        let mut news = locked(&self.recovery.news);
        news.breakers -= 1;
        news.repairers -= u32::from(self.repairs);
    }
}

/// Something that only the listener's work makes true.
struct Heard<F> {
    is_met: F,
    blocker: fn() -> Blocker,
}

impl<F: FnMut() -> bool> Condition for Heard<F> {
    fn is_met(&mut self) -> bool {
        (self.is_met)()
    }

    fn blocker(&self) -> Blocker {
        (self.blocker)()
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(&BED)
    }
}

impl Runtime {
    /// From now on, this PE decides for itself whether a crash ends the job.
    pub(crate) fn listen(&'static self) -> Result<()> {
        self.require_oshrun()?;
        if self.process.is_supervised() && handler().is_some() {
            self.declare_handler()?;
        }
        if !self.process.is_supervised() || status::start_listening() {
            return Ok(());
        }
        self.process.seat().listens.store(true, Release);
        self.process.tell_supervisor()?;
        threads::spawn_helper("crashes", || {
            let Err(error) = self.read_notices();
            ending::fail("the crash listener", &error)
        })
        .map_err(Error::system("start a thread"))
    }

    fn declare_handler(&self) -> Result<()> {
        static IS_DECLARED: AtomicBool = AtomicBool::new(false);
        if !IS_DECLARED.load(Acquire) {
            let declared = self.process.node.declare_handler();
            declared.map_err(Error::system("write to the supervisor"))?;
            IS_DECLARED.store(true, Release);
        }
        Ok(())
    }

    /// `repairs` says that the caller deals with any crash, so that it needs no handler.
    pub(super) fn alert(&self, repairs: bool) -> Result<Alert<'_>> {
        status::refuse_in_handler()?;
        let mut news = self.news();
        news.breakers += 1;
        news.repairers += u32::from(repairs);
        if status::deaths() > 0 {
            break_waits();
        }
        Ok(Alert {
            recovery: &self.recovery,
            repairs,
        })
    }

    pub(super) fn news(&self) -> MutexGuard<'_, News> {
        locked(&self.recovery.news)
    }

    pub(super) fn await_listener(
        &self,
        blocker: fn() -> Blocker,
        is_met: impl FnMut() -> bool,
    ) -> Result<()> {
        self.waiter.wait(&mut Heard { is_met, blocker })
    }

    fn read_notices(&self) -> Result<std::convert::Infallible> {
        status::become_listener();
        let node = &self.process.node;
        // A replacement's first era accounts for the deaths before it.
        let mut has_era = !self.process.is_replacement();
        loop {
            let rousings = node.rousings();
            let mut news = self.news();
            let notice = match news.is_paused {
                true => None,
                false => node
                    .next_notice(self.process.index)
                    .map_err(Error::system("read a notice"))?,
            };
            let is_idle = notice.is_none();
            match notice {
                Some(Notice::Died(deaths)) if has_era => self.mourn(&mut news, &deaths),
                Some(Notice::Quiesced { era }) => news.quiesced = era,
                Some(Notice::Commit(era)) => {
                    (news.commit, news.is_paused, has_era) = (Some(era), true, true);
                }
                _ => {}
            }
            drop(news);
            let has_sent_all = link::current().is_none_or(|link| link.send_votes());
            if is_idle {
                let limit = match has_sent_all {
                    true => Duration::from_secs(3600),
                    false => RETRY,
                };
                // SAFETY: nothing of the era is kept from one notice to the next.
                unsafe { remains::while_resting(|| node.listen(rousings, limit)) };
            } else {
                status::wake_waiters();
            }
        }
    }

    fn mourn(&self, news: &mut News, deaths: &[Death]) {
        let has_left = self.process.seat().phase() == Phase::Finalized && link::current().is_none();
        let Some(&first) = deaths.first().filter(|_| !has_left) else {
            return;
        };
        let handler = handler();
        if handler.is_none() && news.repairers == 0 && !self.is_catching_up() {
            return ending::fail_for_crash(first);
        }
        news.first_death.get_or_insert(first);
        let pes: Vec<u32> = deaths.iter().map(|death| death.pe).collect();
        fast_path::close();
        status::note_deaths(&pes);
        pes.iter()
            .for_each(|&pe| self.space.set_reachable(pe, false));
        link::current().inspect(|link| link.abandon(&pes));
        if let Some(handler) = handler {
            let numbers: Vec<u32> = pes
                .iter()
                .filter_map(|&pe| self.world().number_of(pe))
                .collect();
            handler(&numbers);
        }
        if resilient::is_running() {
            announce(Event::Interrupted);
        }
        if news.breakers > 0 {
            break_waits();
        }
        status::confirm_deaths(&pes);
    }

    pub(crate) fn era(&self) -> u32 {
        self.recovery.era.load(SeqCst)
    }
}
