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

pub struct Lives {
    by_pe: Vec<Life>,
    /// PEs that ended with no goodbye, each with its last sign of life and its successor's first.
    cut_short: Vec<(u32, u64, Option<u64>)>,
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
        if let Some((_, _, next @ None)) = self.cut_short.last_mut().filter(|cut| cut.0 == pe) {
            *next = Some(at);
        }
        let life = &mut self.by_pe[pe as usize];
        if let Some(since) = life.since {
            timeline.add_profiled(pe, since..at);
        }
        timeline.reach(at);
        (life.since, life.last_seen) = (is_on.then_some(at), at);
    }

    pub fn cut_short(&mut self, pe: u32, timeline: &mut Timeline) {
        let life = &mut self.by_pe[pe as usize];
        if let Some(since) = life.since.take() {
            timeline.add_profiled(pe, since..life.last_seen);
            if self.cut_short.len() < MOST_INCIDENTS {
                self.cut_short.push((pe, life.last_seen, None));
            }
        }
    }

    /// A PE that crashed was computing from its last call until then.
    pub fn settle(&mut self, incidents: &[Incident], timeline: &mut Timeline) {
        for (pe, last_seen, next) in self.cut_short.drain(..) {
            let is_its_end = |incident: &&Incident| {
                let is_in_time = (last_seen..next.unwrap_or(u64::MAX)).contains(&incident.at);
                incident.is_crash && is_in_time && incident.pes.contains(&pe)
            };
            if let Some(crash) = incidents.iter().find(is_its_end) {
                timeline.add_profiled(pe, last_seen..crash.at);
            }
        }
    }
}
