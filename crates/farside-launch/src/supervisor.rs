//! The supervisor of one node: it starts the PEs, and carries out the policy until they are gone.

mod crashes;
mod start;

pub use start::{run, run_linked};

use crate::checkpoints::Directory;
use crate::cluster::Uplink;
use crate::descendants;
use crate::error::{Context, Error};
use crate::output::{self, Forwarder};
use crate::placement::Binding;
use crate::policy::{Action, Board, Event, Policy};
use crate::poller::Poller;
use crate::processes::{self, Processes};
use crate::program::Program;
use crate::recovery::{Director, Kill, Steward};
use crate::relay;
use crate::report::{self, Report};
use crate::signals::{INTERRUPTS, SignalSet};
use crate::spawn::Spawner;
use crate::tools::Hub;
use farside_sys::board::{Ending, Phase};
use farside_sys::job::Node;
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::io::PipeWriter;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

/// The time for what the PEs left behind, such as a wrapper's `tee`, to finish.
const LINGER: Duration = Duration::from_secs(1);
/// The time for the last output of an interrupted job to find a reader.
const LAST_OUTPUT: Duration = Duration::from_secs(2);

// The poller's keys. Smaller ones are seats.
const LAUNCHER: usize = usize::MAX;
const BELL: usize = usize::MAX - 1;
const CHILDREN: usize = usize::MAX - 2;
const OUTPUT_DONE: usize = usize::MAX - 3;
const MAIL: usize = usize::MAX - 4;
const ORDERS: usize = usize::MAX - 5;

/// What the launcher asks of a supervisor.
pub struct Plan {
    pub program: Program,
    /// The number of PEs on all nodes.
    pub job_pes: u32,
    /// One for each PE on this node.
    pub bindings: Vec<Binding>,
    pub tag_output: bool,
    /// The launcher has a controlling terminal, which PE 0 may use.
    pub has_terminal: bool,
    /// The signals that were blocked when the launcher started.
    pub signal_mask: SignalSet,
    /// On one machine only.
    pub kills: Vec<Kill>,
    pub recovers_locally: bool,
    pub checkpoint_dir: Option<Directory>,
}

/// Why a supervisor gives up.
enum Abort {
    LauncherDied,
    Failed(Error),
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Who decides what a PE's end means for the job.
enum Authority<'a> {
    Own(Box<Director>),
    Head(&'a mut Uplink),
}

struct Supervisor<'a> {
    plan: &'a Plan,
    authority: Authority<'a>,
    hub: &'a mut Hub,
    node: &'a Node,
    policy: Policy,
    steward: Steward<'a>,
    spawner: Spawner<'a>,
    processes: Processes,
    output: Forwarder,
    launcher: relay::Receiver,
    poller: Poller,
    /// The signals that have been passed on. A death that they cause is no crash.
    relayed: BTreeSet<i32>,
    /// The seats that `--kill` has hit.
    shot: BTreeSet<usize>,
    is_dismissed: bool,
    _child_signals: OwnedFd,
    _lifeline: PipeWriter,
}

