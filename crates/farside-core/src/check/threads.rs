//! Synchronization among the threads of a PE, learnt by redirecting the program's calls to the
//! stand-ins in `farside-capi/c/check`.
//!
//! A thread gets a timeline of its own only if the code that starts it probably synchronizes in
//! ways that can be seen. Any other stays on its creator's: that can hide a race, but not invent one.

mod barriers;
mod redirect;

use crate::check::{self, plain};
use farside_sys::process::keeping_errno;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

pub use redirect::{ListStandIns, offer_stand_ins};

/// What the stand-ins report to. Its C twin is in `entry.h`.
#[repr(C)]
pub struct Events {
    released: extern "C" fn(usize),
    acquired: extern "C" fn(usize),
    expected: extern "C" fn(usize, bool) -> Option<Box<Birth>>,
    began: extern "C" fn(Box<Birth>),
    abandoned: extern "C" fn(Box<Birth>),
    ended: extern "C" fn(usize),
    arriving: extern "C" fn(usize, u32) -> u64,
    leaving: extern "C" fn(usize, u64),
    forking: extern "C" fn() -> bool,
    switched: extern "C" fn(),
}

static EVENTS: Events = Events {
    released,
    acquired,
    expected,
    began,
    abandoned,
    ended,
    arriving: barriers::arriving,
    leaving: barriers::leaving,
    forking,
    switched,
};

/// A timeline other than the main one. It ends with the last of its threads.
struct Timeline(u32);

/// A thread's hold on a timeline, or on the main one. Rust never drops it, since its destructors
/// run before the program's last ones.
struct Held(Cell<ManuallyDrop<Option<Arc<Timeline>>>>);

impl Held {
    const fn new() -> Self {
        Self(Cell::new(ManuallyDrop::new(None)))
    }

    fn replace(&self, timeline: Option<Arc<Timeline>>) -> Option<Arc<Timeline>> {
        ManuallyDrop::into_inner(self.0.replace(ManuallyDrop::new(timeline)))
    }
}

/// What a new thread learns from its creator.
enum Birth {
    Followed,
    Sharing(Option<Arc<Timeline>>),
}

/// Until then nothing needs ordering, and the first such thread's birth covers all that was.
static HAS_TIMELINES: AtomicBool = AtomicBool::new(false);
/// Where the threads of the library's own Rust start, if its calls are redirected with the
/// executable's.
static OWN_START: AtomicUsize = AtomicUsize::new(0);
/// How often the objects with each hash have been released.
static RELEASES: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

thread_local! {
    static TIMELINE: Held = const { Held::new() };
    /// An OpenMP worker's own timeline between regions, and the one it was born on during them.
    static OTHER_TIMELINE: Held = const { Held::new() };
    static IS_IN_REGION: Cell<bool> = const { Cell::new(false) };
    /// Set during a report, against signal handlers and allocators, and once the timeline has ended.
    static IS_DEAF: Cell<bool> = const { Cell::new(false) };
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
    /// Objects that this thread has acquired, each with its count of releases at the time.
    static ACQUIRED: [Cell<(usize, u64)>; 16] = const { [const { Cell::new((0, 0)) }; _] };
}

pub(super) fn start() {
    if redirect::start(&EVENTS) {
        IS_PROBING.set(true);
        let _ = farside_sys::threads::spawn_helper("probe", || ());
        IS_PROBING.set(false);
    }
}

fn report(body: impl FnOnce()) {
    if HAS_TIMELINES.load(SeqCst) && check::is_on() && !IS_DEAF.replace(true) {
        keeping_errno(body);
        IS_DEAF.set(false);
    }
}

fn hash(object: usize) -> usize {
    object.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - RELEASES.len().ilog2())
}

pub(super) extern "C" fn released(object: usize) {
    report(|| {
        check::released(object);
        RELEASES[hash(object)].fetch_add(1, SeqCst);
    });
}

/// Says nothing unless there may be news, so that a thread that spins floods nobody.
pub(super) extern "C" fn acquired(object: usize) {
    report(|| {
        let now = (object, RELEASES[hash(object)].load(SeqCst));
        let before = ACQUIRED.with(|known| known[hash(object) % known.len()].replace(now));
        if now.1 != 0 && now != before {
            check::acquired(object);
        }
    });
}

fn swap_timeline(timeline: Option<Arc<Timeline>>) -> Option<Arc<Timeline>> {
    TIMELINE.with(|held| held.replace(timeline))
}

fn fresh_timeline() -> Option<Arc<Timeline>> {
    Some(Arc::new(Timeline(check::fresh_timeline())))
}

/// Moves this thread to `timeline`, and gives the one that it has left.
fn move_to(timeline: Option<Arc<Timeline>>) -> Option<Arc<Timeline>> {
    let number = timeline.as_ref().map_or(0, |timeline| timeline.0);
    plain::move_to(number);
    check::adopt_timeline(number);
    ACQUIRED.with(|known| known.iter().for_each(|object| object.set((0, 0))));
    swap_timeline(timeline)
}

/// The caller is about to start a thread at `routine`. `None` leaves that thread alone.
extern "C" fn expected(routine: usize, is_followed: bool) -> Option<Box<Birth>> {
    if IS_PROBING.get() {
        OWN_START.store(routine, Relaxed);
    }
    if routine == OWN_START.load(Relaxed) || !check::is_on() {
        return None;
    }
    if !is_followed {
        let timeline = swap_timeline(None);
        swap_timeline(timeline.clone());
        return Some(Box::new(Birth::Sharing(timeline)));
    }
    keeping_errno(redirect::catch_up);
    HAS_TIMELINES.store(true, SeqCst);
    let birth = Box::new(Birth::Followed);
    released((&raw const *birth).addr());
    Some(birth)
}

extern "C" fn began(birth: Box<Birth>) {
    move_to(match &*birth {
        Birth::Followed => fresh_timeline(),
        Birth::Sharing(timeline) => timeline.clone(),
    });
    if let Birth::Followed = *birth {
        acquired((&raw const *birth).addr());
    }
}

extern "C" fn abandoned(_: Box<Birth>) {}

/// Whoever joins the thread acquires its identifier.
extern "C" fn ended(thread: usize) {
    released(thread);
    for held in [&TIMELINE, &OTHER_TIMELINE] {
        let timeline = held.with(|held| held.replace(None));
        if let Some(Timeline(number)) = timeline.and_then(Arc::into_inner) {
            check::adopt_timeline(number);
            report(check::end_timeline);
        }
    }
    IS_DEAF.set(true);
}

/// The caller is about to begin an OpenMP region. Says whether its workers are to be followed.
extern "C" fn forking() -> bool {
    if !check::is_on() {
        return false;
    }
    keeping_errno(redirect::catch_up);
    let is_followed = redirect::follows_openmp();
    HAS_TIMELINES.fetch_or(is_followed, SeqCst);
    is_followed
}

/// An OpenMP worker enters or leaves a followed region. It has its own timeline only inside, since
/// it may also serve regions that begin unseen.
extern "C" fn switched() {
    let enters = !IS_IN_REGION.replace(!IS_IN_REGION.get());
    OTHER_TIMELINE.with(|other| {
        let next = other.replace(None);
        let next = next.or_else(|| enters.then(fresh_timeline)?);
        other.replace(move_to(next));
    });
}
