//! Who waits for whom. A wait is charged to the PE that gave its cue last, for as long as that
//! took: the last to arrive at a collective, to write a variable, to release a lock or to send.
//!
//! PEs' records arrive in no common order, so they are matched in batches. A wait is settled one
//! batch late, against the cues of its own batch and of those on either side.

use crate::rows::{Matrix, Rows};
use farside_proto::profile::{Call, Cue};
use std::mem;

/// The waits and cues in a batch, unless the job has so many PEs that this would be only a moment.
const LEAST_BATCH: usize = 1 << 15;
const BATCH_PER_ROW: usize = 256;
/// How many other writes to its PE a wait looks past.
const LONGEST_SEARCH: usize = 1024;

struct Wait {
    pe: u32,
    cue: Cue,
    start: u64,
    end: u64,
    suspect: Option<Suspect>,
}

/// The PE that a long wait last said it was waiting for, and how long it had waited by then.
pub type Suspect = (u32, u64);

struct Given {
    pe: u32,
    cue: Cue,
    at: u64,
}

pub struct Blame {
    rows: Rows,
    /// The time for which the row's PEs have waited for the column's.
    pub waited: Matrix,
    /// The oldest batch first. All but the last are sorted.
    given: [Vec<Given>; 3],
    waits: [Vec<Wait>; 2],
}

impl Blame {
    pub fn new(rows: Rows) -> Self {
        Self {
            rows,
            waited: Matrix::new(rows),
            given: Default::default(),
            waits: Default::default(),
        }
    }

    pub fn add(&mut self, pe: u32, call: &Call, suspect: Option<Suspect>) {
        // A call that failed, as in a deadlock, has no cue.
        if let (None, Some((awaited, time))) = (call.awaits, suspect) {
            self.charge(pe, awaited, time);
        }
        let (start, end) = (call.work.start, call.work.start + call.work.span);
        let given = call.gives.into_iter().flatten();
        self.given[2].extend(given.map(|cue| Given { pe, cue, at: start }));
        self.waits[1].extend(call.awaits.map(|cue| Wait {
            pe,
            cue,
            start,
            end,
            suspect,
        }));
        let batch = LEAST_BATCH.max(BATCH_PER_ROW * self.rows.count());
        if self.given[2].len() + self.waits[1].len() >= batch {
            self.end_batch();
        }
    }

    pub fn charge(&mut self, waiter: u32, awaited: u32, time: u64) {
        if awaited != waiter && awaited < self.rows.pes {
            self.waited
                .add(self.rows.of(waiter), self.rows.of(awaited), time);
        }
    }

    pub fn settle(&mut self) {
        self.end_batch();
        self.end_batch();
    }

    fn end_batch(&mut self) {
        self.given[2].sort_unstable_by_key(|given| (given.cue.topic, given.at));
        for wait in mem::take(&mut self.waits[0]) {
            let lasts = self
                .given
                .iter()
                .filter_map(|batch| last_given(batch, &wait));
            let last = lasts.max_by_key(|given| given.at);
            let giver = last.map(|given| (given.pe, given.at - wait.start));
            // If the wait went on long after that, the last giver died or was not being profiled.
            let explained = giver.map_or(0, |(_, time)| time);
            let suspect = wait.suspect.filter(|&(_, time)| time / 2 > explained);
            if let Some((pe, time)) = suspect.or(giver) {
                self.charge(wait.pe, pe, time);
            }
        }
        self.waits.rotate_left(1);
        self.given[0].clear();
        self.given.rotate_left(1);
    }
}

/// The last time during the wait that its cue was given.
fn last_given<'a>(batch: &'a [Given], wait: &Wait) -> Option<&'a Given> {
    let topic = wait.cue.topic;
    let after = batch.partition_point(|given| (given.cue.topic, given.at) <= (topic, wait.end));
    let backwards = batch[..after].iter().rev().take(LONGEST_SEARCH);
    backwards
        .take_while(|given| given.cue.topic == topic && given.at >= wait.start)
        .find(|given| given.cue.meets(&wait.cue))
}
