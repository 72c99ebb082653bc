//! The head: it starts the agents, passes on what they have to share, and carries out the verdict.

mod assignments;
mod interruptions;
mod news;
mod voice;

use super::link::{Break, Parcel, Stream};
use super::messages::{Down, Outcome, Reason};
use super::peer::Peer;
use super::starter::Starter;
use super::verdict::{Action, Event, Verdict};
use crate::error::{Context, Error};
use crate::layout::{Route, Site};
use crate::output::Streams;
use crate::placement::Binding;
use crate::signals::{Echoes, SignalSet};
use crate::topology::Topology;
use crate::{Options, descendants, poller, spawn};
use farside_sys::board::{Cause, Ending};
use rustix::event::{PollFd, PollFlags};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};
use voice::Voice;

/// Starting a node may take this many times as long as it may later be silent.
const START_FACTOR: u32 = 12;
/// The link's three, and both ends of two streams of output.
const DESCRIPTORS_PER_NODE: u64 = 7;
/// The time for ssh or srun to exit once its link is closed.
const FAREWELL: Duration = Duration::from_secs(2);
/// Stands in an ending that no PE caused.
const NO_PE: u32 = u32::MAX;
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Runs a job on `sites`, and gives its exit status. The `watched` signals must be blocked, and
/// `signal_mask` is the mask from before that.
pub fn run(
    options: &Options,
    sites: Vec<Site>,
    topology: &Topology,
    watched: SignalSet,
    signal_mask: SignalSet,
) -> Result<u8, Error> {
    // Other orphans may be ssh's shared connections, which are not ours to end.
    let is_virtual = sites[0].route == Route::Virtual;
    let strangers = descendants::children();
    if is_virtual {
        descendants::adopt_orphans().cannot("adopt the job's orphans")?;
    }
    let status = Head::start(options, sites, topology, watched, signal_mask).and_then(Head::run);
    if is_virtual {
        descendants::kill_all(&strangers);
    }
    status
}

struct Head {
    peers: Vec<Peer>,
    verdict: Verdict,
    voice: Voice,
    watched: SignalSet,
    signals: OwnedFd,
    echoes: Echoes,
    silence_limit: Duration,
    /// By PE, if they are to be printed.
    bindings: Option<Vec<Binding>>,
    /// By node.
    cards: Vec<Option<Vec<Vec<u8>>>>,
    has_started: bool,
    /// The PEs that may still be running.
    alive: usize,
    was_interrupted: bool,
    /// Output that has no reader by then is dropped.
    give_up: Option<Instant>,
    has_lost_output: bool,
}

impl Head {
    fn start(
        options: &Options,
        sites: Vec<Site>,
        topology: &Topology,
        watched: SignalSet,
        signal_mask: SignalSet,
    ) -> Result<Self, Error> {
        let job = Parcel::new(&Down::Describe(assignments::job(options, &sites)?));
        let placement = assignments::placement(options, &sites, topology);
        let starter = Starter::new(options.rsh.as_deref())?;
        let (nodes, pes) = (sites.len(), sites.iter().map(|site| site.pes.len()).sum());
        let descriptor_limit = spawn::raise_descriptor_limit(nodes, "nodes", DESCRIPTORS_PER_NODE)?;
        let start_limit = options.node_timeout * START_FACTOR;
        let mut streams = Streams::new(false, false);
        let mut peers = Vec::new();
        for (index, site) in sites.into_iter().enumerate() {
            let share = Parcel::new(&Down::Prepare(assignments::share(index, &site, &placement)));
            let mut peer = Peer::start(site, &starter, start_limit, signal_mask, descriptor_limit)?;
            peer.post(&job);
            peer.post(&share);
            let link = peer.link.as_mut().expect("it has just started");
            let step = "make pipes for the output";
            let pipes = streams.open_for_node(index == 0).cannot(step)?;
            for (stream, pipe) in [Stream::Output, Stream::Error].into_iter().zip(pipes) {
                link.write_to(stream, pipe).cannot(step)?;
            }
            peers.push(peer);
        }
        Ok(Self {
            peers,
            verdict: Verdict::default(),
            voice: Voice::new(streams.forward().cannot("forward the output")?),
            watched,
            signals: watched.descriptor().cannot("watch the job")?,
            echoes: Echoes::default(),
            silence_limit: options.node_timeout,
            bindings: options.report_bindings.then(|| vec![Binding::Unbound; pes]),
            cards: vec![None; nodes],
            has_started: false,
            alive: pes,
            was_interrupted: false,
            give_up: None,
            has_lost_output: false,
        })
    }

