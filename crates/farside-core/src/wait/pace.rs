//! When a wait spins, yields and sleeps.

use crate::settings::WaitStyle;
use crate::stall::REVIEW_INTERVAL;
use std::time::Duration;

/// How long each stage of a wait lasts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pace {
    /// More PEs than CPUs, so the PE that is awaited may need this one's.
    pub crowded: bool,
    /// So crowded that a turn of every PE for each step between nodes costs more than sleeping.
    pub(super) thronged: bool,
    pub(super) spins: u32,
    /// Until when to yield, if a peer will wake the sleeper and if none will.
    pub(super) yield_until_woken: Duration,
    pub(super) yield_until_polled: Duration,
    /// Yields before the first look at the clock.
    pub(super) yields: u32,
    /// The longest sleep between looks at a variable.
    pub(super) longest_nap: Duration,
}

pub(super) const SHORTEST_NAP: Duration = Duration::from_micros(50);
pub(super) const FIRST_SLEEP: Duration = Duration::from_millis(1);
/// More PEs than this for each CPU are a throng.
const THRONG: u32 = 32;
/// Most waits that have lasted this long take part in the search for deadlocks.
pub(super) const SUSPICIOUS: Duration = Duration::from_millis(300);

impl Pace {
    pub fn new(style: WaitStyle, pes: u32, cpus: u32) -> Self {
        let crowded = match style {
            WaitStyle::Auto => pes > cpus,
            style => style != WaitStyle::Spin,
        };
        let (yields, yield_until_woken, yield_until_polled) = match style {
            WaitStyle::Sleep => (1, Duration::ZERO, Duration::ZERO),
            WaitStyle::Spin | WaitStyle::Yield => (16, SUSPICIOUS, SUSPICIOUS),
            WaitStyle::Auto if crowded => {
                (16, Duration::from_micros(200), Duration::from_millis(20))
            }
            WaitStyle::Auto => (16, Duration::from_millis(5), Duration::from_millis(20)),
        };
        let spins = match style {
            WaitStyle::Spin => 1 << 20,
            _ if crowded => 1,
            _ => 2000,
        };
        // Many PEs that each wake often would take the CPUs from those with work to do.
        let longest_nap =
            (SHORTEST_NAP * pes.div_ceil(cpus.max(1))).clamp(FIRST_SLEEP, REVIEW_INTERVAL);
        Self {
            crowded,
            thronged: matches!(style, WaitStyle::Auto) && pes > THRONG * cpus,
            spins,
            yields,
            yield_until_woken,
            yield_until_polled,
            longest_nap,
        }
    }
}
