//! Reductions and scans. The order in which operands are combined depends only on the ranks, their
//! nodes and the size, so a floating-point result is the same on every member and in every run. On
//! one node it is the order of the ranks.

use super::kernel::{self, Combine, Number, Operator};
use super::scratch::scratch;
use super::{Buffers, Shown, staggered};
use crate::error::{Error, Result};
use crate::mailbox::{Call, Echo, Kind, Mailbox};
use crate::observe::observed;
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::space::Place;
use crate::team::Team;
use farside_sys::copy;
use std::mem::MaybeUninit;
use std::ops::Range;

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

impl Fold {
    /// How many members, from the first, the result on `rank` covers.
    #[inline(always)]
    pub(crate) fn operands(self, rank: u32, size: u32) -> u32 {
        match self {
            Self::Total => size,
            Self::InclusiveScan => rank + 1,
            Self::ExclusiveScan => rank,
        }
    }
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

/// From this size the arrays outgrow a core's own caches, and are fetched fastest side by side, a few
/// lines of each in turn. Prefetchers follow only a few members' arrays at once.
const WORTH_INTERLEAVING: usize = 512 << 10;
const INTERLEAVED_PIECE: usize = 512;
const INTERLEAVED_MEMBERS: usize = 4;
/// Up to these bytes in all members' arrays, and these members, each reads them all.
const WORTH_REPEATING: usize = 16 << 10;
const REPEATING_MEMBERS: u32 = 4;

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
        observed!(
            Collective::Reduce {
                dest,
                source,
                count,
                how
            }
            .on(team),
            // SAFETY: passed on from the caller.
            unsafe { self.reduce(team, dest, source, count, how) }
        );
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
        let call = Call::new(Kind::Reduce, detail, bytes as u64).signed(team.signature());

        let arithmetic = Arithmetic { combine, width };
        // SAFETY: the buffers are checked, and the caller vouches for `combine`.
        self.recorded(Kind::Reduce, bytes, dest, || unsafe {
            match self.spanning(team, call) {
                _ if crate::tags::is_logging() => self.logged_reduction(
                    team,
                    call,
                    [dest, source, bytes],
                    (arithmetic, how.fold),
                )?,
                Some(spanning) => spanning.reduce(buffers, bytes, arithmetic, how.fold)?,
                None => {
                    self.reduce_on_node(&team.mailbox, call, buffers, bytes, arithmetic, how.fold)?
                }
            }
            Ok(bytes)
        })
    }

    /// # Safety
    /// The buffers must be checked for `bytes`, and hold elements for `arithmetic`.
    #[inline(always)]
    pub(super) unsafe fn reduce_on_node(
        &self,
        mailbox: &Mailbox,
        call: Call,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        if bytes <= mailbox.capacity() {
            let [dest, source] =
                [buffers.dest, buffers.source].map(|place| self.space.own(Place::decode(place)));
            let operands = fold.operands(mailbox.rank(), mailbox.size());
            // SAFETY: the caller vouches for the buffers, and every payload holds aligned elements.
            unsafe {
                let fill = |payload| copy::bytes(payload, source, bytes);
                let echo = &mut Echo::new();
                let meeting = self
                    .waiter
                    .meet_with_echo(mailbox, call, echo, bytes, fill)?;
                arithmetic.fold(dest, dest, bytes, operands, |rank| meeting.payload(rank));
            }
            return Ok(());
        }
        if mailbox.size() <= REPEATING_MEMBERS && bytes * mailbox.size() as usize <= WORTH_REPEATING
        {
            // SAFETY: passed on from the caller.
            return unsafe {
                self.reduce_each_alone(mailbox, call, buffers, bytes, arithmetic, fold)
            };
        }
        let share = share(bytes, mailbox.rank(), mailbox.size());
        self.between_rounds(mailbox, call, buffers, |shown| {
            let mut pieces = [const { Scratch(MaybeUninit::uninit()) }; 2];
            let scratch = pieces
                .each_mut()
                .map(|scratch| scratch.0.as_mut_ptr().cast::<u8>());
            let is_few = mailbox.size() as usize <= INTERLEAVED_MEMBERS;
            if fold == Fold::Total && is_few && bytes >= WORTH_INTERLEAVING {
                // SAFETY: each member has checked its buffers, and only this one works on the share.
                return unsafe { arithmetic.serve_interleaved(shown, share, scratch[0]) };
            }
            for at in share.clone().step_by(PIECE) {
                // SAFETY: each member has checked its buffers, and only this one works on the piece.
                unsafe { arithmetic.serve(shown, at, PIECE.min(share.end - at), fold, scratch) };
            }
        })
    }

    /// Each member combines the whole arrays, so that no line of a dest changes caches.
    ///
    /// # Safety
    /// As for `reduce_on_node`.
    #[inline(never)]
    unsafe fn reduce_each_alone(
        &self,
        mailbox: &Mailbox,
        call: Call,
        buffers: Buffers,
        bytes: usize,
        arithmetic: Arithmetic,
        fold: Fold,
    ) -> Result<()> {
        let dest = self.space.own(Place::decode(buffers.dest));
        // The others are reading a dest that is also the source.
        let mut spare = scratch(bytes * usize::from(buffers.dest == buffers.source));
        let is_spared = spare.capacity() != 0;
        let out = if is_spared {
            spare.as_mut_ptr().cast()
        } else {
            dest
        };
        let operands = fold.operands(mailbox.rank(), mailbox.size());
        // SAFETY: each member has checked its buffers, and `out` has room for the array.
        unsafe {
            self.between_rounds(mailbox, call, buffers, |shown| {
                arithmetic.fold(out, out, bytes, operands, |rank| shown.source(rank));
            })?;
            copy::bytes(dest, out, bytes * usize::from(is_spared));
        }
        Ok(())
    }
}

