//! Puts, gets and atomics whose target is on another node or dead. Their arguments have been checked.

use super::{current, required};
use crate::error::Result;
use crate::recovery;
use crate::rma::Completion;
use crate::runtime::Runtime;
use crate::space::{Place, Region};
use farside_net::{Address, Atomic, Network, Strided, Wait, Width};
use farside_sys::strided::Pattern;
use farside_sys::word::Operation;
use std::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};

#[inline(always)]
pub(super) fn translate(operation: Operation, width: usize) -> (Atomic, Width) {
    let atomic = match operation {
        Operation::Fetch => Atomic::Fetch,
        Operation::Set(value) | Operation::Swap(value) => Atomic::Swap(value),
        Operation::CompareSwap { expected, value } => Atomic::CompareSwap {
            expected,
            new: value,
        },
        Operation::MaskSwap { mask, value } => Atomic::MaskSwap { mask, new: value },
        Operation::Add(value) => Atomic::Add(value),
        Operation::And(value) => Atomic::And(value),
        Operation::Or(value) => Atomic::Or(value),
        Operation::Xor(value) => Atomic::Xor(value),
    };
    (
        atomic,
        if width == 4 {
            Width::Four
        } else {
            Width::Eight
        },
    )
}

fn shape(pattern: Pattern, local_stride: usize, remote_stride: usize) -> Strided {
    let (local_stride, remote_stride) = (local_stride as isize, remote_stride as isize);
    Strided {
        len: pattern.block,
        count: pattern.count,
        local_stride,
        remote_stride,
    }
}

impl Runtime {
    /// An operation on a dead PE does nothing.
    #[inline(always)]
    fn reach<T: Default>(
        &self,
        place: Place,
        pe: u32,
        body: impl FnOnce(&Network, Address, &dyn Wait) -> farside_net::Result<T>,
    ) -> Result<T> {
        crate::tags::refuse_one_sided()?;
        let outcome = match current() {
            Some(link) if !self.space.is_neighbour(pe) => link
                .call(&self.waiter, |network, wait| {
                    body(network, link.address(place), wait)
                }),
            _ if recovery::is_dead(pe)
                && recovery::await_verdict(pe, || !recovery::is_dead(pe)) =>
            {
                Ok(T::default())
            }
            _ => required().map(|_| T::default()),
        };
        match outcome {
            Err(error) if error.is_death() => Ok(T::default()),
            outcome => outcome,
        }
    }

    /// For an operation that writes. Those of a replacement that is catching up are dropped.
    #[inline(always)]
    pub(crate) fn afar<T: Default>(
        &self,
        place: Place,
        pe: u32,
        body: impl FnOnce(&Network, Address, &dyn Wait) -> farside_net::Result<T>,
    ) -> Result<T> {
        if self.is_catching_up() {
            return Ok(T::default());
        }
        self.reach(place, pe, body)
    }

    /// For one that reads `bytes`, which a replacement may know as symmetric when no other PE does.
    #[inline(always)]
    fn read_afar<T: Default>(
        &self,
        (place, bytes): (Place, usize),
        pe: u32,
        body: impl FnOnce(&Network, Address, &dyn Wait) -> farside_net::Result<T>,
    ) -> Result<T> {
        let exists = || match place.region {
            Region::Heap => self.is_allocated_elsewhere(place.offset + bytes),
            region => region != Region::Scratch,
        };
        if self.is_catching_up() && !exists() {
            return Ok(T::default());
        }
        self.reach(place, pe, body)
    }

    fn harmless(&self, operation: Operation) -> Operation {
        if self.is_catching_up() {
            Operation::Fetch
        } else {
            operation
        }
    }

    /// # Safety
    /// `source` must be valid for `bytes` until the put is complete.
    #[inline(never)]
    pub(crate) unsafe fn put_afar(
        &self,
        place: Place,
        source: *const u8,
        bytes: usize,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.afar(place, pe, |network, at, wait| unsafe {
            match (bytes, completion) {
                // A constant length is packed without a call.
                (8, _) => network.put(pe as usize, at, slice_from_raw_parts(source, 8), wait),
                (_, Completion::OnReturn) => {
                    network.put(pe as usize, at, slice_from_raw_parts(source, bytes), wait)
                }
                (_, Completion::ByQuiet) => {
                    network.put_nbi(pe as usize, at, slice_from_raw_parts(source, bytes), wait)
                }
            }
        })
    }

