//! Puts each distinct fault into words, once.

use super::Replay;
use super::flags::Flag;
use crate::access::{Access, Role, Step};
use crate::finding::{Finding, Kind, Party};
use crate::sites::SiteId;
use farside_proto::check::{DEFAULT_CONTEXT, Terms};
use rustc_hash::FxHashSet;
use std::ops::Range;

#[derive(Default)]
pub struct Faults {
    pub findings: Vec<Finding>,
    /// Sites whose accesses have clashed.
    pairs: FxHashSet<[SiteId; 2]>,
    /// Sites of writes that have strayed outside their objects.
    pub strays: FxHashSet<SiteId>,
    /// The sites that each finding is about.
    told: FxHashSet<(Kind, [SiteId; 2])>,
    /// Those that take part in any.
    blamed: FxHashSet<SiteId>,
}

fn sorted(one: SiteId, other: SiteId) -> [SiteId; 2] {
    [one.min(other), one.max(other)]
}

impl Faults {
    pub fn is_new_pair(&mut self, one: SiteId, other: SiteId) -> bool {
        !self.strays.contains(&one) && self.pairs.insert(sorted(one, other))
    }

    fn is_new(&mut self, kind: Kind, one: SiteId, other: SiteId) -> bool {
        self.blamed.extend([one, other]);
        self.told.insert((kind, sorted(one, other)))
    }
}

impl Replay {
    fn party(&self, step: Step, action: impl Into<String>) -> Party {
        let site = self.sites.get(step.site);
        let (file, line) = site.line.clone().unzip();
        Party {
            pe: step.pe,
            routine: site.routine.clone(),
            file,
            line,
            action: action.into(),
        }
    }

    fn object(&self, pe: u32, address: u64) -> (String, Option<u64>) {
        self.variables
            .name(&self.pes[pe as usize].heap, &self.sites, address)
    }

    fn add(&mut self, kind: Kind, [message, object, missing]: [String; 3], accesses: Vec<Party>) {
        let finding = Finding {
            kind,
            message,
            object,
            missing,
            accesses,
        };
        self.faults.findings.push(finding);
    }

    /// `has_started` if the later access is known to follow the earlier one's call.
    pub(super) fn report_clash(
        &mut self,
        pe: u32,
        earlier: &Access,
        later: &Access,
        bytes: Range<u64>,
        has_started: bool,
    ) {
        if has_started
            && earlier.role == Role::Target
            && earlier.writes
            && let Some(flag) = self.flag_after(later.step, earlier.step)
        {
            return self.report_overtaking(pe, earlier, flag, Some(later));
        }
        let is_own = earlier.step.pe == later.step.pe;
        let is_pending_buffer = |it: &&Access| it.role == Role::Buffer && it.is_pending && is_own;
        let (kind, headline) = match (
            earlier.role,
            later.role,
            Some(earlier).filter(is_pending_buffer),
        ) {
            (Role::Atomic(_), Role::Atomic(_), _) => {
                (Kind::MixedAtomics, "atomics of different types on")
            }
            (.., Some(buffer)) if buffer.writes => (Kind::PendingDestination, PENDING_DESTINATION),
            (.., Some(_)) => (Kind::PendingSource, PENDING_SOURCE),
            _ => (Kind::Race, "race on"),
        };
        self.faults.is_new(kind, earlier.step.site, later.step.site);
        // The owner's stream may not have got to the allocation yet.
        let (object, start) = self.object(later.step.pe, bytes.start);
        let place = start.map_or(String::new(), |start| {
            format!(
                "bytes {} to {} of ",
                bytes.start - start,
                bytes.end - start - 1
            )
        });
        let missing = match kind {
            Kind::MixedAtomics => {
                "one type for the word, or synchronization between the two".into()
            }
            _ => missing_order(earlier, later, has_started),
        };
        let parties = [earlier, later].map(|it| self.party(it.step, it.verb()));
        let message = format!("{headline} {place}{object} on PE {pe}");
        self.add(kind, [message, object, missing], parties.into());
    }

    /// The data is on its way to `pe`.
    pub(super) fn report_overtaking(
        &mut self,
        pe: u32,
        data: &Access,
        flag: Flag,
        user: Option<&Access>,
    ) {
        if !(self.faults).is_new(Kind::UnfencedFlag, data.step.site, flag.set.site) {
            return;
        }
        let (object, _) = self.object(flag.seen.pe, data.extent.start);
        let mut parties = vec![
            self.party(data.step, "writes"),
            self.party(flag.set, "sets the flag"),
            self.party(flag.seen, "sees the flag"),
        ];
        parties.extend(user.map(|it| self.party(it.step, it.verb())));
        let message = format!("a flag can overtake its data, {object} on PE {pe}");
        let between = format!("on PE {} between the data and the flag", flag.set.pe);
        let missing = match flag.pe == pe {
            true => format!("shmem_fence {between}, or shmem_quiet if their contexts differ"),
            false => format!("shmem_quiet {between}: a fence orders only what goes to one PE"),
        };
        self.add(Kind::UnfencedFlag, [message, object, missing], parties);
    }

    pub(super) fn report_change(&mut self, buffer: &Access, completion: Step) {
        // The access that changed it has been named.
        if self.faults.blamed.contains(&buffer.step.site) {
            return;
        }
        let (kind, headline) = match buffer.writes {
            true => (Kind::PendingDestination, PENDING_DESTINATION),
            false => (Kind::PendingSource, PENDING_SOURCE),
        };
        self.faults.is_new(kind, buffer.step.site, buffer.step.site);
        let (object, _) = self.object(completion.pe, buffer.extent.start);
        let parties = vec![
            self.party(buffer.step, buffer.verb()),
            self.party(completion, "completes it, and finds the buffer changed"),
        ];
        let message = format!("{headline} {object} on PE {}", completion.pe);
        let missing = format!(
            "{} before the buffer is changed or freed",
            quiet_for(buffer)
        );
        self.add(kind, [message, object, missing], parties);
    }

