//! Collectives: what they order, what their members must agree on, and their `pSync` arrays.

use super::Replay;
use crate::access::{Access, Role, Step};
use crate::clock::{Clock, Key};
use farside_proto::check::{After, CollectiveKind, Entry, Extent, SyncArray, Terms};
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

/// Each member's step out of a collective, by rank.
type Exits = Arc<[OnceLock<Step>]>;

/// One collective call of all members.
struct Meeting {
    first: (Step, Terms),
    entries: Vec<Option<(Step, Arc<Clock>)>>,
    entered: usize,
    /// What all members knew, once somebody has needed it.
    all: Option<Clock>,
    exits: Exits,
    left: usize,
}

/// A team's collectives that some member has yet to leave, oldest first.
#[derive(Default)]
pub struct Meetings {
    open: VecDeque<Meeting>,
    /// How many of those each member has entered.
    entered: Vec<usize>,
}

/// The last collective for which a PE used some `pSync`.
pub struct SyncUse {
    step: Step,
    entry: Entry,
    exits: Exits,
}

impl Meetings {
    /// The position of the one that `rank` is in.
    fn current(&self, rank: u32) -> Option<usize> {
        self.entered.get(rank as usize)?.checked_sub(1)
    }
}

impl Meeting {
    fn awaited(&self, after: After) -> &[Option<(Step, Arc<Clock>)>] {
        self.entries
            .get(after.start as usize..after.end as usize)
            .unwrap_or_default()
    }
}

impl Replay {
    pub(super) fn enter(&mut self, step: Step, entry: &Entry) {
        self.confirm_suspicions(step.thread);
        let (size, rank) = (entry.size as usize, entry.rank as usize);
        if rank >= size || size > self.pes.len() {
            return;
        }
        let meetings = self
            .meetings
            .entry(entry.meeting)
            .or_insert_with(|| Meetings {
                open: VecDeque::new(),
                entered: vec![0; size],
            });
        if meetings.entered.len() != size {
            return;
        }
        if meetings.entered[rank] == meetings.open.len() {
            meetings.open.push_back(Meeting {
                first: (step, entry.terms),
                entries: vec![None; size],
                entered: 0,
                all: None,
                exits: vec![OnceLock::new(); size].into(),
                left: 0,
            });
        }
        let meeting = &mut meetings.open[meetings.entered[rank]];
        meetings.entered[rank] += 1;
        meeting.entries[rank] = Some((step, self.threads[&step.thread].clock.clone()));
        meeting.entered += 1;
        let (first, exits) = (meeting.first, meeting.exits.clone());
        self.compare_terms(first, (step, entry.terms));
        if let Some(array) = entry.sync {
            self.use_sync_array(step, entry, array, exits);
        }
    }

    fn compare_terms(&mut self, first: (Step, Terms), second: (Step, Terms)) {
        let [one, other] = [first, second].map(|it| &self.sites.get(it.0.site).routine);
        let (mine, theirs) = (first.1, second.1);
        let difference = match () {
            () if mine.kind != theirs.kind => "routines",
            () if mine.kind == CollectiveKind::Named && one != other => "routines or types",
            () if mine.root != theirs.root => "roots",
            () if mine.bytes != theirs.bytes => "sizes",
            () if mine.block != theirs.block => "blocks",
            () => return,
        };
        self.report_mismatch(difference, [first, second]);
    }

