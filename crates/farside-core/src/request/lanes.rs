//! Non-blocking collectives, which are the blocking ones run later.
//!
//! Each team has a lane: a queue of calls, and a twin of the team on which they run in order, clear
//! of the program's blocking collectives. A [worker](super::workers) runs a lane, unless a thread
//! that waits for one of its calls gets there first. A barrier on a node needs neither, as arriving
//! is all that the other members wait for. Under local recovery there is no twin and no worker: a
//! call sends when it starts, and receives when the program waits for it or tests it.

use super::{Pending, Request, workers};
use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::lifecycle::locked;
use crate::mailbox::{Call, Kind, Round};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::tags::{self, Started};
use crate::team::{Plan, Team};
use crate::wait::{Bed, Blocker, Condition};
use crate::{ending, recovery};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

type Collective = Box<dyn Fn(&Runtime, &Team) -> Result<()> + Send>;

static LANES: Mutex<BTreeMap<Handle, Arc<Lane>>> = Mutex::new(BTreeMap::new());
/// Woken whenever a call ends.
static BED: Bed = Bed::new();

pub(super) struct Lane {
    team: Handle,
    plan: Plan,
    era: u32,
    /// First, since a round in it borrows the twin.
    queue: Mutex<Queue>,
    twin: OnceLock<Team>,
}

#[derive(Default)]
struct Queue {
    calls: VecDeque<Work>,
    /// How many calls have been started, and how many have ended.
    started: u64,
    ended: u64,
    /// By the call's number, until its request is completed.
    failures: BTreeMap<u64, Box<Error>>,
    is_running: bool,
    is_with_workers: bool,
}

enum Work {
    Collective {
        routine: &'static str,
        /// Its name in the journal of results.
        name: Option<u64>,
        body: Collective,
    },
    Arrived(Round<'static>),
    Logged(&'static str, Started, Collective),
}

/// A call of a lane, counted from 1.
pub(super) struct Ticket {
    lane: Arc<Lane>,
    pub number: u64,
}

/// Met when the call has ended, or nobody is running its lane.
impl Condition for &Ticket {
    fn is_met(&mut self) -> bool {
        let queue = locked(&self.lane.queue);
        queue.ended >= self.number || !queue.is_running
    }

    fn blocker(&self) -> Blocker {
        Blocker::Collective
    }

    fn bed(&self) -> Option<&'static Bed> {
        Some(&BED)
    }
}

impl Queue {
    fn end_call(&mut self, outcome: Result<()>) {
        self.ended += 1;
        self.failures
            .extend(outcome.err().map(|error| (self.ended, error)));
    }

    /// Ends a barrier at which all have arrived. Says whether one is still open.
    fn settle_barrier(&mut self) -> bool {
        let Some(Work::Arrived(round)) = self.calls.front_mut().filter(|_| !self.is_running) else {
            return false;
        };
        if !round.is_met() {
            return true;
        }
        if let Some(Work::Arrived(round)) = self.calls.pop_front() {
            self.end_call(round.complete().map(drop));
        }
        false
    }
}

impl Lane {
    /// Predefined teams have no channel of their own, but the same handle on every PE.
    fn name(&self) -> u64 {
        match self.plan.channel {
            0 => self.team as u64,
            channel => channel,
        }
    }

    fn twin(&self, runtime: &Runtime) -> Result<&Team> {
        if let Some(twin) = self.twin.get() {
            return Ok(twin);
        }
        let twin = runtime.found_team(self.plan.roll.clone(), self.name())?;
        Ok(self.twin.get_or_init(|| twin))
    }

