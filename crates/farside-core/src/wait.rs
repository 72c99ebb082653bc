//! The one wait loop. Every blocking call ends up here, so this is where a PE chooses between
//! spinning, yielding and sleeping, and where it learns that what it waits for will never come.

use crate::error::{Error, Result};
use crate::settings::WaitStyle;
use crate::stall::{REVIEW_INTERVAL, Stalls};
use crate::{ending, process::Process};
use farside_sys::futex;
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

/// Something to wait for.
pub(crate) trait Condition {
    /// Once this has returned true, it is not asked again.
    fn is_met(&mut self) -> bool;

    /// What stood in the way at the last look.
    fn blocker(&self) -> Blocker;

    /// Where to sleep, if whoever meets the condition wakes that bed.
    fn bed(&self) -> Option<&'static Bed> {
        None
    }
}

#[derive(Debug)]
pub enum Blocker {
    /// A PE that has not joined a collective.
    Member(u32),
    Lock {
        holder: Option<u32>,
    },
    /// A comparison that another PE is expected to make true.
    Variable(String),
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(pe) => write!(f, "PE {pe} to call the same collective"),
            Self::Lock { holder: Some(pe) } => write!(f, "a lock that PE {pe} holds"),
            Self::Lock { holder: None } => {
                write!(f, "a lock that is held, or did not start as zero")
            }
            Self::Variable(comparison) => write!(f, "any PE to make {comparison}"),
        }
    }
}

/// A futex in shared memory, which costs a waker one load while nobody sleeps.
#[repr(C)]
pub(crate) struct Bed {
    alarm: AtomicU32,
    /// Set by sleepers, and cleared by the one waker that makes the system call.
    occupied: AtomicU32,
}

impl Bed {
    /// There is no fence before the load, so this can miss a PE that is just lying down. That PE's
    /// first sleep is therefore short.
    #[inline(always)]
    pub fn wake(&self) {
        if self.occupied.load(Relaxed) != 0 {
            self.wake_sleepers();
        }
    }

    #[cold]
    fn wake_sleepers(&self) {
        if self.occupied.swap(0, SeqCst) != 0 {
            self.alarm.fetch_add(1, Release);
            futex::wake_all(&self.alarm);
        }
    }

    /// Returns the alarm to sleep on, and whether the bed was known to be occupied already.
    fn lie_down(&self) -> (u32, bool) {
        let alarm = self.alarm.load(Acquire);
        (alarm, self.occupied.swap(1, SeqCst) != 0)
    }
}

/// How long each stage of a wait lasts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// More PEs than CPUs, so the PE that is awaited may need this one's.
    pub crowded: bool,
    spins: u32,
    /// Until when to yield, if a peer will wake the sleeper and if none will.
    yield_until_woken: Duration,
    yield_until_polled: Duration,
    /// Yields before the first look at the clock.
    yields: u32,
    /// The longest sleep between looks at a variable.
    longest_nap: Duration,
}

const SHORTEST_NAP: Duration = Duration::from_micros(50);
const FIRST_SLEEP: Duration = Duration::from_millis(1);
/// A wait that has lasted this long takes part in the search for deadlocks.
const SUSPICIOUS: Duration = Duration::from_millis(300);

impl Pace {
    pub fn new(style: WaitStyle, pes: u32, cpus: u32) -> Self {
        let crowded = match style {
            WaitStyle::Auto => pes > cpus,
            style => style != WaitStyle::Spin,
        };
        let (yields, yield_until_woken, yield_until_polled) = match style {
            WaitStyle::Sleep => (0, Duration::ZERO, Duration::ZERO),
            WaitStyle::Spin | WaitStyle::Yield => (16, SUSPICIOUS, SUSPICIOUS),
            WaitStyle::Auto if crowded => {
                (16, Duration::from_micros(200), Duration::from_millis(20))
            }
            WaitStyle::Auto => (16, Duration::from_millis(5), Duration::from_millis(20)),
        };
        let spins = match style {
            WaitStyle::Spin => 1 << 24,
            _ if crowded => 1,
            _ => 2000,
        };
        // Many PEs that each wake often would take the CPUs from those with work to do.
        let longest_nap =
            (SHORTEST_NAP * pes.div_ceil(cpus.max(1))).clamp(FIRST_SLEEP, REVIEW_INTERVAL);
        Self {
            crowded,
            spins,
            yields,
            yield_until_woken,
            yield_until_polled,
            longest_nap,
        }
    }
}

