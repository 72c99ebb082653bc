//! Team handles, and the routines that make and query teams.

use crate::boundary::{Out, Routine};
use farside_core::{Error, Handle, INVALID, Result, Runtime, Team};
use std::ffi::{c_int, c_long};
/// The top 16 bits of an active set's handle, over the address of its team. Only the wrappers hold
/// one, and a program's uninitialised handle is most unlikely to start like this.
const ACTIVE_SET: Handle = 0xfa57 << 48;
const ADDRESS: Handle = (1 << 48) - 1;

const NUM_CONTEXTS: c_long = 1;

/// The team for a collective, which also takes the handles of active sets.
#[inline(always)]
pub fn find_for_collective(
    runtime: &'static Runtime,
    handle: Handle,
) -> Result<Option<&'static Team>> {
    if handle & (!ADDRESS | 1) != ACTIVE_SET | 1 {
        return runtime.team(handle);
    }
    // SAFETY: `farside_active_set` made the handle from a team that outlives the wrapper's call.
    // Created teams' handles are even.
    Ok(Some(unsafe { &*((handle & ADDRESS & !1) as *const Team) }))
}

/// The number of contexts that a configuration asks for. They cost nothing to reserve, so it is
/// only kept as the team's label, to be reported back.
pub fn requested_contexts(config: Option<&c_int>, mask: c_long) -> Result<u32> {
    match config {
        _ if mask & NUM_CONTEXTS == 0 => Ok(0),
        Some(&contexts) if contexts >= 0 => Ok(contexts as u32),
        Some(contexts) => Error::argument(format!("num_contexts is negative ({contexts})")),
        None => Error::argument("config is a null pointer, but config_mask selects a field of it"),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_my_pe(routine: Routine, team: Handle) -> c_int {
    routine.run(|runtime| Ok(runtime.team(team)?.map_or(-1, |team| team.my_pe() as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_n_pes(routine: Routine, team: Handle) -> c_int {
    routine.run(|runtime| Ok(runtime.team(team)?.map_or(-1, |team| team.n_pes() as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_get_config(
    routine: Routine,
    team: Handle,
    mask: c_long,
    config: Out<c_int>,
) -> c_int {
    routine.run(|runtime| {
        let team = runtime.team(team)?;
        if let Some(team) = team.filter(|_| mask & NUM_CONTEXTS != 0) {
            config.set("config", team.label() as c_int)?;
        }
        Ok(team.is_none().into())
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
        let teams = runtime.team(from)?.zip(runtime.team(to)?);
        Ok(teams
            .and_then(|(from, to)| to.number_of(from.pe_at(pe)?))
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
        let Some(parent) = runtime.team(parent)? else {
            return Ok(1);
        };
        let contexts = requested_contexts(config, mask)?;
        let Some(team) = runtime.split_strided(parent, [start, stride, size], contexts)? else {
            return Ok(1);
        };
        new_team.set("new_team", team).map(|()| 0)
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
        let Some(parent) = runtime.team(parent)? else {
            return Ok(1);
        };
        let contexts = [
            requested_contexts(x_config, x_mask)?,
            requested_contexts(y_config, y_mask)?,
        ];
        let Some([row, column]) = runtime.split_2d(parent, xrange, contexts)? else {
            return Ok(1);
        };
        deliver(row, column).map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_team_destroy(routine: Routine, team: Handle) {
    // SAFETY: the standard forbids using a team, or its contexts, while it is destroyed.
    routine.perform(|runtime| unsafe { runtime.destroy_team(team) });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_active_set(
    routine: Routine,
    start: c_int,
    log_stride: c_int,
    size: c_int,
    sync: usize,
    sync_width: usize,
) -> Handle {
    let mut handle = INVALID;
    routine.perform(|runtime| {
        farside_core::observe::with_sync(sync, sync_width);
        let team = runtime.active_set(start, log_stride, size, sync)?;
        handle = std::ptr::from_ref(team) as Handle | ACTIVE_SET | 1;
        Ok(())
    });
    handle
}
