//! The PE's side of `oshrun --profile`. It times each call, and the launcher does the sums.

mod log;
mod reading;
mod teams;

use crate::aside;
use crate::error::{Error, Result};
use crate::fork;
use crate::lifecycle::locked;
use crate::observe::{self, Event, Perform, Site, Tool};
use crate::runtime::Runtime;
use crate::wait::Condition;
use farside_proto::profile::{Call, Kind, Record, Route, Work};
use farside_sys::process;
use farside_sys::records::Writer;
use log::Log;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

/// How often a long wait is reported before it ends, in case it never does.
const REMINDER: u64 = 100_000_000;

static PROFILER: OnceLock<Profiler> = OnceLock::new();
static THREADS: AtomicU32 = AtomicU32::new(0);

struct Profiler {
    /// One moment on both clocks. Nodes can compare the system's, but it may jump.
    origin: (Instant, u64),
    is_on: AtomicBool,
    log: Mutex<Log>,
}

/// The call that a thread is in.
#[derive(Clone, Copy)]
struct Current {
    site: &'static Site,
    kind: Kind,
    start: u64,
    reported: u64,
}

thread_local! {
    static THREAD: u32 = THREADS.fetch_add(1, Relaxed);
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
}

pub(crate) fn start(runtime: &'static Runtime) -> Result<&'static dyn Tool> {
    let process = runtime.process;
    let writer = Writer::open(&process.node, process.index);
    let writer = writer.map_err(Error::system("map the profiler's ring"))?;
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let at = since_epoch.as_nanos() as u64;
    let profiler = PROFILER.get_or_init(|| Profiler {
        origin: (Instant::now(), at),
        is_on: true.into(),
        log: Mutex::new(Log::new(writer, process.pes)),
    });
    locked(&profiler.log).write(&Record::Born { at });
    process::at_exit(at_exit);
    Ok(profiler)
}

/// `shmem_pcontrol`: a level above 0 turns profiling on, and any other turns it off. Both flush.
pub fn control(level: i32) {
    if let Some(profiler) = PROFILER.get().filter(|_| !fork::is_child()) {
        // A handler of messages or of signals may have interrupted a call.
        if let Some(mut log) = profiler.log_soon() {
            log.flush();
            let (at, is_on) = (profiler.now(), level > 0);
            if profiler.is_on.swap(is_on, Relaxed) != is_on {
                log.write(&Record::Switched { at, is_on });
            }
        }
    }
}

/// For the wait loop, each time that it is about to sleep under a tool.
#[cold]
pub(crate) fn note_wait(condition: &dyn Condition) {
    let Some((profiler, mut current)) = PROFILER.get().zip(CURRENT.get()) else {
        return;
    };
    let now = profiler.now();
    if now - current.reported >= REMINDER {
        current.reported = now;
        CURRENT.set(Some(current));
        let (call, awaited) = (current.until(now), condition.awaited());
        locked(&profiler.log).underway(current.site, call, awaited);
    }
}

extern "C" fn at_exit(_: c_int, _: *mut c_void) {
    if let Some(profiler) = PROFILER.get().filter(|_| !fork::is_child())
        && let Some(mut log) = profiler.log_soon()
    {
        log.stop_merging();
        let (at, is_on) = (profiler.now(), false);
        log.write(&Record::Switched { at, is_on });
    }
}

impl Current {
    fn until(self, end: u64) -> Call {
        let busy = end - self.start;
        Call {
            thread: THREAD.with(|number| *number),
            work: Work {
                site: self.site.number,
                kind: self.kind,
                calls: 1,
                start: self.start,
                span: busy,
                busy,
                route: Route::Nowhere,
                messages: 0,
                bytes: 0,
            },
            awaits: None,
            gives: [None; 2],
        }
    }
}

impl Profiler {
    fn now(&self) -> u64 {
        self.origin.1 + self.origin.0.elapsed().as_nanos() as u64
    }

    /// The log, unless its holder has been halted or interrupted, and so will never let go.
    fn log_soon(&self) -> Option<std::sync::MutexGuard<'_, Log>> {
        let mut log = None;
        let is_taken = || {
            log = self.log.try_lock().ok();
            log.is_some()
        };
        let has_time = aside::for_at_most(Duration::from_millis(300));
        aside::nap_until(Duration::from_micros(100), is_taken, has_time);
        log
    }
}

impl Tool for Profiler {
    fn around(
        &self,
        runtime: &'static Runtime,
        observe::Call { site, .. }: observe::Call,
        event: &Event,
        perform: Perform,
    ) -> Result<()> {
        // Members count their meetings alike only if they also do so while profiling is off.
        let meeting = match event {
            Event::Collective(gathering, _) if !runtime.is_catching_up() => Some(
                locked(&self.log)
                    .teams
                    .next_meeting(runtime.era(), gathering),
            ),
            _ => None,
        };
        if !self.is_on.load(Relaxed) {
            return perform().map(drop);
        }
        let start = self.now();
        let current = Current {
            site,
            kind: reading::kind(event),
            start,
            reported: start,
        };
        CURRENT.set(Some(current));
        let outcome = perform();
        let mut call = current.until(self.now());
        CURRENT.set(None);

        let mut log = locked(&self.log);
        log.introduce(site);
        // A call that has failed or was skipped has taken time, but moved nothing.
        let result = outcome.as_ref().ok().filter(|_| !runtime.is_catching_up());
        if result.is_some() {
            reading::add_traffic(&mut call.work, event, runtime.process.pe, &mut log);
        }
        log.add(call, |call| {
            if let Some(&result) = result {
                reading::add_cues(call, event, runtime, meeting, result);
            }
        });
        if reading::may_be_last(event) {
            log.flush();
        }
        outcome.map(drop)
    }
}
