//! The library's own active messages: asking a PE how it is doing, and ending the job.
//!
//! They are sent from inside the wait loop or on the way out, so they never wait for room. The
//! sender repeats them instead.

use super::Link;
use crate::lifecycle::locked;
use crate::process::Process;
use crate::stall::Reading;
use crate::wait::Waiter;
use bytemuck::{Pod, Zeroable};
use farside_net::{Delivery, Interrupted, Network, Wait};
use farside_sys::board::{Cause, Ending};
use farside_sys::roster::Cluster;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

const QUESTION: u8 = 0;
const REPORT: u8 = 1;
const END: u8 = 2;
pub(crate) const VOTE: u8 = 3;

/// Keeps a report within the shortest limit on an active message.
const TESTIMONY_BYTES: usize = 344;

/// What a PE said of its node and itself, in answer to the question with this serial number.
#[derive(Clone)]
pub(crate) struct Report {
    pub serial: u64,
    pub reading: Reading,
    pub testimony: Option<String>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Question {
    serial: u64,
    probe: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ReportHead {
    serial: u64,
    reading: Reading,
}

/// The prober's questions to the other nodes.
#[derive(Default)]
pub(super) struct Canvass {
    /// The first living PE of each.
    speakers: Vec<u32>,
    /// How many of them have been asked the open question.
    asked: usize,
    is_closed: bool,
}

impl Canvass {
    pub fn new(cluster: &Cluster) -> Self {
        let mut seen = vec![false; cluster.names.len()];
        seen[cluster.this_node as usize] = true;
        let firsts = (0..)
            .zip(&cluster.node_of)
            .filter(|&(pe, _)| !crate::recovery::is_dead(pe))
            .filter(|&(_, &node)| !std::mem::replace(&mut seen[node as usize], true));
        Self {
            speakers: firsts.map(|(pe, _)| pe).collect(),
            ..Self::default()
        }
    }
}

/// Numbers the open question, through all initializations.
static SERIAL: AtomicU64 = AtomicU64::new(1);

/// Each PE's latest report.
static REPORTS: Mutex<BTreeMap<u32, Report>> = Mutex::new(BTreeMap::new());

pub(super) fn serve(network: &Network, process: &'static Process) {
    network.register(QUESTION, move |delivery| {
        if let Ok(Question { serial, probe }) = bytemuck::try_pod_read_unaligned(delivery.payload) {
            process.header().probe.fetch_max(probe, SeqCst);
            report(delivery, process, serial);
        }
    });
    network.register(END, move |delivery| {
        if let [cause, status] = *delivery.payload {
            let cause = if cause == Cause::GlobalExit as u8 {
                Cause::GlobalExit
            } else {
                Cause::Mistake
            };
            // The reply tells the sender that it may exit.
            report(delivery, process, u64::MAX);
            if process.node.claim_ending(Ending {
                cause,
                pe: delivery.source as u32,
                status,
            }) {
                process.header().explained.store(true, SeqCst);
                process.node.ring();
            }
        }
    });
    network.register(REPORT, |delivery| {
        if let Some((head, text)) = delivery.payload.split_at_checked(size_of::<ReportHead>()) {
            let ReportHead { serial, reading } = bytemuck::pod_read_unaligned(head);
            let testimony = (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned());
            locked(&REPORTS).insert(
                delivery.source as u32,
                Report {
                    serial,
                    reading,
                    testimony,
                },
            );
        }
    });
}

fn report(delivery: &mut Delivery, process: &Process, serial: u64) {
    let head = ReportHead {
        serial,
        reading: Reading::of(process.node.seats()),
    };
    let text = process.seat().testimony().unwrap_or_default();
    let text = &text.as_bytes()[..text.len().min(TESTIMONY_BYTES)];
    // A first reply of this size can't be refused.
    let _ = delivery.reply(REPORT, &[bytemuck::bytes_of(&head), text].concat());
}

/// Gives up instead of waiting for room.
pub(crate) struct Impatient;

impl Wait for Impatient {
    fn wait(&self, _: usize, _: &mut dyn FnMut() -> bool) -> Result<(), Interrupted> {
        Err(Interrupted)
    }
}

impl Link {
    /// Asks `pe` for a report, and posts `probe` on its node unless that has a later one. Returns
    /// whether the question left.
    pub fn ask(&self, pe: u32, serial: u64, probe: u64) -> bool {
        self.notify(
            pe,
            QUESTION,
            bytemuck::bytes_of(&Question { serial, probe }),
        )
    }

    /// Asks every other node for a reading, and gives them once all have come.
    pub fn read_other_nodes(&self, probe: u64) -> Option<Vec<Reading>> {
        let mut canvass = Some(locked(&self.canvass)).filter(|canvass| !canvass.is_closed)?;
        while canvass
            .speakers
            .get(canvass.asked)
            .is_some_and(|&pe| self.ask(pe, SERIAL.load(SeqCst), probe))
        {
            canvass.asked += 1;
        }
        let readings = canvass
            .speakers
            .iter()
            .map(|&pe| self.answer_of(pe))
            .collect::<Option<_>>()?;
        canvass.asked = 0;
        SERIAL.fetch_add(1, SeqCst);
        Some(readings)
    }

    /// After a death, which may have been of a PE that was asked.
    pub(super) fn restart_canvass(&self) {
        let mut canvass = locked(&self.canvass);
        *canvass = Canvass {
            is_closed: canvass.is_closed,
            ..Canvass::new(self.cluster)
        };
    }

    /// Asks no more, and waits for the open answers. A PE that closed while a first message was on its
    /// way would never say goodbye to the sender.
    pub fn close_canvass(&self, waiter: &Waiter) -> crate::Result<()> {
        let mut canvass = locked(&self.canvass);
        canvass.is_closed = true;
        let asked = canvass.speakers[..canvass.asked].to_vec();
        drop(canvass);
        for pe in asked {
            self.call(waiter, |_, wait| {
                Ok(wait.wait(pe as usize, &mut || self.answer_of(pe).is_some())?)
            })?;
        }
        SERIAL.fetch_add(1, SeqCst);
        Ok(())
    }

    fn answer_of(&self, pe: u32) -> Option<Reading> {
        Some(
            self.report_of(pe)
                .filter(|report| report.serial == SERIAL.load(SeqCst))?
                .reading,
        )
    }

    pub fn report_of(&self, pe: u32) -> Option<Report> {
        locked(&REPORTS).get(&pe).cloned()
    }

    /// Tells every other node of the ending. Returns a test for whether all that can have heard.
    pub fn spread(&self, ending: Ending) -> impl Fn() -> bool {
        let message = [ending.cause as u8, ending.status];
        let firsts = Canvass::new(self.cluster).speakers;
        let (untold, unanswered) = (RefCell::new(firsts), RefCell::new(Vec::new()));
        let is_over = move || {
            let (mut untold, mut unanswered) = (untold.borrow_mut(), unanswered.borrow_mut());
            // A peer that has no room for it yet is tried again, and one that has failed is not.
            untold.retain(|&pe| {
                let sent = (self.network).send_active(pe as usize, END, &message, &Impatient);
                unanswered.extend(sent.is_ok().then_some(pe));
                sent == Err(farside_net::Error::Interrupted)
            });
            self.network.progress();
            unanswered.retain(|&pe| (self.report_of(pe)).is_none_or(|it| it.serial != u64::MAX));
            untold.is_empty() && unanswered.is_empty()
        };
        is_over();
        is_over
    }

    fn notify(&self, pe: u32, handler: u8, payload: &[u8]) -> bool {
        let sent = self
            .network
            .send_active(pe as usize, handler, payload, &Impatient);
        self.network.flush();
        sent.is_ok()
    }
}
