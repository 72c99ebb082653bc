//! The one wait loop. Every blocking call ends up here, so this is where a PE chooses between
//! spinning, yielding and sleeping, and where it learns that what it waits for will never come.

use crate::active::{self, Post};
use crate::error::{Error, Result};
use crate::link::{self, Link};
use crate::recovery::{self, Outset, Sleeper};
use crate::stall::{REVIEW_INTERVAL, Stalls, Suspect};
use crate::{ending, process::Process};
use farside_net::Activity;
pub(crate) use farside_sys::bed::Bed;
use farside_sys::futex;
use pace::{FIRST_SLEEP, SHORTEST_NAP, SUSPICIOUS};
use std::sync::atomic::Ordering::Acquire;
use std::time::Instant;

mod condition;
mod pace;

pub use condition::Blocker;
pub(crate) use condition::Condition;
pub(crate) use pace::Pace;

/// This many sleeps in a row that the network cuts short mean a stream of RDMA, whose sender pays
/// for each wake-up.
const STREAM_ROUSINGS: u32 = 4;

/// A wait's part in the search for deadlocks.
#[derive(Default)]
struct Suspicion<'a> {
    suspect: Option<Suspect<'a>>,
    /// The activity of this PE's handlers at the last look.
    handlers: Option<u64>,
}

pub(crate) struct Waiter {
    process: &'static Process,
    stalls: Stalls,
    pub pace: Pace,
}

impl Waiter {
    pub fn new(process: &'static Process, stalls: Stalls, pace: Pace) -> Self {
        Self {
            process,
            stalls,
            pace,
        }
    }

    #[inline(always)]
    pub fn wait(&self, condition: &mut impl Condition) -> Result<()> {
        self.wait_since(condition, Outset::now())
    }

    /// Whether a wait for the network can leave this loop's other duties aside for some microseconds.
    #[inline(always)]
    pub fn has_nothing_else_to_do(&self) -> bool {
        !(self.pace.crowded
            || active::current().is_some()
            || recovery::is_troubled()
            || crate::request::defers())
    }

