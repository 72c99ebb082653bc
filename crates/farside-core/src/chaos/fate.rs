//! The choices that follow from the seed.
//!
//! A fate depends on the PE, the call's place in the program and how often that has been passed. So
//! a loop that polls for longer in one run than in another changes no fate elsewhere.

use std::time::Duration;

/// Long holds show faults, but cost time. A place gets them on this many passes, and ever more
/// rarely after that, down to one pass in `RAREST`.
const FIRST_PASSES: u64 = 16;
const RAREST: u64 = 256;

const BRIEF_MICROSECONDS: u64 = 500;
const LONG_MICROSECONDS: u64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    None,
    Brief,
    /// Once it has been overtaken, even a call that completes it first lets the other PEs run.
    Long,
    /// Likewise, and it stays while the program waits for something else.
    Stubborn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fate {
    pub hold: Hold,
    /// The longest that it is held.
    pub delay: Duration,
    /// Its place among operations that leave together.
    pub rank: u32,
}

pub(super) struct Fates {
    key: u64,
    /// By the number of the call's site.
    passes: Vec<u64>,
}

/// A step of the SplitMix64 generator, which is the same in every build.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

impl Fates {
    pub fn new(seed: u64, pe: u32) -> Self {
        Self {
            key: mix(mix(seed) ^ u64::from(pe)),
            passes: Vec::new(),
        }
    }

    pub fn next(&mut self, site: u32) -> Fate {
        let site = site as usize;
        self.passes.resize(self.passes.len().max(site + 1), 0);
        let pass = self.passes[site];
        self.passes[site] += 1;
        let mut dice = mix(self.key ^ site as u64) ^ pass;
        let mut below = |limit: u64| {
            dice = mix(dice);
            dice % limit
        };
        let is_long = below((1 + pass / FIRST_PASSES).min(RAREST)) == 0;
        let (hold, least) = match below(8) {
            0..3 => (Hold::None, 0),
            _ if !is_long => (Hold::Brief, BRIEF_MICROSECONDS),
            3..7 => (Hold::Long, LONG_MICROSECONDS),
            _ => (Hold::Stubborn, LONG_MICROSECONDS),
        };
        Fate {
            hold,
            delay: Duration::from_micros(least + below(least + 1)),
            rank: below(1 << 32) as u32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fates_follow_from_the_seed_and_the_pe_whatever_other_sites_do() {
        let fates = |seed, pe, polls| {
            let mut fates = Fates::new(seed, pe);
            (0..polls).for_each(|_| _ = fates.next(0));
            [(); 20].map(|()| fates.next(1))
        };
        assert_eq!(fates(1, 0, 0), fates(1, 0, 99));
        assert_ne!(fates(1, 0, 0), fates(2, 0, 0));
        assert_ne!(fates(1, 0, 0), fates(1, 1, 0));
    }
}
