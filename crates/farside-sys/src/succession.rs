//! Whether a node can outlive one of its PEs, and how a seat passes to a replacement.

use crate::board::{Phase, Seat};
use crate::job::{Node, layout};
use crate::pages;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

impl Seat {
    /// Whether this PE's death now would be a crash, which a job can survive.
    pub fn can_crash(&self) -> bool {
        let has_begun = self.has_started.load(Acquire) || self.deaths.load(Relaxed) > 0;
        has_begun && self.phase() != Phase::Finalized
    }

    /// Whether this PE still takes part. A replacement does once it has finished `shmem_init`.
    pub fn is_survivor(&self) -> bool {
        let is_starting = self.deaths.load(Relaxed) > 0 && !self.has_started.load(Acquire);
        let is_gone = self.crashed.load(Acquire) || self.exit_status().is_some();
        !is_starting && !is_gone && self.phase() != Phase::Finalized
    }
}

impl Node {
    /// A survivor that does not listen for crashes, other than the one in the seat `except`.
    pub fn deaf_survivor(&self, except: Option<u32>) -> Option<u32> {
        let others = (0..)
            .zip(self.seats())
            .filter(|&(at, _)| Some(at) != except);
        let mut seats = others.map(|(_, seat)| seat);
        let deaf = seats.find(|seat| !seat.listens.load(Acquire) && seat.is_survivor())?;
        Some(deaf.pe.load(Relaxed))
    }

    /// Whether any of the node's PEs listens for crashes, or did until it died.
    pub fn has_listener(&self) -> bool {
        self.seats().iter().any(|seat| seat.listens.load(Acquire))
    }

    /// For a PE with a crash handler, whose job may finish without repairing a crash.
    pub fn declare_handler(&self) -> io::Result<()> {
        self.write(layout::HANDLER..layout::EXPLANATION, &[1])
            .map(drop)
    }

    pub fn has_handler(&self) -> io::Result<bool> {
        Ok(self.read(layout::HANDLER, 1)? != [0])
    }

    /// Whether the supervisor must judge the death of the PE in `seat`: the job may survive it, or
    /// the user should learn why not. This is safe in a signal handler.
    pub fn may_outlive(&self, seat: u32) -> bool {
        let this = &self.seats()[seat as usize];
        let others_may_listen = self.is_in_cluster() || this.deaths.load(Relaxed) > 0;
        this.can_crash()
            && self.header().ending().is_none()
            && (self.has_listener()
                || others_may_listen && self.deaf_survivor(Some(seat)).is_none())
    }

    /// For the supervisor, while nobody uses them: clears a dead PE's seat, heap and globals.
    pub fn vacate(&self, seat: u32) -> io::Result<()> {
        let header = self.header();
        for (start, span) in [
            (layout::HEAPS, &header.heap_span),
            (layout::GLOBALS, &header.globals_span),
        ] {
            let span = span.load(Acquire);
            let start = start + u64::from(seat) * span;
            pages::discard(self.memory(), start..start + span)?;
        }
        self.seats()[seat as usize].vacate();
        Ok(())
    }

    /// For the supervisor, while nobody uses it: gives an era's arena back to the system.
    pub fn clear_arena(&self, era: u32) -> io::Result<()> {
        pages::discard(self.memory(), layout::arena(era))
    }
}
