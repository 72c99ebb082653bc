//! The supervisor of one node: it starts the PEs, and carries out the policy until they are gone.

use crate::cluster::Uplink;
use crate::descendants;
use crate::error::{Context, Error};
use crate::output::{self, Forwarder, Streams};
use crate::placement::Binding;
use crate::policy::{Action, Board, Event, Exit, Policy};
use crate::poller::{Poller, is_hung_up};
use crate::processes::{self, Processes};
use crate::program::Program;
use crate::relay;
use crate::report::{self, Report};
use crate::signals::{INTERRUPTS, SignalSet};
use crate::spawn::{Request, Spawner};
use farside_sys::board::{Ending, Phase};
use farside_sys::job::Node;
use rustix::process::Signal;
use std::io::{self, IsTerminal, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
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

/// Runs a whole job, and gives the exit status. No descendant survives it.
pub fn run(plan: &Plan, launcher: relay::Receiver) -> u8 {
    let pes: Vec<u32> = (0..plan.job_pes).collect();
    let node = Node::create(&pes).cannot("create the job's shared memory");
    let outcome = node
        .map_err(Abort::from)
        .and_then(|node| Supervisor::start(plan, node, launcher, None)?.supervise());
    descendants::kill_all(&[]);
    match outcome {
        Ok(status) => status,
        Err(Abort::LauncherDied) => 1,
        Err(Abort::Failed(error)) => error.report(),
    }
}

/// Runs a node's share of a job for an agent. The launcher decides how the job ends, and says so.
pub fn run_linked(plan: &Plan, node: Node, agent: relay::Receiver, uplink: &mut Uplink) {
    let outcome =
        Supervisor::start(plan, node, agent, Some(uplink)).and_then(Supervisor::supervise);
    if let Err(Abort::Failed(error)) = outcome {
        uplink.failed(error);
    }
    descendants::kill_all(&[]);
}

struct Supervisor<'a> {
    uplink: Option<&'a mut Uplink>,
    node: Node,
    policy: Policy,
    processes: Processes,
    output: Forwarder,
    launcher: relay::Receiver,
    poller: Poller,
    _child_signals: OwnedFd,
    _lifeline: PipeWriter,
}

impl<'a> Supervisor<'a> {
    fn start(
        plan: &Plan,
        node: Node,
        launcher: relay::Receiver,
        uplink: Option<&'a mut Uplink>,
    ) -> Result<Self, Abort> {
        descendants::adopt_orphans().cannot("adopt the job's orphans")?;
        let pes: Vec<u32> = (0..node.seats().len()).map(|seat| node.pe(seat)).collect();
        let (lifeline, lifeline_writer) = io::pipe().cannot("make a pipe")?;
        let is_lone = pes.len() == 1 && uplink.is_none();
        let mut spawner = Spawner::new(
            &plan.program,
            plan.job_pes,
            &node,
            lifeline.as_fd(),
            plan.signal_mask,
        )?;
        let poller = Poller::new().cannot("watch the job")?;
        let mut streams = Streams::new(is_lone, plan.tag_output);
        let mut processes = Processes::default();
        for (seat, (&pe, binding)) in pes.iter().zip(&plan.bindings).enumerate() {
            if is_hung_up(&launcher) {
                return Err(Abort::LauncherDied);
            }
            let request = Request {
                seat,
                pe,
                binding,
                output: streams.open(pe).cannot("make pipes for the output")?,
                shares_group: pe == 0 && plan.has_terminal,
            };
            let pid = spawner.spawn(&request)?;
            let watched = processes.add(pid, request.shares_group, &poller);
            watched.cannot("watch a PE")?;
            if seat == 0 {
                // Out of the launcher's group, we survive `kill -9 %1` and can clean up.
                rustix::process::setpgid(None, None).cannot("start a process group")?;
            }
        }
        let child_signals = SignalSet::of(&[libc::SIGCHLD]).descriptor();
        let child_signals = child_signals.cannot("watch the job")?;
        let sources = [
            (launcher.as_fd(), LAUNCHER),
            (node.bell(), BELL),
            (child_signals.as_fd(), CHILDREN),
        ];
        for (fd, key) in sources {
            poller.add(fd, key).cannot("watch the job")?;
        }
        let attended = is_lone && io::stdin().is_terminal();
        Ok(Self {
            uplink,
            policy: Policy::new(pes.len(), attended),
            output: streams.forward().cannot("forward the output")?,
            node,
            processes,
            launcher,
            poller,
            _child_signals: child_signals,
            _lifeline: lifeline_writer,
        })
    }

    fn supervise(mut self) -> Result<u8, Abort> {
        while !self.policy.is_over() {
            self.step(self.policy.deadline())?;
            if self
                .policy
                .deadline()
                .is_some_and(|at| at <= Instant::now())
            {
                let reader_is_slow = self.output.reader_is_slow();
                self.handle(Event::Deadline { reader_is_slow });
            }
        }
        let status = self.policy.status(&self.node);
        let mut hurried = self.policy.was_interrupted() && status != 0;
        self.await_leftovers(&mut hurried)?;
        descendants::kill_all(&[]);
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
                seat => {
                    if let Some(exit) = self.processes.reap(seat, &self.poller) {
                        self.exited(seat, exit);
                    }
                }
            }
        }
        // This comes last because the pidfds know which PE ended first, and `wait` doesn't.
        if news.child_ended {
            SignalSet::of(&[libc::SIGCHLD]).discard_pending();
            while let Some((seat, exit)) = self.processes.reap_any(&self.poller) {
                self.exited(seat, exit);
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
        let interrupts = INTERRUPTS.contains(&signal);
        if interrupts {
            self.handle(Event::Interrupted(signal));
        }
        Ok(interrupts)
    }

    fn exited(&mut self, seat: usize, exit: Exit) {
        let mut judged = exit;
        if let Some(uplink) = &mut self.uplink {
            uplink.exited(&self.node, seat, exit);
            // What an exit status means for the job is for the launcher to say.
            if let Exit::Status(status) = &mut judged {
                *status = 0;
            }
        }
        self.handle(Event::Exited { seat, exit: judged });
        self.node.seats()[seat].set_exited(exit.status());
    }

    fn handle(&mut self, event: Event) {
        for action in self.policy.handle(event, &self.node, Instant::now()) {
            match action {
                // As in a shell, `| head` ends a job quietly.
                Action::Say(Report::Killed {
                    signal: libc::SIGPIPE,
                    ..
                }) if output::reader_is_gone() => {}
                Action::Say(report) => match &mut self.uplink {
                    Some(uplink) => uplink.say(report),
                    None => self.output.write(&report::line(report.text(None))),
                },
                Action::Ring => self.node.ring(),
                Action::Terminate { seat } => self.hurry(seat, Signal::TERM),
                Action::Kill { seat } => self.hurry(seat, Signal::KILL),
            }
        }
        if let Some(uplink) = self.uplink.as_mut().filter(|_| self.policy.has_rung()) {
            uplink.ended(&self.node);
        }
    }

    fn hurry(&mut self, seat: usize, signal: Signal) {
        if let Some(uplink) = &mut self.uplink {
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
