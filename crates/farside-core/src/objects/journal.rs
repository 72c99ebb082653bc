//! Writing teams and contexts down, and building them again after a repair or a rollback.

use super::Objects;
use crate::error::{Error, Result};
use crate::handles::{self, Handle, Table};
use crate::lifecycle::locked;
use crate::mailbox::Mailbox;
use crate::remains;
use crate::runtime::Runtime;
use crate::team::{self, Plan, Team};
use farside_proto::members::Members;
use farside_sys::journal::{Extent, Journal};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The journal is rewritten once it has this many entries, or twice as many as at the last rewrite.
const WORTH_REWRITING: usize = 1024;

#[derive(Serialize, Deserialize)]
pub(crate) enum Entry {
    Team(Handle, Plan),
    /// With its team.
    Context(Handle, Handle),
    TeamGone(Handle),
    ContextGone(Handle),
    /// How many teams and contexts have been created.
    Created([u32; 2]),
}

#[derive(Default)]
pub(super) struct Diary {
    entries: usize,
    entries_when_rewritten: usize,
    /// For a replacement: how many teams and contexts the program has created again.
    repeated: [u32; 2],
    /// How many there had been before its scratch ones.
    real: [u32; 2],
    /// The live ones, by serial number.
    live: [BTreeMap<u32, Handle>; 2],
}

const TEAMS: usize = 0;
const CONTEXTS: usize = 1;

/// [`Table::restore`], which retires the objects that it displaces.
fn restore<T: Send + Sync + 'static>(
    table: &Table<T>,
    kept: impl Fn(Handle) -> bool,
    added: Vec<(Handle, T)>,
    serial: u32,
) {
    for displaced in table.restore(kept, added, serial) {
        // SAFETY: the table has given up its box.
        unsafe { remains::retire_box(displaced) };
    }
}

impl Objects {
    pub fn created(&self) -> [u32; 2] {
        [self.teams.serial(), self.contexts.serial()]
    }

    pub fn skip_to(&self, created: [u32; 2]) {
        locked(&self.diary).repeated = created;
    }

    /// What the next creation gave the first time, if that is still alive.
    fn repeat(&self, kind: usize) -> Option<Handle> {
        let mut diary = locked(&self.diary);
        diary.repeated[kind] += 1;
        diary.live[kind].get(&diary.repeated[kind]).copied()
    }
}

impl Runtime {
    pub(super) fn write_down(&self, entry: &Entry) -> Result<()> {
        if !self.process.is_supervised() {
            return Ok(());
        }
        let mut diary = locked(&self.objects.diary);
        diary.entries += 1;
        if diary.entries > WORTH_REWRITING.max(2 * diary.entries_when_rewritten) {
            return self.rewrite_journal(&mut diary);
        }
        let bytes = postcard::to_stdvec(entry).map_err(Error::damaged)?;
        let written =
            self.process
                .node
                .append_journal(self.process.index, Journal::Objects, &bytes);
        written.map_err(Error::system("write a journal"))
    }

    fn rewrite_journal(&self, diary: &mut Diary) -> Result<()> {
        let entries = self.object_entries();
        (diary.entries, diary.entries_when_rewritten) = (entries.len(), entries.len());
        let bytes = entries
            .iter()
            .try_fold(Vec::new(), |bytes, entry| postcard::to_extend(entry, bytes));
        let bytes = bytes.map_err(Error::damaged)?;
        let written =
            self.process
                .node
                .rewrite_journal(self.process.index, Journal::Objects, &bytes);
        written.map_err(Error::system("write a journal"))
    }

    /// The shortest journal that gives today's objects.
    pub(crate) fn object_entries(&self) -> Vec<Entry> {
        let mut entries = self
            .objects
            .teams
            .map(|handle, team| Entry::Team(handle, team.plan.clone()));
        entries.extend(
            self.objects
                .contexts
                .map(|handle, &team| Entry::Context(handle, team)),
        );
        entries.push(Entry::Created(self.objects.created()));
        entries
    }

    pub(crate) fn restore_objects_from_journal(&self) -> Result<()> {
        let read =
            self.process
                .node
                .read_journal(self.process.index, Journal::Objects, Extent::default());
        let (_, bytes) = read.map_err(Error::system("read a journal"))?;
        let (mut entries, mut rest) = (Vec::new(), &bytes[..]);
        while !rest.is_empty() {
            let (entry, after) = postcard::take_from_bytes(rest).map_err(Error::damaged)?;
            entries.push(entry);
            rest = after;
        }
        self.restore_objects(entries, 0)
    }

