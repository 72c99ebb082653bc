//! The agent: the head's stand-in on one node.

mod preparation;

use super::frames::{self, Decoder};
use super::link::{Break, Link, Stream};
use super::messages::{Down, Job, Share, Up};
use super::outbox::Outbox;
use super::uplink::Uplink;
use crate::descendants::{self, fork, live_as};
use crate::error::{Context, Error};
use crate::output::{self, Shape};
use crate::signals::{self, SignalSet};
use crate::{checkpoints, poller, relay, supervisor};
use farside_sys::job::Node;
use preparation::Prepared;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, fcntl_dupfd_cloexec, ioctl_fionbio, read};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin, stdout};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::thread;
use std::time::{Duration, Instant};

/// How long the head may take to describe the job.
const FIRST_LIMIT: Duration = Duration::from_secs(60);
/// The time for a dismissed supervisor to kill the node's processes.
const CLEANUP: Duration = Duration::from_secs(1);
/// Its time if it then has a checkpoint to write.
const LAST_CHECKPOINT: Duration = Duration::from_secs(600);

/// Serves the launcher that is on standard input and output, and gives the exit status. No
/// descendant survives it.
///
/// The calling process must have only one thread, because this forks.
pub fn serve() -> u8 {
    let outcome = Agent::connect().and_then(|mut agent| {
        let outcome = agent.serve();
        if let Some(supervisor) = agent.supervisor.take() {
            supervisor.dismiss(agent.node());
        }
        outcome
    });
    descendants::kill_all(&[]);
    outcome.map_or_else(|error| error.report(), |()| 0)
}

struct Agent {
    link: Link<Up, Down>,
    /// Until the node's share arrives.
    job: Option<Box<Job>>,
    prepared: Option<Prepared>,
    supervisor: Option<Supervisor>,
    /// The head's silence means nothing: it is on this machine.
    is_local: bool,
    is_suspended: bool,
}

struct Supervisor {
    pid: Pid,
    signals: relay::Sender,
    /// Closes when the supervisor exits.
    news: OwnedFd,
    inbox: Decoder,
    orders: OwnedFd,
    outbox: Outbox,
}

