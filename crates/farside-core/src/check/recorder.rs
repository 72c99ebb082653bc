//! The PE's one stream of records. It stays locked from the drawing of a ticket to the record that
//! holds it, so no record can come between that depends on a later ticket.

use super::buffers::Buffers;
use super::{addresses, tickets, timeline};
use crate::active;
use crate::error::{Error, Result};
use crate::handles::Handle;
use crate::lifecycle::locked;
use crate::observe::Site;
use crate::runtime::Runtime;
use farside_proto::check::{self, Action, Extent, Gate, Record, Ticket};
use farside_sys::records::Writer;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_OPEN: AtomicBool = AtomicBool::new(false);
static RECORDER: Mutex<Option<Recorder>> = Mutex::new(None);

thread_local! {
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Recorder {
    pub runtime: &'static Runtime,
    pub buffers: Buffers,
    /// By site, the variables of its last wait or test since the last collective.
    pub watched: BTreeMap<u32, Extent>,
    writer: Writer,
    encoded: Vec<u8>,
    /// By number.
    told_sites: Vec<bool>,
    /// The timeline that has done nothing since it last released to messages.
    idle_sender: Option<u32>,
    has_stopped: bool,
}

pub(super) fn open(runtime: &'static Runtime) -> Result<()> {
    let writer = Writer::open(&runtime.process.node, runtime.process.index);
    *locked(&RECORDER) = Some(Recorder {
        runtime,
        buffers: Buffers::default(),
        watched: BTreeMap::new(),
        writer: writer.map_err(Error::system("open the checker's records"))?,
        encoded: Vec::new(),
        told_sites: Vec::new(),
        idle_sender: None,
        has_stopped: false,
    });
    IS_OPEN.store(true, Relaxed);
    Ok(())
}

#[inline(always)]
pub(super) fn is_open() -> bool {
    IS_OPEN.load(Relaxed) && !crate::fork::is_child()
}

/// Whether this thread is recording already, and has been interrupted by a signal's handler.
pub(super) fn is_busy() -> bool {
    IS_BUSY.get()
}

/// Runs `body`, unless checking has stopped.
pub(super) fn record(body: impl FnOnce(&mut Recorder)) {
    if !is_open() || IS_BUSY.replace(true) {
        return;
    }
    if let Some(recorder) = &mut *locked(&RECORDER) {
        if has_seen_crash(recorder.runtime) {
            recorder.stop(CRASH);
        }
        if !recorder.has_stopped {
            // A ticket may be waited for, and a handler that ran meanwhile could record nothing.
            active::hold_handlers();
            body(recorder);
            active::release_handlers();
        }
    }
    IS_BUSY.set(false);
}

const CRASH: &str = "a PE crashed, and what follows a crash is not checked";

fn has_seen_crash(runtime: &Runtime) -> bool {
    crate::recovery::is_troubled() || runtime.era() > 0 || runtime.process.is_replacement()
}

/// Checks no more of this PE, if it was being checked, and has the user told why.
pub(crate) fn stop(reason: &str) {
    record(|recorder| recorder.stop(reason));
}

impl Recorder {
    fn write(&mut self, record: &Record) {
        self.encoded.clear();
        let encoded = postcard::to_extend(record, std::mem::take(&mut self.encoded));
        self.encoded = encoded.expect("a vector has room for any record");
        if !self.has_stopped {
            self.writer.write(&self.encoded);
        }
    }

    fn stop(&mut self, reason: &str) {
        if !self.has_stopped {
            self.write(&Record::Stop(reason.into()));
            self.has_stopped = true;
        }
    }

    pub fn begin(&mut self, is_instrumented: bool) {
        if self.runtime.identity() == 0 {
            for (addresses, name) in farside_sys::symbols::variables() {
                if let Some(start) = addresses::symmetric(self.runtime, addresses.start) {
                    let len = addresses.len() as u64;
                    self.write(&Record::Variable { start, len, name });
                }
            }
        }
        self.write(&Record::Begin { is_instrumented });
    }

    pub fn step(&mut self, site: &Site, action: Action) {
        self.step_of(timeline(), Some(site), action);
    }

    pub fn step_of(&mut self, timeline: u32, site: Option<&Site>, action: Action) {
        let site = site.map_or(u32::MAX, |site| self.tell(site));
        self.idle_sender = None;
        self.write(&Record::Step {
            timeline,
            site,
            action,
        });
    }

    fn tell(&mut self, site: &Site) -> u32 {
        let (number, index) = (site.number, site.number as usize);
        self.told_sites
            .resize(self.told_sites.len().max(index + 1), false);
        if !std::mem::replace(&mut self.told_sites[index], true) {
            let site = check::Site {
                routine: site.routine.into(),
                line: site.line.clone().map(|line| (line.file, line.number)),
            };
            self.write(&Record::Site { number, site });
        }
        number
    }

    /// If that fails, the job is ending or has lost a PE, and the program's own call will say so.
    pub fn ticket(&mut self, pe: u32) -> Ticket {
        let number = tickets::draw(self.runtime, pe).unwrap_or_else(|_| {
            self.stop(CRASH);
            0
        });
        Ticket { pe, number }
    }

    pub fn quiet(&mut self, site: &Site, context: Option<Handle>, pes: Option<&[u32]>) {
        for (number, extent) in self.buffers.complete(context, pes) {
            self.step(
                site,
                Action::Changed {
                    site: number,
                    extent,
                },
            );
        }
        let (context, pes) = (context.map(|it| it as u64), pes.map(Vec::from));
        self.step(site, Action::Quiet { context, pes });
    }

    pub fn pass_lock(
        &mut self,
        site: &Site,
        lock: usize,
        pass: fn(Gate, Option<Ticket>) -> Action,
    ) {
        if let Some(lock) = addresses::symmetric(self.runtime, lock) {
            let ticket = self.ticket((lock / 8 % u64::from(self.runtime.process.pes)) as u32);
            self.step(site, pass(Gate::Lock(lock), Some(ticket)));
        }
    }

    /// Messages are not matched with their receivers, so each counts as reaching all of them.
    pub fn release_to_messages(&mut self) {
        if self.idle_sender != Some(timeline()) {
            let ticket = self.ticket(0);
            let release = Action::Release(Gate::Messages, Some(ticket));
            self.step_of(timeline(), None, release);
            self.idle_sender = Some(timeline());
        }
    }

    pub fn acquire_from_messages(&mut self) {
        let (ticket, idle_sender) = (self.ticket(0), self.idle_sender);
        let acquire = Action::Acquire(Gate::Messages, Some(ticket));
        self.step_of(timeline(), None, acquire);
        self.idle_sender = idle_sender;
    }
}
