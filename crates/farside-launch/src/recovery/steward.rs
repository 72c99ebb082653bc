//! A node's side of recovery: it turns the board into news, and orders into changes of the board.

use super::journals::Shipper;
use super::messages::{Crash, Inheritance, News};
use farside_proto::repair::{Era, Leaving, Notice, Replacement};
use farside_sys::board::Phase;
use farside_sys::job::Node;
use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

/// PEs send no mail about checkpoints, but the director must know of them before a node is lost.
const GLANCE: Duration = Duration::from_millis(100);

pub struct Steward<'a> {
    node: &'a Node,
    journals: Shipper,
    news: VecDeque<News>,
    last_look: Instant,
    // What the director has been told.
    has_started: bool,
    is_listening: bool,
    checkpoints: u64,
    /// By seat.
    has_finalized: Vec<bool>,
}

impl Inheritance {
    /// Makes a fresh node into one whose PEs have all crashed.
    pub fn write(&self, node: &Node) -> io::Result<()> {
        node.header().heap_span.store(self.heap_span, Relaxed);
        for ((index, seat), journals) in (0..).zip(node.seats()).zip(&self.journals) {
            seat.crashed.store(true, Relaxed);
            seat.deaths.store(1, Relaxed);
            seat.checkpoints.store(self.checkpoints, Relaxed);
            journals.write(node, index)?;
        }
        Ok(())
    }
}

impl<'a> Steward<'a> {
    /// Call this before any PE starts.
    pub fn new(node: &'a Node) -> Self {
        Self {
            node,
            journals: Shipper::new(node),
            news: VecDeque::new(),
            last_look: Instant::now(),
            has_started: false,
            is_listening: false,
            checkpoints: 0,
            has_finalized: vec![false; node.seats().len()],
        }
    }

    pub fn next_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    /// When to [`look`](Self::look) even though there is no mail.
    pub fn deadline(&self) -> Option<Instant> {
        let glance = self.is_listening.then_some(self.last_look + GLANCE);
        glance
            .into_iter()
            .chain(self.journals.deadline(self.node))
            .min()
    }

    /// Whether some seat's PE has crashed, and may yet be replaced.
    pub fn has_vacancy(&self) -> bool {
        let mut seats = self.node.seats().iter();
        seats.any(|seat| seat.crashed.load(Relaxed))
    }

    /// Finds what has changed on the board.
    pub fn look(&mut self) -> io::Result<()> {
        // Requests are read first and told last, so whatever came before one is told before it.
        let mut requests = Vec::new();
        for (index, seat) in (0..).zip(self.node.seats()) {
            if let Some(request) = self.node.take_request(index)?
                && !seat.crashed.load(Relaxed)
            {
                requests.push(News::Request {
                    pe: seat.pe.load(Relaxed),
                    incarnation: self.node.incarnation(index),
                    request,
                });
            }
        }
        self.look_at_seats();
        self.last_look = Instant::now();
        let deltas = self.journals.collect(self.node, self.last_look)?;
        self.news.extend(deltas.into_iter().map(News::Journal));
        self.news.extend(requests);
        Ok(())
    }

    fn look_at_seats(&mut self) {
        let seats = self.node.seats();
        if !self.has_started && seats.iter().all(|seat| seat.has_started.load(Acquire)) {
            self.has_started = true;
            let heap_span = self.node.header().heap_span.load(Acquire);
            self.news.push_back(News::Started { heap_span });
        }
        if self.is_listening != self.node.has_listener() {
            self.is_listening ^= true;
            self.news.push_back(News::Listening(self.is_listening));
        }
        let counts = seats.iter().map(|seat| seat.checkpoints.load(Acquire));
        if let Some(most) = counts.max().filter(|&most| most > self.checkpoints) {
            self.checkpoints = most;
            self.news.push_back(News::Checkpoints(most));
        }
        for (seat, told) in seats.iter().zip(&mut self.has_finalized) {
            if *told != (seat.phase() == Phase::Finalized) {
                *told ^= true;
                let (pe, how) = (seat.pe.load(Relaxed), Leaving::Finalized);
                self.news.push_back(match told {
                    true => News::Left { pe, how },
                    false => News::Returned { pe },
                });
            }
        }
    }

    /// Says whether the job may survive this crash. If so, it is now for the director to judge.
    pub fn adopt(&mut self, seat: usize, crash: Crash) -> io::Result<bool> {
        if let Some(pe) = self.node.deaf_survivor(Some(seat as u32)) {
            self.look_at_seats();
            self.news.push_back(News::DeafNeighbour { pe });
            return Ok(false);
        }
        self.node.seats()[seat].crashed.store(true, Release);
        self.look()?;
        self.news.push_back(News::Crashed(crash));
        Ok(true)
    }

    /// The PE has exited, and has not crashed.
    pub fn see_off(&mut self, seat: usize, has_succeeded: bool) {
        // A job that ends has thousands of these, so most must not look at every seat.
        let board = &self.node.seats()[seat];
        let how = match board.phase() {
            Phase::Finalized if self.has_finalized[seat] => return,
            Phase::Finalized => Leaving::Finalized,
            _ if has_succeeded => Leaving::Exited,
            _ => return,
        };
        self.has_finalized[seat] = how == Leaving::Finalized;
        let pe = board.pe.load(Relaxed);
        self.news.push_back(News::Left { pe, how });
    }

    pub fn post(&mut self, notice: &Notice) -> io::Result<()> {
        match notice {
            Notice::Died(deaths) => {
                if let Some(pe) = self.node.deaf_survivor(None) {
                    self.look_at_seats();
                    self.news.push_back(News::Deaf { pe });
                    return Ok(());
                }
                if self.node.seats().iter().any(|seat| seat.is_survivor()) {
                    if self.node.has_handler()? {
                        self.news.push_back(News::Handler);
                    }
                    let heard = deaths.first().map(|death| News::Heard { pe: death.pe });
                    self.news.extend(heard);
                }
                self.node.post_notice(notice)
            }
            Notice::Quiesced { era } => {
                self.node.clear_arena(*era)?;
                self.node.post_notice(notice)
            }
            Notice::Commit(era) => {
                self.rename_hosts(era)?;
                self.node.header().era.store(era.number, Release);
                self.node.post_notice(notice)?;
                self.node.discard_read_notices()?;
                // Local recovery stays in the first era.
                let last = era.number.checked_sub(1);
                last.map_or(Ok(()), |last| self.node.clear_arena(last))
            }
        }
    }

    /// Every PE has read the roster by now, and the next to do so has not been started.
    fn rename_hosts(&self, era: &Era) -> io::Result<()> {
        match self.node.cluster()? {
            Some(mut cluster) if cluster.names != era.hosts => {
                cluster.names.clone_from(&era.hosts);
                self.node.write_cluster(&cluster)
            }
            _ => Ok(()),
        }
    }

    /// Makes a dead PE's seat ready for a replacement.
    pub fn prepare(&self, seat: usize, era: u32, replacement: Replacement) -> io::Result<()> {
        let board = &self.node.seats()[seat];
        self.node.header().era.store(era, Release);
        board.deaths.store(replacement.deaths, Relaxed);
        board.next_notice.store(self.node.notices_end(), Relaxed);
        self.node.vacate(seat as u32)
    }
}
