//! Collectives, on teams and active sets.

use crate::boundary::Routine;

use crate::teams;
use farside_core::{Elements, Handle, Reduction, Result, Runtime, Strides, Team};
use std::ffi::c_int;

/// Gives 0, or 1 for `SHMEM_TEAM_INVALID` and after an interruption.
#[inline(always)]
fn on_team(
    routine: Routine,
    team: Handle,
    body: impl FnOnce(&Runtime, &Team) -> Result<()>,
) -> c_int {
    routine.run(|runtime| match teams::find_for_collective(runtime, team)? {
        Some(team) => body(runtime, team).map(|()| 0),
        None => Ok(1),
    })
}

/// Likewise for a collective that moves no data.
#[inline(always)]
fn meet(routine: Routine, team: Handle, body: impl FnOnce(&Runtime, &Team) -> Result<()>) -> c_int {
    let mut status = 1;
    routine.perform(|runtime| {
        if let Some(team) = teams::find_for_collective(runtime, team)? {
            body(runtime, team)?;
            status = 0;
        }
        Ok(())
    });
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_barrier(routine: Routine, team: Handle) -> c_int {
    meet(routine, team, Runtime::barrier)
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_sync(routine: Routine, team: Handle) -> c_int {
    meet(routine, team, Runtime::sync)
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_broadcast(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    width: usize,
    root: c_int,
    to_root: bool,
) -> c_int {
    on_team(routine, team, |runtime, team| {
        runtime.broadcast(team, dest, source, Elements { count, width }, root, to_root)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_collect(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    width: usize,
) -> c_int {
    on_team(routine, team, |runtime, team| {
        runtime.collect(team, dest, source, Elements { count, width })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_fcollect(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    width: usize,
) -> c_int {
    on_team(routine, team, |runtime, team| {
        runtime.fcollect(team, dest, source, Elements { count, width })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_alltoall(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    dest_stride: isize,
    source_stride: isize,
    count: usize,
    width: usize,
) -> c_int {
    let strides = Strides {
        dest: dest_stride,
        source: source_stride,
    };
    on_team(routine, team, |runtime, team| {
        runtime.alltoall(team, dest, source, strides, Elements { count, width })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_reduce(
    routine: Routine,
    team: Handle,
    dest: usize,
    source: usize,
    count: usize,
    how: &Reduction,
) -> c_int {
    // SAFETY: the wrappers pair each callback with its type's width.
    on_team(routine, team, |runtime, team| unsafe {
        runtime.reduce(team, dest, source, count, how)
    })
}