    /// Runs calls up to the one with this number, unless another thread is at it.
    fn run<'a>(
        &'a self,
        runtime: &Runtime,
        mut queue: MutexGuard<'a, Queue>,
        last: u64,
    ) -> MutexGuard<'a, Queue> {
        while !queue.is_running && queue.ended < last {
            let Some(work) = queue.calls.pop_front() else {
                break;
            };
            queue.is_running = true;
            drop(queue);
            let outcome = match work {
                Work::Arrived(round) => round.complete().map(drop),
                Work::Logged(routine, started, body) => started
                    .end(|| body(runtime, runtime.valid_team(self.team)?))
                    .inspect_err(|error| end_job_for(routine, error)),
                Work::Collective {
                    routine,
                    name,
                    body,
                } => {
                    let run = || body(runtime, self.twin(runtime)?);
                    recovery::recording_as(name, run)
                        .inspect_err(|error| end_job_for(routine, error))
                }
            };
            queue = locked(&self.queue);
            queue.is_running = false;
            queue.end_call(outcome);
            BED.wake();
        }
        queue
    }

    /// A worker's turn.
    pub fn serve(&self, runtime: &Runtime) {
        let mut queue = locked(&self.queue);
        queue.is_with_workers = false;
        drop(self.run(runtime, queue, u64::MAX));
    }

    /// Sees to it that the calls in the queue will run.
    fn hand_over(
        self: &Arc<Self>,
        runtime: &'static Runtime,
        mut queue: MutexGuard<Queue>,
    ) -> Result<()> {
        if queue.calls.is_empty() || queue.is_running || queue.is_with_workers || tags::is_logging()
        {
            return Ok(());
        }
        queue.is_with_workers = true;
        drop(queue);
        workers::assign(runtime, self.clone())
    }
}

/// A mistake must not wait for the program to ask, since the other members are stuck meanwhile.
fn end_job_for(routine: &str, error: &Error) {
    match error {
        Error::Crashed | Error::PeerCrashed(_) | Error::Ending => {}
        Error::Deadlock {
            reporter: false, ..
        } if workers::is_worker() => {}
        _ => ending::fail(routine, error),
    }
}

impl Runtime {
    /// Starts the collective that `body` calls, on the team that it is given. All members start a
    /// team's collectives in the same order. A mistake in one ends the job, in the name of `routine`.
    pub fn start_collective(
        &'static self,
        routine: &'static str,
        team: Handle,
        body: impl Fn(&Runtime, &Team) -> Result<()> + Send + 'static,
    ) -> Result<Request> {
        observed!(
            Event::Start {
                gathering: Gathering::of(self.valid_team(team)?),
                completes: false
            },
            self.start_collective(routine, team, body)
        );
        let name = self.results.next_name();
        self.enqueue(routine, team, name, Box::new(body), None)
    }

    /// Starts a barrier, which also completes this PE's operations so far.
    pub fn start_barrier(&'static self, routine: &'static str, team: Handle) -> Result<Request> {
        observed!(
            Event::Start {
                gathering: Gathering::of(self.valid_team(team)?),
                completes: true
            },
            self.start_barrier(routine, team)
        );
        let arrival = crate::link::current().is_none().then_some(Kind::Barrier);
        self.enqueue(routine, team, None, Box::new(Self::barrier), arrival)
    }

    pub fn start_sync(&'static self, routine: &'static str, team: Handle) -> Result<Request> {
        observed!(
            Event::Start {
                gathering: Gathering::of(self.valid_team(team)?),
                completes: false
            },
            self.start_sync(routine, team)
        );
        self.enqueue(routine, team, None, Box::new(Self::sync), Some(Kind::Sync))
    }

    /// `arrival` is the kind of round that `body` amounts to on a node, if it is only that.
    fn enqueue(
        &'static self,
        routine: &'static str,
        handle: Handle,
        name: Option<u64>,
        body: Collective,
        arrival: Option<Kind>,
    ) -> Result<Request> {
        let team = self.valid_team(handle)?;
        if self.is_catching_up() {
            return recovery::recording_as(name, || body(self, team)).map(|()| Request::default());
        }
        let new_lane = || Lane {
            team: handle,
            plan: team.plan.clone(),
            era: self.era(),
            queue: Mutex::default(),
            twin: OnceLock::new(),
        };
        let lane = locked(&LANES)
            .entry(handle)
            .or_insert_with(|| new_lane().into())
            .clone();
        let mut queue = locked(&lane.queue);
        queue.settle_barrier();
        let twin = lane
            .twin
            .get()
            .filter(|twin| twin.span.is_none() && queue.ended == queue.started);
        let number = queue.started + 1;
        if tags::is_logging() {
            let started = self.start_logged(lane.name(), || body(self, team));
            let started = started.inspect_err(|error| end_job_for(routine, error))?;
            queue.started = number;
            queue.calls.push_back(Work::Logged(routine, started, body));
            drop(queue);
        } else if let Some((twin, kind)) = twin.zip(arrival) {
            // SAFETY: the round goes into the lane's queue, which does not outlive the twin.
            let mailbox = unsafe { &*std::ptr::from_ref(&twin.mailbox) };
            let round = self.waiter.arrive(mailbox, Call::plain(kind))?;
            queue.started = number;
            queue.calls.push_back(Work::Arrived(round));
            // Of two members that arrive together, one must see the other, and wake the sleepers.
            fence(SeqCst);
            queue.settle_barrier();
            drop(queue);
        } else {
            queue.started = number;
            queue.calls.push_back(Work::Collective {
                routine,
                name,
                body,
            });
            lane.hand_over(self, queue)?;
        }
        Ok(Request(Some(Pending::Collective(Ticket { lane, number }))))
    }

