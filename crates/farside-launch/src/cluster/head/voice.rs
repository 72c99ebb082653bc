//! The head's own messages, which wait a little for the last words of the node that they concern.

use crate::cluster::messages::Reason;
use crate::cluster::peer::Peer;
use crate::output::{self, Forwarder};
use crate::report::{self, Report};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// A node's output takes a longer way than its news.
const DELAY: Duration = Duration::from_millis(200);

pub struct Voice {
    pub output: Forwarder,
    /// Each with the node that it concerns, and the time by which it is printed.
    queue: VecDeque<(Reason, Option<usize>, Instant)>,
}

impl Voice {
    pub fn new(output: Forwarder) -> Self {
        let queue = VecDeque::new();
        Self { output, queue }
    }

    pub fn say(&mut self, reason: Reason, node: Option<usize>) {
        self.queue.push_back((reason, node, Instant::now() + DELAY));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.queue.front().map(|&(_, _, at)| at)
    }

    /// Prints what need wait no longer.
    pub fn speak(&mut self, peers: &[Peer]) {
        while let Some(&(_, node, at)) = self.queue.front() {
            let peer = node.map(|node| &peers[node]);
            if peer.is_some_and(|peer| peer.link.is_some()) && Instant::now() < at {
                return;
            }
            match self.queue.pop_front().expect("it was just there").0 {
                Reason::Explanation(lines) => {
                    self.output.write(&(lines.trim_end().to_owned() + "\n"))
                }
                // As in a shell, `| head` ends a job quietly.
                Reason::Report(Report::Killed {
                    signal: libc::SIGPIPE,
                    ..
                }) if output::reader_is_gone() => {}
                Reason::Report(report) => self
                    .output
                    .write(&report::line(report.text(peer.map(Peer::name)))),
            }
        }
    }
}
