//! Collectives under local recovery, made of logged messages.
//!
//! Small data goes up a tree and down again, and large data straight from member to member. Operands
//! are combined only where all of them are, in the order of the ranks, so a reduction has the same
//! bits wherever the PEs are. The start of a [non-blocking call](super::rounds) writes nothing.

use super::rounds::is_blocking;
use crate::arena::Block;
use crate::collective::{Arithmetic, Fold, check_room};
use crate::error::Result;
use crate::mailbox::Call;
use crate::runtime::Runtime;
use crate::space::Access;
use crate::team::Team;
use farside_sys::strided::Pattern;

/// # Safety
/// The memory must be valid, unless it has no bytes.
unsafe fn copy_of(address: usize, bytes: usize) -> Vec<u8> {
    let mut copy = vec![0; bytes];
    // SAFETY: passed on from the caller.
    unsafe { farside_sys::copy::bytes(copy.as_mut_ptr(), address as *const u8, bytes) };
    copy
}

/// # Safety
/// The memory must be valid for the data.
unsafe fn fill(address: usize, data: &[u8]) {
    // SAFETY: passed on from the caller.
    unsafe { farside_sys::copy::bytes(address as *mut u8, data.as_ptr(), data.len()) };
}

/// Starts the directory's key of a mailbox in which nobody meets.
const IDLE: u64 = u64::MAX - 2;

/// Up to so many bytes of operands from the whole team are combined in one place.
const SMALL_REDUCTION: usize = 64 << 10;

/// Turns equally long operands into their running sums.
///
/// # Safety
/// They must hold whole elements for `arithmetic`.
unsafe fn accumulate(operands: &mut [u8], bytes: usize, arithmetic: Arithmetic) {
    for at in (bytes..operands.len()).step_by(bytes.max(1)) {
        let before = operands[at - bytes..at + bytes].as_mut_ptr();
        let sum = before.wrapping_add(bytes);
        // SAFETY: passed on from the caller. The kernels need no alignment.
        unsafe { arithmetic.apply(sum, before, sum, bytes) };
    }
}

impl Runtime {
    /// Teams don't meet in their mailboxes here, so all with `size` members on a node share one.
    pub(crate) fn idle_mailbox(&self, size: u32) -> Result<Block> {
        self.rendezvous([IDLE, size.into(), 0], size)
    }

    /// Everybody's `mine`, by rank.
    fn gather_if_due(&self, team: &Team, call: Call, mine: &[u8]) -> Result<Option<Vec<u8>>> {
        self.remembered(call, |it| it.gather_and_spread(team, call, mine, |all| all))
    }

    /// Likewise for a call that is blocking, or has no data.
    #[cold]
    pub(crate) fn logged_gather(&self, team: &Team, call: Call, mine: &[u8]) -> Result<Vec<u8>> {
        Ok(self.gather_if_due(team, call, mine)?.unwrap_or_default())
    }

    /// The buffers that this member uses are checked for their bytes, and the others have none.
    #[cold]
    pub(crate) unsafe fn logged_broadcast(
        &self,
        team: &Team,
        call: Call,
        dest: Option<usize>,
        (source, bytes): (usize, usize),
    ) -> Result<()> {
        // SAFETY: passed on from the caller. The members have agreed on the size.
        unsafe {
            let data = self.gather_if_due(team, call, &copy_of(source, bytes))?;
            dest.zip(data).inspect(|(dest, data)| fill(*dest, data));
        }
        Ok(())
    }

    /// `source` is checked. Gives the total.
    #[cold]
    pub(crate) unsafe fn logged_concatenation(
        &self,
        team: &Team,
        call: Call,
        (dest, room): (usize, usize),
        (source, bytes): (usize, usize),
    ) -> Result<usize> {
        // SAFETY: passed on from the caller.
        let mine = unsafe { copy_of(source, bytes) };
        let all = self.gather_if_due(team, call, &mine)?.unwrap_or_default();
        check_room(all.len(), room)?;
        if !all.is_empty() {
            self.space.locate("dest", dest, all.len(), Access::Write)?;
            // SAFETY: it has just been checked.
            unsafe { fill(dest, &all) };
        }
        Ok(all.len())
    }

