//! Collectives of a team with members on several nodes.
//!
//! They have two levels. A node's members meet in their mailbox, and its first member, the leader,
//! speaks for them in a logarithmic schedule among the nodes. Every collective starts with the same
//! kind of round, whose messages carry the call, so a mismatch is found here too.

use crate::error::{Error, Result};
use crate::mailbox::{Call, Kind, Mailbox, Meeting, Mismatch};
use crate::runtime::Runtime;
use crate::team::Team;
use farside_proto::members::Members;
use farside_proto::schedule::{self, Merge};
use farside_sys::copy;
use farside_sys::roster::Cluster;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

mod broadcast;
mod bulk;
mod cargo;
mod courier;
mod data;
mod gather;
mod reduce;
mod varied;

pub(crate) struct Span {
    channel: u64,
    /// Counts rounds, on every member, to tag their messages.
    round: AtomicU64,
    /// The leader of each node, in the order of their ranks.
    leaders: Box<[u32]>,
    this_node: u32,
    /// The ranks of all members, node by node.
    ranks_by_node: Box<[u32]>,
    /// Each rank's node.
    nodes: Box<[u32]>,
    /// The payload that every node's mailbox can carry. A member that is alone needs none.
    capacity: usize,
    schedule: Box<[Merge]>,
}

impl Span {
    pub fn new(cluster: &Cluster, members: &Members, channel: u64) -> Self {
        let (mut numbers, mut leaders, mut sizes) = (BTreeMap::new(), Vec::new(), Vec::new());
        let number_node = |pe: u32| {
            let node = *numbers
                .entry(cluster.node_of[pe as usize])
                .or_insert_with(|| {
                    leaders.push(pe);
                    sizes.push(0);
                    leaders.len() as u32 - 1
                });
            sizes[node as usize] += 1;
            node
        };
        let nodes: Box<[u32]> = members.iter().map(number_node).collect();
        let mut ranks_by_node: Box<[u32]> = (0..members.size()).collect();
        ranks_by_node.sort_by_key(|&rank| nodes[rank as usize]);
        let this_node = numbers[&cluster.this_node];
        Self {
            channel,
            round: AtomicU64::new(0),
            schedule: schedule::merge(leaders.len() as u32, this_node).into(),
            leaders: leaders.into(),
            this_node,
            ranks_by_node,
            nodes,
            capacity: match sizes.into_iter().max() {
                Some(size @ 2..) => Mailbox::capacity_for(size),
                _ => usize::MAX,
            },
        }
    }

    fn next_round(&self) -> u64 {
        let round = self.round.load(Relaxed) + 1;
        self.round.store(round, Relaxed);
        round
    }

    fn coming_round(&self) -> u64 {
        self.round.load(Relaxed) + 1
    }
}

/// One collective call on a team that spans nodes.
#[derive(Clone, Copy)]
pub(crate) struct Spanning<'a> {
    runtime: &'a Runtime,
    team: &'a Team,
    span: &'a Span,
    call: Call,
}

/// Joins two nodes' values, the lower node's first.
type Join<'a> = &'a dyn Fn(Vec<u8>, &[u8]) -> Vec<u8>;

fn concatenate(mut lower: Vec<u8>, higher: &[u8]) -> Vec<u8> {
    lower.extend_from_slice(higher);
    lower
}

impl Runtime {
    #[inline(always)]
    pub(crate) fn spanning<'a>(&'a self, team: &'a Team, call: Call) -> Option<Spanning<'a>> {
        Some(Spanning {
            runtime: self,
            team,
            span: team.span.as_deref()?,
            call,
        })
    }
}