impl Supervisor<'_> {
    /// Across nodes, a supervisor whose PEs have crashed may still be asked for replacements.
    fn is_over(&self) -> bool {
        let is_linked = matches!(self.authority, Authority::Head(_));
        let is_on_call = is_linked && !self.is_dismissed && !self.policy.has_rung();
        self.policy.is_over() && !(is_on_call && self.steward.has_vacancy())
    }

    fn await_pes(&mut self) -> Result<(), Abort> {
        while !self.is_over() {
            let recovery = match &self.authority {
                Authority::Own(director) => director.deadline(),
                Authority::Head(_) => self.steward.deadline(),
            };
            let deadlines = [self.policy.deadline(), recovery];
            self.step(deadlines.into_iter().flatten().min())?;
            let now = Instant::now();
            if self.policy.deadline().is_some_and(|at| at <= now) {
                let reader_is_slow = self.output.reader_is_slow();
                self.handle(Event::Deadline { reader_is_slow });
            }
            if self.steward.deadline().is_some_and(|at| at <= now) {
                self.read_mail()?;
            }
            let is_ending = self.is_ending();
            if let Authority::Own(director) = &mut self.authority {
                let steps = if is_ending {
                    director.stop()
                } else {
                    director.tick(now)
                };
                self.follow(steps)?;
            }
        }
        Ok(())
    }

    fn supervise(mut self) -> Result<u8, Abort> {
        self.await_pes()?;
        let status = self.policy.status(self.node);
        if let Authority::Own(director) = &self.authority {
            self.output.write(&director.last_words(status));
        }
        let mut hurried = self.policy.was_interrupted() && status != 0;
        self.await_leftovers(&mut hurried)?;
        descendants::kill_all(&[]);
        let status = self.hub.finish(status);
        let is_whole = self.drain_output(hurried)?;
        Ok(if status == 0 && !is_whole { 1 } else { status })
    }

    fn await_leftovers(&mut self, hurried: &mut bool) -> Result<(), Abort> {
        let mut until = Instant::now() + LINGER;
        while processes::any_left() {
            *hurried |= self.step(Some(until))?.interrupted;
            if Instant::now() >= until {
                if *hurried || !self.output.reader_is_slow() {
                    break;
                }
                until = Instant::now() + LINGER;
            }
        }
        Ok(())
    }

    /// Waits for the output to be written, and says whether all of it was.
    fn drain_output(mut self, hurried: bool) -> Result<bool, Abort> {
        let done = self.output.finish();
        self.poller.add(done, OUTPUT_DONE).cannot("watch the job")?;
        let until = hurried.then(|| Instant::now() + LAST_OUTPUT);
        while until.is_none_or(|until| Instant::now() < until) {
            let news = self.step(until)?;
            if news.output_done {
                return Ok(self.output.join().cannot("forward the output")?);
            } else if news.interrupted {
                break;
            }
        }
        Ok(false)
    }

    /// Waits for something to happen, until `deadline` at the latest, and deals with it.
    fn step(&mut self, deadline: Option<Instant>) -> Result<News, Abort> {
        let mut news = News::default();
        for ready in self.poller.wait(deadline).cannot("watch the job")? {
            match ready.key {
                LAUNCHER => news.interrupted |= self.pass_signal_on()?,
                OUTPUT_DONE => news.output_done = true,
                BELL => {
                    self.poller.remove(self.node.bell());
                    self.handle(Event::Bell);
                }
                CHILDREN => news.child_ended = true,
                MAIL => self.read_mail()?,
                ORDERS => self.take_orders()?,
                seat => {
                    if let Some(exit) = self.processes.reap(seat, &self.poller) {
                        self.exited(seat, exit)?;
                    }
                }
            }
        }
        // This comes last because the pidfds know which PE ended first, and `wait` doesn't.
        if news.child_ended {
            SignalSet::of(&[libc::SIGCHLD]).discard_pending();
            while let Some((seat, exit)) = self.processes.reap_any(&self.poller) {
                self.exited(seat, exit)?;
            }
        }
        Ok(news)
    }

    /// Gives the PEs the launcher's next signal, and says whether it asks them to end.
    fn pass_signal_on(&mut self) -> Result<bool, Abort> {
        let relayed = self.launcher.receive().ok_or(Abort::LauncherDied)?;
        self.processes
            .signal_all(relayed.signal, relayed.reached_group);
        let signal = relayed.signal.as_raw();
        self.relayed.insert(signal);
        let interrupts = INTERRUPTS.contains(&signal);
        if interrupts {
            self.handle(Event::Interrupted(signal));
        }
        Ok(interrupts)
    }

    fn take_orders(&mut self) -> Result<(), Abort> {
        if let Authority::Head(uplink) = &mut self.authority {
            for order in uplink.take_orders() {
                self.obey(order)?;
            }
        }
        self.share_news()
    }

    fn handle(&mut self, event: Event) {
        for action in self.policy.handle(event, self.node, Instant::now()) {
            match action {
                // As in a shell, `| head` ends a job quietly.
                Action::Say(Report::Killed {
                    signal: libc::SIGPIPE,
                    ..
                }) if output::reader_is_gone() => {}
                Action::Say(report) => match &mut self.authority {
                    Authority::Head(uplink) => uplink.say(report),
                    Authority::Own(_) => self.output.write(&report::line(report.text(None))),
                },
                Action::Ring => self.node.ring(),
                Action::Terminate { seat } => self.hurry(seat, Signal::TERM),
                Action::Kill { seat } => self.hurry(seat, Signal::KILL),
            }
        }
        if let Authority::Head(uplink) = &mut self.authority
            && self.policy.has_rung()
        {
            uplink.ended(self.node);
        }
    }

    fn hurry(&mut self, seat: usize, signal: Signal) {
        if let Authority::Head(uplink) = &mut self.authority {
            uplink.hurries(seat);
        }
        self.processes.signal(seat, signal);
    }
}

/// What one step saw.
#[derive(Default)]
struct News {
    interrupted: bool,
    child_ended: bool,
    output_done: bool,
}

impl Board for Node {
    fn pe(&self, seat: usize) -> u32 {
        self.seats()[seat].pe.load(Relaxed)
    }

    fn phase(&self, seat: usize) -> Phase {
        self.seats()[seat].phase()
    }

    fn ending(&self) -> Option<Ending> {
        self.header().ending()
    }

    fn is_explained(&self) -> bool {
        self.header().explained.load(Acquire)
    }

    fn claim(&self, ending: Ending) -> bool {
        self.claim_ending(ending)
    }
}
