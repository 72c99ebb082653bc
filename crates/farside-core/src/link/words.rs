//! A short way to the network for single words, of which programs stream millions.
//!
//! These take what the program passed, unchecked. Each says whether it did the operation. Whatever
//! they decline, mistakes included, is for the general routines.

use super::current;
use super::transfers::translate;
use crate::runtime::Runtime;
use crate::{observe, recovery, tags};
use farside_net::{Address, Network};
use farside_sys::word::Operation;

impl Runtime {
    /// The way to `bytes` at `address` on the world's `pe`, if that is on another node and nothing
    /// is out of the ordinary.
    #[inline(always)]
    fn route(&self, address: usize, bytes: usize, pe: i32) -> Option<(&Network, usize, Address)> {
        let link = current()?;
        if recovery::is_troubled() | tags::is_logging() | observe::is_on() {
            return None;
        }
        let roll = self.world().roll();
        let pe = ((pe as u32) < roll.size()).then(|| roll.pe(pe as u32))?;
        let place = self.space.locate_ordinary(address, bytes)?;
        (!self.space.is_neighbour(pe)).then(|| (&link.network, pe as usize, link.address(place)))
    }

    /// # Safety
    /// `source` must be null, or valid for `N` bytes.
    #[inline(always)]
    pub unsafe fn try_put_word<const N: usize>(
        &self,
        dest: usize,
        source: *const u8,
        pe: i32,
    ) -> bool {
        let route = self.route(dest, N, pe).filter(|_| !source.is_null());
        // SAFETY: passed on from the caller.
        route.is_some_and(|(network, pe, at)| unsafe { network.try_put::<N>(pe, at, source) })
    }

    /// # Safety
    /// `dest` must be null, or valid for `N` bytes until the next quiet.
    #[inline(always)]
    pub unsafe fn try_get_word_later<const N: usize>(
        &self,
        dest: *mut u8,
        source: usize,
        pe: i32,
    ) -> bool {
        let route = self.route(source, N, pe).filter(|_| !dest.is_null());
        // SAFETY: passed on from the caller.
        route.is_some_and(|(network, pe, at)| unsafe { network.try_get_nbi::<N>(pe, at, dest) })
    }

    /// For an operation whose old value is not wanted.
    #[inline(always)]
    pub fn try_atomic(&self, operation: Operation, word: usize, width: usize, pe: i32) -> bool {
        let route = self.route(word, width, pe);
        let (atomic, width) = translate(operation, width);
        route.is_some_and(|(network, pe, at)| network.try_atomic(pe, at, width, atomic))
    }
}
