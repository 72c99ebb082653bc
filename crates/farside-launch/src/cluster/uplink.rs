//! A supervisor's line to the head, through its agent.

use super::frames::{self, Decoder};
use super::messages::{Departure, Outcome, Reason, Up};
use crate::error::{Context, Error};
use crate::policy::Exit;
use crate::recovery::{News, Order};
use crate::report::Report;
use farside_sys::board::{Cause, Phase};
use farside_sys::job::Node;
use std::io::{PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::{iter, mem};

pub struct Uplink {
    pipe: PipeWriter,
    orders: OwnedFd,
    inbox: Decoder,
    /// The cards of the first seats.
    cards: Vec<Vec<u8>>,
    /// The round of cards being collected, and the last that the head has heard of.
    round: u64,
    announced_round: u64,
    /// The rounds before this node's start, which its seats don't count.
    earlier_rounds: u64,
    /// What a supervisor on its own would have printed.
    report: Option<Report>,
    has_told_ending: bool,
    /// The seats that the supervisor has signalled, to end them.
    hurried: Vec<usize>,
}

impl Uplink {
    /// Reading `orders` must not block.
    pub(super) fn new(pipe: PipeWriter, orders: OwnedFd, earlier_rounds: u64) -> Self {
        Self {
            pipe,
            orders,
            inbox: Decoder::default(),
            cards: Vec::new(),
            round: 1,
            announced_round: 0,
            earlier_rounds,
            report: None,
            has_told_ending: false,
            hurried: Vec::new(),
        }
    }

    pub fn orders(&self) -> BorrowedFd<'_> {
        self.orders.as_fd()
    }

    pub fn take_orders(&mut self) -> Vec<Order> {
        let mut buffer = [0; 16 << 10];
        let len = rustix::io::read(&self.orders, &mut buffer).unwrap_or(0);
        self.inbox.feed(&buffer[..len]);
        iter::from_fn(|| self.inbox.next().ok().flatten()).collect()
    }

    pub fn tell(&mut self, news: News) {
        self.send(&Up::Steward(news));
    }

    /// Gives what there is to [`send`](Self::send) about the PEs' address cards.
    pub fn collect_cards(&mut self, node: &Node) -> Result<Vec<Up>, Error> {
        let (seats, mut messages) = (node.seats(), Vec::new());
        if self.announced_round < self.round {
            if !(0..seats.len() as u32).any(|seat| node.cards_posted(seat) == self.round) {
                return Ok(messages);
            }
            self.announced_round = self.round;
            messages.push(Up::Joined(self.earlier_rounds + self.round));
        }
        while let Some(seat) = seats.get(self.cards.len()) {
            let card = node.posted_card(self.cards.len() as u32, self.round);
            let blank = seat.crashed.load(Relaxed).then(Vec::new);
            let Some(card) = card.cannot("read a PE's address")?.or(blank) else {
                return Ok(messages);
            };
            self.cards.push(card);
        }
        messages.push(Up::Cards(mem::take(&mut self.cards)));
        self.round += 1;
        Ok(messages)
    }

    pub fn failed(&mut self, error: Error) {
        self.send(&Up::Failed(error));
    }

    pub fn hurries(&mut self, seat: usize) {
        self.hurried.push(seat);
    }

    /// Call this before the exit has any effect on the board.
    pub fn exited(&mut self, node: &Node, seat: usize, exit: Exit) {
        // A death may be what caused the network's error, even though that was noticed first.
        let is_death = matches!(exit, Exit::Signal(_)) && !self.hurried.contains(&seat);
        let ending = node.header().ending();
        self.send(&Up::Exited(Departure {
            pe: node.seats()[seat].pe.load(Relaxed),
            exit,
            is_unprompted: ending.is_none_or(|ending| ending.cause == Cause::Network && is_death),
            cards_posted: self.earlier_rounds + node.cards_posted(seat as u32),
            has_finalized: node.seats()[seat].phase() == Phase::Finalized,
        }));
    }

    pub fn say(&mut self, report: Report) {
        self.report.get_or_insert(report);
    }

    /// Call this once the bell has rung, as often as you like.
    pub fn ended(&mut self, node: &Node) {
        if let Some(ending) = node.header().ending().filter(|_| !self.has_told_ending) {
            self.has_told_ending = true;
            let explanation = node.explanation().map(Reason::Explanation);
            let reason = explanation.or(self.report.map(Reason::Report));
            self.send(&Up::Ended(Outcome { ending, reason }));
        }
    }

    pub fn send(&mut self, message: &Up) {
        // This fails only if the agent has died, which the supervisor is about to learn.
        let _ = self.pipe.write_all(&frames::encode(message));
    }
}
