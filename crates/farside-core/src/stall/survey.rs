//! The prober's side of the search for deadlocks.

use super::{Outlook, REVIEW_INTERVAL};
use crate::process::Process;
use crate::{link, recovery};
use bytemuck::{Pod, Zeroable};

use farside_sys::board::Seat;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// A survey costs a message to every other node, so large jobs take them less often.
const PAUSE_PER_NODE: Duration = Duration::from_micros(200);

/// The dead take their counts with them, so until the repair only time shows that nothing is in flight.
const LONGEST_FLIGHT: Duration = Duration::from_secs(10);

/// One look at all the PEs of a node. Every count only grows, so a sum is unchanged only if each
/// of its terms is.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Reading {
    /// The oldest and most hopeful answer.
    answered: u64,
    /// The PEs that are neither stalled nor gone.
    running: u64,
    exited: u64,
    stalls: u64,
    /// Operations sent, handled and pending.
    traffic: [u64; 3],
}

fn is_gone(seat: &Seat) -> bool {
    seat.exit_status().is_some() || recovery::is_dead(seat.pe.load(SeqCst))
}

impl Reading {
    pub fn of(seats: &[Seat]) -> Self {
        let mut reading = Self {
            answered: u64::MAX,
            ..Self::zeroed()
        };
        for seat in seats {
            if is_gone(seat) {
                reading.exited += 1;
                continue;
            }
            // The rest is read after the answer, so that it covers the answer if it is unchanged.
            reading.answered = reading.answered.min(seat.answered.load(SeqCst));
            let stall = seat.stall.load(SeqCst);
            reading.running += !stall & 1;
            reading.stalls += stall;
            for (sum, count) in reading.traffic.iter_mut().zip(&seat.traffic) {
                *sum += count.load(SeqCst);
            }
        }
        reading
    }

    fn state(&self) -> Self {
        Self {
            answered: 0,
            ..*self
        }
    }
}

#[derive(Default)]
pub(super) struct Survey {
    last_step: Option<Instant>,
    /// Every node's state when the open probe was posted.
    snapshot: Option<Vec<Reading>>,
    /// Whether the last probe found everyone stuck, with no change since.
    was_stuck: bool,
}

impl Survey {
    /// Does nothing unless this is the first live PE. Returns the job's outlook when it knows.
    pub fn step(&mut self, process: &Process, probe: u64, waited: Duration) -> Option<Outlook> {
        let link = link::current();
        let nodes = link.map_or(1, |link| link.cluster.names.len());
        let pause = REVIEW_INTERVAL.max(PAUSE_PER_NODE * nodes as u32);
        let seats = process.node.seats();
        let prober = seats.iter().find(|seat| !is_gone(seat))?.pe.load(SeqCst);
        if prober != process.pe
            || (link.is_some() && !(0..prober).all(recovery::is_dead))
            || self.last_step.is_some_and(|then| then.elapsed() < pause)
        {
            return None;
        }
        self.last_step = Some(Instant::now());
        let mut readings = vec![Reading::of(seats)];
        if let Some(link) = link.filter(|_| readings[0].running == 0) {
            readings.extend(link.read_other_nodes(probe)?);
        }
        self.judge(process, &readings, probe, waited)
    }

    fn judge(
        &mut self,
        process: &Process,
        readings: &[Reading],
        probe: u64,
        waited: Duration,
    ) -> Option<Outlook> {
        let sum = |field: fn(&Reading) -> u64| readings.iter().map(field).sum::<u64>();
        let at_rest = readings
            .iter()
            .all(|reading| reading.running == 0 && reading.traffic[2] == 0)
            && (sum(|reading| reading.traffic[0]) == sum(|reading| reading.traffic[1])
                || (recovery::is_troubled() || crate::tags::has_seen_death())
                    && waited >= LONGEST_FLIGHT);
        let states = at_rest.then(|| readings.iter().map(Reading::state).collect());

        let mut outlook = None;
        if at_rest && states == self.snapshot {
            let answers = readings
                .iter()
                .filter(|reading| reading.answered != u64::MAX)
                .map(|reading| reading.answered);
            let worst = answers
                .map(|answer| (answer >> 2 == probe).then_some(answer & 3))
                .min()??;
            outlook = [Outlook::Active, Outlook::Idle, Outlook::Stuck]
                .get(worst as usize)
                .copied();
        }
        // Parked threads are judged between two probes, so the verdict needs two in a row.
        let confirmed = std::mem::replace(&mut self.was_stuck, outlook == Some(Outlook::Stuck));
        if at_rest {
            process.header().probe.fetch_add(1, SeqCst);
        }
        self.snapshot = states;
        outlook.filter(|&outlook| outlook != Outlook::Stuck || confirmed)
    }
}