pub(crate) struct Waiter {
    process: &'static Process,
    stalls: Stalls,
    pub pace: Pace,
}

impl Waiter {
    pub fn new(process: &'static Process, stalls: Stalls, pace: Pace) -> Self {
        Self {
            process,
            stalls,
            pace,
        }
    }

    #[inline(always)]
    pub fn wait(&self, condition: &mut impl Condition) -> Result<()> {
        for _ in 0..self.pace.spins {
            if condition.is_met() {
                return Ok(());
            }
            std::hint::spin_loop();
        }
        self.wait_long(condition)
    }

    #[inline(never)]
    fn wait_long(&self, condition: &mut dyn Condition) -> Result<()> {
        let bed = condition.bed();
        let yield_until = if bed.is_some() {
            self.pace.yield_until_woken
        } else {
            self.pace.yield_until_polled
        };
        let mut start = None;
        let start = loop {
            for _ in 0..self.pace.yields {
                std::thread::yield_now();
                if condition.is_met() {
                    return Ok(());
                }
            }
            let start = *start.get_or_insert_with(Instant::now);
            if start.elapsed() >= yield_until {
                break start;
            }
        };

        let (mut suspect, mut slept) = (None, false);
        loop {
            // All of these are read before the condition, which is then known to be false after them.
            let lain = bed.map(|bed| (bed, bed.lie_down()));
            let probe = self.process.header().probe.load(Acquire);
            let exited = slept
                .then(|| exited_peer(self.process, &condition.blocker()))
                .flatten();
            if condition.is_met() {
                return Ok(());
            }
            if ending::has_begun() {
                return Err(Error::Ending.into());
            }
            if let Some((pe, status)) =
                exited.filter(|&gone| exited_peer(self.process, &condition.blocker()) == Some(gone))
            {
                return Err(Error::PeerExited { pe, status }.into());
            }
            let waited = start.elapsed();
            if waited >= SUSPICIOUS {
                suspect
                    .get_or_insert_with(|| self.stalls.enter())
                    .review(probe, waited, condition)?;
            }
            match lain {
                Some((bed, (alarm, known))) => {
                    futex::sleep(
                        &bed.alarm,
                        alarm,
                        if slept && known {
                            REVIEW_INTERVAL
                        } else {
                            FIRST_SLEEP
                        },
                    );
                }
                // A store wakes nobody. Naps in proportion keep the delay to a few percent.
                None => {
                    std::thread::sleep((waited / 32).clamp(SHORTEST_NAP, self.pace.longest_nap))
                }
            }
            slept = true;
        }
    }

    /// Looks once. After a failure the program probably looks again, and may be in its peer's way.
    #[inline(always)]
    pub fn poll(&self, condition: &mut impl Condition) -> Result<bool> {
        let met = condition.is_met();
        if !met {
            self.step_aside();
        }
        Ok(met)
    }

    /// Lets another PE run, if they are short of CPUs.
    #[inline]
    pub fn step_aside(&self) {
        if self.pace.crowded {
            std::thread::yield_now();
        }
    }
}

/// The PE that blocks the wait and its status, if it has exited.
fn exited_peer(process: &Process, blocker: &Blocker) -> Option<(u32, u8)> {
    let (Blocker::Member(pe) | Blocker::Lock { holder: Some(pe) }) = *blocker else {
        return None;
    };
    Some((pe, process.seat_of(pe)?.exit_status()?))
}
