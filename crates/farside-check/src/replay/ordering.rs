//! Fences, quiets, locks, and whatever else orders steps without touching memory.

use super::{Lane, Replay};
use crate::access::Step;
use crate::clock::{Clock, Key, LaneId, Time};
use farside_proto::check::Gate;

impl Replay {
    pub(super) fn lane(&mut self, step: Step, context: u64) -> LaneId {
        let lanes = self.pes[step.pe as usize].lanes.entry(context).or_default();
        if let Some(lane) = lanes
            .iter_mut()
            .rev()
            .find(|lane| lane.thread == step.thread)
        {
            lane.last_use = step.time;
            return lane.id;
        }
        let id = Self::fresh_id(&mut self.ids);
        lanes.push(Lane {
            id,
            thread: step.thread,
            last_use: step.time,
        });
        id
    }

    /// The lanes of one context or of all, each with how far the step knows it to have got. Another
    /// thread's operations are covered only if they are known to have come first.
    fn covered(&self, step: Step, context: Option<u64>) -> Vec<(LaneId, Time)> {
        let known = step.knows(&self.floor, &self.threads[&step.thread].clock);
        let contexts = &self.pes[step.pe as usize].lanes;
        let one = context.and_then(|context| contexts.get(&context));
        let all = context.is_none().then(|| contexts.values());
        let lanes = one.into_iter().chain(all.into_iter().flatten()).flatten();
        lanes
            .map(|lane| (lane.id, known.get(Key::Ran(lane.thread)).min(lane.last_use)))
            .filter(|&(lane, time)| !known.has(Key::Complete(lane), time))
            .collect()
    }

    fn raise_lanes(
        &mut self,
        step: Step,
        context: Option<u64>,
        pes: Option<&[u32]>,
        everywhere: fn(LaneId) -> Key,
        at: fn(LaneId, u32) -> Key,
    ) {
        for (lane, time) in self.covered(step, context) {
            let clock = self.clock(step);
            match pes {
                None => clock.raise(everywhere(lane), time),
                Some(pes) => pes.iter().for_each(|&pe| clock.raise(at(lane, pe), time)),
            }
        }
    }

    pub(super) fn fence(&mut self, step: Step, context: u64, pes: Option<&[u32]>) {
        self.raise_lanes(step, Some(context), pes, Key::Fenced, Key::FencedAt);
    }

    pub(super) fn quiet(&mut self, step: Step, context: Option<u64>, pes: Option<&[u32]>) {
        self.raise_lanes(step, context, pes, Key::Complete, Key::CompleteAt);
        // Private memory is handed on in ways that can't be seen, such as `free` and `malloc`.
        let known = step.knows(&self.floor, &self.threads[&step.thread].clock);
        let buffers = &mut self.pes[step.pe as usize].buffers;
        buffers.retain(|buffer| !buffer.is_over(known, &buffer.extent.span()));
    }

    /// Adds what the step knows, and that it has run.
    pub(super) fn tell(step: Step, knows: &Clock, listener: &mut Clock) {
        listener.join(knows);
        listener.raise(Key::Ran(step.thread), step.time);
    }

    pub(super) fn release(&mut self, step: Step, gate: Gate) {
        if let Gate::Lock(lock) = gate
            && !self.pes[step.pe as usize].locks.remove(&lock)
        {
            return self.report_unlock(step, lock);
        }
        let passed = self.gates.entry(Self::scoped(step, gate)).or_default();
        Self::tell(step, &self.threads[&step.thread].clock, passed);
        self.budget.spend_on_addition();
    }

    pub(super) fn acquire(&mut self, step: Step, gate: Gate) {
        if let Gate::Lock(lock) = gate {
            self.pes[step.pe as usize].locks.insert(lock);
        }
        if let Some(passed) = self.gates.get(&Self::scoped(step, gate)).cloned() {
            self.clock(step).join(&passed);
            self.dismiss_suspicions(step, &[]);
        }
    }

    fn scoped(step: Step, gate: Gate) -> (Option<u32>, Gate) {
        (matches!(gate, Gate::Threads(_)).then_some(step.pe), gate)
    }
}