    fn run(mut self) -> Result<u8, Error> {
        while self.peers.iter().any(|peer| peer.link.is_some()) {
            self.step()?;
        }
        self.judge(Event::Over);
        self.voice.speak(&self.peers);
        let until = Instant::now() + FAREWELL;
        for peer in self.peers.drain(..) {
            peer.await_exit(until);
        }
        let status = self.verdict.status();
        let is_whole = self.drain_output()?;
        Ok(if status == 0 && !is_whole { 1 } else { status })
    }

    /// Waits for something to happen, or for a heartbeat's time, and deals with it.
    fn step(&mut self) -> Result<(), Error> {
        let (signalled, active) = self.wait()?;
        for index in active {
            self.serve(index)?;
        }
        while signalled && let Some(signal) = self.watched.take(Some(Duration::ZERO)) {
            self.pass_signal_on(signal)?;
        }
        let now = Instant::now();
        for index in 0..self.peers.len() {
            if let Some(Err(why)) = self.peers[index].link.as_mut().map(|link| link.tick(now)) {
                self.lose(index, why);
            }
        }
        let links = self
            .peers
            .iter()
            .filter(|peer| !peer.is_over)
            .flat_map(|peer| &peer.link);
        let roll_call = links.map(|link| link.lease.last_heard()).min();
        if let Some(roll_call) = roll_call {
            self.judge(Event::Tick { roll_call });
        } else {
            self.hurry_if_interrupted();
            if self.give_up.is_some_and(|at| at <= now) {
                self.has_lost_output = true;
                self.hang_up();
            }
        }
        self.voice.speak(&self.peers);
        Ok(())
    }

    /// Says whether there are signals, and which nodes need attention.
    fn wait(&self) -> Result<(bool, Vec<usize>), Error> {
        let mut fds = vec![PollFd::new(&self.signals, PollFlags::IN)];
        let mut owners = Vec::new();
        for (index, peer) in self.peers.iter().enumerate() {
            fds.extend(peer.interests());
            owners.resize(fds.len() - 1, index);
        }
        let beats = self
            .peers
            .iter()
            .flat_map(|peer| &peer.link)
            .map(|link| link.lease.beat());
        let deadlines = [self.verdict.deadline(), self.voice.deadline()]
            .into_iter()
            .flatten();
        let waits = deadlines.map(|at| at.saturating_duration_since(Instant::now()));
        poller::poll_for(
            &mut fds,
            beats.chain(waits).fold(LONGEST_WAIT, Duration::min),
        )
        .cannot("watch the job")?;
        let is_ready = |fd: &PollFd<'_>| !fd.revents().is_empty();
        let active = fds[1..].iter().zip(owners).filter(|(fd, _)| is_ready(fd));
        let mut active: Vec<usize> = active.map(|(_, owner)| owner).collect();
        active.dedup();
        Ok((is_ready(&fds[0]), active))
    }

    fn serve(&mut self, index: usize) -> Result<(), Error> {
        let peer = &mut self.peers[index];
        peer.read_errors();
        let Some(link) = &mut peer.link else {
            return Ok(());
        };
        let mut messages = Vec::new();
        let state = link.pump(&mut messages);
        for message in messages {
            self.hear(index, message)?;
        }
        let peer = &mut self.peers[index];
        match (state, &peer.link) {
            (_, Some(link)) if peer.is_over && link.is_drained() => peer.link = None,
            (Err(why), Some(_)) => self.lose(index, why),
            _ => {}
        }
        Ok(())
    }

    fn lose(&mut self, index: usize, why: Break) {
        let error = self.peers[index].lose(why);
        self.has_lost_output = true;
        if self.verdict.has_ended() {
            // Its PEs may not have flushed their files, which is news even now.
            self.voice.say(Reason::Explanation(error.line()), None);
        }
        self.fail(&error);
    }

    fn fail(&mut self, error: &Error) {
        self.end(error.status(), Some(Reason::Explanation(error.line())));
    }

    fn end(&mut self, status: u8, reason: Option<Reason>) {
        let ending = Ending {
            cause: Cause::Supervisor,
            pe: NO_PE,
            status,
        };
        self.judge(Event::Ended(Outcome { ending, reason }));
    }

    fn judge(&mut self, event: Event) {
        for action in self.verdict.handle(event, Instant::now()) {
            match action {
                Action::End(ending) if self.has_started => self.broadcast(&Down::End(ending)),
                Action::End(_) => self.hang_up(),
                Action::Say { reason, pe } => {
                    let node = self
                        .peers
                        .iter()
                        .position(|peer| peer.site.pes.contains(&pe));
                    self.voice.say(reason, node);
                }
            }
        }
    }

    fn broadcast(&mut self, message: &Down) {
        let parcel = Parcel::new(message);
        for peer in &mut self.peers {
            peer.post(&parcel);
        }
    }

    /// An agent whose link closes kills whatever it has started.
    fn hang_up(&mut self) {
        self.peers.iter_mut().for_each(Peer::hang_up);
    }
}
