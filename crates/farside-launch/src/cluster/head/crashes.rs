//! What the head does for the director.

use super::Head;
use super::hosts::Refuge;
use crate::cluster::link::Parcel;
use crate::cluster::messages::{Departure, Down, Outcome, Reason};
use crate::cluster::verdict::Event;
use crate::error::Error;
use crate::recovery::{Casualty, Crash, Inheritance, Kill, News, Order, Step};
use crate::report;
use crate::tools::{Incident, IncidentKind};
use farside_sys::board::{Cause, Ending};
use std::time::Instant;

impl Head {
    pub(super) fn hear_steward(&mut self, node: usize, news: News) {
        if let News::Crashed(_) = news {
            self.running[node] -= 1;
        }
        let steps = self.director.hear(node as u32, news, Instant::now());
        self.follow(steps);
    }

    /// The node's link is closed, so nothing more of it will be heard.
    pub(super) fn mourn(&mut self, node: usize, error: Error) {
        self.running[node] = 0;
        self.hosts.lose(node);
        if self.director.can_lose_nodes() && !self.peers[node].is_over {
            let steps = self.director.lose(node as u32, error, Instant::now());
            self.follow(steps);
        } else {
            let pes = self.peers[node].site.pes.clone().collect();
            self.hub
                .tell([Incident::now(IncidentKind::Crash, pes, error.to_string())]);
            self.concede_node(&error);
        }
    }

    pub(super) fn follow(&mut self, steps: Vec<Step>) {
        self.hub.tell(self.director.take_incidents());
        for step in steps {
            match step {
                Step::Broadcast(order) => self.broadcast(&Down::Order(order)),
                Step::Tell { node, order } => self.tell(node as usize, order),
                Step::Restart { .. } if self.verdict.has_ended() => {}
                Step::Restart { node, inheritance } => {
                    if let Err(error) = self.restart(node as usize, inheritance) {
                        let steps = self.director.give_up(error);
                        self.follow(steps);
                    }
                }
                Step::KillNode { node, kill } => self.kill_host(node as usize, kill),
                Step::Say(text) => self.log(text),
                Step::Concede(Casualty::Pe(crash)) => self.concede_pe(crash),
                Step::Concede(Casualty::Node(error)) => self.concede_node(&error),
                Step::End { status } => self.end(status, None),
            }
        }
    }

    /// Lets the supervisors of crashed PEs go, once no PE is left to ask for replacements.
    pub(super) fn dismiss_if_idle(&mut self) {
        if !self.has_dismissed && self.is_idle() {
            self.has_dismissed = true;
            self.broadcast(&Down::Order(Order::Dismiss));
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.iter().all(|&count| count == 0)
    }

    fn tell(&mut self, node: usize, order: Order) {
        if let Order::Replace { replacements, .. } = &order {
            if self.verdict.has_ended() {
                return;
            }
            self.running[node] += replacements.len();
        }
        self.peers[node].post(&Parcel::new(&Down::Order(order)));
    }

    fn restart(&mut self, node: usize, inheritance: Inheritance) -> Result<(), Error> {
        let refuge = self.hosts.settle(node);
        let Refuge { site, residents } = refuge.ok_or(Error::new("every node is lost"))?;
        let host = site.host.name.clone();
        self.recruiter.rename(node, &host);
        let mut share = self.recruiter.share(node, &site);
        share.residents = residents;
        share.inheritance = Some((inheritance, self.verdict.round()));
        let pipes = self.voice.output.open_for_node();
        let mut peer = self.recruiter.start(site, share, pipes, &self.hub)?;
        peer.post(&Parcel::new(&Down::Start));
        self.peers[node] = peer;
        self.director.moved(node as u32, host, Instant::now());
        Ok(())
    }

    fn kill_host(&mut self, number: usize, kill: Kill) {
        let Some((host, nodes)) = self.hosts.doom(number) else {
            return self.log(format!("{kill}: the node is lost already"));
        };
        self.log(format!("killing node {host}, for {kill}"));
        for node in nodes {
            self.peers[node].post(&Parcel::new(&Down::Perish));
        }
    }

    fn concede_pe(&mut self, crash: Crash) {
        let Crash { pe, exit, .. } = crash;
        let (cause, status) = (Cause::Crash, exit.status());
        self.judge(match crash.sentence {
            Some(sentence) => Event::Ended(Outcome {
                ending: Ending { cause, pe, status },
                reason: Some(Reason::Explanation(report::line(sentence))),
            }),
            None => Event::Exited(Departure {
                pe,
                exit,
                is_unprompted: true,
                cards_posted: self.verdict.round(),
                has_finalized: false,
            }),
        });
    }

    fn concede_node(&mut self, error: &Error) {
        self.has_lost_output = true;
        if self.verdict.has_ended() {
            // Its PEs may not have flushed their files, which is news even now.
            self.voice.say(Reason::Explanation(error.line()), None);
        }
        self.fail(error);
    }

    fn log(&mut self, text: String) {
        let line = Reason::Explanation(report::line(text));
        self.voice.say(line, None);
    }
}
