//! The progress thread, which attends to the network whenever the program does not.
//!
//! It usually shares the program's core, so it must not wake for packets that the program is
//! about to handle. While the program polls, it only looks at two time stamps now and then.

use crate::network::Shared;
use crate::os::{clock, set_timer_slack};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

/// The most ticks between two looks at a program that keeps polling. Looking on every tick made
/// round trips a fifth slower in a virtual machine, where timers are dear.
const LONGEST_LOOK: u32 = 9;

/// When the program last did something, by [`clock`].
pub(crate) struct Stamp(AtomicU64);

impl Stamp {
    pub fn new() -> Self {
        Self(AtomicU64::new(clock()))
    }

    /// Keeps the stamp fresh until it is next set.
    #[inline(always)]
    pub fn hold(&self) {
        self.set(u64::MAX);
    }

    #[inline(always)]
    pub fn set(&self, time: u64) {
        self.0.store(time, Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    fn age(&self) -> Duration {
        Duration::from_nanos(clock().saturating_sub(self.get()))
    }
}

pub(crate) fn run(shared: &Shared) {
    let options = shared.lock().options.clone();
    let (tick, beat) = (options.tick, options.beat());
    let (mut next_tick, mut next_beat) = (Instant::now() + tick, Instant::now() + beat);
    let (mut last_absence, mut slack) = (Instant::now(), Duration::ZERO);
    while !shared.stop.load(Acquire) {
        let now = Instant::now();
        let polling = shared.polled.age() < tick;
        if !polling {
            last_absence = now;
        }
        // With slack, the kernel wakes us at its own next tick and programs no timer.
        let affordable = (now - last_absence).min((LONGEST_LOOK - 1) * tick);
        if std::mem::replace(&mut slack, affordable) != affordable {
            set_timer_slack(slack);
        }
        if now >= next_tick {
            next_tick = now + tick;
            if shared.flushed.age() >= tick {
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
        if polling {
            if shared.helper_bell.sleep(None, until_tick).rang {
                shared.helper_bell.silence();
            }
        } else if stand_in(shared, until_tick.min(tick), until_beat) {
            // The pack that ended a long sleep gets a whole tick to fill.
            last_absence = Instant::now();
            next_tick = last_absence + tick;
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

/// Serves the network once, unless a thread sleeps on it. Then sleeps, past the next tick if no
/// pack can age. Returns whether the program ended the sleep.
fn stand_in(shared: &Shared, until_tick: Duration, until_beat: Duration) -> bool {
    let mut engine = shared.lock();
    let mut fd = None;
    if shared.sleepers.load(Relaxed) == 0 && engine.is_running() {
        engine.poll();
        if engine.news || !engine.endpoint.may_sleep() {
            return false;
        }
        fd = engine.endpoint.wait_fd();
    }
    // A thread that sleeps on the network rings when it stops doing so.
    let parked = !engine.needs_ticks();
    engine.helper_parked = parked;
    drop(engine);
    let rang = shared
        .helper_bell
        .sleep(fd, if parked { until_beat } else { until_tick })
        .rang;
    if rang {
        shared.helper_bell.silence();
    }
    if parked {
        shared.lock().helper_parked = false;
    }
    rang && parked
}
