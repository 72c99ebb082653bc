//! The head: it starts the agents, passes on what they have to share, and carries out the verdict.

mod assignments;
mod crashes;
mod hosts;
mod interruptions;
mod news;
mod recruiter;
mod voice;

use super::link::{Break, Parcel};
use super::messages::{Down, Outcome, Reason, Up};
use super::peer::Peer;
use super::verdict::{Action, Event, Verdict};
use crate::error::{Context, Error};
use crate::layout::{Route, Site};
use crate::output::Streams;
use crate::placement::Binding;
use crate::policy::NO_PE;
use crate::recovery::Director;
use crate::signals::{Echoes, SignalSet};
use crate::tools::{Hub, Tool};
use crate::topology::Topology;
use crate::{Options, descendants, poller};
use farside_sys::board::{Cause, Ending};
use hosts::Hosts;
use recruiter::Recruiter;
use rustix::event::{PollFd, PollFlags};
use std::iter;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};
use voice::Voice;

/// The time for ssh or srun to exit once its link is closed.
const FAREWELL: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Runs a job on `sites`, and gives its exit status. The `watched` signals must be blocked, and
/// `signal_mask` is the mask from before that.
pub fn run(
    options: &Options,
    tool: Option<Tool>,
    sites: Vec<Site>,
    spares: Vec<Site>,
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
    let status = Head::start(options, tool, sites, spares, topology, watched, signal_mask)
        .and_then(Head::run);
    if is_virtual {
        descendants::kill_all(&strangers);
    }
    status
}

struct Head {
    peers: Vec<Peer>,
    verdict: Verdict,
    director: Director,
    recruiter: Recruiter,
    hosts: Hosts,
    hub: Hub,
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
    /// By node: the PEs that may still be running.
    running: Vec<usize>,
    has_dismissed: bool,
    was_interrupted: bool,
    /// Output that has no reader by then is dropped.
    give_up: Option<Instant>,
    has_lost_output: bool,
}

impl Head {
    fn start(
        options: &Options,
        tool: Option<Tool>,
        sites: Vec<Site>,
        spares: Vec<Site>,
        topology: &Topology,
        watched: SignalSet,
        signal_mask: SignalSet,
    ) -> Result<Self, Error> {
        let recruiter = Recruiter::new(options, &sites, topology, signal_mask)?;
        let hosts = Hosts::new(&sites, spares);
        let running: Vec<usize> = sites.iter().map(|site| site.pes.len()).collect();
        let (nodes, pes) = (sites.len(), running.iter().sum());
        let node_of = (0..)
            .zip(&running)
            .flat_map(|(node, &pes)| iter::repeat_n(node, pes));
        let names: Vec<String> = sites.iter().map(|site| site.host.name.clone()).collect();
        let director = Director::new(node_of.collect(), &names, &options.kills)
            .local_if(options.recover.is_some());
        let mut streams = Streams::new(false, false);
        let hub = Hub::for_cluster(tool)?;
        let mut peers = Vec::new();
        for (index, site) in sites.into_iter().enumerate() {
            let share = recruiter.share(index, &site);
            peers.push(recruiter.start(site, share, streams.open_for_node(index == 0), &hub)?);
        }
        let output = streams.forward().cannot("forward the output")?;
        hub.print_through(&output)?;
        Ok(Self {
            peers,
            verdict: Verdict::default(),
            director,
            recruiter,
            hosts,
            hub,
            voice: Voice::new(output),
            watched,
            signals: watched.descriptor().cannot("watch the job")?,
            echoes: Echoes::default(),
            silence_limit: options.node_timeout,
            bindings: options.report_bindings.then(|| vec![Binding::Unbound; pes]),
            cards: vec![None; nodes],
            has_started: false,
            running,
            has_dismissed: false,
            was_interrupted: false,
            give_up: None,
            has_lost_output: false,
        })
    }

    fn run(mut self) -> Result<u8, Error> {
        while self.peers.iter().any(|peer| peer.link.is_some()) {
            self.step()?;
        }
        let steps = self.director.stop();
        self.follow(steps);
        self.judge(Event::Over);
        self.voice.speak(&self.peers);
        let last_words = self.director.last_words(self.verdict.status());
        self.voice.output.write(&last_words);
        let until = Instant::now() + FAREWELL;
        for peer in self.peers.drain(..) {
            peer.await_exit(until);
        }
        let status = self.hub.finish(self.verdict.status());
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
        let steps = self.director.tick(now);
        self.follow(steps);
        self.dismiss_if_idle();
        let links = self
            .peers
            .iter()
            .filter(|peer| !peer.is_over)
            .flat_map(|peer| &peer.link);
        let roll_call = links.map(|link| link.lease.last_heard()).min();
        if let Some(roll_call) = roll_call {
            // A crash that is yet to be conceded is a better cause than any that time could settle.
            if !self.director.is_undecided() {
                self.judge(Event::Tick { roll_call });
            }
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
        let verdict = self
            .verdict
            .deadline()
            .filter(|_| !self.director.is_undecided());
        let deadlines = [verdict, self.voice.deadline(), self.director.deadline()]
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
            // The node may be given up, and even restarted, so the rest would be stale.
            let is_last = matches!(message, Up::Failed(_) | Up::Lost(_));
            self.hear(index, message)?;
            if is_last {
                return Ok(());
            }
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
        self.mourn(index, error);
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
        let had_ended = self.verdict.has_ended();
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
        if !had_ended && self.verdict.has_ended() {
            let steps = self.director.stop();
            self.follow(steps);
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
