//! What a supervisor does about a PE's end, and with the director's orders.

use super::{Abort, Authority, Supervisor};
use crate::error::{Context, Error};
use crate::policy::{Board, Event, Exit};
use crate::recovery::{Casualty, Crash, News, Order, Step};
use crate::signals::{self, INTERRUPTS};
use crate::spawn::Request;
use crate::tools::Incident;
use crate::{descendants, output, report};
use farside_proto::repair::{LOST_STATUS, Replacement};
use farside_sys::board::{Cause, Ending};
use rustix::process::Signal;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;

impl Supervisor<'_> {
    pub(super) fn exited(&mut self, seat: usize, mut exit: Exit) -> Result<(), Abort> {
        let board = &self.node.seats()[seat];
        let (pe, mut sentence) = (self.node.pe(seat), None);
        let was_shot = self.shot.remove(&seat);
        if let signal @ 1.. = board.fatal_signal.load(Acquire) {
            // A wrapper may have exited with any status.
            (exit, sentence) = (Exit::Signal(signal.into()), board.testimony());
        } else if was_shot && exit == Exit::Signal(libc::SIGKILL) {
            let name = signals::describe(libc::SIGKILL);
            sentence = Some(format!("PE {pe} was killed by {name}"));
        }
        let crash = Crash {
            pe,
            exit,
            listened: board.listens.load(Acquire),
            sentence,
        };
        if self.is_crash(seat, exit) {
            // If only a wrapper has died, the program below it can still write.
            descendants::kill_one(board.process.load(Relaxed));
            let is_adopted = self.steward.adopt(seat, crash.clone());
            if is_adopted.cannot("read the job's board")? {
                self.handle(Event::Crashed { seat });
                return self.share_news();
            }
        }
        let ending = self.node.header().ending();
        let is_own_doing = ending.is_none_or(|it| it.cause == Cause::Crash && it.pe == pe);
        if is_own_doing {
            self.hub
                .tell(Incident::of_exit(pe, exit, self.policy.was_interrupted()));
        }
        self.steward.see_off(seat, exit == Exit::Status(0));
        self.share_news()?;
        self.let_go(seat, crash);
        Ok(())
    }

    fn is_crash(&self, seat: usize, exit: Exit) -> bool {
        let was_asked_for = match exit {
            Exit::Status(0) => true,
            Exit::Status(_) => INTERRUPTS.iter().any(|it| self.relayed.contains(it)),
            Exit::Signal(libc::SIGPIPE) => output::reader_is_gone(),
            Exit::Signal(signal) => self.relayed.contains(&signal),
        };
        !was_asked_for && !self.is_ending() && self.node.seats()[seat].can_crash()
    }

    pub(super) fn is_ending(&self) -> bool {
        self.policy.is_failing() || self.node.header().ending().is_some()
    }

    /// Lets the end of a PE take its ordinary course.
    fn let_go(&mut self, seat: usize, crash: Crash) {
        let Crash { pe, exit, .. } = crash;
        let (cause, status) = (Cause::Crash, exit.status());
        if let Some(line) = crash.sentence.map(report::line)
            && self.node.claim_ending(Ending { cause, pe, status })
        {
            match self.authority {
                Authority::Head(_) => self.node.set_explanation(&line),
                Authority::Own(_) => self.output.write(&line),
            }
            self.node.header().explained.store(true, Release);
        }
        let mut judged = exit;
        if let Authority::Head(uplink) = &mut self.authority {
            uplink.exited(self.node, seat, exit);
            // What an exit status means for the job is for the launcher to say.
            if let Exit::Status(status) = &mut judged {
                *status = 0;
            }
        }
        self.handle(Event::Exited { seat, exit: judged });
        self.node.seats()[seat].set_exited(exit.status());
    }

    /// Looks at the board, and passes on what the PEs have posted.
    pub(super) fn read_mail(&mut self) -> Result<(), Abort> {
        // It fails only if there is no mail.
        let _ = rustix::io::read(self.node.mail(), &mut [0; 8]);
        let mut cards = Vec::new();
        if let Authority::Head(uplink) = &mut self.authority {
            cards = uplink.collect_cards(self.node)?;
        }
        // The cards let other PEs go on, so what happened before them must be known before them.
        self.steward.look().cannot("read the job's board")?;
        self.share_news()?;
        if let Authority::Head(uplink) = &mut self.authority {
            cards.iter().for_each(|message| uplink.send(message));
        }
        Ok(())
    }

    pub(super) fn share_news(&mut self) -> Result<(), Abort> {
        while let Some(news) = self.steward.next_news() {
            // A survivor that has heard of a crash may have ended the job over it already.
            let is_ending = self.is_ending() && !matches!(news, News::Handler | News::Heard { .. });
            match &mut self.authority {
                Authority::Head(uplink) => uplink.tell(news),
                Authority::Own(director) => {
                    let mut steps = Vec::from_iter(is_ending.then(|| director.stop()));
                    steps.push(director.hear(0, news, Instant::now()));
                    self.follow(steps.into_iter().flatten())?;
                }
            }
        }
        Ok(())
    }

    /// Carries out the steps of this supervisor's own director.
    pub(super) fn follow(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<(), Abort> {
        if let Authority::Own(director) = &mut self.authority {
            self.hub.tell(director.take_incidents());
        }
        for step in steps {
            match step {
                Step::Broadcast(order) | Step::Tell { order, .. } => self.obey(order)?,
                Step::Say(text) => self.output.write(&report::line(text)),
                Step::Concede(Casualty::Pe(crash)) => self.let_go(self.seat_of(crash.pe), crash),
                Step::End { status } => self.handle(Event::GivenUp { status }),
                Step::KillNode { kill, .. } => {
                    let text = format!("killing the job's only node, for {kill}");
                    return Err(Error::with_status(LOST_STATUS, text).into());
                }
                Step::Restart { .. } | Step::Concede(Casualty::Node(_)) => {
                    unreachable!("a supervisor never learns that its own node is lost")
                }
            }
        }
        Ok(())
    }

    pub(super) fn obey(&mut self, order: Order) -> Result<(), Abort> {
        match order {
            Order::Post(notice) => self.steward.post(&notice).cannot("post a notice")?,
            Order::Replace { .. } if self.is_ending() => {}
            Order::Replace { era, replacements } => {
                for replacement in replacements {
                    self.replace(era, replacement)?;
                }
            }
            Order::Kill { pe } => {
                let seat = self.seat_of(pe);
                self.shot.insert(seat);
                self.processes.signal(seat, Signal::KILL);
            }
            Order::Dismiss => self.is_dismissed = true,
        }
        Ok(())
    }

    fn replace(&mut self, era: u32, replacement: Replacement) -> Result<(), Error> {
        let (pe, seat) = (replacement.pe, self.seat_of(replacement.pe));
        let prepared = self.steward.prepare(seat, era, replacement);
        prepared.cannot("clear a dead PE's memory")?;
        let request = Request {
            seat,
            pe,
            binding: &self.plan.bindings[seat],
            output: self.output.open(pe).cannot("make pipes for the output")?,
            shares_group: false,
            is_replacement: true,
        };
        let pid = self.spawner.spawn(&request)?;
        let watched = self.processes.add(seat, pid, false, &self.poller);
        watched.cannot("watch a PE")?;
        self.shot.remove(&seat);
        self.handle(Event::Replaced { seat });
        Ok(())
    }

    /// A node's PEs are consecutive.
    fn seat_of(&self, pe: u32) -> usize {
        (pe - self.node.pe(0)) as usize
    }
}
