//! The thread that drives the engine while the program is elsewhere.
//!
//! Any PE may be the home of a tag, even one whose program never uses any. So a node's PEs are all
//! summoned to start the thread when one of them first uses tags, or hears of them from afar.

use super::{DOORS, arrivals, doors, wake_program};
use crate::ending;
use crate::error::{Error, Result};
use crate::process::Process;
use crate::runtime::Runtime;
use crate::{lifecycle, remains};
use farside_sys::threads;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// How soon a packet that found no room is tried again, if nobody says that there is some.
const RETRY: Duration = Duration::from_millis(1);

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static IS_READY: AtomicBool = AtomicBool::new(false);
static HAS_STARTED: AtomicBool = AtomicBool::new(false);
/// The door's count of rings when the thread last found nothing to do.
static ANSWERED: AtomicU32 = AtomicU32::new(0);
static MOVES: AtomicU32 = AtomicU32::new(0);

/// For the search for deadlocks: how often the thread has moved data, or `None` while it has work.
pub(crate) fn service(process: &Process) -> Option<u32> {
    let door = DOORS.get().filter(|_| process.pes > 1);
    let is_idle = door.is_none_or(|(_, door)| door.bell.rings() == ANSWERED.load(SeqCst));
    is_idle.then(|| MOVES.load(SeqCst))
}

pub(super) fn summon(process: &Process) {
    if !IS_WANTED.load(SeqCst) {
        process.node.summon();
    }
}

/// Answers the summons. The thread starts now, or as soon as the initialization allows it.
pub(crate) fn start_server() {
    IS_WANTED.store(true, SeqCst);
    if let Err(error) = start_if_due() {
        ending::fail("tagged messages", &error)
    }
}

pub(super) fn allow() -> Result<()> {
    IS_READY.store(true, SeqCst);
    start_if_due()
}

fn start_if_due() -> Result<()> {
    let is_due = IS_WANTED.load(SeqCst) && IS_READY.load(SeqCst);
    let Some(runtime) = lifecycle::created().filter(|_| is_due) else {
        return Ok(());
    };
    if runtime.process.pes == 1 || HAS_STARTED.swap(true, SeqCst) {
        return Ok(());
    }
    let serve = move || {
        let Err(error) = runtime.serve_tags();
        ending::fail("tagged messages", &error)
    };
    threads::spawn_helper("tags", serve).map_err(Error::system("start a thread"))
}

impl Runtime {
    fn serve_tags(&'static self) -> Result<std::convert::Infallible> {
        let (_, door) = doors();
        loop {
            let (rings, mut limit) = (door.bell.rings(), Duration::from_secs(3600));
            if rings != 0 || arrivals::has_any() {
                let (has_moved, is_flushed) = self.with_engine(|engine| {
                    Ok((engine.progress(None)?, engine.exchange.is_flushed()))
                })?;
                if has_moved {
                    MOVES.fetch_add(1, SeqCst);
                    wake_program();
                    continue;
                }
                limit = if is_flushed { limit } else { RETRY };
            }
            ANSWERED.store(rings, SeqCst);
            // SAFETY: the thread keeps nothing of the era outside the engine's lock.
            unsafe { remains::while_resting(|| door.bell.sleep(rings, limit)) };
        }
    }
}
