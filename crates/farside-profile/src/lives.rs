//! When each PE was being profiled.

use crate::rows::Rows;
use crate::timeline::Timeline;
use crate::{Incident, MOST_INCIDENTS};

#[derive(Clone, Copy, Default)]
struct Life {
    /// Absent while the PE is not being profiled.
    since: Option<u64>,
    last_seen: u64,
}

/// A life that ended with no goodbye.
struct CutShort {
    pe: u32,
    last_seen: u64,
    was_in_call: bool,
    successor_born: Option<u64>,
}

pub struct Lives {
    by_pe: Vec<Life>,
    cut_short: Vec<CutShort>,
}

impl Lives {
    pub fn new(rows: Rows) -> Self {
        Self {
            by_pe: vec![Life::default(); rows.pes as usize],
            cut_short: Vec::new(),
        }
    }

    pub fn see(&mut self, pe: u32, at: u64) {
        let life = &mut self.by_pe[pe as usize];
        life.last_seen = life.last_seen.max(at);
    }

    pub fn switch(&mut self, pe: u32, at: u64, is_on: bool, timeline: &mut Timeline) {
        if let Some(cut) = self.cut_short.last_mut().filter(|cut| cut.pe == pe) {
            cut.successor_born.get_or_insert(at);
        }
        let life = &mut self.by_pe[pe as usize];
        if let Some(since) = life.since {
            timeline.add_profiled(pe, since..at);
        }
        timeline.reach(at);
        (life.since, life.last_seen) = (is_on.then_some(at), at);
    }

    pub fn cut_short(&mut self, pe: u32, was_in_call: bool, timeline: &mut Timeline) {
        let life = &mut self.by_pe[pe as usize];
        if let Some(since) = life.since.take() {
            timeline.add_profiled(pe, since..life.last_seen);
            if self.cut_short.len() < MOST_INCIDENTS {
                self.cut_short.push(CutShort {
                    pe,
                    last_seen: life.last_seen,
                    was_in_call,
                    successor_born: None,
                });
            }
        }
    }

    /// A PE was computing from its last call until it crashed, or until the job was `stopped`.
    pub fn settle(
        &mut self,
        incidents: &[Incident],
        stopped: Option<u64>,
        timeline: &mut Timeline,
    ) {
        for cut in self.cut_short.drain(..) {
            let unseen = cut.last_seen..cut.successor_born.unwrap_or(u64::MAX);
            let crash = incidents.iter().find(|incident| {
                incident.is_crash && unseen.contains(&incident.at) && incident.pes.contains(&cut.pe)
            });
            let stopped = stopped.filter(|_| cut.successor_born.is_none() && !cut.was_in_call);
            if let Some(end) = crash.map(|crash| crash.at).or(stopped) {
                timeline.add_profiled(cut.pe, cut.last_seen..end);
            }
        }
    }
}
