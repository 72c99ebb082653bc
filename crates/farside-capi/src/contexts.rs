//! Contexts. All share the PE's one stream of operations, so a context only numbers PEs.

use crate::boundary::{Out, Routine};
use crate::handles::{Handle, Table};
use crate::teams;
use farside_core::{Error, Result, Runtime};
use std::ffi::{c_int, c_long};

pub const INVALID: Handle = 0;
const DEFAULT: Handle = 1;

const ALL_OPTIONS: c_long = 0b111;

/// Each context's team.
static CREATED: Table<Handle> = Table::new();

fn team_of(context: Handle) -> Result<Handle> {
    match (context, CREATED.get(context)) {
        (DEFAULT, _) => Ok(teams::WORLD),
        (INVALID, _) => Ok(teams::INVALID),
        (_, Some(&team)) => Ok(team),
        (_, None) => Error::argument(format!(
            "the context handle ({context:#x}) is not valid: it was destroyed, or never set"
        )),
    }
}

/// Whether this is a context other than `SHMEM_CTX_INVALID`.
#[inline]
pub fn exists(context: Handle) -> Result<bool> {
    Ok(context == DEFAULT || team_of(context)? != teams::INVALID)
}

/// The world's number for the PE that `context` calls `pe`.
#[inline(always)]
pub fn target(runtime: &'static Runtime, context: Handle, pe: c_int) -> Result<u32> {
    if context == DEFAULT {
        runtime.check_pe(pe)
    } else {
        target_in_team(runtime, context, pe)
    }
}

fn target_in_team(runtime: &'static Runtime, context: Handle, pe: c_int) -> Result<u32> {
    match teams::find(runtime, team_of(context)?)? {
        Some(team) => team.check_rank("pe", pe),
        None => Error::argument("the context is SHMEM_CTX_INVALID"),
    }
}

/// Destroys the contexts of the teams that `doomed` picks.
///
/// # Safety
/// No thread may be using those contexts.
pub unsafe fn destroy_all(doomed: impl Fn(Handle) -> bool) {
    for context in CREATED.find(|&team| doomed(team)) {
        // SAFETY: passed on from the caller.
        unsafe { CREATED.remove(context) };
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ctx_create(
    routine: Routine,
    team: Handle,
    options: c_long,
    context: Out<Handle>,
) -> c_int {
    routine.run(|runtime| {
        let possible = teams::find(runtime, team)?.is_some() && options & !ALL_OPTIONS == 0;
        context.set(
            "ctx",
            if possible {
                CREATED.insert(team, team == teams::WORLD)
            } else {
                INVALID
            },
        )?;
        Ok((!possible).into())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_ctx_destroy(routine: Routine, context: Handle) {
    routine.perform(|runtime| {
        if context == DEFAULT {
            return Error::argument("SHMEM_CTX_DEFAULT can't be destroyed");
        }
        if exists(context)? {
            runtime.quiet()?;
            // SAFETY: the standard forbids using a context while it is destroyed.
            unsafe { CREATED.remove(context) };
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ctx_get_team(
    routine: Routine,
    context: Handle,
    team: Out<Handle>,
) -> c_int {
    routine.run(|_| {
        team.set("team", team_of(context)?)
            .map(|()| (context == INVALID).into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ctx_session(routine: Routine, context: Handle) {
    routine.run(|_| exists(context));
}
