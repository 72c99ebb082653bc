//! Symmetric room through which private values take part in collectives.
//!
//! Members may use different rooms, which broadcasts, reductions and collects allow.

use crate::boundary::Call;
use crate::error::Result;
use crate::sym::SymSlice;
use crate::team::Team;
use bytemuck::Pod;
use farside_core::{Runtime, TEAM_WORLD};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// The bytes in each of a room's two halves.
pub(crate) const HALF: usize = 64 << 10;
/// The first is the world's. The others serve threads that are in other teams' collectives at once.
const ROOMS: usize = 17;

static START: AtomicUsize = AtomicUsize::new(0);
static TAKEN: [AtomicBool; ROOMS] = [const { AtomicBool::new(false) }; ROOMS];

/// Collective, the first time.
pub(crate) fn prepare(runtime: &Runtime) -> farside_core::Result<()> {
    if START.load(Relaxed) == 0 {
        match runtime.allocate(ROOMS, 2 * HALF, 4096, false)? {
            0 => return farside_core::Error::argument("the symmetric heap is too small"),
            start => START.store(start, Relaxed),
        }
    }
    Ok(())
}

/// A heap address in a form that all PEs agree on.
#[inline(always)]
pub(crate) fn name_of(address: usize) -> u64 {
    address.wrapping_sub(START.load(Relaxed)) as u64
}

/// Whether `address` is in a room.
#[inline(always)]
pub(crate) fn holds(address: usize) -> bool {
    name_of(address) < (ROOMS * 2 * HALF) as u64
}

pub(crate) fn address_of(name: u64) -> usize {
    START.load(Relaxed).wrapping_add(name as usize)
}

pub(crate) struct Room(usize);

impl Room {
    #[inline(always)]
    pub fn take(call: Call, team: &Team) -> Result<Self> {
        if team.handle() == TEAM_WORLD {
            return Ok(Self(0));
        }
        match (1..ROOMS).find(|&room| !TAKEN[room].swap(true, Acquire)) {
            Some(room) => Ok(Self(room)),
            None => call.invalid(format!(
                "more than {} threads are in collectives on private values",
                ROOMS - 1
            )),
        }
    }

    /// The start of each half, as this many elements.
    #[inline(always)]
    pub fn halves<T: Pod>(&self, lens: [usize; 2]) -> [&SymSlice<T>; 2] {
        assert!(align_of::<T>() <= 4096 && lens[0].max(lens[1]) <= HALF / size_of::<T>().max(1));
        let start = START.load(Relaxed) + self.0 * 2 * HALF;
        // SAFETY: the rooms are never freed or lent, and the elements fit.
        unsafe {
            [
                SymSlice::at(start, lens[0]),
                SymSlice::at(start + HALF, lens[1]),
            ]
        }
    }
}

impl Drop for Room {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 != 0 {
            TAKEN[self.0].store(false, Release);
        }
    }
}
