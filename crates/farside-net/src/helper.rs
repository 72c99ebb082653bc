//! The progress thread, which attends to the network whenever the program does not.
//!
//! It usually shares the program's core, so it must not wake for packets that the program is
//! about to handle. While the program polls, it only looks at two counters on each tick.

use crate::network::Shared;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

pub(crate) fn run(shared: &Shared) {
    let options = shared.lock().options.clone();
    let (tick, beat) = (options.tick, options.beat());
    let (mut next_tick, mut next_beat) = (Instant::now() + tick, Instant::now() + beat);
    let (mut polls, mut flushes) = (0, 0);
    let mut program_is_away = false;
    while !shared.stop.load(Acquire) {
        let now = Instant::now();
        let asleep = shared.sleepers.load(Relaxed) > 0;
        let polled = shared.polls.load(Relaxed) != polls;
        program_is_away &= !polled && !asleep;
        if now >= next_tick {
            next_tick = now + tick;
            program_is_away = !polled && !asleep;
            polls = shared.polls.load(Relaxed);
            let before = std::mem::replace(&mut flushes, shared.flushes.load(Relaxed));
            if flushes == before {
                send_aged_packs(shared);
            }
        }
        if now >= next_beat {
            next_beat = now + beat;
            let mut engine = shared.lock();
            engine.poll();
            engine.beat();
        }
        let (until_tick, until_beat) = (next_tick - now, next_beat - now);
        if program_is_away || asleep && !polled {
            if stand_in(shared, program_is_away, until_tick, until_beat) {
                // The pack that ended a long sleep gets a whole tick to fill.
                next_tick = Instant::now() + tick;
            }
        } else if shared.helper_bell.sleep(None, until_tick) {
            shared.helper_bell.silence();
        }
    }
}

fn send_aged_packs(shared: &Shared) {
    let mut engine = shared.lock();
    engine.hold_packs &= !engine.send_all_requests();
    if engine.needs_polling() {
        engine.poll();
    }
}

/// Serves the network once if `serve`, and sleeps: past the next tick if no pack can age.
/// Returns whether the program ended the sleep.
fn stand_in(shared: &Shared, serve: bool, until_tick: Duration, until_beat: Duration) -> bool {
    let mut engine = shared.lock();
    let mut fd = None;
    if serve && engine.is_running() {
        engine.poll();
        if engine.news || !engine.endpoint.may_sleep() {
            return false;
        }
        fd = engine.endpoint.wait_fd();
    }
    // A thread that sleeps on the network rings when it stops doing so.
    let covered = serve || shared.sleepers.load(Relaxed) > 0;
    let parked = covered && !engine.needs_ticks();
    engine.helper_parked = parked;
    drop(engine);
    let rang = shared
        .helper_bell
        .sleep(fd, if parked { until_beat } else { until_tick });
    if rang {
        shared.helper_bell.silence();
    }
    if parked {
        shared.lock().helper_parked = false;
    }
    rang && parked
}
