//! Contexts.

use crate::boundary::{Out, Routine};
use farside_core::{DEFAULT_CONTEXT, Error, Handle, INVALID, Result, Runtime, observe};
use std::ffi::{c_int, c_long};

const ALL_OPTIONS: c_long = 0b111;

/// Whether this is a context other than `SHMEM_CTX_INVALID`.
#[inline]
pub fn exists(runtime: &Runtime, context: Handle) -> Result<bool> {
    if context == DEFAULT_CONTEXT {
        return Ok(true);
    }
    observe::on_context(context);
    Ok(runtime.team_of_context(context)? != INVALID)
}

/// The PE that `context` calls `pe`.
#[inline(always)]
pub fn target(runtime: &Runtime, context: Handle, pe: c_int) -> Result<u32> {
    if context == DEFAULT_CONTEXT {
        runtime.check_pe(pe)
    } else {
        target_in_team(runtime, context, pe)
    }
}

fn target_in_team(runtime: &Runtime, context: Handle, pe: c_int) -> Result<u32> {
    observe::on_context(context);
    match runtime.team(runtime.team_of_context(context)?)? {
        Some(team) => team.check_number("pe", pe),
        None => Error::argument("the context is SHMEM_CTX_INVALID"),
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
        runtime.team(team)?;
        let created = match options & !ALL_OPTIONS {
            0 => runtime.create_context(team)?,
            _ => INVALID,
        };
        context
            .set("ctx", created)
            .map(|()| (created == INVALID).into())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_ctx_destroy(routine: Routine, context: Handle) {
    // SAFETY: the standard forbids using a context while it is destroyed.
    routine.perform(|runtime| unsafe { runtime.destroy_context(context) });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ctx_get_team(
    routine: Routine,
    context: Handle,
    team: Out<Handle>,
) -> c_int {
    routine.run(|runtime| {
        team.set("team", runtime.team_of_context(context)?)
            .map(|()| (context == INVALID).into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_ctx_session(routine: Routine, context: Handle) {
    routine.run(|runtime| exists(runtime, context));
}
