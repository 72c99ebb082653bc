//! The frames from other nodes. The network is locked while it hands them over, so they wait here.

use super::{DOORS, server};
use crate::lifecycle::locked;
use crate::process::Process;
use farside_net::Network;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(super) const HANDLER: u8 = 32;
/// So many buffers are kept for later frames.
const SPARES: usize = 16;

struct Arrivals {
    frames: VecDeque<(u32, Vec<u8>)>,
    spares: Vec<Vec<u8>>,
}

static ARRIVALS: Mutex<Arrivals> = Mutex::new(Arrivals {
    frames: VecDeque::new(),
    spares: Vec::new(),
});
static HAS_ANY: AtomicBool = AtomicBool::new(false);
/// A queued packet waits for something that only the network's progress brings.
static IS_STALLED: AtomicBool = AtomicBool::new(false);

fn ring() {
    if let Some((_, door)) = DOORS.get() {
        door.bell.ring();
    }
}

/// A frame starts with 1 if it is urgent. An empty one makes urgent those that still wait.
pub(crate) fn serve(network: &Network, process: &'static Process) {
    network.register(HANDLER, move |delivery| {
        if !delivery.payload.is_empty() {
            let mut arrivals = locked(&ARRIVALS);
            let mut frame = arrivals.spares.pop().unwrap_or_default();
            delivery.payload.clone_into(&mut frame);
            arrivals.frames.push_back((delivery.source as u32, frame));
            HAS_ANY.store(true, Release);
        }
        if delivery.payload.first().map_or(has_any(), |&it| it == 1) {
            server::summon(process);
            ring();
        }
    });
}

/// For the network, whenever it has news.
pub(crate) fn on_activity() {
    if IS_STALLED.load(Relaxed) && IS_STALLED.swap(false, Relaxed) {
        ring();
    }
}

/// Has the library's thread woken by the network's next news.
pub(super) fn await_activity() {
    IS_STALLED.store(true, Relaxed);
}

#[inline]
pub(super) fn has_any() -> bool {
    HAS_ANY.load(Acquire)
}

/// Puts the next frame in place of the one in `frame`, and gives its sender.
#[inline]
pub(super) fn next(frame: &mut Vec<u8>) -> Option<u32> {
    let mut arrivals = has_any().then(|| locked(&ARRIVALS))?;
    let (pe, next) = arrivals.frames.pop_front()?;
    HAS_ANY.store(!arrivals.frames.is_empty(), Release);
    let spare = std::mem::replace(frame, next);
    if arrivals.spares.len() < SPARES {
        arrivals.spares.push(spare);
    }
    Some(pe)
}