    fn use_sync_array(&mut self, step: Step, entry: &Entry, array: SyncArray, exits: Exits) {
        if !array.is_initialized {
            self.report_uninitialized_sync(step, array.address);
        }
        let this = SyncUse {
            step,
            entry: entry.clone(),
            exits,
        };
        let Some(last) = self.pes[step.pe as usize]
            .sync_arrays
            .insert(array.address, this)
        else {
            return;
        };
        let is_barrier = |it: &Entry| {
            matches!(
                it.terms.kind,
                CollectiveKind::Barrier | CollectiveKind::Sync
            )
        };
        if last.entry.meeting == entry.meeting && is_barrier(&last.entry) && is_barrier(entry) {
            return;
        }
        let known = step.knows(&self.floor, &self.threads[&step.thread].clock);
        let members = |entry: &Entry| {
            let SyncArray { first, stride, .. } = entry.sync.unwrap_or(array);
            (0..u64::from(entry.size)).map(move |rank| u64::from(first) + rank * u64::from(stride))
        };
        let is_member = |pe| members(entry).any(|member| member == pe);
        let has_left = |exit: &OnceLock<Step>| {
            exit.get()
                .is_some_and(|it| known.has(Key::Ran(it.thread), it.time))
        };
        let laggard = (members(&last.entry).zip(last.exits.iter()))
            .find(|&(pe, exit)| !has_left(exit) && is_member(pe))
            .map(|(pe, _)| pe as u32);
        if let Some(pe) = laggard {
            self.report_reused_sync(Step { pe, ..last.step }, step, array.address);
        }
    }

    pub(super) fn may_leave(&self, meeting: u64, rank: u32, after: After) -> bool {
        let meetings = self.meetings.get(&meeting);
        let meeting = meetings.and_then(|it| it.open.get(it.current(rank)?));
        meeting.is_none_or(|it| {
            let awaited = it.awaited(after);
            it.entered >= awaited.len() && awaited.iter().all(Option::is_some)
        })
    }

    /// Checks that `pe` had done with a broadcast's destination, as far as the root knew.
    pub(super) fn receive(
        &mut self,
        pe: u32,
        name: u64,
        [rank, root]: [u32; 2],
        extent: Extent,
    ) -> Option<()> {
        let meetings = self.meetings.get(&name)?;
        let meeting = meetings.open.get(meetings.current(rank)?)?;
        let (entry, knew) = meeting.entries.get(root as usize)?.as_ref()?;
        let arrival = Access::immediate(*entry, extent.normalized()?, true, Role::Target);
        let known = entry.knows(&self.floor, knew);
        let rivals = self.pes[pe as usize].memory.rivals(&arrival);
        let plain = rivals.filter(|earlier| earlier.role == Role::Plain);
        let clashes =
            Vec::from_iter(plain.filter_map(|it| Some((it.clash(&arrival, known)?, it.clone()))));
        for (bytes, earlier) in clashes {
            if self
                .faults
                .is_new_pair(earlier.step.site, arrival.step.site)
            {
                self.report_clash(pe, &earlier, &arrival, bytes, false);
            }
        }
        Some(())
    }

    pub(super) fn leave(&mut self, step: Step, name: u64, rank: u32, after: After) {
        let Some(meetings) = self.meetings.get_mut(&name) else {
            return;
        };
        let Some(meeting) = meetings.current(rank).map(|at| &mut meetings.open[at]) else {
            return;
        };
        let size = meeting.entries.len();
        let is_all = meeting.awaited(after).len() == size;
        let learned = meeting.all.take_if(|_| is_all).unwrap_or_else(|| {
            let mut clock = Clock::default();
            for (entry, knew) in meeting.awaited(after).iter().flatten() {
                Self::tell(*entry, knew, &mut clock);
            }
            // The entries may be older than the floor, and would keep dead threads in every clock.
            clock.trim(&self.floor);
            clock
        });
        Arc::make_mut(&mut self.threads.entry(step.thread).or_default().clock).join(&learned);
        if is_all {
            meeting.all = Some(learned);
        }
        meeting.left += usize::from(meeting.exits[rank as usize].set(step).is_ok());
        while meetings.open.front().is_some_and(|it| it.left == size) {
            meetings.open.pop_front();
            meetings.entered.iter_mut().for_each(|count| *count -= 1);
        }
        if meetings.open.is_empty() {
            self.meetings.remove(&name);
        }
        self.budget.spend_on_addition();
    }
}