    /// The buffers are checked for `whole`, which describes all the runs.
    #[cold]
    pub(crate) unsafe fn logged_alltoall(
        &self,
        team: &Team,
        call: Call,
        [dest, source]: [usize; 2],
        whole: Pattern,
    ) -> Result<()> {
        let (block, mut packed) = (whole.block, vec![0; whole.count * whole.block]);
        let run = packed.len() / team.size() as usize;
        let (mut pack, mut unpack) = (whole, whole);
        (pack.to_stride, unpack.from_stride) = (block, block);
        // SAFETY: passed on from the caller. The packed runs have the same size both ways.
        unsafe {
            pack.copy(packed.as_mut_ptr(), source as *const u8, self.vectors);
            let runs = self.remembered(call, |it| {
                let runs = it.swap_parts(team, call, |rank| &packed[rank * run..][..run])?;
                Ok(runs.map(|runs| runs.concat()))
            })?;
            runs.inspect(|runs| unpack.copy(dest as *mut u8, runs.as_ptr(), self.vectors));
        }
        Ok(())
    }

    /// The slices are checked, and by rank. `expect` compares one of `to` with what has come for it.
    #[cold]
    pub(crate) unsafe fn logged_alltoallv(
        &self,
        team: &Team,
        call: Call,
        [to, from]: [Vec<*mut [u8]>; 2],
        expect: impl Fn(u32, usize) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        let copy = |slice: *mut [u8]| unsafe { copy_of(slice.addr(), slice.len()) };
        let from = Vec::from_iter(from.into_iter().map(copy));
        let all = self.remembered(call, |it| {
            let Some(parts) = it.swap_parts(team, call, |rank| &from[rank])? else {
                return Ok(None);
            };
            ((0..).zip(&parts)).try_for_each(|(rank, part)| expect(rank, part.len()))?;
            Ok(Some(parts.concat()))
        })?;
        let mut rest = all.as_deref().unwrap_or_default();
        for (rank, slice) in (0..).zip(to).filter(|_| all.is_some()) {
            let (part, after) = rest.split_at(slice.len().min(rest.len()));
            expect(rank, part.len())?;
            // SAFETY: passed on from the caller.
            unsafe { fill(slice.addr(), part) };
            rest = after;
        }
        Ok(())
    }

    /// The buffers are checked for `bytes`, and hold elements for `arithmetic`.
    #[cold]
    pub(crate) unsafe fn logged_reduction(
        &self,
        team: &Team,
        call: Call,
        [dest, source, bytes]: [usize; 3],
        (arithmetic, fold): (Arithmetic, Fold),
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        let mine = unsafe { copy_of(source, bytes) };
        let (me, size) = (team.rank() as usize, team.size() as usize);
        let add_up = |mut operands: Vec<u8>| {
            let bytes = operands.len() / size;
            // SAFETY: the members have agreed on the type and the size, which is cut by elements.
            unsafe { accumulate(&mut operands, bytes, arithmetic) };
            operands
        };
        let result_in = |sums: &[u8], rank: usize| {
            let bytes = sums.len() / size;
            match fold.operands(rank as u32, size as u32) as usize {
                0 => vec![0; bytes],
                count => sums[(count - 1) * bytes..][..bytes].to_vec(),
            }
        };
        let result = self.remembered(call, |it| {
            if bytes.saturating_mul(size) > SMALL_REDUCTION && is_blocking() {
                // Each member combines a share of the elements, for all.
                let cut = |rank| bytes / arithmetic.width * rank / size * arithmetic.width;
                let shares = it.swap_parts(team, call, |rank| &mine[cut(rank)..cut(rank + 1)])?;
                let sums = add_up(shares.unwrap_or_default().concat());
                let results = Vec::from_iter((0..size).map(|rank| result_in(&sums, rank)));
                let shares = it.swap_parts(team, call, |rank| &results[rank])?;
                Ok(shares.map(|shares| shares.concat()))
            } else if fold == Fold::Total {
                it.gather_and_spread(team, call, &mine, |all| result_in(&add_up(all), me))
            } else {
                let sums = it.gather_and_spread(team, call, &mine, add_up)?;
                Ok(sums.map(|sums| result_in(&sums, me)))
            }
        })?;
        // SAFETY: passed on from the caller.
        result.inspect(|result| unsafe { fill(dest, result) });
        Ok(())
    }
}
