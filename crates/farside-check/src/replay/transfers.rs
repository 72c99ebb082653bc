//! Accesses to memory, and the search for earlier ones that they conflict with.

use super::{Lane, Replay};
use crate::access::{Access, Message, Role, Route, Step};
use crate::clock::{Clock, Key, Time};
use crate::sites::{Number, SiteId};
use farside_proto::check::{Extent, GLOBALS, PRIVATE, Transfer, TransferKind};

impl Replay {
    pub(super) fn transfer(&mut self, step: Step, transfer: &Transfer) {
        let Transfer {
            kind,
            context,
            pe,
            is_deferred,
            ..
        } = *transfer;
        let fresh = self.signals.len() as u32;
        let route = Route {
            lane: self.lane(step, context),
            context,
            pe,
            obeys_fences: kind != TransferKind::Get,
            signal: transfer
                .signal
                .map(|word| *self.signals.entry((pe, word)).or_insert(fresh)),
        };
        let (role, writes, fetches) = match kind {
            TransferKind::Put => (Role::Target, true, false),
            TransferKind::Get => (Role::Target, false, true),
            TransferKind::Atomic { writes, fetches } => {
                (Role::Atomic(self.sites.number(step.site)), writes, fetches)
            }
        };
        let access = |extent, writes, role, is_pending| Access {
            route: Some(route),
            is_pending,
            ..Access::immediate(step, extent, writes, role)
        };
        if let Some(extent) = transfer.local {
            let mut buffer = access(extent, fetches, Role::Buffer, is_deferred);
            // A fence orders an atomic, but not the return of its value.
            buffer.route = Some(Route {
                obeys_fences: !fetches,
                ..route
            });
            self.access(step.pe, buffer);
        }
        let message = writes.then(|| self.message(step, route));
        if let Some(extent) = transfer.remote {
            let mut remote = access(extent, writes, role, is_deferred || !fetches);
            remote.message = message.clone();
            self.access(pe, remote);
        }
        if let Some(word) = transfer.signal {
            let role = Role::Atomic(Some(Number::Unsigned));
            let mut signal = access(Extent::bytes(word, 8), true, role, true);
            signal.message = message;
            self.access(pe, signal);
        }
        match (kind, transfer.remote.and_then(Extent::normalized)) {
            (TransferKind::Put, Some(extent)) => {
                let puts = self.thread(step).last_puts.entry(pe).or_default();
                puts.retain(|put| put.2.context != context);
                puts.push((step, extent, route));
            }
            // Its return shows that whatever was fenced before it has arrived.
            (TransferKind::Atomic { .. }, _) if fetches && !is_deferred => {
                let clock = &self.threads[&step.thread].clock;
                for (key, time) in self.delivered_before(step, clock, route) {
                    self.clock(step).raise(key, time);
                }
            }
            _ => {}
        }
    }

    fn message(&mut self, step: Step, route: Route) -> Box<Message> {
        let thread = self.threads.entry(step.thread).or_default();
        let known = step.knows(&self.floor, &thread.clock);
        let mut overtakes = Vec::new();
        if let Some(puts) = thread.last_puts.get_mut(&route.pe) {
            puts.retain(|(put, _, its)| !its.is_complete(known, put.time));
            let unordered = (puts.iter())
                .filter(|(put, _, its)| !its.is_fenced(route.context, known, put.time));
            overtakes.extend(unordered.copied());
        }
        Box::new(Message {
            clock: thread.clock.clone(),
            overtakes,
            sightings: Vec::new(),
        })
    }

    /// What has arrived once the operation of `step`, which had this clock, has.
    pub(super) fn delivered_before(
        &self,
        step: Step,
        clock: &Clock,
        route: Route,
    ) -> Vec<(Key, Time)> {
        let known = step.knows(&self.floor, clock);
        let lanes = self.pes[step.pe as usize].lanes.get(&route.context);
        let fenced = |&Lane { id: lane, .. }: &Lane| {
            let (key, time) = (Key::Delivered(lane, route.pe), known.fenced(lane, route.pe));
            (!known.has(key, time) && !known.has(Key::Complete(lane), time)).then_some((key, time))
        };
        lanes.into_iter().flatten().filter_map(fenced).collect()
    }