impl Supervisor {
    /// Has the supervisor kill the node's processes, and waits for that. Whatever took the head
    /// away may be about to kill this process, so the supervisor must not be killed first.
    fn dismiss(self, node: Option<&Node>) {
        drop(self.signals);
        let start = Instant::now();
        let limit = match node.is_some_and(checkpoints::has_unwritten) {
            true => LAST_CHECKPOINT,
            false => CLEANUP,
        };
        while !poller::is_hung_up(&self.news) && start.elapsed() < limit {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Agent {
    fn connect() -> Result<Self, Error> {
        if stdin().is_terminal() {
            return Err(Error::new(
                "only oshrun starts an agent, and with no terminal",
            ));
        }
        let _ = rustix::thread::set_name(c"farside-agent");
        signals::restore_default(libc::SIGCHLD);
        // Slurm sends these to every process of a job. They are for the PEs to act on.
        SignalSet::watched().block();
        descendants::adopt_orphans().cannot("adopt the job's orphans")?;
        Ok(Self {
            link: take_standard_streams().cannot("open the link to oshrun")?,
            job: None,
            prepared: None,
            supervisor: None,
            is_local: false,
            is_suspended: false,
        })
    }

    fn serve(&mut self) -> Result<(), Error> {
        loop {
            self.wait().cannot("watch the job")?;
            let mut orders = Vec::new();
            let mut state = self.link.pump(&mut orders);
            for order in orders {
                if let Err(error) = self.obey(order) {
                    self.link.send(&Up::Failed(error));
                }
            }
            if let Some(supervisor) = &mut self.supervisor {
                supervisor.outbox.write_to(&supervisor.orders);
            }
            if let Err(error) = self.hear_supervisor() {
                self.link.send(&Up::Failed(error));
            }
            let now = Instant::now();
            if self.is_local || self.is_suspended {
                self.link.lease.renew(now);
            }
            state = state.and_then(|()| self.link.tick(now));
            match state {
                Ok(()) => self.link.flush(),
                Err(Break::Closed) => return Ok(()),
                Err(Break::Silent(limit)) => {
                    return Err(Error::new(format!(
                        "oshrun was silent for {limit:?}, so this node killed its PEs"
                    )));
                }
                Err(_) => return Err(Error::new("the link from oshrun is garbled")),
            }
        }
    }

    fn wait(&self) -> io::Result<()> {
        let mut fds: Vec<_> = self.link.interests().collect();
        if let Some(supervisor) = &self.supervisor {
            fds.push(PollFd::new(&supervisor.news, PollFlags::IN));
            if !supervisor.outbox.is_empty() {
                fds.push(PollFd::new(&supervisor.orders, PollFlags::OUT));
            }
        }
        poller::poll_for(&mut fds, self.link.lease.beat())
    }

    fn node(&self) -> Option<&Node> {
        self.prepared.as_ref().map(|prepared| &prepared.node)
    }

    fn obey(&mut self, order: Down) -> Result<(), Error> {
        match order {
            Down::Describe(job) => self.job = Some(job),
            Down::Prepare(share) => self.prepare(share)?,
            Down::Start => self.start()?,
            Down::Order(order) => {
                if let Some(supervisor) = &mut self.supervisor {
                    supervisor.outbox.push(frames::encode(&order).into());
                }
            }
            Down::Perish => {
                if let Some(supervisor) = &self.supervisor {
                    kill_process(supervisor.pid, Signal::KILL).cannot("kill the supervisor")?;
                }
            }
            Down::Signal(signal) => {
                self.is_suspended = signal == libc::SIGTSTP;
                if let Some(supervisor) = &mut self.supervisor {
                    supervisor.signals.send(signal, false);
                }
            }
            Down::Cards(cards) => {
                let written = self.node().map(|node| node.write_cards(&cards));
                written.transpose().cannot("publish the PEs' addresses")?;
            }
            Down::End(ending) => {
                if let Some(node) = self.node() {
                    node.claim_ending(ending);
                    node.ring();
                }
            }
        }
        Ok(())
    }

    fn prepare(&mut self, share: Share) -> Result<(), Error> {
        let job = self.job.take().ok_or_else(out_of_order)?;
        self.is_local = share.is_local;
        self.link.set_limit(job.silence_limit);
        let prepared = Prepared::new(*job, share)?;
        self.link.send(&Up::Ready(prepared.plan.bindings.clone()));
        self.prepared = Some(prepared);
        Ok(())
    }

    fn start(&mut self) -> Result<(), Error> {
        let prepared = self.prepared.as_ref().ok_or_else(out_of_order)?;
        let streams = open_streams(&mut self.link, prepared.output);
        let [input, output, errors] = streams.cannot("make pipes for the output")?;
        let mut records = None;
        if prepared.ships_records {
            let (reader, writer) = output::pipe().cannot("make a pipe")?;
            self.link.read_from(Stream::Records, reader);
            records = Some(writer);
        }
        let (signals, relayed) = relay::open().cannot("make a pipe")?;
        let (downlink, orders) = output::pipe().cannot("make a pipe")?;
        ioctl_fionbio(&orders, true).cannot("make a pipe")?;
        let (news, uplink) = output::pipe().cannot("make a pipe")?;
        // SAFETY: `serve` requires one thread.
        let Some(pid) = unsafe { fork() }.cannot("start the supervisor")? else {
            let Prepared {
                plan,
                node,
                earlier_rounds,
                ..
            } = self.prepared.take().expect("it was just there");
            self.link.close_streams();
            drop((signals, news, orders));
            live_as(c"farside-node", || {
                let mut uplink = Uplink::new(uplink.into(), downlink, earlier_rounds);
                let redirected = dup2_stdin(input)
                    .and(dup2_stdout(output))
                    .and(dup2_stderr(errors));
                match redirected.cannot("redirect the output") {
                    Ok(()) => supervisor::run_linked(&plan, &node, relayed, &mut uplink, records),
                    Err(error) => uplink.failed(error),
                }
                0
            })
        };
        self.supervisor = Some(Supervisor {
            pid,
            signals,
            news,
            inbox: Decoder::default(),
            orders,
            outbox: Outbox::default(),
        });
        Ok(())
    }

    fn hear_supervisor(&mut self) -> Result<(), Error> {
        let Some(supervisor) = &mut self.supervisor else {
            return Ok(());
        };
        let mut buffer = [0; 16 << 10];
        match read(&supervisor.news, &mut buffer) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => return self.bury_supervisor(),
            Ok(len) => supervisor.inbox.feed(&buffer[..len]),
        }
        while let Ok(Some(message)) = supervisor.inbox.next() {
            self.link.send(&message);
        }
        Ok(())
    }

    fn bury_supervisor(&mut self) -> Result<(), Error> {
        let pid = self.supervisor.take().map(|supervisor| supervisor.pid);
        let end = waitpid(pid, WaitOptions::empty()).cannot("wait for the supervisor")?;
        if let Some(signal) = end.and_then(|(_, end)| end.terminating_signal()) {
            let text = format!("its supervisor was killed by {}", signals::describe(signal));
            // The survivors take the news to mean that these PEs can write no more.
            descendants::kill_all(&[]);
            self.link
                .send(&Up::Lost(Error::with_status(128 + signal as u8, text)));
        }
        self.link.send(&Up::Over);
        Ok(())
    }
}

fn out_of_order() -> Error {
    Error::new("the messages from oshrun are out of order")
}

/// Makes a link of standard input and output, which nothing else may then use.
fn take_standard_streams() -> io::Result<Link<Up, Down>> {
    // `srun --unbuffered` gives a terminal.
    if let Ok(mut modes) = tcgetattr(stdout()) {
        modes.make_raw();
        tcsetattr(stdout(), OptionalActions::Now, &modes)?;
    }
    let (reader, writer) = (
        fcntl_dupfd_cloexec(stdin(), 3)?,
        fcntl_dupfd_cloexec(stdout(), 3)?,
    );
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nothing)?;
    dup2_stdout(&nothing)?;
    Link::to_head(reader, writer, FIRST_LIMIT)
}

/// Gives the supervisor's three standard streams, which `link` connects to the launcher's.
fn open_streams(link: &mut Link<Up, Down>, shape: Shape) -> io::Result<[OwnedFd; 3]> {
    let (input, feed) = io::pipe()?;
    link.write_to(Stream::Input, feed.into())?;
    let (reader, output) = shape.open_output()?;
    link.read_from(Stream::Output, reader);
    let errors = if shape.is_one_file {
        output.try_clone()?
    } else {
        let (reader, errors) = output::pipe()?;
        link.read_from(Stream::Error, reader);
        errors
    };
    Ok([input.into(), output, errors])
}
