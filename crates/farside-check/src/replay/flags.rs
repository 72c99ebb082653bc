//! Words through which PEs signal each other, and the data that such a flag may overtake.

use super::Replay;
use crate::access::{Access, Role, Sighting, Step};
use crate::clock::{Clock, Key, ThreadId};
use farside_proto::check::Extent;
use std::sync::Arc;

/// An atomic or a signal, and the step that saw it in the memory of `pe`.
#[derive(Clone, Copy)]
pub struct Flag {
    pub set: Step,
    pub seen: Step,
    pub pe: u32,
}

/// A thread has waited for a flag that was sent after some data, and not ordered after it.
pub struct Suspicion {
    pub data: Access,
    pub flag: Flag,
}

/// Each thread keeps this many, of different sites or senders.
const MOST_SUSPICIONS: usize = 256;

impl Replay {
    /// The step has read these words of `pe`, and so learns what their writers knew.
    pub(super) fn look(&mut self, step: Step, pe: u32, words: &[Extent], awaits: bool) {
        let Some(owner) = self.pes.get_mut(pe as usize) else {
            return;
        };
        let words = Vec::from_iter(words.iter().filter_map(|word| word.normalized()));
        let mut clock = Clock::clone(&self.threads[&step.thread].clock);
        clock.join(&owner.forgotten);
        let (mut memory, mut overtaken) = (std::mem::take(&mut owner.memory), Vec::new());
        for word in &words {
            for write in memory.around(word.span(), true) {
                self.budget.spend_on_passing();
                let Some(bytes) = write.extent.common(word).next() else {
                    continue;
                };
                let (thread, time) = (step.thread, step.time);
                write.note_sighting(Sighting {
                    bytes,
                    thread,
                    time,
                });
                self.hear(write, &mut clock);
                let (set, seen) = (write.step, step);
                let flag = Flag { set, seen, pe };
                if write.message.is_some() && set.thread != step.thread {
                    let flags = &mut self.thread(step).flags;
                    let last = flags.entry(set.thread).or_insert(flag);
                    if last.set.time < set.time {
                        *last = flag;
                    }
                }
                let puts = write
                    .message
                    .iter()
                    .filter(|_| awaits)
                    .flat_map(|it| &it.overtakes);
                overtaken.extend(puts.map(|&put| (flag, put)));
            }
        }
        self.pes[pe as usize].memory = memory;
        // A message may be older than the floor.
        clock.trim(&self.floor);
        self.thread(step).clock = Arc::new(clock);
        self.dismiss_suspicions(step, &words);
        for (flag, (put, extent, _)) in overtaken {
            self.suspect(flag, put, extent);
        }
    }

    /// Adds what the arrival of a write shows.
    pub(super) fn hear(&self, write: &Access, clock: &mut Clock) {
        let Some((message, route)) = write.message.as_ref().zip(write.route) else {
            return;
        };
        Self::tell(write.step, &message.clock, clock);
        for (key, time) in self.delivered_before(write.step, &message.clock, route) {
            clock.raise(key, time);
        }
        if let Some(signal) = route.signal.filter(|_| write.role != Role::Target) {
            clock.raise(Key::Signalled(route.lane, signal), write.step.time);
        }
    }

    fn suspect(&mut self, flag: Flag, put: Step, extent: Extent) {
        let wait = flag.seen;
        let thread = self.threads.entry(wait.thread).or_default();
        let known = wait.knows(&self.floor, &thread.clock);
        let mut writes = self.pes[wait.pe as usize]
            .memory
            .around(extent.span(), true);
        let is_the_put = |it: &&mut Access| {
            (it.step.thread, it.step.site, it.extent) == (put.thread, put.site, extent)
        };
        let Some(data) = writes.find(is_the_put) else {
            return;
        };
        // A put that has been waited for is a flag itself.
        if data.is_over(known, &extent.span())
            || data.message.iter().any(|it| !it.sightings.is_empty())
        {
            return;
        }
        let data = Access {
            step: put,
            message: None,
            ..*data
        };
        let suspicions = &mut thread.suspicions;
        suspicions
            .retain(|old| (old.data.step.thread, old.data.step.site) != (put.thread, put.site));
        if suspicions.len() < MOST_SUSPICIONS {
            suspicions.push(Suspicion { data, flag });
        }
    }

    /// Drops those whose data the thread has since waited for properly.
    pub(super) fn dismiss_suspicions(&mut self, step: Step, awaited: &[Extent]) {
        let thread = self.threads.entry(step.thread).or_default();
        let known = step.knows(&self.floor, &thread.clock);
        thread.suspicions.retain(|Suspicion { data, .. }| {
            !data.is_over(known, &data.extent.span())
                && awaited
                    .iter()
                    .all(|word| word.common(&data.extent).next().is_none())
        });
    }

    /// The thread is done with its flags. Unless its loads are seen, it presumably read the data.
    pub(super) fn confirm_suspicions(&mut self, thread: ThreadId) {
        let suspicions = self.threads.get_mut(&thread).map(|it| {
            it.flags.clear();
            std::mem::take(&mut it.suspicions)
        });
        for suspicion in suspicions.into_iter().flatten() {
            let Suspicion { data, flag } = suspicion;
            if !self.pes[flag.pe as usize].is_instrumented {
                self.report_overtaking(flag.pe, &data, flag, None);
            }
        }
    }

    /// The flag that has told the step's thread of this put, if one has.
    pub(super) fn flag_after(&mut self, step: Step, put: Step) -> Option<Flag> {
        let thread = self.thread(step);
        let mut suspected = thread.suspicions.iter().map(|it| (it.data.step, it.flag));
        let flag = suspected.find(|(data, _)| data.thread == put.thread && data.time >= put.time);
        let flag = flag
            .map(|it| it.1)
            .or(thread.flags.get(&put.thread).copied());
        flag.filter(|flag| flag.set.time > put.time)
    }
}