    /// Checks an access to the memory of `pe`, and remembers it.
    pub(super) fn access(&mut self, pe: u32, mut access: Access) {
        let Some(extent) = access
            .extent
            .normalized()
            .filter(|_| (pe as usize) < self.pes.len())
        else {
            return;
        };
        access.extent = extent;
        // What strays outside its object would race with its neighbours too, which says nothing new.
        if self.check_bounds(&access) {
            self.check_rivals(pe, &access);
        } else if access.message.is_none() {
            return;
        } else {
            self.faults.strays.insert(access.step.site);
        }
        let owner = &mut self.pes[pe as usize];
        let is_new = match extent.start {
            ..PRIVATE => owner.memory.insert(access),
            _ => access.is_pending && owner.buffers.insert(access),
        };
        if is_new {
            self.budget.spend_on_addition();
        }
    }

    fn check_rivals(&mut self, pe: u32, access: &Access) {
        let known = (access.step).knows(&self.floor, &self.threads[&access.step.thread].clock);
        let owner = &mut self.pes[pe as usize];
        let shadow = match access.extent.start {
            ..PRIVATE => &mut owner.memory,
            _ => &mut owner.buffers,
        };
        let mut clashes = Vec::new();
        for earlier in shadow.rivals(access) {
            self.budget.spend_on_passing();
            // The two ends of one call may overlap, as in a put to the caller's own PE.
            let is_same_call =
                (earlier.step.pe, earlier.step.time) == (access.step.pe, access.step.time);
            if !is_same_call
                && let Some(bytes) = earlier.clash(access, known)
                && self.faults.is_new_pair(earlier.step.site, access.step.site)
            {
                clashes.push((earlier.clone(), bytes, earlier.has_started(known)));
            }
        }
        for (earlier, bytes, has_started) in clashes {
            self.report_clash(pe, &earlier, access, bytes, has_started);
        }
    }

    pub(super) fn check_free(&mut self, step: Step, block: Extent) {
        if let Some(block) = block.normalized() {
            self.check_rivals(step.pe, &Access::immediate(step, block, true, Role::Free));
        }
    }

    /// Says whether the access lies within a live object. The caller's blocks stand for the target's.
    pub(super) fn check_bounds(&mut self, access: &Access) -> bool {
        let (span, heap) = (
            access.extent.span(),
            &self.pes[access.step.pe as usize].heap,
        );
        // One run of loads may pass from one variable or block to the next.
        let is_run = matches!(access.role, Role::Plain | Role::Pointer);
        if span.start >= PRIVATE || (span.start >= GLOBALS && is_run) {
            return true;
        }
        if span.start >= GLOBALS {
            let variable = self.variables.trespass(&span);
            return variable
                .map(|it| self.report_overrun(access, span, it, None))
                .is_none();
        }
        let whole = heap.trespass(&span).map(|&block| (span.clone(), block));
        let trespass = match whole {
            Some(_) if is_run => (access.extent.blocks_in(span))
                .find_map(|bytes| heap.trespass(&bytes).map(|&block| (bytes, block))),
            whole => whole,
        };
        let Some((bytes, block)) = trespass else {
            return true;
        };
        match block.freed {
            Some(freed) => self.report_use_after_free(access, block.start, freed),
            None => {
                self.report_overrun(access, bytes, block.start..block.end, Some(block.allocated))
            }
        }
        false
    }

    /// A buffer has changed by the time of `step`, which completes its operation.
    pub(super) fn changed(&mut self, step: Step, site: SiteId, extent: Extent) {
        let Some(span) = extent.normalized().map(|extent| extent.span()) else {
            return;
        };
        let known = step.knows(&self.floor, &self.threads[&step.thread].clock);
        let owner = &mut self.pes[step.pe as usize];
        let shadow = match span.start {
            ..PRIVATE => &mut owner.memory,
            _ => &mut owner.buffers,
        };
        let pending = [false, true].into_iter().find_map(|writes| {
            let mut buffers = shadow.around(span.clone(), writes);
            buffers
                .find(|it| {
                    it.role == Role::Buffer && it.step.site == site && !it.is_over(known, &span)
                })
                .cloned()
        });
        if let Some(buffer) = pending {
            self.report_change(&buffer, step);
        }
    }
}
