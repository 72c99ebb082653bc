//! Collectives under local recovery, made of logged messages.
//!
//! Every member sends its part to the first, which answers each. So the order of a reduction is
//! that of the ranks, wherever the PEs are. Two PEs number the messages between them, and must
//! therefore make their common calls in one order, even on different teams.

use super::Tag;
use crate::arena::Block;
use crate::collective::{Arithmetic, Fold, check_room};
use crate::error::{Error, Result};
use crate::mailbox::{Call, Mismatch};
use crate::runtime::Runtime;
use crate::space::Access;
use crate::team::Team;
use crate::wait::Blocker;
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

/// The first member's answers: one for all, or one for each rank.
type Answers = Vec<Vec<u8>>;

impl Runtime {
    /// Teams don't meet in their mailboxes here, so all with `size` members on a node share one.
    pub(crate) fn idle_mailbox(&self, size: u32) -> Result<Block> {
        self.rendezvous([IDLE, size.into(), 0], size)
    }

    fn next_tag(&'static self, pe: u32, direction: usize) -> Result<Tag> {
        self.with_engine(|engine| {
            let count = &mut engine.collectives[pe as usize][direction];
            *count += 1;
            Ok(Tag::of_collective(*count))
        })
    }

    fn tell_member(&'static self, pe: u32, call: Call, data: &[u8]) -> Result<()> {
        let message = [data, &call.to_bytes()].concat();
        self.send_tagged(&self.next_tag(pe, 0)?, &message, pe)
    }

    fn hear_member(&'static self, pe: u32, mine: Call) -> Result<Vec<u8>> {
        let (tag, mut message) = (self.next_tag(pe, 1)?, Vec::new());
        self.await_engine(
            Some(pe),
            || Blocker::Member(pe),
            |engine| {
                let arrived = match engine.prologue.repeat(Some(pe), &tag) {
                    Some(repeated) => Some(repeated?),
                    None => engine.exchange.receive_any(pe, &tag),
                };
                let Some(data) = arrived else {
                    return Ok(false);
                };
                engine.prologue.record(Some(pe), &tag, &data);
                message = data;
                Ok(true)
            },
        )?;
        match Call::take_from(&mut message) {
            theirs if mine.agrees(theirs) => Ok(message),
            theirs => Err(Error::Mismatch(Mismatch { pe, mine, theirs }).into()),
        }
    }

    fn centrally(
        &self,
        team: &Team,
        call: Call,
        mine: Vec<u8>,
        answer: impl FnOnce(Vec<Vec<u8>>) -> Answers,
    ) -> Result<Vec<u8>> {
        let runtime = self.lasting();
        if team.rank() != 0 {
            runtime.tell_member(team.pe(0), call, &mine)?;
            return runtime.hear_member(team.pe(0), call);
        }
        let others = (1..team.size()).map(|rank| runtime.hear_member(team.pe(rank), call));
        let mut answers = answer(
            [Ok(mine)]
                .into_iter()
                .chain(others)
                .collect::<Result<_>>()?,
        );
        for rank in 1..team.size() {
            runtime.tell_member(team.pe(rank), call, &answers[rank as usize % answers.len()])?;
        }
        // Like the others, a replacement gets what it got the first time, whatever it brings now.
        let (me, answer) = (team.pe(0), answers.swap_remove(0));
        let tag = runtime.next_tag(me, 0)?;
        runtime.with_engine(|engine| {
            engine.prologue.record(Some(me), &tag, &answer);
            let first = engine.prologue.repeat(Some(me), &tag).and_then(Result::ok);
            Ok(first
                .filter(|it| it.len() == answer.len())
                .unwrap_or(answer))
        })
    }

    /// Everybody's `mine`, by rank.
    #[cold]
    pub(crate) fn logged_gather(&self, team: &Team, call: Call, mine: &[u8]) -> Result<Vec<u8>> {
        self.centrally(team, call, mine.to_vec(), |all| vec![all.concat()])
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
            let data = self.logged_gather(team, call, &copy_of(source, bytes))?;
            dest.inspect(|&dest| fill(dest, &data));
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
        let all = self.logged_gather(team, call, &unsafe { copy_of(source, bytes) })?;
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
            let runs = self.centrally(team, call, packed, |all| {
                let runs_for = |rank| all.iter().map(move |runs| &runs[rank * run..][..run]);
                let answer = |rank| Vec::from_iter(runs_for(rank)).concat();
                (0..all.len()).map(answer).collect()
            })?;
            unpack.copy(dest as *mut u8, runs.as_ptr(), self.vectors);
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
        let answer = |mut sums: Answers| {
            for rank in 1..sums.len() {
                let (before, sum) = (sums[rank - 1].as_ptr(), sums[rank].as_mut_ptr());
                if bytes != 0 {
                    // SAFETY: the members have agreed on the size, and the allocator aligns it all
                    // for any element.
                    unsafe { arithmetic.apply(sum, before, sum, bytes) };
                }
            }
            match fold {
                Fold::Total => sums = Vec::from_iter(sums.pop()),
                Fold::InclusiveScan => {}
                Fold::ExclusiveScan => sums.insert(0, vec![0; bytes]),
            }
            sums
        };
        // SAFETY: passed on from the caller.
        unsafe {
            fill(
                dest,
                &self.centrally(team, call, copy_of(source, bytes), answer)?,
            )
        };
        Ok(())
    }
}
