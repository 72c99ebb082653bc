//! What a PE writes down for its replacement. It is in the node's file, and so outlives the PE.

use crate::job::{Node, layout};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journal {
    /// The results of the first collectives.
    Results,
    /// The teams and contexts.
    Objects,
}

pub const JOURNALS: [Journal; 2] = [Journal::Results, Journal::Objects];

/// How far a journal has got. Within an edition, it only grows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub edition: u32,
    pub len: u32,
}

impl Node {
    fn extent_word(&self, seat: u32, journal: Journal) -> &AtomicU64 {
        &self.seats()[seat as usize].journals[journal as usize]
    }

    pub fn journal_extent(&self, seat: u32, journal: Journal) -> Extent {
        let word = self.extent_word(seat, journal).load(Acquire);
        Extent {
            edition: (word >> 32) as u32,
            len: word as u32,
        }
    }

    /// Adds all of `bytes` or, if the writer dies meanwhile, none. A journal has one writer.
    pub fn append_journal(&self, seat: u32, journal: Journal, bytes: &[u8]) -> io::Result<()> {
        self.extend_journal(seat, journal, self.journal_extent(seat, journal), bytes)
    }

    /// Likewise replaces the whole journal.
    pub fn rewrite_journal(&self, seat: u32, journal: Journal, bytes: &[u8]) -> io::Result<()> {
        let edition = self.journal_extent(seat, journal).edition.wrapping_add(1);
        // This reuses an older edition's room. Whoever reads the new bytes must see it was replaced.
        fence(Release);
        self.extend_journal(seat, journal, Extent { edition, len: 0 }, bytes)
    }

    fn extend_journal(
        &self,
        seat: u32,
        journal: Journal,
        at: Extent,
        bytes: &[u8],
    ) -> io::Result<()> {
        let room = layout::journal(seat, journal as u32, at.edition);
        let len = at.len + self.write(room.start + u64::from(at.len)..room.end, bytes)?;
        let word = u64::from(at.edition) << 32 | u64::from(len);
        self.extent_word(seat, journal).store(word, Release);
        // The supervisor keeps a copy off the node, and clears the flag before it looks.
        if self.is_in_cluster() && !self.header().journals_changed.swap(true, Release) {
            self.send_mail()?;
        }
        Ok(())
    }

    /// The journal's extent, and its bytes from `seen` on, or all of them if its edition is newer.
    pub fn read_journal(
        &self,
        seat: u32,
        journal: Journal,
        seen: Extent,
    ) -> io::Result<(Extent, Vec<u8>)> {
        loop {
            let now = self.journal_extent(seat, journal);
            let from = if now.edition == seen.edition {
                seen.len.min(now.len)
            } else {
                0
            };
            let start = layout::journal(seat, journal as u32, now.edition).start;
            let bytes = self.read(start + u64::from(from), now.len - from)?;
            // A system call orders no loads.
            fence(Acquire);
            if self.extent_word(seat, journal).load(Relaxed) >> 32 == u64::from(now.edition) {
                return Ok((now, bytes));
            }
        }
    }
}
