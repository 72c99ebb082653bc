//! The teams and contexts that the program holds by handle. A repair builds every team anew, so a
//! reference to one is good for a call, and only the handle lasts.

use crate::error::{Error, Result};
use crate::handles::{Handle, Table};
use crate::observe::observed;
use crate::runtime::Runtime;
use crate::team::Team;
use std::sync::Mutex;

mod journal;

pub(crate) use journal::Entry;

/// No team, and no context.
pub const INVALID: Handle = 0;
pub const TEAM_WORLD: Handle = 1;
pub const TEAM_SHARED: Handle = 2;
pub const TEAM_NUMA: Handle = 3;
pub const DEFAULT_CONTEXT: Handle = 1;

#[derive(Default)]
pub(crate) struct Objects {
    pub teams: Table<Team>,
    /// All contexts share the PE's one stream of operations, so each is only its team's handle.
    pub contexts: Table<Handle>,
    diary: Mutex<journal::Diary>,
}

#[cold]
fn stale<T>(kind: &str, handle: Handle) -> Result<T> {
    Error::argument(format!(
        "the {kind} handle ({handle:#x}) is not valid: it was destroyed, or never set"
    ))
}

impl Runtime {
    /// The team behind a handle, or `None` for [`INVALID`].
    #[inline(always)]
    pub fn team(&self, handle: Handle) -> Result<Option<&Team>> {
        match handle {
            TEAM_WORLD => Ok(Some(self.world())),
            INVALID => Ok(None),
            TEAM_SHARED => Ok(Some(self.shared())),
            TEAM_NUMA => self.numa_team().map(Some),
            _ => match self.objects.teams.get(handle) {
                None => stale("team", handle),
                team => Ok(team),
            },
        }
    }

    /// Like [`team`](Self::team), where [`INVALID`] is a mistake.
    pub fn valid_team(&self, handle: Handle) -> Result<&Team> {
        self.team(handle)?
            .map_or_else(|| Error::argument("the team is SHMEM_TEAM_INVALID"), Ok)
    }

    /// Gives a new team its handle, which is even.
    pub(crate) fn register_team(&self, team: Team) -> Result<Handle> {
        let plan = team.plan.clone();
        let handle = self.objects.teams.insert(team, false);
        self.write_down(&Entry::Team(handle, plan)).map(|()| handle)
    }

    /// Gives up a team and its contexts. Every member must, but none waits for the others.
    ///
    /// # Safety
    /// No thread may be using them.
    pub unsafe fn destroy_team(&self, handle: Handle) -> Result<()> {
        observed!(
            Event::QuietEverything,
            // SAFETY: passed on from the caller.
            unsafe { self.destroy_team(handle) }
        );
        match handle {
            INVALID => return Ok(()),
            TEAM_WORLD | TEAM_SHARED | TEAM_NUMA => {
                return Error::argument("a predefined team can't be destroyed");
            }
            _ if self.is_catching_up() => return Ok(()),
            _ => self.close_lanes(Some(handle))?,
        }
        // SAFETY: passed on from the caller.
        let Some(team) = (unsafe { self.objects.teams.remove(handle) }) else {
            return stale("team", handle);
        };
        for context in self.objects.contexts.find(|&team| team == handle) {
            // SAFETY: passed on from the caller.
            unsafe { self.objects.contexts.remove(context) };
            self.write_down(&Entry::ContextGone(context))?;
        }
        self.write_down(&Entry::TeamGone(handle))?;
        team.mailbox.leave(&self.arena);
        self.quiet()
    }

    /// # Safety
    /// No thread may be using a created team or context.
    pub(crate) unsafe fn destroy_objects(&self) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            for context in self.objects.contexts.find(|_| true) {
                self.objects.contexts.remove(context);
            }
            let teams = self.objects.teams.find(|_| true);
            teams
                .into_iter()
                .try_for_each(|team| self.destroy_team(team))
        }
    }

    /// The handle is odd if the context numbers PEs as the world does.
    pub fn create_context(&self, team: Handle) -> Result<Handle> {
        let is_odd = team == TEAM_WORLD;
        match self.team(team)? {
            None => Ok(INVALID),
            Some(_) if self.is_catching_up() => Ok(self.recreate_context(team, is_odd)),
            Some(_) => {
                let context = self.objects.contexts.insert(team, is_odd);
                self.write_down(&Entry::Context(context, team))
                    .map(|()| context)
            }
        }
    }

    pub fn team_of_context(&self, context: Handle) -> Result<Handle> {
        match (context, self.objects.contexts.get(context)) {
            (DEFAULT_CONTEXT, _) => Ok(TEAM_WORLD),
            (INVALID, _) => Ok(INVALID),
            (_, Some(&team)) => Ok(team),
            (_, None) => stale("context", context),
        }
    }

    /// # Safety
    /// No thread may be using the context.
    pub unsafe fn destroy_context(&self, context: Handle) -> Result<()> {
        if context == DEFAULT_CONTEXT {
            return Error::argument("SHMEM_CTX_DEFAULT can't be destroyed");
        }
        if self.team_of_context(context)? != INVALID && !self.is_catching_up() {
            // SAFETY: passed on from the caller.
            unsafe { self.objects.contexts.remove(context) };
            self.write_down(&Entry::ContextGone(context))?;
            crate::observe::on_context(context);
            self.quiet()?;
        }
        Ok(())
    }
}
