//! The analysis behind `oshrun --check`. It has no I/O: records go in, and findings come out.
//!
//! The PEs' streams are replayed in an order that respects their synchronization: a step waits for
//! the tickets below its own, and the end of a collective for the entries that it depends on.

#![forbid(unsafe_code)]

mod access;
mod clock;
mod finding;
mod objects;
mod replay;
mod shadow;
mod sites;
#[cfg(test)]
mod tests;

pub use finding::{Finding, Kind, Party};

use farside_proto::check::Record;
use replay::{Obstacle, Replay};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// With this many records held up, some that they wait for are not going to come.
const MOST_QUEUED: usize = 2 << 20;

#[derive(Default)]
struct Stream {
    /// The first of these is held up.
    queue: VecDeque<Record>,
    has_stopped: bool,
}

pub struct Checker {
    replay: Replay,
    streams: Vec<Stream>,
    held_up: FxHashMap<Obstacle, Vec<u32>>,
    queued: usize,
}

impl Checker {
    pub fn new(pes: u32) -> Self {
        Self {
            replay: Replay::new(pes),
            streams: Vec::from_iter((0..pes).map(|_| Stream::default())),
            held_up: FxHashMap::default(),
            queued: 0,
        }
    }

    /// Takes the next of a PE's records, as it was encoded.
    pub fn decode(&mut self, pe: u32, bytes: &[u8]) {
        let damaged = |_| Record::Stop(format!("a record of PE {pe} is damaged"));
        self.record(pe, postcard::from_bytes(bytes).unwrap_or_else(damaged));
    }

    pub fn record(&mut self, pe: u32, record: Record) {
        let Some(stream) = self
            .streams
            .get_mut(pe as usize)
            .filter(|it| !it.has_stopped)
        else {
            return;
        };
        if let Record::Stop(reason) = record {
            stream.has_stopped = true;
            return self.replay.note(format!("checking stopped: {reason}"));
        }
        stream.queue.push_back(record);
        self.queued += 1;
        if stream.queue.len() == 1 {
            self.advance(pe);
        } else if self.queued > MOST_QUEUED {
            self.streams.clear();
            self.replay
                .note("checking stopped: the PEs' records don't fit together".into());
        }
    }

    fn advance(&mut self, first: u32) {
        let (mut next, mut ready) = (Some(first), Vec::new());
        while let Some(pe) = next.take().or_else(|| ready.pop()) {
            let queue = &mut self.streams[pe as usize].queue;
            while let Some(record) = queue.pop_front() {
                if let Some(obstacle) = self.replay.obstacle(pe, &record) {
                    queue.push_front(record);
                    self.held_up.entry(obstacle).or_default().push(pe);
                    break;
                }
                self.queued -= 1;
                if let Some(cleared) = self.replay.apply(pe, record) {
                    ready.extend(self.held_up.remove(&cleared).into_iter().flatten());
                }
            }
        }
    }

    /// Whether the program has initialized the library.
    pub fn has_begun(&self) -> bool {
        self.replay.has_begun()
    }

    /// Every distinct fault so far, in the order of discovery.
    pub fn findings(&self) -> &[Finding] {
        self.replay.findings()
    }

    /// After the last record. Gives the findings, and sentences on what was not checked.
    pub fn finish(self) -> (Vec<Finding>, Vec<String>) {
        self.replay.finish()
    }
}