/// The bytes of an array that one member works on: whole cache lines, and so whole elements.
pub(super) fn share(bytes: usize, rank: u32, size: u32) -> Range<usize> {
    let len = bytes.div_ceil(size as usize).next_multiple_of(64);
    len * rank as usize..bytes.min(len * (rank as usize + 1))
}

/// An operator on elements of one type.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    combine: Combine,
    pub width: usize,
}

impl Arithmetic {
    /// # Safety
    /// All three must be valid for `bytes` of elements. `out` may be `a` or `b`.
    #[inline(always)]
    pub unsafe fn apply(self, out: *mut u8, a: *const u8, b: *const u8, bytes: usize) {
        // SAFETY: passed on from the caller.
        unsafe { (self.combine)(out, a, b, bytes >> self.width.trailing_zeros()) }
    }

    /// Combines the first `operands` members' operands into `out`. Partial results go to `partial`,
    /// so that only the last step writes `out`, which may be an operand.
    ///
    /// # Safety
    /// As for `apply`.
    #[inline(always)]
    pub unsafe fn fold(
        self,
        out: *mut u8,
        partial: *mut u8,
        bytes: usize,
        operands: u32,
        operand: impl Fn(u32) -> *const u8,
    ) {
        // SAFETY: the caller vouches for all the arrays.
        unsafe {
            match operands {
                0 => out.write_bytes(0, bytes),
                1 => copy::bytes(out, operand(0), bytes),
                _ => {
                    let mut so_far = operand(0);
                    for rank in 1..operands {
                        let target = if rank + 1 == operands { out } else { partial };
                        self.apply(target, so_far, operand(rank), bytes);
                        so_far = target;
                    }
                }
            }
        }
    }

    /// Computes the totals of `share` for every member, of whom there are few. The pieces are too
    /// short to look the arrays up for each.
    #[inline(never)]
    unsafe fn serve_interleaved(self, shown: &Shown, share: Range<usize>, partial: *mut u8) {
        let (size, me) = (shown.mailbox.size(), shown.mailbox.rank());
        let ranks: [u32; INTERLEAVED_MEMBERS] = std::array::from_fn(|rank| rank as u32 % size);
        let sources = ranks.map(|rank| shown.source(rank));
        let dests = ranks.map(|rank| shown.dest((me + rank) % size));
        for at in share.clone().step_by(INTERLEAVED_PIECE) {
            let bytes = INTERLEAVED_PIECE.min(share.end - at);
            let source = |rank: u32| sources[rank as usize].wrapping_add(at);
            let total = dests[0].wrapping_add(at);
            // SAFETY: the caller vouches for the share. All sources are read before a dest is written.
            unsafe {
                self.fold(total, partial, bytes, size, source);
                for dest in &dests[1..size as usize] {
                    copy::bytes(dest.wrapping_add(at), total, bytes);
                }
            }
        }
    }

    /// Computes the piece of `bytes` at offset `at` for every member.
    unsafe fn serve(
        self,
        shown: &Shown,
        at: usize,
        bytes: usize,
        fold: Fold,
        [mut sum, mut spare]: [*mut u8; 2],
    ) {
        let (size, me) = (shown.mailbox.size(), shown.mailbox.rank());
        let source = |rank| shown.source(rank).wrapping_add(at);
        let dest = |rank| shown.dest(rank).wrapping_add(at);
        // SAFETY: the caller vouches for the piece. A member's source is always read before its
        // dest is written, since they may be one array.
        unsafe {
            match fold {
                Fold::Total => {
                    self.fold(dest(me), sum, bytes, size, source);
                    for rank in staggered(me, size).skip(1) {
                        copy::bytes(dest(rank), dest(me), bytes);
                    }
                }
                Fold::InclusiveScan => {
                    copy::bytes(dest(0), source(0), bytes);
                    for rank in 1..size {
                        self.apply(dest(rank), dest(rank - 1), source(rank), bytes);
                    }
                }
                Fold::ExclusiveScan => {
                    copy::bytes(sum, source(0), bytes);
                    dest(0).write_bytes(0, bytes);
                    for rank in 1..size {
                        self.apply(spare, sum, source(rank), bytes);
                        copy::bytes(dest(rank), sum, bytes);
                        std::mem::swap(&mut sum, &mut spare);
                    }
                }
            }
        }
    }
}
