//! What any thread may ask about crashes at any moment, and how they interrupt its waits.

use crate::aside::{for_at_most, nap_until};
use crate::ending;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use crate::link;
use crate::process::Process;
use crate::wait::{Bed, Blocker};
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

/// How long the launcher may take to pronounce on a PE that the network has lost.
const VERDICT_DELAY: Duration = Duration::from_secs(15);

/// There is an unrepaired crash.
const CRASHED: u8 = 1;
/// Blocking calls return at once.
const BROKEN: u8 = 2;
const CATCHING_UP: u8 = 4;

/// Zero in a healthy job, so that the usual paths test one byte.
static TROUBLE: AtomicU8 = AtomicU8::new(0);
static LISTENING: AtomicBool = AtomicBool::new(false);
/// The deaths of this era for which the handler has returned.
static DEATHS: AtomicU32 = AtomicU32::new(0);
/// How often a repair has ended a time of broken waits.
static MENDS: AtomicU32 = AtomicU32::new(0);
static PES: OnceLock<Box<[Record]>> = OnceLock::new();
static BEDS: Mutex<Vec<&'static Bed>> = Mutex::new(Vec::new());

thread_local! {
    static IS_LISTENER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Record {
    fate: AtomicU8,
    /// How many had died in this era, this PE included.
    place: AtomicU32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Alive,
    /// Dead, and the handler is running.
    Reporting,
    Dead,
    /// Dead, and left out by a repair.
    Gone,
}

pub(super) fn prepare(process: &Process) {
    PES.get_or_init(|| (0..process.pes).map(|_| Record::default()).collect());
    if process.is_replacement() {
        TROUBLE.fetch_or(CATCHING_UP, SeqCst);
    }
}

fn record(pe: u32) -> Option<&'static Record> {
    PES.get()?.get(pe as usize)
}

#[inline]
pub(crate) fn fate(pe: u32) -> Fate {
    match record(pe).map_or(0, |record| record.fate.load(Acquire)) {
        0 => Fate::Alive,
        1 => Fate::Reporting,
        2 => Fate::Dead,
        _ => Fate::Gone,
    }
}

#[inline]
pub(crate) fn is_dead(pe: u32) -> bool {
    fate(pe) != Fate::Alive
}

pub(super) fn set_fate(pe: u32, fate: Fate) {
    record(pe).inspect(|record| record.fate.store(fate as u8, SeqCst));
}

/// For a PE that has died in this era: the number of deaths up to and including its own.
pub(crate) fn place_in_deaths(pe: u32) -> Option<u32> {
    let record = record(pe).filter(|_| is_dead(pe))?;
    Some(record.place.load(Relaxed))
}

#[inline]
pub(crate) fn deaths() -> u32 {
    DEATHS.load(Acquire)
}

/// Before the handler runs.
pub(super) fn note_deaths(pes: &[u32]) {
    TROUBLE.fetch_or(CRASHED, SeqCst);
    for &pe in pes {
        record(pe).inspect(|record| record.place.store(deaths() + pes.len() as u32, Relaxed));
        set_fate(pe, Fate::Reporting);
    }
}

/// After it has returned.
pub(super) fn confirm_deaths(pes: &[u32]) {
    pes.iter().for_each(|&pe| set_fate(pe, Fate::Dead));
    DEATHS.fetch_add(pes.len() as u32, SeqCst);
    wake_waiters();
}

pub(super) fn forget_deaths() {
    DEATHS.store(0, SeqCst);
    MENDS.fetch_add(is_broken().into(), SeqCst);
    TROUBLE.fetch_and(CATCHING_UP, SeqCst);
}

pub(super) fn finish_catching_up() {
    TROUBLE.fetch_and(!CATCHING_UP, SeqCst);
}

/// Says whether this PE was listening already.
pub(super) fn start_listening() -> bool {
    LISTENING.swap(true, SeqCst)
}

pub(super) fn become_listener() {
    IS_LISTENER.set(true);
}

/// Whether this is the thread that runs the crash handler.
pub(crate) fn is_listener() -> bool {
    IS_LISTENER.get()
}

