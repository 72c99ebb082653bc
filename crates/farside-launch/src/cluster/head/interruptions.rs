//! What the head does with its own signals, while the job runs and while its output drains.

use super::{Head, LONGEST_WAIT};
use crate::cluster::messages::Down;
use crate::cluster::peer::Peer;
use crate::error::{Context, Error};
use crate::poller;
use crate::signals::{self, INTERRUPTS, STOPS};
use rustix::event::{PollFd, PollFlags};
use std::time::{Duration, Instant};

/// The time for the last output of an interrupted job to find a reader.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// The time for the links to take what was sent, before the head stops.
const LAST_FRAMES: Duration = Duration::from_secs(2);

impl Head {
    pub(super) fn pass_signal_on(&mut self, signal: i32) -> Result<(), Error> {
        if STOPS.contains(&signal) {
            return self.suspend(signal);
        }
        let is_moot = signal == libc::SIGCHLD || (signals::is_ignored(signal) && !self.has_started);
        if is_moot || self.echoes.is_echo(signal) {
            return Ok(());
        }
        self.broadcast(&Down::Signal(signal));
        if INTERRUPTS.contains(&signal) {
            self.was_interrupted = true;
            if !self.has_started {
                self.end(128 + signal as u8, None);
            } else if self.is_idle() {
                self.give_up = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// The agents expect no heartbeats between the two signals, so the first must be on its way.
    fn suspend(&mut self, signal: i32) -> Result<(), Error> {
        self.broadcast(&Down::Signal(libc::SIGTSTP));
        let until = Instant::now() + LAST_FRAMES;
        let is_flushed = |peer: &Peer| peer.link.as_ref().is_none_or(|link| link.is_flushed());
        while !self.peers.iter().all(is_flushed) && Instant::now() < until {
            for index in self.wait()?.1 {
                self.serve(index)?;
            }
        }
        signals::stop_self(signal);
        self.broadcast(&Down::Signal(libc::SIGCONT));
        Ok(())
    }

    pub(super) fn hurry_if_interrupted(&mut self) {
        if self.was_interrupted && self.verdict.status() != 0 {
            self.give_up.get_or_insert(Instant::now() + LAST_OUTPUT);
        }
    }

    /// Waits for the output to be written, and says whether all of it was.
    pub(super) fn drain_output(mut self) -> Result<bool, Error> {
        self.hurry_if_interrupted();
        let mut output = self.voice.output;
        loop {
            let done = output.finish();
            let mut fds = [
                PollFd::new(&done, PollFlags::IN),
                PollFd::new(&self.signals, PollFlags::IN),
            ];
            poller::poll_for(&mut fds, LONGEST_WAIT).cannot("forward the output")?;
            if !fds[0].revents().is_empty() {
                return Ok(output.join().cannot("forward the output")? && !self.has_lost_output);
            }
            match self.watched.take(Some(Duration::ZERO)) {
                Some(signal) if INTERRUPTS.contains(&signal) && !self.echoes.is_echo(signal) => {
                    return Ok(false);
                }
                Some(signal) if STOPS.contains(&signal) => signals::stop_self(signal),
                _ if self.give_up.is_some_and(|at| at <= Instant::now()) => return Ok(false),
                _ => {}
            }
        }
    }
}
