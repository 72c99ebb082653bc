//! The copies of the PEs' journals, which outlive their node.

use farside_sys::job::Node;
use farside_sys::journal::{Extent, JOURNALS};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::io;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

/// The least time between shipments, so that a PE's every collective doesn't wake the supervisor.
const INTERVAL: Duration = Duration::from_millis(2);

/// What a journal has gained.
#[derive(Debug, Serialize, Deserialize)]
pub struct Delta {
    pub pe: u32,
    journal: u8,
    /// It takes the place of all that came before.
    is_whole: bool,
    bytes: ByteBuf,
}

/// One PE's journals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copies([ByteBuf; JOURNALS.len()]);

impl Copies {
    pub fn update(&mut self, delta: Delta) {
        let copy = &mut self.0[usize::from(delta.journal)];
        if delta.is_whole {
            *copy = delta.bytes;
        } else {
            copy.extend_from_slice(&delta.bytes);
        }
    }

    pub fn write(&self, node: &Node, seat: u32) -> io::Result<()> {
        let mut journals = JOURNALS.into_iter().zip(&self.0);
        journals.try_for_each(|(journal, bytes)| node.append_journal(seat, journal, bytes))
    }
}

/// Finds what a node's journals have gained.
pub struct Shipper {
    /// By seat.
    shipped: Vec<[Extent; JOURNALS.len()]>,
    next: Instant,
}

impl Shipper {
    /// Whatever the journals hold so far has come from the copies.
    pub fn new(node: &Node) -> Self {
        let extents = |seat| JOURNALS.map(|journal| node.journal_extent(seat, journal));
        Self {
            shipped: (0..node.seats().len() as u32).map(extents).collect(),
            next: Instant::now(),
        }
    }

    pub fn deadline(&self, node: &Node) -> Option<Instant> {
        let has_changed = node.header().journals_changed.load(Acquire);
        has_changed.then_some(self.next)
    }

    pub fn collect(&mut self, node: &Node, now: Instant) -> io::Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        if now < self.next || !node.header().journals_changed.swap(false, AcqRel) {
            return Ok(deltas);
        }
        self.next = now + INTERVAL;
        for (seat, extents) in (0..).zip(&mut self.shipped) {
            for (journal, shipped) in JOURNALS.into_iter().zip(extents) {
                if node.journal_extent(seat, journal) == *shipped {
                    continue;
                }
                let (extent, bytes) = node.read_journal(seat, journal, *shipped)?;
                deltas.push(Delta {
                    pe: node.seats()[seat as usize].pe.load(Relaxed),
                    journal: journal as u8,
                    is_whole: extent.edition != shipped.edition,
                    bytes: bytes.into(),
                });
                *shipped = extent;
            }
        }
        Ok(deltas)
    }
}
