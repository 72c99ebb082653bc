//! Writes a PE's records, at a rate that one launcher can take from the whole job.
//!
//! A call that is long, or whose site has been quiet, is written at once. The others are merged.

use super::teams::Teams;
use crate::observe::Site;
use farside_proto::members::Members;
use farside_proto::profile::{Call, Kind, Record, Route, Work, size_class};
use farside_sys::records::Writer;
use std::collections::BTreeMap;
use std::mem;

/// In the long run a site writes one short call in this time, or in `GAP_PER_PE` times the PEs.
const LEAST_GAP: u64 = 50_000;
const GAP_PER_PE: u64 = 1_000;
/// But it may write this many at once.
const BURST: u64 = 256;
/// Merged calls span at most this many gaps, and this many routes and sizes.
const MERGED_GAPS: u64 = 200;
const MOST_MERGED: usize = 4096;

pub(super) struct Log {
    writer: Writer,
    buffer: Vec<u8>,
    gap: u64,
    /// By site, once the launcher knows it: the time up to which it has spent its gaps.
    sites: Vec<Option<u64>>,
    merged: BTreeMap<(u32, Route, Kind, usize), Work>,
    merged_since: u64,
    pub teams: Teams,
}

impl Log {
    pub fn new(writer: Writer, pes: u32) -> Self {
        Self {
            writer,
            buffer: Vec::new(),
            gap: (GAP_PER_PE * u64::from(pes)).clamp(LEAST_GAP, super::REMINDER),
            sites: Vec::new(),
            merged: BTreeMap::new(),
            merged_since: 0,
            teams: Teams::default(),
        }
    }

    pub fn write(&mut self, record: &Record) {
        self.buffer.clear();
        let encoded = postcard::to_extend(record, mem::take(&mut self.buffer));
        self.buffer = encoded.expect("every record has an encoding");
        self.writer.write(&self.buffer);
    }

    /// Call this before the site's number is used.
    pub fn introduce(&mut self, site: &Site) {
        let index = site.number as usize;
        if self.sites.len() <= index {
            self.sites.resize(index + 1, None);
        }
        if self.sites[index].is_none() {
            self.sites[index] = Some(0);
            self.write(&Record::Site {
                number: site.number,
                routine: site.routine.into(),
                line: (site.line.as_ref()).map(|line| format!("{}:{}", line.file, line.number)),
            });
        }
    }

    pub fn route_to(&mut self, roll: &Members) -> Route {
        let (number, introduction) = self.teams.number(roll);
        if let Some(record) = introduction {
            self.write(&record);
        }
        number.map_or(Route::Nowhere, Route::Team)
    }

    pub fn underway(&mut self, site: &Site, call: Call, awaited: Option<u32>) {
        self.introduce(site);
        self.flush();
        self.write(&Record::Underway { call, awaited });
    }

    /// `complete` adds what only a call that is not merged needs.
    pub fn add(&mut self, mut call: Call, complete: impl FnOnce(&mut Call)) {
        let Work { site, start, .. } = call.work;
        let spent = self.sites[site as usize].get_or_insert(0);
        if call.work.busy < self.gap && *spent > start {
            return self.merge(call.work);
        }
        *spent =
            (self.gap + (*spent).max(start.saturating_sub(BURST * self.gap))).min(start + self.gap);
        complete(&mut call);
        self.flush_if_stale(start);
        self.write(&Record::Call(call));
    }

    pub fn merge(&mut self, work: Work) {
        self.flush_if_stale(work.start);
        if self.merged.is_empty() {
            self.merged_since = work.start;
        }
        let key = (work.site, work.route, work.kind, size_class(work.bytes));
        let add = |sum: &mut Work| {
            // Threads take their times before they take the log.
            let end = (sum.start + sum.span).max(work.start + work.span);
            sum.start = sum.start.min(work.start);
            sum.span = end - sum.start;
            sum.calls += work.calls;
            sum.busy += work.busy;
            sum.messages += work.messages;
            sum.bytes += work.bytes;
        };
        self.merged.entry(key).and_modify(add).or_insert(work);
        if self.gap == 0 {
            self.flush();
        }
    }

    fn flush_if_stale(&mut self, now: u64) {
        let is_old = now >= self.merged_since + MERGED_GAPS * self.gap;
        if !self.merged.is_empty() && (is_old || self.merged.len() >= MOST_MERGED) {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        for work in mem::take(&mut self.merged).into_values() {
            self.write(&Record::Merged(work));
        }
    }

    /// For a process that is exiting, whose later handlers may still make calls.
    pub fn stop_merging(&mut self) {
        self.flush();
        self.gap = 0;
    }
}