impl Spanning<'_> {
    fn mailbox(&self) -> &Mailbox {
        &self.team.mailbox
    }

    fn is_leader(&self) -> bool {
        self.mailbox().rank() == 0
    }

    /// Whether this is its node's only member, which has nobody to meet there.
    fn is_alone(&self) -> bool {
        self.mailbox().size() == 1
    }

    #[inline(never)]
    pub fn meet(&self) -> Result<()> {
        self.round(Vec::new(), |_| Vec::new(), &concatenate)
            .map(drop)
    }

    /// Every member's `value`, in the order of their ranks. All are as long, and fit any mailbox.
    pub fn gather(&self, value: &[u8]) -> Result<Vec<u8>> {
        let len = value.len();
        let by_node = self.round(
            value.to_vec(),
            |meeting| self.payloads(meeting, len).flatten().copied().collect(),
            &concatenate,
        )?;
        let mut by_rank = vec![0; by_node.len()];
        for (&rank, value) in self
            .span
            .ranks_by_node
            .iter()
            .zip(by_node.chunks(len.max(1)))
        {
            by_rank[rank as usize * len..][..len].copy_from_slice(value);
        }
        Ok(by_rank)
    }

    /// The first `len` bytes that each of this node's members brought.
    fn payloads<'m>(&self, meeting: Meeting<'m>, len: usize) -> impl Iterator<Item = &'m [u8]> {
        assert!(len <= self.span.capacity);
        // SAFETY: a payload has this capacity, and its owner leaves it alone during the meeting.
        (0..self.mailbox().size())
            .map(move |rank| unsafe { std::slice::from_raw_parts(meeting.payload(rank), len) })
    }

    /// Each member brings a payload, each leader condenses its node's, and the leaders join their
    /// values. Every member gets the result, and all have arrived when any does. A single
    /// payload must condense to itself.
    fn round(
        &self,
        payload: Vec<u8>,
        condense: impl FnOnce(Meeting) -> Vec<u8>,
        join: Join,
    ) -> Result<Vec<u8>> {
        assert!(payload.len() <= self.span.capacity);
        let tag = self.begin_round()?;
        if self.is_alone() {
            return self.merge(tag, payload, join);
        }
        // SAFETY: the assertion shows that it fits.
        let fill = |to| unsafe { copy::bytes(to, payload.as_ptr(), payload.len()) };
        let meeting = self
            .runtime
            .waiter
            .arrive_with(self.mailbox(), self.call, fill)?
            .complete()?;
        let value = if self.is_leader() {
            self.merge(tag, condense(meeting), join)?
        } else {
            Vec::new()
        };
        self.relay(value)
    }

    /// Gives the round's tag.
    fn begin_round(&self) -> Result<u64> {
        if crate::recovery::is_broken() {
            return Err(Error::Crashed.into());
        }
        Ok(self.span.next_round())
    }

    /// The leaders' part of a round.
    fn merge(&self, tag: u64, mut value: Vec<u8>, join: Join) -> Result<Vec<u8>> {
        for &step in &self.span.schedule {
            let pe = self.span.leaders[step.node() as usize];
            // The call goes last, where it leaves the value aligned and is cheap to take off.
            let len = value.len();
            value.extend_from_slice(&self.call.to_bytes());
            let received = self.with_courier(tag, |courier| {
                if step.sends() {
                    // SAFETY: `value` outlives the step, and stays unchanged.
                    unsafe { courier.send(pe, value.as_ptr(), value.len())? };
                }
                step.receives().then(|| courier.receive(pe)).transpose()
            })?;
            value.truncate(len);
            let Some(mut theirs) = received else { continue };
            self.compare_calls(pe, &mut theirs)?;
            value = match step {
                Merge::Delegate(_) => theirs,
                _ if step.node() < self.span.this_node => join(theirs, &value),
                _ => join(value, &theirs),
            };
        }
        Ok(value)
    }

    /// Takes the call off the end of a round's message from `pe`, and checks it.
    fn compare_calls(&self, pe: u32, message: &mut Vec<u8>) -> Result<()> {
        let (mine, theirs) = (self.call, Call::take_from(message));
        match mine.agrees(theirs) {
            true => Ok(()),
            false => Err(Error::Mismatch(Mismatch { pe, mine, theirs }).into()),
        }
    }

    /// Hands the leader's `value`, of any length, to its node's other members.
    fn relay(&self, mut value: Vec<u8>) -> Result<Vec<u8>> {
        let mailbox = self.mailbox();
        let mut done = 0;
        while mailbox.size() > 1 {
            let piece = value
                .get(done..)
                .map_or(&[][..], |rest| &rest[..rest.len().min(mailbox.capacity())]);
            // SAFETY: the piece is cut to the capacity.
            let fill = |to| unsafe { copy::bytes(to, piece.as_ptr(), piece.len()) };
            let call = Call::new(Kind::Relay, 0, value.len() as u64);
            let meeting = self
                .runtime
                .waiter
                .arrive_with(mailbox, call, fill)?
                .complete()?;
            let total = meeting.amount(0) as usize;
            let len = mailbox.capacity().min(total - done);
            if !self.is_leader() {
                // SAFETY: the leader put this many bytes there, and leaves them during the meeting.
                value.extend_from_slice(unsafe {
                    std::slice::from_raw_parts(meeting.payload(0), len)
                });
            }
            done += len;
            if done == total {
                break;
            }
        }
        Ok(value)
    }
}
