//! Reductions and scans across nodes.

use super::Spanning;
use super::data::read;
use crate::collective::Buffers;
use crate::collective::broadcast::Broadcast;
use crate::collective::reduce::{Arithmetic, Fold};
use crate::collective::scratch::scratch;
use crate::error::Result;
use crate::mailbox::Meeting;
use crate::rma::Completion::ByQuiet;
use crate::space::Place;
use farside_sys::copy;

/// The memory in which a member scans its share of all members' arrays.
const SCAN_BUFFER: usize = 1 << 20;

/// Joins two arrays of `bytes`, which must hold elements for `arithmetic`.
unsafe fn joining(arithmetic: Arithmetic, bytes: usize) -> impl Fn(Vec<u8>, &[u8]) -> Vec<u8> {
    move |mut lower, higher| {
        assert!(lower.len() == bytes && higher.len() == bytes);
        let sum = lower.as_mut_ptr();
        // SAFETY: the caller vouches for the elements, and the allocator aligns for any type.
        unsafe { arithmetic.apply(sum, sum, higher.as_ptr(), bytes) };
        lower
    }
}

impl Spanning<'_> {
    /// # Safety
    /// `arithmetic` must suit the arrays.
    #[inline(never)]
    pub(in crate::collective) unsafe fn reduce(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match fold {
                _ if bytes == 0 => self.meet(),
                Fold::Total if self.is_small(bytes) => {
                    self.reduce_small(buffers, bytes, arithmetic)
                }
                Fold::Total => self.reduce_large(buffers, bytes, arithmetic),
                _ if self.is_worth_gathering(bytes) => {
                    self.scan_small(buffers, bytes, arithmetic, fold)
                }
                _ => self.scan_large(buffers, bytes, arithmetic, fold),
            }
        }
    }

    unsafe fn reduce_small(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        // SAFETY: every value holds `bytes` of elements, and the allocator aligns for any type.
        unsafe {
            let join = joining(arithmetic, bytes);
            let condense = |meeting: Meeting| {
                let mut payloads = self.payloads(meeting, bytes);
                let first = payloads.next().unwrap_or_default().to_vec();
                payloads.fold(first, &join)
            };
            let total = self.round(read(self.own(buffers.source), bytes), condense, &join)?;
            copy::bytes(
                self.own(buffers.dest),
                total.as_ptr(),
                bytes.min(total.len()),
            );
        }
        Ok(())
    }

    unsafe fn reduce_large(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        // An array that is carried goes in the first round, which otherwise only compares the calls.
        let is_carried = self.carries_reduction(bytes);
        if !is_carried {
            self.meet()?;
        }
        let tag = self.begin_round()?;
        let dest = self.own(buffers.dest);
        // SAFETY: passed on from the caller.
        let between_nodes = |source: *mut u8| unsafe {
            match is_carried {
                true => {
                    // Unless it is the dest too, no source is read once any member has returned.
                    copy::bytes(dest, source, bytes * usize::from(dest != source));
                    self.carry_reduction(tag, dest, bytes, arithmetic)
                }
                false => self.reduce_between_nodes(tag, dest, source, bytes, arithmetic),
            }
        };
        if self.is_alone() {
            return between_nodes(self.own(buffers.source));
        }
        // SAFETY: passed on from the caller.
        unsafe {
            self.runtime.reduce_on_node(
                self.mailbox(),
                self.call,
                buffers,
                bytes,
                arithmetic,
                Fold::Total,
            )?
        };
        if self.is_leader() {
            between_nodes(dest)?;
        }
        self.runtime.broadcast_on_node(
            self.mailbox(),
            self.call,
            0,
            Broadcast::of_dest(buffers, bytes, self.is_leader()),
        )
    }

    unsafe fn scan_small(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        // SAFETY: the buffers are checked, and the gathered values are whole aligned elements.
        unsafe {
            let all = self.gather(&read(self.own(buffers.source), bytes))?;
            let (dest, operands) = (
                self.own(buffers.dest),
                fold.operands(self.team.rank(), self.team.size()),
            );
            arithmetic.fold(dest, dest, bytes, operands, |rank| {
                all[rank as usize * bytes..].as_ptr()
            });
        }
        Ok(())
    }

    /// Each member fetches its share of every array, scans it and puts it back.
    unsafe fn scan_large(
        &self,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        self.meet()?;
        let (runtime, size) = (self.runtime, self.team.size());
        let share = crate::collective::reduce::share(bytes, self.team.rank(), size);
        let piece = (SCAN_BUFFER / size as usize).next_multiple_of(64).max(64);
        // Row 0 is zeros, and row r + 1 is member r's operand and then the sum up to it.
        let mut rows = scratch(piece * (size as usize + 1));
        let rows = rows.as_mut_ptr().cast::<u8>();
        let row = |index: u32| rows.wrapping_add(index as usize * piece);
        for at in share.clone().step_by(piece) {
            let len = piece.min(share.end - at);
            let [dest, source] =
                [buffers.dest, buffers.source].map(|place| Place::decode(place).plus(at));
            // SAFETY: the arrays are checked, and each quiet ends the transfers' use of the rows.
            unsafe {
                row(0).write_bytes(0, len);
                (0..size).try_for_each(|rank| {
                    runtime.get_from(row(rank + 1), source, len, self.team.pe(rank), ByQuiet)
                })?;
                runtime.quiet()?;
                (1..size).for_each(|rank| {
                    arithmetic.apply(row(rank + 1), row(rank), row(rank + 1), len)
                });
                let result = |rank| row(fold.operands(rank, size));
                (0..size).try_for_each(|rank| {
                    runtime.put_to(dest, result(rank), len, self.team.pe(rank), ByQuiet)
                })?;
                runtime.quiet()?;
            }
        }
        self.meet()
    }
}