    /// # Safety
    /// `dest` must be valid for `bytes` until the get is complete.
    #[inline(always)]
    pub(crate) unsafe fn get_afar(
        &self,
        dest: *mut u8,
        place: Place,
        bytes: usize,
        pe: u32,
        completion: Completion,
    ) -> Result<()> {
        let dest = slice_from_raw_parts_mut(dest, bytes);
        // SAFETY: passed on from the caller.
        unsafe {
            match completion {
                Completion::OnReturn => self.get_now_afar(dest, place, pe),
                Completion::ByQuiet => self.get_later_afar(dest, place, pe),
            }
        }
    }

    /// # Safety
    /// As for [`get_afar`](Self::get_afar).
    #[inline(never)]
    unsafe fn get_now_afar(&self, dest: *mut [u8], place: Place, pe: u32) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.read_afar((place, dest.len()), pe, |network, at, wait| unsafe {
            network.get(pe as usize, at, dest, wait)
        })
    }

    /// # Safety
    /// As for [`get_afar`](Self::get_afar).
    #[inline(never)]
    unsafe fn get_later_afar(&self, dest: *mut [u8], place: Place, pe: u32) -> Result<()> {
        // SAFETY: passed on from the caller.
        self.read_afar((place, dest.len()), pe, |network, at, wait| unsafe {
            match dest.len() {
                // A constant length needs fewer checks.
                8 => network.get_nbi(
                    pe as usize,
                    at,
                    slice_from_raw_parts_mut(dest.cast(), 8),
                    wait,
                ),
                _ => network.get_nbi(pe as usize, at, dest, wait),
            }
        })
    }

    /// # Safety
    /// `source` must be valid for the pattern.
    pub(crate) unsafe fn put_strided_afar(
        &self,
        place: Place,
        source: *const u8,
        pattern: Pattern,
        pe: u32,
    ) -> Result<()> {
        let shape = shape(pattern, pattern.from_stride, pattern.to_stride);
        // SAFETY: passed on from the caller.
        self.afar(place, pe, |network, at, wait| unsafe {
            network.put_strided(pe as usize, at, source, shape, wait)
        })
    }

    /// # Safety
    /// `dest` must be valid for the pattern.
    pub(crate) unsafe fn get_strided_afar(
        &self,
        dest: *mut u8,
        place: Place,
        pattern: Pattern,
        pe: u32,
    ) -> Result<()> {
        let shape = shape(pattern, pattern.to_stride, pattern.from_stride);
        let extent = pattern.extent(pattern.from_stride).unwrap_or(0);
        // SAFETY: passed on from the caller.
        self.read_afar((place, extent), pe, |network, at, wait| unsafe {
            network.get_strided(pe as usize, at, dest, shape, wait)
        })
    }

    #[inline(never)]
    pub(crate) fn atomic_afar(
        &self,
        operation: Operation,
        place: Place,
        width: usize,
        pe: u32,
    ) -> Result<()> {
        let (atomic, width) = translate(operation, width);
        self.afar(place, pe, |network, at, wait| {
            network.atomic(pe as usize, at, width, atomic, wait)
        })
    }

    #[inline(never)]
    pub(crate) fn fetch_atomic_afar(
        &self,
        operation: Operation,
        place: Place,
        width: usize,
        pe: u32,
    ) -> Result<u64> {
        let (word, (atomic, width)) = ((place, width), translate(self.harmless(operation), width));
        self.read_afar(word, pe, |network, at, wait| {
            network.fetch_atomic(pe as usize, at, width, atomic, wait)
        })
    }

    /// # Safety
    /// `fetched` must be valid for `width` bytes until the next quiet.
    #[inline(never)]
    pub(crate) unsafe fn fetch_atomic_later_afar(
        &self,
        operation: Operation,
        fetched: *mut u8,
        place: Place,
        width: usize,
        pe: u32,
    ) -> Result<()> {
        let (word, (atomic, width)) = ((place, width), translate(self.harmless(operation), width));
        // SAFETY: passed on from the caller.
        self.read_afar(word, pe, |network, at, wait| unsafe {
            network.fetch_atomic_nbi(pe as usize, at, width, atomic, fetched, wait)
        })
    }
}
