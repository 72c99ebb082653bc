//! Finds deadlocks, and never accuses a program that can still move.
//!
//! A PE with a long wait makes its seat's `stall` odd, and changes it when any such wait ends.
//! When all PEs are stalled or gone, the first live one posts a probe. Each PE answers once all its
//! waits have looked again and found nothing, and says whether anything else in the process could
//! still act. If no `stall` has changed by the last answer, every write had landed before those
//! looks, and nobody is left to make another. Across nodes, the counts of messages sent and
//! handled must also balance and stay unchanged.

use crate::active;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::process::Process;
use crate::settings::OnDeadlock;
use crate::wait::{Blocker, Condition};
use crate::{ending, link};

use farside_sys::threads::{self, Census};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::Duration;

mod survey;

pub(crate) use survey::Reading;
use survey::Survey;

/// The longest that a waiting thread sleeps.
pub(crate) const REVIEW_INTERVAL: Duration = Duration::from_millis(50);
/// A stall that might yet end gets a warning after this long.
const WORTH_A_WARNING: Duration = Duration::from_secs(10);
/// In place of a probe: the deadlock is certain, and every waiter should say where it is.
pub(crate) const VERDICT: u64 = u64::MAX;

/// A PE's answer to a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    /// Another thread is at work.
    Active,
    /// Nothing runs, but a timer, a signal or a child process could change that.
    Idle,
    Stuck,
}

pub(crate) struct Stalls {
    process: &'static Process,
    action: OnDeadlock,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiters: Vec<Waiter>,
    answered: u64,
    /// The other threads at the last answer, since which no wait has ended.
    census: Option<Census>,
    /// The work of the thread that serves tags, at the last answer.
    service: u32,
    survey: Survey,
}

struct Waiter {
    thread: u32,
    /// The last probe after which it found its condition false.
    probe: u64,
    /// A signal handler's store could end this wait.
    on_variable: bool,
}

/// A thread's part in the search, for as long as it waits.
pub(crate) struct Suspect<'a> {
    stalls: &'a Stalls,
    thread: u32,
}

impl Stalls {
    pub fn new(process: &'static Process, action: OnDeadlock) -> Self {
        Self {
            process,
            action,
            state: Mutex::default(),
        }
    }

    pub fn enter(&self) -> Suspect<'_> {
        let thread = threads::current_id();
        let mut state = locked(&self.state);
        state.waiters.push(Waiter {
            thread,
            probe: 0,
            on_variable: false,
        });
        self.announce(&mut state);
        Suspect {
            stalls: self,
            thread,
        }
    }

    fn announce(&self, state: &mut State) {
        let stall = &self.process.seat().stall;
        stall.store(
            (stall.load(Relaxed) | 1) + 1 + u64::from(!state.waiters.is_empty()),
            SeqCst,
        );
        state.census = None;
    }

    fn answer(&self, state: &mut State, probe: u64) {
        if probe == state.answered || state.waiters.iter().any(|waiter| waiter.probe != probe) {
            return;
        }
        let waiting: Vec<u32> = state.waiters.iter().map(|waiter| waiter.thread).collect();
        // Operations that chaos holds back are as good as a thread at work.
        let census = Census::take(&waiting).filter(|_| !crate::chaos::is_holding());
        let on_variable = state.waiters.iter().any(|waiter| waiter.on_variable);
        let service = crate::tags::service(self.process);
        let is_served =
            service.is_some_and(|now| std::mem::replace(&mut state.service, now) == now);
        let outlook = census
            .as_ref()
            .filter(|_| is_served)
            .map_or(Outlook::Active, |now| {
                outlook(now, state.census.as_ref(), on_variable)
            });
        (state.census, state.answered) = (census, probe);
        self.process
            .seat()
            .answered
            .store(probe << 2 | outlook as u64, SeqCst);
    }
}

/// Threads count as parked only if they have not run since the census before.
fn outlook(now: &Census, before: Option<&Census>, on_variable: bool) -> Outlook {
    let still = now.others.is_empty() || before.is_some_and(|before| before.others == now.others);
    if !still || now.others.iter().any(|thread| !thread.asleep) {
        return Outlook::Active;
    }
    let outsiders_matter = on_variable || !now.others.is_empty();
    let outsider_may_act = now.expects_signals || (now.has_children && !now.others.is_empty());
    if (outsiders_matter && outsider_may_act) || now.others.iter().any(|thread| !thread.parked) {
        return Outlook::Idle;
    }
    Outlook::Stuck
}

impl Suspect<'_> {
    /// Takes this thread's turn. `probe` was read before `condition` was last found false.
    pub fn review(&self, probe: u64, waited: Duration, condition: &dyn Condition) -> Result<()> {
        let (stalls, header) = (self.stalls, self.stalls.process.header());
        let blocker = condition.blocker();
        let mut state = locked(&stalls.state);
        if probe == VERDICT {
            return Err(Error::Deadlock {
                blocker,
                reporter: false,
            }
            .into());
        }
        if let Some(me) = state
            .waiters
            .iter_mut()
            .find(|waiter| waiter.thread == self.thread)
        {
            (me.probe, me.on_variable) = (probe, matches!(blocker, Blocker::Variable(_)));
        }
        if stalls.action == OnDeadlock::Ignore || header.probe.load(Acquire) != probe {
            return Ok(());
        }
        if let Some(counters) = link::current().map(|link| link.network.counters()) {
            let [sent, received] = active::traffic();
            let counts = [
                counters.sent + sent,
                counters.handled + received,
                counters.pending,
            ];
            stalls
                .process
                .seat()
                .traffic
                .iter()
                .zip(counts)
                .for_each(|(shown, count)| shown.store(count, SeqCst));
        }
        stalls.answer(&mut state, probe);
        let warning = match state.survey.step(stalls.process, probe, waited) {
            Some(Outlook::Stuck) if stalls.action == OnDeadlock::End => {
                header.probe.store(VERDICT, SeqCst);
                return Err(Error::Deadlock {
                    blocker,
                    reporter: true,
                }
                .into());
            }
            Some(Outlook::Stuck) => "deadlock: no PE can continue",
            Some(Outlook::Idle) if waited >= WORTH_A_WARNING => {
                "every PE is waiting, and only a sleeping thread, a signal or a child process can change that"
            }
            _ => return Ok(()),
        };
        if !header.stall_reported.swap(true, Relaxed) {
            ending::warn(
                stalls.process.pe,
                &format!("warning: {warning}; this PE waits for {blocker}"),
            );
        }
        Ok(())
    }
}

impl Drop for Suspect<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.stalls.state);
        state.waiters.retain(|waiter| waiter.thread != self.thread);
        self.stalls.announce(&mut state);
    }
}
