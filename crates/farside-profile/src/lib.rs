//! Turns the [records](farside_proto::profile) of a job's PEs into a page, a summary and a trace.
//!
//! Memory grows with the program's lines and its PEs, and not with the length of the run.

#![forbid(unsafe_code)]

mod blame;
mod lives;
mod page;
mod rows;
mod sites;
mod summary;
mod timeline;
mod trace;
mod traffic;

pub use trace::Trace;

use blame::Blame;
use farside_proto::profile::{Call, Record, Work};
use lives::Lives;
use rows::Rows;
use sites::Sites;
use std::collections::BTreeMap;
use timeline::Timeline;
use traffic::Traffic;

/// A job may crash for ever.
const MOST_INCIDENTS: usize = 10_000;

/// A crash or a recovery.
pub struct Incident {
    pub is_crash: bool,
    /// In nanoseconds since the Unix epoch.
    pub at: u64,
    pub pes: Vec<u32>,
    pub text: String,
}

/// The sums of a job that is running.
pub struct Profile {
    command: String,
    /// When the job started. Every other instant here counts from then.
    origin: u64,
    rows: Rows,
    sites: Sites,
    traffic: Traffic,
    blame: Blame,
    timeline: Timeline,
    lives: Lives,
    /// By PE and thread: the calls that have not ended, and whom they wait for.
    underway: BTreeMap<(u32, u32), (Call, Option<u32>)>,
    incidents: Vec<Incident>,
    /// Those not listed too.
    crashes: u64,
    recoveries: u64,
    trace: Option<Trace>,
    has_records: bool,
}

/// The sums of a job that has ended.
pub struct Report {
    profile: Profile,
    status: u8,
}

impl Profile {
    /// `origin` is in nanoseconds since the Unix epoch.
    pub fn new(command: String, pes: u32, origin: u64, trace: Option<Trace>) -> Self {
        let rows = Rows::new(pes);
        Self {
            command,
            origin,
            rows,
            sites: Sites::new(rows),
            traffic: Traffic::new(rows),
            blame: Blame::new(rows),
            timeline: Timeline::new(rows),
            lives: Lives::new(rows),
            underway: BTreeMap::new(),
            incidents: Vec::new(),
            crashes: 0,
            recoveries: 0,
            trace,
            has_records: false,
        }
    }

    /// A record that makes no sense is ignored, since a PE's stray store can reach its ring.
    pub fn record(&mut self, pe: u32, bytes: &[u8]) {
        if let (true, Ok(record)) = (pe < self.rows.pes, postcard::from_bytes(bytes)) {
            self.has_records = true;
            self.take(pe, record);
        }
    }

    pub fn incident(&mut self, mut incident: Incident) {
        incident.at = self.since_origin(incident.at);
        match incident.is_crash {
            true => self.crashes += 1,
            false => self.recoveries += 1,
        }
        if self.incidents.len() < MOST_INCIDENTS {
            self.incidents.push(incident);
        }
    }

    /// The job ended `at` nanoseconds since the Unix epoch. Gives nothing if no PE has started the
    /// library.
    pub fn finish(mut self, status: u8, at: u64) -> Option<Report> {
        if !self.has_records {
            return None;
        }
        (0..self.rows.pes).for_each(|pe| self.bury(pe));
        let stopped = (status != 0).then(|| self.since_origin(at));
        self.lives
            .settle(&self.incidents, stopped, &mut self.timeline);
        self.blame.settle();
        self.traffic.settle();
        for incident in &self.incidents {
            self.timeline.reach(incident.at);
            if let Some(trace) = &mut self.trace {
                trace.incident(incident);
            }
        }
        let profile = self;
        Some(Report { profile, status })
    }

    /// Another machine's clock may be behind.
    fn since_origin(&self, at: u64) -> u64 {
        at.saturating_sub(self.origin).min(timeline::LATEST)
    }

    fn take(&mut self, pe: u32, record: Record) {
        match record {
            Record::Born { at } => {
                self.bury(pe);
                self.lives
                    .switch(pe, self.since_origin(at), true, &mut self.timeline);
            }
            Record::Switched { at, is_on } => {
                self.lives
                    .switch(pe, self.since_origin(at), is_on, &mut self.timeline);
            }
            Record::Site {
                number,
                routine,
                line,
            } => self.sites.introduce(pe, number, routine, line),
            Record::Team { number, pes } => self.traffic.introduce(pe, number, pes),
            Record::Call(call) => {
                let underway = self.underway.remove(&(pe, call.thread));
                let suspect = underway.and_then(|(call, pe)| Some((pe?, call.work.busy)));
                if let Some(work) = self.add(pe, call.work, Some(call.thread)) {
                    self.blame.add(pe, &Call { work, ..call }, suspect);
                }
            }
            Record::Underway { call, awaited } => {
                self.underway.insert((pe, call.thread), (call, awaited));
            }
            Record::Merged(work) => _ = self.add(pe, work, None),
        }
    }

    /// Gives the work with the job's own times, unless its site is unknown.
    fn add(&mut self, pe: u32, mut work: Work, thread: Option<u32>) -> Option<Work> {
        work.start = self.since_origin(work.start);
        work.span = work.span.min(timeline::LATEST - work.start);
        let site = self.sites.find(pe, work.site)?;
        let messages = self.traffic.add(pe, &work);
        site.add(self.rows.of(pe), &work, messages);
        self.timeline.add(pe, &work);
        self.lives.see(pe, work.start + work.span);
        if let Some(trace) = &mut self.trace {
            trace.add(pe, thread, site, &work);
        }
        Some(work)
    }

    /// The PE's process is gone, if it ever had one.
    fn bury(&mut self, pe: u32) {
        let unfinished = self.underway.range((pe, 0)..=(pe, u32::MAX));
        let unfinished = Vec::from_iter(unfinished.map(|(key, it)| (*key, *it)));
        let was_in_call = !unfinished.is_empty();
        for (key, (call, awaited)) in unfinished {
            self.underway.remove(&key);
            if let Some((work, awaited)) = self.add(pe, call.work, Some(call.thread)).zip(awaited) {
                self.blame.charge(pe, awaited, work.busy);
            }
        }
        self.lives.cut_short(pe, was_in_call, &mut self.timeline);
        self.sites.forget(pe);
        self.traffic.forget(pe);
    }
}

impl Report {
    /// The trace, which is yet to be closed.
    pub fn take_trace(&mut self) -> Option<Trace> {
        self.profile.trace.take()
    }
}

#[cfg(test)]
mod tests;
