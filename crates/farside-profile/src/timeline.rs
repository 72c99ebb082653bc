//! What each PE was doing when, in a fixed number of bins that widen as the job goes on.

use crate::rows::Rows;
use farside_proto::profile::{Kind, Work};
use std::ops::Range;

const BINS: usize = 1024;
/// So many rows would make a page of tens of megabytes, so they get half the bins.
const MANY_ROWS: usize = 128;
const FIRST_WIDTH: u64 = 1 << 10;
/// No instant is later, so that sums of them fit. It is 36 years.
pub const LATEST: u64 = 1 << 60;

/// The kinds of calls that the page tells apart.
pub const ACTIVITIES: [&str; 4] = ["transfer", "wait", "collective", "lock"];
/// After the activities comes the time for which the PE was being profiled at all.
pub const PROFILED: usize = ACTIVITIES.len();

pub fn activity(kind: Kind) -> usize {
    match kind {
        Kind::Put | Kind::Get | Kind::Atomic | Kind::Send | Kind::Completion => 0,
        Kind::Wait => 1,
        Kind::Collective => 2,
        Kind::Lock => 3,
    }
}

type Bin = [f64; PROFILED + 1];

pub struct Timeline {
    rows: Rows,
    bins_per_row: usize,
    /// Of a bin.
    pub width: u64,
    /// The latest instant.
    pub end: u64,
    /// Row after row.
    bins: Vec<Bin>,
}

impl Timeline {
    pub fn new(rows: Rows) -> Self {
        let bins_per_row = if rows.count() > MANY_ROWS {
            BINS / 2
        } else {
            BINS
        };
        Self {
            rows,
            bins_per_row,
            width: FIRST_WIDTH,
            end: 0,
            bins: vec![Bin::default(); rows.count() * bins_per_row],
        }
    }

    pub fn add(&mut self, pe: u32, work: &Work) {
        let span = work.start..work.start + work.span;
        self.spread(pe, activity(work.kind), span, work.busy);
    }

    pub fn add_profiled(&mut self, pe: u32, span: Range<u64>) {
        let time = span.end.saturating_sub(span.start);
        self.spread(pe, PROFILED, span, time);
    }

    pub fn reach(&mut self, at: u64) {
        self.end = self.end.max(at);
        while self.end / self.width >= self.bins_per_row as u64 {
            self.width *= 2;
            for row in self.bins.chunks_mut(self.bins_per_row) {
                for index in 0..row.len() {
                    let pair = row.get(2 * index..2 * index + 2).unwrap_or_default();
                    row[index] =
                        std::array::from_fn(|layer| pair.iter().map(|bin| bin[layer]).sum());
                }
            }
        }
    }

    /// How many bins the job has reached.
    pub fn len(&self) -> usize {
        (self.end / self.width) as usize + 1
    }

    /// Row after row, the share of each bin that the row's PEs spent in a layer.
    pub fn shares(&self, layer: usize) -> impl Iterator<Item = f64> {
        let rows = self.bins.chunks(self.bins_per_row).enumerate();
        rows.flat_map(move |(row, bins)| {
            let whole = self.width as f64 * f64::from(self.rows.size_of(row));
            bins[..self.len()].iter().map(move |bin| bin[layer] / whole)
        })
    }

    /// Over all PEs.
    pub fn total(&self, layer: usize) -> u64 {
        self.bins.iter().map(|bin| bin[layer]).sum::<f64>().round() as u64
    }

    fn spread(&mut self, pe: u32, layer: usize, span: Range<u64>, time: u64) {
        if span.is_empty() {
            return;
        }
        if span.end > self.end {
            self.reach(span.end);
        }
        let density = time as f64 / (span.end - span.start) as f64;
        let row = &mut self.bins[self.rows.of(pe) * self.bins_per_row..];
        let mut at = span.start;
        while at < span.end {
            let index = at / self.width;
            let next = span.end.min((index + 1) * self.width);
            row[index as usize][layer] += density * (next - at) as f64;
            at = next;
        }
    }
}