    /// Whether a wait for the call would end at once.
    pub(super) fn is_served(&'static self, ticket: &Ticket) -> bool {
        let mut queue = locked(&ticket.lane.queue);
        while let Some(&Work::Logged(_, started, _)) = queue.calls.front()
            && !queue.is_running
            && (self.valid_team(ticket.lane.team)).is_ok_and(|it| self.can_end_logged(started, it))
        {
            let next = queue.ended + 1;
            queue = ticket.lane.run(self, queue, next);
        }
        let is_open = queue.settle_barrier();
        if queue.ended >= ticket.number || (is_open && recovery::is_broken()) {
            return true;
        }
        drop(queue);
        if !is_open {
            #[expect(
                clippy::disallowed_methods,
                reason = "a failed test gives the CPU to the worker"
            )]
            std::thread::yield_now();
        }
        false
    }

    /// Waits for a call, and gives its outcome.
    pub(super) fn redeem(&'static self, ticket: &Ticket) -> Result<()> {
        observed!(
            Event::Finish {
                gathering: Gathering {
                    roll: &ticket.lane.plan.roll,
                    channel: ticket.lane.plan.channel
                },
                number: ticket.number
            },
            self.redeem(ticket)
        );
        let Ticket { lane, number } = ticket;
        let mut queue = self.run_through(ticket)?;
        let failure = queue.failures.remove(number);
        lane.hand_over(self, queue)?;
        match failure {
            Some(_) if lane.era != self.era() => Err(Error::Crashed.into()),
            failure => failure.map_or(Ok(()), Err),
        }
    }

    fn run_through<'a>(&self, mut ticket: &'a Ticket) -> Result<MutexGuard<'a, Queue>> {
        let Ticket { lane, number } = ticket;
        loop {
            let queue = lane.run(self, locked(&lane.queue), *number);
            if queue.ended >= *number {
                return Ok(queue);
            }
            drop(queue);
            workers::make_way(|| self.waiter.wait_long(&mut ticket, recovery::Outset::now()))?;
        }
    }

    /// Waits for what is in flight on a team that is about to go, or on all, and drops the twins.
    pub(crate) fn close_lanes(&self, team: Option<Handle>) -> Result<()> {
        let mut lanes = locked(&LANES);
        let closing: Vec<_> = match team {
            Some(team) => lanes.remove(&team).into_iter().collect(),
            None => std::mem::take(&mut *lanes).into_values().collect(),
        };
        drop(lanes);
        for lane in closing {
            let number = locked(&lane.queue).started;
            let ticket = Ticket { lane, number };
            drop(self.run_through(&ticket)?);
            if tags::is_logging() {
                self.forget_lane(ticket.lane.name())?;
            }
            ticket
                .lane
                .twin
                .get()
                .inspect(|twin| twin.mailbox.leave(&self.arena));
        }
        Ok(())
    }

    /// Waits for what is in flight on all teams.
    pub(crate) fn drain_lanes(&self) -> Result<()> {
        let lanes = Vec::from_iter(locked(&LANES).values().cloned());
        lanes.into_iter().try_for_each(|lane| {
            let number = locked(&lane.queue).started;
            self.run_through(&Ticket { lane, number }).map(drop)
        })
    }

    /// At the start of a repair: interrupts every collective in flight.
    pub(crate) fn abandon_lanes(&self) -> Result<()> {
        if !locked(&LANES).is_empty() {
            recovery::break_waits();
        }
        self.close_lanes(None)
    }
}