    /// Makes the objects those that `entries` leave, as of this era's rollback with this number.
    pub(crate) fn restore_objects(&self, entries: Vec<Entry>, rollbacks: u32) -> Result<()> {
        let (mut teams, mut contexts) = (BTreeMap::new(), BTreeMap::new());
        let mut created = self.objects.created();
        let mut count = |kind: usize, serial: u32| created[kind] = created[kind].max(serial);
        for entry in entries {
            match entry {
                Entry::Team(handle, plan) => {
                    count(TEAMS, handles::serial_of(handle));
                    teams.insert(handle, plan);
                }
                Entry::Context(handle, team) => {
                    count(CONTEXTS, handles::serial_of(handle));
                    contexts.insert(handle, team);
                }
                Entry::TeamGone(handle) => _ = teams.remove(&handle),
                Entry::ContextGone(handle) => _ = contexts.remove(&handle),
                Entry::Created(counts) => (0..2).for_each(|kind| count(kind, counts[kind])),
            }
        }
        let mut diary = locked(&self.objects.diary);
        if self.is_catching_up() {
            let by_serial = |&handle: &Handle| (handles::serial_of(handle), handle);
            diary.live = [
                teams.keys().map(by_serial).collect(),
                contexts.keys().map(by_serial).collect(),
            ];
            diary.real = created;
        }
        // A crash may have come between two members' destruction of a team. So all teams are built
        // anew at an era's first rollback, and at later ones only those that were destroyed.
        let is_kept = |handle: Handle| rollbacks > 1 && teams.contains_key(&handle);
        self.objects.teams.map(|handle, team| {
            if !is_kept(handle) {
                team.mailbox.leave(&self.arena);
            }
        });
        let mut built = Vec::new();
        for (&handle, plan) in &teams {
            if !(is_kept(handle) && self.objects.teams.get(handle).is_some()) {
                built.push((handle, self.team_from(plan, rollbacks)?));
            }
        }
        restore(&self.objects.teams, is_kept, built, created[TEAMS]);
        let is_same = |handle| contexts.contains_key(&handle);
        let missing = contexts
            .iter()
            .filter(|(handle, _)| self.objects.contexts.get(**handle).is_none());
        let missing = missing.map(|(&handle, &team)| (handle, team)).collect();
        restore(&self.objects.contexts, is_same, missing, created[CONTEXTS]);
        match self.process.is_supervised() {
            true => self.rewrite_journal(&mut diary),
            false => Ok(()),
        }
    }

    /// At the start of an era.
    pub(crate) fn rebuild_teams(&self) -> Result<()> {
        let plans = self
            .objects
            .teams
            .map(|handle, team| (handle, team.plan.clone()));
        let teams = plans
            .iter()
            .map(|(handle, plan)| Ok((*handle, self.team_from(plan, 0)?)));
        let teams = teams.collect::<Result<_>>()?;
        restore(
            &self.objects.teams,
            |_| false,
            teams,
            self.objects.teams.serial(),
        );
        Ok(())
    }

    /// Needs no communication: the members find their mailbox in the node's directory.
    fn team_from(&self, plan: &Plan, rollbacks: u32) -> Result<Team> {
        let roll: Members = plan
            .roll
            .iter()
            .filter(|&pe| self.world().number_of(pe).is_some())
            .collect();
        let members = self.living(&roll);
        let size = team::neighbours(self.process, &members).size();
        let block = self.rendezvous([plan.channel, rollbacks.into(), u64::MAX], size)?;
        Ok(Team::new(
            self.process,
            Plan {
                roll,
                ..plan.clone()
            },
            members,
            block,
        ))
    }

    /// For a replacement, in place of creating a team that it is in.
    pub(crate) fn recreate_team(&self, roll: Members, label: u32) -> Result<Handle> {
        if let Some(handle) = self.objects.repeat(TEAMS) {
            return Ok(handle);
        }
        let members = self.living(&roll);
        let size = team::neighbours(self.process, &members).size();
        let block = self.arena.allocate(Mailbox::bytes_for(size))?;
        let plan = Plan {
            roll,
            channel: self.fresh_channel(),
            label,
        };
        Ok(self
            .objects
            .teams
            .insert_scratch(Team::new(self.process, plan, members, block), false))
    }

    pub(super) fn recreate_context(&self, team: Handle, is_odd: bool) -> Handle {
        let known = self.objects.repeat(CONTEXTS);
        known.unwrap_or_else(|| self.objects.contexts.insert_scratch(team, is_odd))
    }

    /// For a replacement that is joining.
    pub(crate) fn drop_scratch_objects(&self) {
        let mut diary = locked(&self.objects.diary);
        let (live, real) = (std::mem::take(&mut diary.live), diary.real);
        let is_live =
            |kind: usize, handle| live[kind].get(&handles::serial_of(handle)) == Some(&handle);
        restore(
            &self.objects.teams,
            |handle| is_live(TEAMS, handle),
            Vec::new(),
            real[TEAMS],
        );
        restore(
            &self.objects.contexts,
            |handle| is_live(CONTEXTS, handle),
            Vec::new(),
            real[CONTEXTS],
        );
    }
}