/// No death counts until its handler has returned, so one that waited for that would never end.
pub(super) fn refuse_in_handler() -> Result<()> {
    match IS_LISTENER.get() {
        true => Error::argument(
            "a crash handler can't wait for other PEs: end it with shmemx_crash_handler_abort, \
             _break or _report, and make this call afterwards",
        ),
        false => Ok(()),
    }
}

#[inline(always)]
pub(crate) fn is_troubled() -> bool {
    TROUBLE.load(Relaxed) != 0
}

#[inline(always)]
pub(crate) fn is_broken() -> bool {
    TROUBLE.load(Relaxed) & BROKEN != 0
}

#[inline(always)]
pub(crate) fn is_catching_up() -> bool {
    TROUBLE.load(Relaxed) & CATCHING_UP != 0
}

/// Makes blocking calls give [`Error::Crashed`] until the next repair.
pub fn break_waits() {
    TROUBLE.fetch_or(BROKEN, SeqCst);
    wake_waiters();
}

pub(super) fn wake_waiters() {
    locked(&BEDS).iter().for_each(|bed| bed.wake_sleepers());
    link::current().inspect(|link| link.network.wake());
}

/// A thread that is asleep, and that a crash must wake.
pub(crate) struct Sleeper(&'static Bed);

impl Sleeper {
    pub fn new(bed: &'static Bed) -> Option<Self> {
        LISTENING.load(Relaxed).then(|| {
            locked(&BEDS).push(bed);
            Self(bed)
        })
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        let mut beds = locked(&BEDS);
        let position = beds.iter().position(|&bed| std::ptr::eq(bed, self.0));
        position.map(|position| beds.swap_remove(position));
    }
}

/// When a wait began. A thread that gets no CPU from a crash to the end of its repair never sees the
/// waits broken, and would go on waiting in an era that all others have left.
#[derive(Clone, Copy)]
pub(crate) struct Outset(u32);

impl Outset {
    #[inline(always)]
    pub fn now() -> Self {
        Self(MENDS.load(Relaxed))
    }

    pub fn has_missed_break(self) -> bool {
        MENDS.load(Relaxed) != self.0
    }
}

/// How a wait for `blocker` must end now, if it must.
#[cold]
pub(crate) fn interruption(blocker: &Blocker, outset: Outset) -> Option<Result<()>> {
    match *blocker {
        // An operation that was left unfinished could write to memory that the program has reused.
        Blocker::Network(_) | Blocker::Collective | Blocker::Survivors | Blocker::Launcher => None,
        Blocker::Variable(_) if is_catching_up() => Some(Ok(())),
        _ if is_broken() || outset.has_missed_break() => Some(Err(Error::Crashed.into())),
        Blocker::Member(_) | Blocker::Lock { .. } if IS_LISTENER.get() => Some(refuse_in_handler()),
        Blocker::Member(pe) | Blocker::Sender(pe, _) | Blocker::Lock { holder: Some(pe) }
            if fate(pe) == Fate::Dead =>
        {
            // The handler may have broken the waits since the look above.
            let error = if is_broken() {
                Error::Crashed
            } else {
                Error::PeerCrashed(pe)
            };
            Some(Err(error.into()))
        }
        _ => None,
    }
}

/// The network has lost `pe`. Waits until the handler has run for it, and says whether it has.
///
/// A repair may revive the PE between two looks, and then only `is_past` tells.
#[cold]
pub(crate) fn await_verdict(pe: u32, is_past: impl Fn() -> bool) -> bool {
    if crate::tags::is_logging() {
        return crate::tags::await_replacement();
    }
    if IS_LISTENER.get() || !LISTENING.load(Relaxed) {
        return is_dead(pe);
    }
    let has_time = for_at_most(VERDICT_DELAY);
    // The wait loop is no use here, since this is how it deals with the loss.
    nap_until(
        Duration::from_millis(10),
        || matches!(fate(pe), Fate::Dead | Fate::Gone) || is_past(),
        || (has_time() || is_dead(pe)) && !ending::has_begun(),
    )
}