    pub(super) fn report_overrun(
        &mut self,
        access: &Access,
        bytes: Range<u64>,
        within: Range<u64>,
        allocation: Option<Step>,
    ) {
        if !self
            .faults
            .is_new(Kind::Overrun, access.step.site, access.step.site)
        {
            return;
        }
        let (object, _) = self.object(access.step.pe, within.start);
        let offset = |address: u64| i128::from(address) - i128::from(within.start);
        let (first, last, len) = (
            offset(bytes.start),
            offset(bytes.end) - 1,
            offset(within.end),
        );
        let mut parties = vec![self.party(access.step, access.verb())];
        parties.extend(allocation.map(|step| self.party(step, "allocates")));
        let message = format!(
            "overrun of {object}: it has {len} bytes, and bytes {first} to {last} are used"
        );
        let missing = "a larger object, or a smaller offset or count".into();
        self.add(Kind::Overrun, [message, object, missing], parties);
    }

    pub(super) fn report_use_after_free(&mut self, access: &Access, block: u64, freed: Step) {
        if self
            .faults
            .is_new(Kind::UseAfterFree, access.step.site, freed.site)
        {
            let (object, _) = self.object(access.step.pe, block);
            let parties = vec![
                self.party(freed, "frees"),
                self.party(access.step, access.verb()),
            ];
            let missing = "a later free, or the block's new address after a reallocation".into();
            let message = format!("use after free of {object}");
            self.add(Kind::UseAfterFree, [message, object, missing], parties);
        }
    }

    pub(super) fn report_mismatch(&mut self, difference: &str, calls: [(Step, Terms); 2]) {
        if !self
            .faults
            .is_new(Kind::CollectiveMismatch, calls[0].0.site, calls[1].0.site)
        {
            return;
        }
        let parties = calls.map(|(step, terms)| {
            let block = terms
                .block
                .map(|block| format!(" {}", self.object(step.pe, block).0));
            let bytes = terms.bytes.map(|bytes| format!(" {bytes} bytes"));
            let root = terms.root.map(|root| format!(" root {root}"));
            let terms = Vec::from_iter([block, bytes, root].into_iter().flatten());
            match terms.is_empty() {
                true => self.party(step, "is called"),
                false => self.party(step, format!("is called with{}", terms.join(" and"))),
            }
        });
        let message = format!("the PEs of one collective differ in their {difference}");
        let missing = "the same call on every member".into();
        self.add(
            Kind::CollectiveMismatch,
            [message, "the team".into(), missing],
            parties.into(),
        );
    }

    pub(super) fn report_uninitialized_sync(&mut self, step: Step, array: u64) {
        if self
            .faults
            .is_new(Kind::PsyncUninitialized, step.site, step.site)
        {
            let (object, _) = self.object(step.pe, array);
            let message = format!("pSync is not initialized: {object} on PE {}", step.pe);
            let missing = "SHMEM_SYNC_VALUE in every element, and a barrier, before its first use";
            let parties = vec![self.party(step, "uses it")];
            self.add(
                Kind::PsyncUninitialized,
                [message, object, missing.into()],
                parties,
            );
        }
    }

    pub(super) fn report_reused_sync(&mut self, last: Step, step: Step, array: u64) {
        if self.faults.is_new(Kind::PsyncReused, last.site, step.site) {
            let (object, _) = self.object(step.pe, array);
            let message = format!("pSync is reused too early: {object}");
            let missing = "a barrier between the two collectives, or another pSync".into();
            let parties = vec![
                self.party(last, "may still use it"),
                self.party(step, "uses it"),
            ];
            self.add(Kind::PsyncReused, [message, object, missing], parties);
        }
    }

    pub(super) fn report_unlock(&mut self, step: Step, lock: u64) {
        if self
            .faults
            .is_new(Kind::UnlockNotHeld, step.site, step.site)
        {
            let (object, _) = self.object(step.pe, lock);
            let message = format!("PE {} unlocks {object}, which it does not hold", step.pe);
            let missing = "shmem_set_lock on the same PE".into();
            let parties = vec![self.party(step, "unlocks")];
            self.add(Kind::UnlockNotHeld, [message, object, missing], parties);
        }
    }
}

const PENDING_SOURCE: &str = "a non-blocking operation's source is changed before it completes:";
const PENDING_DESTINATION: &str =
    "a non-blocking operation's destination is used before it completes:";

fn quiet_for(first: &Access) -> &'static str {
    match first.route {
        Some(route) if route.context != DEFAULT_CONTEXT => {
            "shmem_ctx_quiet of the first one's context"
        }
        _ => "shmem_quiet",
    }
}

fn missing_order(earlier: &Access, later: &Access, has_started: bool) -> String {
    let (first, second) = (earlier.step.pe, later.step.pe);
    let fenceable = |it: &Access| {
        it.route
            .filter(|route| route.obeys_fences && it.role != Role::Buffer)
    };
    let context = quiet_for(earlier);
    match (has_started, first == second) {
        (true, true) => match fenceable(earlier).zip(fenceable(later)) {
            Some((one, other)) if one.context == other.context => {
                "a fence or a quiet between the two".into()
            }
            _ => format!("{context} between the two"),
        },
        (true, false) => format!(
            "{context} on PE {first} before it synchronizes with PE {second}: the first may still be under way"
        ),
        (false, true) => format!("synchronization between the two threads of PE {first}"),
        (false, false) => {
            format!("a barrier, a lock, or a signal and a wait, between PE {first} and PE {second}")
        }
    }
}
