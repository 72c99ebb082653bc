//! Team handles, and the routines that make and query teams.

use crate::boundary::{Out, Routine};
use crate::contexts;
use crate::handles::{Handle, Table};
use farside_core::{Error, Result, Runtime, Team};
use std::ffi::{c_int, c_long};

pub const INVALID: Handle = 0;
pub const WORLD: Handle = 1;
const SHARED: Handle = 2;
/// The top 16 bits of an active set's handle, over the address of its team. Only the wrappers hold
/// one, and a program's uninitialised handle is most unlikely to start like this.
const ACTIVE_SET: Handle = 0xfa57 << 48;
const ADDRESS: Handle = (1 << 48) - 1;

const NUM_CONTEXTS: c_long = 1;

struct Created {
    team: Team,
    /// Contexts cost nothing to reserve, so this is only reported back.
    contexts: c_int,
}

static CREATED: Table<Created> = Table::new();

/// The team behind a program's handle, or `None` for `SHMEM_TEAM_INVALID`.
#[inline(always)]
pub fn find(runtime: &'static Runtime, handle: Handle) -> Result<Option<&'static Team>> {
    match handle {
        WORLD => Ok(Some(runtime.world())),
        INVALID => Ok(None),
        SHARED => Ok(Some(runtime.shared())),
        _ => CREATED
            .get(handle)
            .map_or_else(|| stale(handle), |created| Ok(Some(&created.team))),
    }
}

/// Like `find`, for the collectives, which also take the handles of active sets.
#[inline(always)]
pub fn find_for_collective(
    runtime: &'static Runtime,
    handle: Handle,
) -> Result<Option<&'static Team>> {
    if handle & (!ADDRESS | 1) != ACTIVE_SET | 1 {
        return find(runtime, handle);
    }
    // SAFETY: `farside_active_set` made the handle from a team that lives for good. Created teams'
    // handles are even.
    Ok(Some(unsafe { &*((handle & ADDRESS & !1) as *const Team) }))
}

#[cold]
fn stale<T>(handle: Handle) -> Result<T> {
    Error::argument(format!(
        "the team handle ({handle:#x}) is not valid: it was destroyed, or never set"
    ))
}

/// # Safety
/// No thread may be using a created team.
pub unsafe fn destroy_all(runtime: &Runtime) {
    for handle in CREATED.find(|_| true) {
        // SAFETY: passed on from the caller.
        unsafe { CREATED.remove(handle) }.inspect(|created| runtime.destroy_team(&created.team));
    }
}

/// The number of contexts that a configuration asks for.
fn requested_contexts(config: Option<&c_int>, mask: c_long) -> Result<c_int> {
    match config {
        _ if mask & NUM_CONTEXTS == 0 => Ok(0),
        Some(&contexts) if contexts >= 0 => Ok(contexts),
        Some(contexts) => Error::argument(format!("num_contexts is negative ({contexts})")),
        None => Error::argument("config is a null pointer, but config_mask selects a field of it"),
    }
}

fn register(team: Option<Team>, contexts: c_int) -> Handle {
    team.map_or(INVALID, |team| {
        CREATED.insert(Created { team, contexts }, false)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_my_pe(routine: Routine, team: Handle) -> c_int {
    routine.run(|runtime| Ok(find(runtime, team)?.map_or(-1, |team| team.rank() as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_n_pes(routine: Routine, team: Handle) -> c_int {
    routine.run(|runtime| Ok(find(runtime, team)?.map_or(-1, |team| team.size() as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_get_config(
    routine: Routine,
    team: Handle,
    mask: c_long,
    config: Out<c_int>,
) -> c_int {
    routine.run(|runtime| {
        let exists = find(runtime, team)?.is_some();
        if exists && mask & NUM_CONTEXTS != 0 {
            config.set(
                "config",
                CREATED.get(team).map_or(0, |created| created.contexts),
            )?;
        }
        Ok((!exists).into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_translate_pe(
    routine: Routine,
    from: Handle,
    pe: c_int,
    to: Handle,
) -> c_int {
    routine.run(|runtime| {
        let teams = find(runtime, from)?.zip(find(runtime, to)?);
        Ok(teams
            .and_then(|(from, to)| to.rank_of(from.pe_at(pe)?))
            .map_or(-1, |rank| rank as c_int))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_split_strided(
    routine: Routine,
    parent: Handle,
    start: c_int,
    stride: c_int,
    size: c_int,
    config: Option<&c_int>,
    mask: c_long,
    new_team: Out<Handle>,
) -> c_int {
    routine.run(|runtime| {
        new_team.set("new_team", INVALID)?;
        let Some(parent) = find(runtime, parent)? else {
            return Ok(1);
        };
        let contexts = requested_contexts(config, mask)?;
        let Some(team) = runtime.split_strided(parent, start, stride, size)? else {
            return Ok(1);
        };
        new_team
            .set("new_team", register(team, contexts))
            .map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_split_2d(
    routine: Routine,
    parent: Handle,
    xrange: c_int,
    x_config: Option<&c_int>,
    x_mask: c_long,
    x_team: Out<Handle>,
    y_config: Option<&c_int>,
    y_mask: c_long,
    y_team: Out<Handle>,
) -> c_int {
    routine.run(|runtime| {
        let deliver = |x, y| {
            x_team
                .set("xaxis_team", x)
                .and_then(|()| y_team.set("yaxis_team", y))
        };
        deliver(INVALID, INVALID)?;
        let Some(parent) = find(runtime, parent)? else {
            return Ok(1);
        };
        let (x_contexts, y_contexts) = (
            requested_contexts(x_config, x_mask)?,
            requested_contexts(y_config, y_mask)?,
        );
        let Some([row, column]) = runtime.split_2d(parent, xrange)? else {
            return Ok(1);
        };
        deliver(
            register(Some(row), x_contexts),
            register(Some(column), y_contexts),
        )
        .map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_team_destroy(routine: Routine, team: Handle) {
    routine.perform(|runtime| match team {
        INVALID => Ok(()),
        WORLD | SHARED => Error::argument("a predefined team can't be destroyed"),
        // SAFETY: the standard forbids using a team, or its contexts, while it is destroyed.
        _ => unsafe {
            let Some(created) = CREATED.remove(team) else {
                return stale(team);
            };
            contexts::destroy_all(|owner| owner == team);
            runtime.destroy_team(&created.team);
            runtime.quiet()
        },
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_active_set(
    routine: Routine,
    start: c_int,
    log_stride: c_int,
    size: c_int,
    sync: usize,
) -> Handle {
    let mut handle = INVALID;
    routine.perform(|runtime| {
        let team = runtime.active_set(start, log_stride, size, sync)?;
        handle = std::ptr::from_ref(team) as Handle | ACTIVE_SET | 1;
        Ok(())
    });
    handle
}
