//! Reductions and scans. Operands are always combined in the order of their ranks, so a
//! floating-point result is the same on every member, in every run and at every size.

use super::Shown;
use super::kernel::{self, Combine, Number, Operator};
use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind};
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::team::Team;
use farside_sys::copy;
use std::mem::MaybeUninit;

/// Which members' operands a member's result covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Fold {
    Total,
    /// Its own, and those of lower ranks.
    InclusiveScan,
    /// Those of lower ranks. The first member gets zeros.
    ExclusiveScan,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reduction {
    pub fold: Fold,
    pub operator: Operator,
    pub number: Number,
    /// The size of an element: a power of two, up to 64.
    pub width: u32,
    /// Replaces the built-in kernels, for types that Rust lacks.
    pub combine: Option<Combine>,
}

/// A member works through its share in pieces that stay in the first-level cache.
const PIECE: usize = 8 << 10;

#[repr(align(64))]
struct Scratch(MaybeUninit<[u8; PIECE]>);

impl Runtime {
    /// Collective. `dest` may be `source`.
    ///
    /// # Safety
    /// A `combine` in `how` must be sound for elements of its width.
    #[inline]
    pub unsafe fn reduce(
        &self,
        team: &Team,
        dest: usize,
        source: usize,
        count: usize,
        how: &Reduction,
    ) -> Result<()> {
        let width = how.width as usize;
        let bytes = Elements { count, width }.bytes()?;
        let buffers = self.buffers(dest, bytes, source, bytes)?;
        if (1..bytes).contains(&dest.abs_diff(source)) {
            return Error::argument("dest and source overlap, but are not the same array");
        }
        let Some(combine) = how
            .combine
            .or_else(|| kernel::select(how.operator, how.number, width, self.vectors))
        else {
            return Error::argument("the operation is not defined for this type");
        };
        let detail = how.width << 12
            | (how.number as u32) << 8
            | (how.operator as u32) << 4
            | how.fold as u32;
        let call = Call::new(Kind::Reduce, detail, bytes as u64);

        if bytes <= team.mailbox.capacity() {
            let operands = match how.fold {
                Fold::Total => team.size(),
                Fold::InclusiveScan => team.rank() + 1,
                Fold::ExclusiveScan => team.rank(),
            };
            // SAFETY: the buffers are checked, and every payload holds `count` aligned elements.
            unsafe {
                let fill = |payload| copy::bytes(payload, source as *const u8, bytes);
                let meeting = self.waiter.arrive_with(team, call, fill)?.complete()?;
                let piece = Piece {
                    combine,
                    count,
                    bytes,
                };
                piece.fold(dest as *mut u8, dest as *mut u8, operands, |rank| {
                    meeting.payload(rank)
                });
            }
            return Ok(());
        }

        // Shares are whole cache lines, and so whole elements.
        let share = bytes.div_ceil(team.size() as usize).next_multiple_of(64);
        let start = share * team.rank() as usize;
        let end = bytes.min(start + share);
        self.between_rounds(team, call, buffers, |shown| {
            let mut scratch = [const { Scratch(MaybeUninit::uninit()) }; 2];
            let scratch = scratch
                .each_mut()
                .map(|scratch| scratch.0.as_mut_ptr().cast::<u8>());
            for at in (start..end).step_by(PIECE) {
                let bytes = PIECE.min(end - at);
                let piece = Piece {
                    combine,
                    count: bytes / width,
                    bytes,
                };
                // SAFETY: each member has checked its buffers, and only this one works on the piece.
                unsafe { piece.serve(shown, at, how.fold, scratch) };
            }
        })
    }
}

/// The same stretch of every member's arrays.
struct Piece {
    combine: Combine,
    count: usize,
    bytes: usize,
}

impl Piece {
    /// Combines the first `operands` members' operands into `out`. Partial results go to `partial`,
    /// so that only the last step writes `out`, which may be an operand.
    #[inline(always)]
    unsafe fn fold(
        &self,
        out: *mut u8,
        partial: *mut u8,
        operands: u32,
        operand: impl Fn(u32) -> *const u8,
    ) {
        // SAFETY: the caller vouches for all the arrays.
        unsafe {
            match operands {
                _ if self.bytes == 0 => {}
                0 => out.write_bytes(0, self.bytes),
                1 => copy::bytes(out, operand(0), self.bytes),
                _ => {
                    let mut so_far = operand(0);
                    for rank in 1..operands {
                        let target = if rank + 1 == operands { out } else { partial };
                        (self.combine)(target, so_far, operand(rank), self.count);
                        so_far = target;
                    }
                }
            }
        }
    }

    /// Computes the piece at offset `at` for every member.
    unsafe fn serve(
        &self,
        shown: &Shown,
        at: usize,
        fold: Fold,
        [mut sum, mut spare]: [*mut u8; 2],
    ) {
        let (size, me) = (shown.team.size(), shown.team.rank());
        let source = |rank| shown.source(rank).wrapping_add(at);
        let dest = |rank| shown.dest(rank).wrapping_add(at);
        // SAFETY: the caller vouches for the piece. A member's source is always read before its
        // dest is written, since they may be one array.
        unsafe {
            match fold {
                Fold::Total => {
                    self.fold(dest(me), sum, size, source);
                    for rank in super::staggered(shown.team).skip(1) {
                        copy::bytes(dest(rank), dest(me), self.bytes);
                    }
                }
                Fold::InclusiveScan => {
                    copy::bytes(dest(0), source(0), self.bytes);
                    for rank in 1..size {
                        (self.combine)(dest(rank), dest(rank - 1), source(rank), self.count);
                    }
                }
                Fold::ExclusiveScan => {
                    copy::bytes(sum, source(0), self.bytes);
                    dest(0).write_bytes(0, self.bytes);
                    for rank in 1..size {
                        (self.combine)(spare, sum, source(rank), self.count);
                        copy::bytes(dest(rank), sum, self.bytes);
                        std::mem::swap(&mut sum, &mut spare);
                    }
                }
            }
        }
    }
}
