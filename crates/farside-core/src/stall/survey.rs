//! The prober's side of the search for deadlocks.

use super::{Outlook, REVIEW_INTERVAL};
use crate::link::{self, Link};
use crate::process::Process;
use bytemuck::{Pod, Zeroable};
use farside_net::Counters;
use farside_sys::board::Seat;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// Across nodes a survey costs a message to every PE, so large jobs take them less often.
const PAUSE_PER_PE: Duration = Duration::from_micros(200);

/// One look at a PE.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Reading {
    answered: u64,
    stall: u64,
    sent: u64,
    handled: u64,
    pending: u64,
}

const EXITED: u64 = u64::MAX;

impl Reading {
    pub fn of(seat: &Seat) -> Self {
        // The stall is read after the answer, so that an unchanged one covers it.
        let answered = seat.answered.load(SeqCst);
        let stall = if seat.exit_status().is_some() {
            EXITED
        } else {
            seat.stall.load(SeqCst)
        };
        Self {
            answered,
            stall,
            ..Self::zeroed()
        }
    }

    pub fn with_traffic(self, counters: Counters) -> Self {
        Self {
            sent: counters.sent,
            handled: counters.handled,
            pending: counters.pending,
            ..self
        }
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
    /// Numbers the questions to PEs on other nodes.
    serial: u64,
    /// The PEs that have been asked the open question.
    asked: u32,
    /// Every PE's state when the open probe was posted.
    snapshot: Option<Vec<Reading>>,
    /// Whether the last probe found everyone stuck, with no change since.
    was_stuck: bool,
}

impl Survey {
    /// Does nothing unless this is the first live PE. Returns the job's outlook when it knows.
    pub fn step(&mut self, process: &Process, probe: u64) -> Option<Outlook> {
        let link = link::current();
        let pause = REVIEW_INTERVAL.max(if link.is_some() {
            PAUSE_PER_PE * process.pes
        } else {
            Duration::ZERO
        });
        let seats = process.node.seats();
        let prober = seats
            .iter()
            .find(|seat| seat.exit_status().is_none())?
            .pe
            .load(SeqCst);
        if prober != process.pe
            || (link.is_some() && prober != 0)
            || self.last_step.is_some_and(|then| then.elapsed() < pause)
        {
            return None;
        }
        self.last_step = Some(Instant::now());
        let readings = match link {
            Some(link) => self.read_afar(link, process, probe)?,
            None => seats.iter().map(Reading::of).collect(),
        };
        self.judge(process, &readings, probe)
    }

    /// Asks every PE for a reading, once this node is stalled, and gives them when all have come.
    fn read_afar(&mut self, link: &Link, process: &Process, probe: u64) -> Option<Vec<Reading>> {
        if self.asked == 0 {
            if process
                .node
                .seats()
                .iter()
                .any(|seat| Reading::of(seat).stall & 1 == 0)
            {
                return None;
            }
            self.serial += 1;
        }
        while self.asked < process.pes && link.ask(self.asked, self.serial, probe) {
            self.asked += 1;
        }
        let reading = |pe| {
            Some(
                link.report_of(pe)
                    .filter(|report| report.serial == self.serial)?
                    .reading,
            )
        };
        let readings = (0..process.pes).map(reading).collect::<Option<_>>()?;
        self.asked = 0;
        Some(readings)
    }

    fn judge(&mut self, process: &Process, readings: &[Reading], probe: u64) -> Option<Outlook> {
        let sum = |field: fn(&Reading) -> u64| readings.iter().map(field).sum::<u64>();
        let at_rest = readings
            .iter()
            .all(|reading| reading.stall & 1 == 1 && reading.pending == 0)
            && sum(|reading| reading.sent) == sum(|reading| reading.handled);
        let states = at_rest.then(|| readings.iter().map(Reading::state).collect());

        let mut outlook = None;
        if at_rest && states == self.snapshot {
            let answers = readings
                .iter()
                .filter(|reading| reading.stall != EXITED)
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
