//! The patterns of logged messages from which [collectives](super::collectives) are made.
//!
//! Two PEs number the messages of their blocking calls, and must therefore make those in one order,
//! even on different teams. A non-blocking call runs twice, both times on the program's thread, so
//! that a replacement sends in the same order: at its start it only sends, and then it only receives.

use super::Tag;
use crate::error::{Error, Result};
use crate::mailbox::{Call, Mismatch};
use crate::runtime::Runtime;
use crate::team::Team;
use crate::wait::Blocker;
use farside_proto::schedule::{Tree, staggered};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::collections::BTreeMap;

/// A team no larger than its radix needs none.
const TREE: Tree = Tree { radix: 4 };

/// What names the next messages of collectives.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Counts {
    /// By PE: how many messages have gone to it, and come from it.
    pairs: Vec<[u64; 2]>,
    /// By team: how many non-blocking calls have been started.
    lanes: BTreeMap<u64, u64>,
}

impl Counts {
    pub fn new(pes: u32) -> Self {
        Self {
            pairs: vec![[0; 2]; pes as usize],
            lanes: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy)]
enum Half {
    Start(Tag),
    End(Tag),
}

thread_local! {
    static HALF: Cell<Option<Half>> = const { Cell::new(None) };
}

fn run_half(half: Half, body: impl FnOnce() -> Result<()>) -> Result<()> {
    HALF.set(Some(half));
    let outcome = body();
    HALF.set(None);
    outcome
}

pub(super) fn is_blocking() -> bool {
    HALF.get().is_none()
}

/// A non-blocking collective that has sent its messages.
#[derive(Clone, Copy)]
pub(crate) struct Started(Tag);

impl Started {
    /// Runs the call for the second time.
    pub fn end(self, body: impl FnOnce() -> Result<()>) -> Result<()> {
        run_half(Half::End(self.0), body)
    }
}

fn check_agreement(pe: u32, mine: Call, mut message: Vec<u8>) -> Result<Vec<u8>> {
    match Call::take_from(&mut message) {
        theirs if mine.agrees(theirs) => Ok(message),
        theirs => Err(Error::Mismatch(Mismatch { pe, mine, theirs }).into()),
    }
}

impl Runtime {
    /// Runs a non-blocking call for the first time. All members give their team the same `name`.
    pub(crate) fn start_logged(
        &'static self,
        name: u64,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Started> {
        let tag = self.with_engine(|engine| {
            let count = engine.counts.lanes.entry(name).or_default();
            *count += 1;
            Ok(Tag::of_collective(*count, Some(name)))
        })?;
        run_half(Half::Start(tag), body).map(|()| Started(tag))
    }

    /// Whether the call would end without waiting.
    pub(crate) fn can_end_logged(&'static self, Started(tag): Started, team: &Team) -> bool {
        crate::link::current().inspect(|link| _ = link.network.progress());
        let outcome = self.with_engine(|engine| {
            engine.progress(None)?;
            engine.hand_over();
            let has_come = |rank| rank == team.rank() || engine.exchange.holds(team.pe(rank), &tag);
            Ok(engine.prologue.is_repeating() || (0..team.size()).all(has_come))
        });
        outcome.unwrap_or_else(|error| crate::ending::fail("tagged messages", &error))
    }

    /// The team of this name is gone.
    pub(crate) fn forget_lane(&self, name: u64) -> Result<()> {
        self.lasting().with_engine(|engine| {
            engine.counts.lanes.remove(&name);
            Ok(())
        })
    }

    fn next_tag(&'static self, pe: u32, direction: usize) -> Result<Tag> {
        if let Some(Half::Start(tag) | Half::End(tag)) = HALF.get() {
            return Ok(tag);
        }
        self.with_engine(|engine| {
            let count = &mut engine.counts.pairs[pe as usize][direction];
            *count += 1;
            Ok(Tag::of_collective(*count, None))
        })
    }

    fn tell_member(&'static self, pe: u32, call: Call, data: &[u8]) -> Result<()> {
        let message = [data, &call.to_bytes()].concat();
        self.send_message(&self.next_tag(pe, 0)?, &message, pe)
    }

    fn hear_member(&'static self, pe: u32, mine: Call) -> Result<Vec<u8>> {
        let (tag, mut message) = (self.next_tag(pe, 1)?, None);
        self.await_engine(
            Some(pe),
            || Blocker::Member(pe),
            |engine| {
                message = engine.exchange.receive_any(pe, &tag);
                Ok(message.is_some())
            },
        )?;
        check_agreement(pe, mine, message.unwrap_or_default())
    }

    /// Gives the result of `collective`, or `None` at the start of a non-blocking one. Before its
    /// restore, a replacement gets what its predecessor got, whatever it brings now.
    pub(super) fn remembered(
        &self,
        call: Call,
        collective: impl FnOnce(&'static Self) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Vec<u8>>> {
        let (runtime, me) = (self.lasting(), self.process.pe);
        let tag = runtime.next_tag(me, 0)?;
        let repeat =
            |engine: &mut super::Engine| engine.prologue.repeat(Some(me), &tag).transpose();
        if let Some(result) = runtime.with_engine(repeat)? {
            let is_start = matches!(HALF.get(), Some(Half::Start(_)));
            return check_agreement(me, call, result).map(|result| (!is_start).then_some(result));
        }
        let Some(mut result) = collective(runtime)? else {
            return Ok(None);
        };
        result.extend(call.to_bytes());
        runtime.with_engine(|engine| {
            engine.prologue.record(Some(me), &tag, &result);
            Ok(())
        })?;
        check_agreement(me, call, result).map(Some)
    }

    /// Sends each member its `part`, and gives the parts for this one, by rank.
    pub(super) fn swap_parts<'a>(
        &'static self,
        team: &Team,
        call: Call,
        part: impl Fn(usize) -> &'a [u8],
    ) -> Result<Option<Vec<Vec<u8>>>> {
        let (me, size, half) = (team.rank(), team.size(), HALF.get());
        if !matches!(half, Some(Half::End(_))) {
            for rank in staggered(me, size).skip(1) {
                self.tell_member(team.pe(rank), call, part(rank as usize))?;
            }
        }
        if let Some(Half::Start(_)) = half {
            return Ok(None);
        }
        let hear = |rank| match rank == me {
            true => Ok(part(me as usize).to_vec()),
            false => self.hear_member(team.pe(rank), call),
        };
        (0..size).map(hear).collect::<Result<_>>().map(Some)
    }

    /// Gives every member what `digest` makes of all members' data, joined in the order of ranks.
    pub(super) fn gather_and_spread(
        &'static self,
        team: &Team,
        call: Call,
        mine: &[u8],
        digest: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<Option<Vec<u8>>> {
        let (me, size) = (team.rank(), team.size());
        if size <= TREE.radix || !is_blocking() {
            return Ok((self.swap_parts(team, call, |_| mine)?).map(|all| digest(all.concat())));
        }
        let mut data = mine.to_vec();
        for child in TREE.children(me, size) {
            data.extend(self.hear_member(team.pe(child), call)?);
        }
        if let Some(parent) = TREE.parent(me) {
            self.tell_member(team.pe(parent), call, &data)?;
            data = self.hear_member(team.pe(parent), call)?;
        } else {
            data = digest(data);
        }
        for child in TREE.children(me, size).rev() {
            self.tell_member(team.pe(child), call, &data)?;
        }
        Ok(Some(data))
    }
}
