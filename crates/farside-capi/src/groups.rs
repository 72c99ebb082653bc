//! Groups, whose handles are their teams'.

use crate::boundary::{Out, Routine};
use crate::sets;
use farside_core::{Handle, INVALID, Result, Runtime, Team};
use std::ffi::c_int;

/// The group's team, unless its handle is null or freed.
fn find(runtime: &Runtime, group: Handle) -> Option<&Team> {
    runtime.team(group).ok().flatten()
}

/// `how` gives nothing if the handle that it starts from is not valid.
fn make(
    routine: Routine,
    group: Out<Handle>,
    how: impl FnOnce(&Runtime) -> Option<Result<Handle>>,
) -> c_int {
    routine.run(|runtime| {
        group.set("group", INVALID)?;
        how(runtime).map_or(Ok(1), |made| group.set("group", made?).map(|()| 0))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_create(routine: Routine, set: Handle, group: Out<Handle>) -> c_int {
    make(routine, group, |runtime| {
        sets::value(runtime, set).map(|set| runtime.create_group(&set))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_split(
    routine: Routine,
    parent: Handle,
    color: c_int,
    group: Out<Handle>,
) -> c_int {
    make(routine, group, |runtime| {
        find(runtime, parent).map(|parent| runtime.split_group(parent, color))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_dup(routine: Routine, group: Handle, copy: Out<Handle>) -> c_int {
    make(routine, copy, |runtime| {
        find(runtime, group).map(|group| runtime.duplicate_group(group))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_size(routine: Routine, group: Handle) -> c_int {
    routine.run(|runtime| Ok(find(runtime, group).map_or(-1, |team| team.n_pes() as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_set(routine: Routine, group: Handle) -> Handle {
    routine.run(|runtime| Ok(find(runtime, group).map_or(INVALID, |_| sets::of_team(group))))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_group_team(routine: Routine, group: Handle) -> Handle {
    routine.run(|runtime| Ok(find(runtime, group).map_or(INVALID, |_| group)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_group_free(routine: Routine, group: Handle) {
    // SAFETY: a program must not use a group while it frees it.
    routine.perform(|runtime| unsafe { runtime.free_group(group) });
}
