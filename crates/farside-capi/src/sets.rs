//! Set handles. Those of created sets are even. An odd one stands for the PEs of a team, whose
//! handle is in its other bits, so it needs no freeing and follows the team through repairs.

use crate::boundary::{Out, Routine};
use farside_core::{Error, Handle, INVALID, Runtime, Table, Team};
use farside_proto::set::Set;
use std::borrow::Cow;
use std::ffi::c_int;
use std::sync::LazyLock;

static SETS: LazyLock<Table<Set>> = LazyLock::new(Table::default);
static EMPTY: Set = Set::EMPTY;

/// The handle of the set of a team's PEs. The invalid team has none, so it gives the empty set.
pub fn of_team(team: Handle) -> Handle {
    team << 1 | 1
}

#[derive(Clone, Copy)]
enum Found<'a> {
    Set(&'a Set),
    Team(&'a Team),
}

fn find(runtime: &Runtime, handle: Handle) -> Option<Found<'_>> {
    if handle & 1 == 0 {
        return SETS.get(handle).map(Found::Set);
    }
    let team = runtime.team(handle >> 1).ok()?;
    Some(team.map_or(Found::Set(&EMPTY), Found::Team))
}

/// The set behind a handle, unless that is null or freed.
pub fn value(runtime: &Runtime, handle: Handle) -> Option<Cow<'_, Set>> {
    Some(match find(runtime, handle)? {
        Found::Set(set) => Cow::Borrowed(set),
        Found::Team(team) => Cow::Owned(runtime.set_of(team)),
    })
}

fn make(routine: Routine, out: Out<Handle>, how: impl FnOnce(&Runtime) -> Option<Set>) -> c_int {
    routine.run(|runtime| {
        let set = how(runtime).map_or(INVALID, |set| SETS.insert(set, false));
        out.set("set", set).map(|()| (set == INVALID).into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_set_strided(
    routine: Routine,
    parent: Handle,
    start: c_int,
    stride: c_int,
    size: c_int,
    set: Out<Handle>,
) -> c_int {
    make(routine, set, |runtime| {
        let parent = value(runtime, parent)?;
        parent
            .strided(start.into(), stride.into(), size.into())
            .ok()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_set_range(
    routine: Routine,
    parent: Handle,
    low: c_int,
    high: c_int,
    set: Out<Handle>,
) -> c_int {
    make(routine, set, |runtime| {
        value(runtime, parent)?.range(low.into(), high.into()).ok()
    })
}

macro_rules! combination {
    ($name:ident, $method:ident) => {
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(routine: Routine, a: Handle, b: Handle, set: Out<Handle>) -> c_int {
            make(routine, set, |runtime| {
                Some(value(runtime, a)?.$method(&*value(runtime, b)?))
            })
        }
    };
}

combination!(farside_set_union, union);
combination!(farside_set_intersection, intersection);
combination!(farside_set_difference, difference);

#[unsafe(no_mangle)]
pub extern "C" fn farside_set_size(routine: Routine, set: Handle) -> c_int {
    routine.run(|runtime| {
        Ok(find(runtime, set).map_or(-1, |found| match found {
            Found::Set(set) => set.size() as c_int,
            Found::Team(team) => team.n_pes() as c_int,
        }))
    })
}

fn translate(runtime: &Runtime, from: Handle, index: c_int, to: Handle) -> Option<u32> {
    let world = runtime.world();
    let number = match find(runtime, from)? {
        Found::Set(set) => set.pe(index.try_into().ok()?)?,
        Found::Team(team) => world.number_of(team.pe_at(index)?)?,
    };
    match find(runtime, to)? {
        Found::Set(set) => set.index_of(number),
        Found::Team(team) => team.number_of(world.pe_at(number as i32)?),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_set_translate(
    routine: Routine,
    from: Handle,
    index: c_int,
    to: Handle,
) -> c_int {
    routine.run(|runtime| Ok(translate(runtime, from, index, to).map_or(-1, |at| at as c_int)))
}

/// Needs no runtime, so a program may free its sets after `shmem_finalize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_set_free(routine: Routine, set: Handle) {
    // SAFETY: a program must not use a set while it frees it.
    if set != INVALID && set & 1 == 0 && unsafe { SETS.remove(set) }.is_none() {
        routine.check(Error::argument(format!(
            "the set handle ({set:#x}) is not valid: it was freed, or never set"
        )))
    }
}
