//! Names for the PEs of collectives, and for the collectives themselves.

use crate::observe::Gathering;
use farside_proto::digest::digest;
use farside_proto::members::Members;
use farside_proto::profile::Record;
use std::collections::BTreeMap;

/// A program may make teams for ever.
const MOST: usize = 4096;

#[derive(Default)]
pub(super) struct Teams {
    /// By the digest of their PEs.
    numbers: BTreeMap<u64, u32>,
    /// By the digest of a team and an era: how many collectives there have been, and when the last was.
    meetings: BTreeMap<u64, (u64, u64)>,
    clock: u64,
}

impl Teams {
    /// The number for these PEs, unless there are too many, and the first time a record that says so.
    pub fn number(&mut self, roll: &Members) -> (Option<u32>, Option<Record>) {
        let key = digest(roll);
        let known = self.numbers.get(&key).copied();
        if known.is_some() || self.numbers.len() == MOST {
            return (known, None);
        }
        let number = self.numbers.len() as u32;
        self.numbers.insert(key, number);
        let mut pes: Vec<u32> = roll.iter().collect();
        pes.sort_unstable();
        let runs = pes.chunk_by(|a, b| a + 1 == *b);
        let pes = runs.map(|run| run[0]..run[run.len() - 1] + 1).collect();
        (Some(number), Some(Record::Team { number, pes }))
    }

    /// The name that all members give to the team's next collective.
    pub fn next_meeting(&mut self, era: u32, gathering: &Gathering) -> u64 {
        self.clock += 1;
        if self.meetings.len() == MOST {
            let recent = self.clock - MOST as u64 / 2;
            self.meetings.retain(|_, &mut (_, last)| last >= recent);
        }
        let team = digest((era, gathering.channel, gathering.roll));
        let (count, last) = self.meetings.entry(team).or_default();
        (*count, *last) = (*count + 1, self.clock);
        team.wrapping_add(*count)
    }
}