    #[inline(always)]
    pub fn wait_since(&self, condition: &mut impl Condition, outset: Outset) -> Result<()> {
        if let Some(post) = active::current() {
            return self.wait_serving(post, condition, outset);
        }
        let spins = if link::current().is_some() {
            0
        } else {
            self.pace.spins
        };
        for _ in 0..spins {
            if condition.is_met() {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.wait_long(condition, outset)
    }

    /// The start of a wait on a PE that has handlers for active messages.
    #[inline(never)]
    fn wait_serving(
        &self,
        post: &Post,
        condition: &mut impl Condition,
        outset: Outset,
    ) -> Result<()> {
        post.check_wait(condition)?;
        if link::current().is_none() && post.spin(self.pace.spins, condition)? {
            return Ok(());
        }
        self.wait_long(condition, outset)
    }

    #[inline(never)]
    pub fn wait_long(&self, condition: &mut dyn Condition, outset: Outset) -> Result<()> {
        let (link, mut suspect) = (link::current(), Suspicion::default());
        let mut waiting_since = None;
        loop {
            let Some(start) = self.stay_awake(link, condition, outset)? else {
                return Ok(());
            };
            let start = *waiting_since.get_or_insert(start);
            if self.doze(link, condition, outset, start, &mut suspect)? {
                return Ok(());
            }
        }
    }

    /// Looks at the condition again and again, for as long as the network is busy and then a while
    /// more. Returns when it began, unless the condition was met.
    fn stay_awake(
        &self,
        link: Option<&Link>,
        condition: &mut dyn Condition,
        outset: Outset,
    ) -> Result<Option<Instant>> {
        let is_woken = condition.bed().is_some() || condition.comes_by_network();
        if crate::request::defers() || (self.pace.thronged && link.is_some() && is_woken) {
            return Ok(Some(Instant::now()));
        }
        let patience = if is_woken {
            self.pace.yield_until_woken
        } else {
            self.pace.yield_until_polled
        };
        let (mut start, mut quiet_since, mut seen) = (None, None, None);
        loop {
            for _ in 0..self.pace.yields {
                // Polling the network is a system call already, and needs no other to pace it.
                if link.is_none() || (self.pace.crowded && seen.is_some()) {
                    std::thread::yield_now();
                }
                let activity = progress(link)?;
                if let Some(post) = active::current()
                    && post.serve()?
                {
                    quiet_since = None;
                    if link.is_none() && post.spin(self.pace.spins, condition)? {
                        return Ok(None);
                    }
                }
                if is_over(condition, outset)? {
                    return Ok(None);
                }
                if std::mem::replace(&mut seen, activity) != activity {
                    quiet_since = None;
                }
            }
            let now = Instant::now();
            let start = *start.get_or_insert(now);
            if now - *quiet_since.get_or_insert(now) >= patience || now - start >= SUSPICIOUS {
                return Ok(Some(start));
            }
        }
    }

    /// Sleeps between looks. Returns true when the condition is met, and false when the network or
    /// a neighbour has work for this PE, which it does faster awake.
    fn doze<'a>(
        &'a self,
        link: Option<&Link>,
        condition: &mut dyn Condition,
        outset: Outset,
        start: Instant,
        suspicion: &mut Suspicion<'a>,
    ) -> Result<bool> {
        let (bed, mut slept) = (condition.bed(), false);
        let _sleeper = bed.and_then(Sleeper::new);
        let traffic = || link.map(|link| link.network.counters().handled);
        let (handled, mut rousings) = (traffic(), 0);
        loop {
            // All of these are read before the condition, which is then known to be false after them.
            let lain = bed.map(|bed| (bed, bed.lie_down()));
            let post = active::current();
            // A sleep on the network can't be on a futex too, and is then a nap.
            let inbox = post.filter(|_| bed.is_some() || link.is_none());
            let inbox = inbox.map(|post| (post.bed(), post.bed().lie_down()));
            let probe = self.process.header().probe.load(Acquire);
            let exited = slept
                .then(|| exited_peer(self.process, condition))
                .flatten();
            let activity = progress(link);
            let handlers = post
                .map(|post| post.serve().map(|_| post.activity()))
                .transpose()?;
            if is_over(condition, outset)? {
                return Ok(true);
            }
            if ending::has_begun() {
                return Err(Error::Ending.into());
            }
            if condition.is_deserted() {
                return Err(Error::Crashed.into());
            }
            if let Some((pe, status)) =
                exited.filter(|&gone| exited_peer(self.process, condition) == Some(gone))
            {
                return Err(Error::PeerExited { pe, status }.into());
            }
            let (activity, waited) = (activity?, start.elapsed());
            // Handlers may do anything, so a wait in which they run starts afresh.
            let have_run = std::mem::replace(&mut suspicion.handlers, handlers) != handlers;
            let are_running = handlers.is_some_and(|count| count % 2 == 1);
            if have_run || are_running {
                suspicion.suspect = None;
                if slept && have_run {
                    return Ok(false);
                }
            } else if waited >= SUSPICIOUS && waited >= condition.blocker().suspicious_after() {
                suspicion
                    .suspect
                    .get_or_insert_with(|| self.stalls.enter())
                    .review(probe, waited, condition)?;
            }
            if traffic() != handled || rousings == STREAM_ROUSINGS {
                return Ok(false);
            }
            if crate::observe::is_on() {
                crate::profile::note_wait(condition);
            }
            // A store wakes nobody. Naps in proportion keep the delay to a few percent.
            let nap = (waited / 32).clamp(SHORTEST_NAP, self.pace.longest_nap);
            match (lain, link.zip(activity)) {
                (Some((bed, (alarm, known))), _) => {
                    let known = slept && known && inbox.is_none_or(|(_, (_, known))| known);
                    let limit = if known {
                        REVIEW_INTERVAL
                    } else {
                        self.pace.longest_nap
                    };
                    match inbox {
                        None => bed.sleep(alarm, limit),
                        Some((other, (its_alarm, _))) => {
                            let words = [(bed.word(), alarm), (other.word(), its_alarm)];
                            if !futex::sleep_on_both(words, limit) {
                                bed.sleep(alarm, nap);
                            }
                        }
                    }
                }
                (None, Some((link, seen))) => {
                    let roused = link.network.sleep(
                        seen,
                        if condition.comes_by_network() && post.is_none() {
                            REVIEW_INTERVAL
                        } else {
                            nap
                        },
                    );
                    let at_once = roused && start.elapsed() - waited < FIRST_SLEEP;
                    rousings = if at_once { rousings + 1 } else { 0 };
                }
                (None, None) => match inbox {
                    Some((inbox, (alarm, _))) => inbox.sleep(alarm, nap),
                    None => std::thread::sleep(nap),
                },
            }
            slept = true;
        }
    }

    /// Looks once. After a failure the program probably looks again, and may be in its peer's way.
    #[inline(always)]
    pub fn poll(&self, condition: &mut impl Condition) -> Result<bool> {
        progress(link::current())?;
        if let Some(post) = active::current() {
            serve(post)?;
        }
        let met = condition.is_met();
        if !met {
            self.step_aside();
        }
        Ok(met)
    }

    /// Lets another PE run, if they are short of CPUs.
    #[inline]
    pub fn step_aside(&self) {
        if self.pace.crowded {
            std::thread::yield_now();
        }
    }
}

#[inline(never)]
fn serve(post: &Post) -> Result<bool> {
    post.serve()
}

/// Sends what is packed and serves what has arrived, if the job has a network.
#[inline(always)]
fn progress(link: Option<&Link>) -> Result<Option<Activity>> {
    let Some(link) = link else { return Ok(None) };
    let activity = link.network.progress();
    match link.network.failure().map(|error| link.explain(error)) {
        // A death concerns only the waits that it interrupts.
        Some(error) if !error.is_death() => Err(error),
        _ => Ok(Some(activity)),
    }
}

#[inline(always)]
fn is_over(condition: &mut dyn Condition, outset: Outset) -> Result<bool> {
    let is_troubled = || recovery::is_troubled() || outset.has_missed_break();
    Ok(condition.is_met() || (is_troubled() && is_cut_short(condition, outset)?))
}

/// Whether a wait ends here, because of a crash or because this PE is catching up after one.
#[cold]
fn is_cut_short(condition: &mut dyn Condition, outset: Outset) -> Result<bool> {
    let awaited = condition.awaited();
    let Some(outcome) = recovery::interruption(&condition.blocker(), outset) else {
        return Ok(false);
    };
    // The awaited PE may have done its part just before it died.
    if condition.is_met() {
        return Ok(true);
    }
    match outcome {
        Err(_) if condition.awaited() != awaited => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// The PE that blocks the wait and its status, if it has exited.
fn exited_peer(process: &Process, condition: &dyn Condition) -> Option<(u32, u8)> {
    let pe = condition.awaited().filter(|&pe| !recovery::is_dead(pe))?;
    Some((pe, process.seat_of(pe)?.exit_status()?))
}
