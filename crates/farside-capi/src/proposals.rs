//! The entry points that `c/proposals/proposals.h` declares.

use crate::boundary::{Interrupted, Out, Routine};
use crate::contexts::target;
use crate::teams::requested_contexts;
use farside_core::{Error, Handle, INVALID, Operation, Result, Runtime, Slices, Team, Usage};
use std::ffi::{c_int, c_long};

/// `SHMEMX_MAX_DIMENSIONS`.
const MAX_DIMENSIONS: c_int = 32;

#[repr(C)]
pub struct Axis<'a> {
    config: Option<&'a c_int>,
    mask: c_long,
    team: Out<Handle>,
}

#[repr(C)]
pub struct RawSlices {
    array: usize,
    offsets: *const usize,
    counts: *const usize,
}

impl Interrupted for Usage {
    const RESULT: Self = Self { size: 0, used: 0 };
}

/// # Safety
/// `array` must be null, or valid for `len` elements.
unsafe fn slice<'a, T>(argument: &str, array: *const T, len: usize) -> Result<&'a [T]> {
    if array.is_null() {
        return Error::argument(format!("{argument} is a null pointer"));
    }
    // SAFETY: passed on from the caller.
    Ok(unsafe { std::slice::from_raw_parts(array, len) })
}

/// Gives 0, or 1 if `parent` is invalid or `split` gives nothing. Either way it sets `new_team`.
fn make_team(
    routine: Routine,
    parent: Handle,
    new_team: Out<Handle>,
    split: impl FnOnce(&Runtime, &Team) -> Result<Option<Handle>>,
) -> c_int {
    routine.run(|runtime| {
        new_team.set("new_team", INVALID)?;
        let team = runtime
            .team(parent)?
            .map_or(Ok(None), |parent| split(runtime, parent))?;
        team.map_or(Ok(1), |team| new_team.set("new_team", team).map(|()| 0))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_split_3d(
    routine: Routine,
    parent: Handle,
    xrange: c_int,
    yrange: c_int,
    x: Axis,
    y: Axis,
    z: Axis,
) -> c_int {
    routine.run(|runtime| {
        let axes = [("xaxis_team", x), ("yaxis_team", y), ("zaxis_team", z)];
        let mut labels = Vec::new();
        for (name, axis) in &axes {
            axis.team.set(name, INVALID)?;
            labels.push(requested_contexts(axis.config, axis.mask)?);
        }
        let ranges = [xrange, yrange, c_int::MAX];
        let split = |parent| runtime.split_axial(parent, &ranges, |axis| labels[axis]);
        let Some(teams) = runtime.team(parent)?.map_or(Ok(None), split)? else {
            return Ok(1);
        };
        let mut made = axes.iter().zip(teams);
        made.try_for_each(|((name, axis), team)| axis.team.set(name, team))
            .map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_team_split_axial(
    routine: Routine,
    parent: Handle,
    dimensions: c_int,
    ranges: *const c_int,
    config: Option<&c_int>,
    mask: c_long,
    axes: *mut Handle,
) -> c_int {
    routine.run(|runtime| {
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            return Ok(1);
        }
        if axes.is_null() {
            return Error::argument("axes is a null pointer");
        }
        // SAFETY: the program vouches that both arrays have an element for each dimension.
        let ranges = unsafe {
            axes.write_bytes(0, dimensions as usize);
            slice("ranges", ranges, dimensions as usize)?
        };
        let label = requested_contexts(config, mask)?;
        let split = |parent| runtime.split_axial(parent, ranges, |_| label);
        let Some(teams) = runtime.team(parent)?.map_or(Ok(None), split)? else {
            return Ok(1);
        };
        // SAFETY: as above, and there is a team for each range.
        unsafe { axes.copy_from(teams.as_ptr(), teams.len()) };
        Ok(0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_split_color(
    routine: Routine,
    parent: Handle,
    color: c_int,
    key: c_int,
    config: Option<&c_int>,
    mask: c_long,
    new_team: Out<Handle>,
) -> c_int {
    make_team(routine, parent, new_team, |runtime, parent| {
        let label = requested_contexts(config, mask)?;
        runtime.split_color(parent, color, key, label).map(Some)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_create_strided(
    routine: Routine,
    parent: Handle,
    start: c_int,
    stride: c_int,
    size: c_int,
    new_team: Out<Handle>,
) -> c_int {
    make_team(routine, parent, new_team, |runtime, parent| {
        runtime.create_strided(parent, [start, stride, size])
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_n_nodes(routine: Routine) -> c_int {
    routine.run(|runtime| Ok(runtime.n_nodes() as c_int))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_pe_node(routine: Routine, pe: c_int) -> c_int {
    routine.run(|runtime| {
        let pe = runtime.world().pe_at(pe);
        Ok(pe.map_or(-1, |pe| runtime.node_of(pe) as c_int))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_numa_domain(routine: Routine) -> c_int {
    routine.run(|runtime| Ok(runtime.numa_domain().map_or(-1, |domain| domain as c_int)))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_fence_pe(routine: Routine, context: Handle, pe: c_int) {
    routine.perform(|runtime| runtime.fence_pe(target(runtime, context, pe)?));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_quiet_pe(routine: Routine, context: Handle, pe: c_int) {
    routine.perform(|runtime| runtime.quiet_pes(&[target(runtime, context, pe)?]));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_mask_swap(
    routine: Routine,
    context: Handle,
    dest: usize,
    width: usize,
    mask: u64,
    value: u64,
    pe: c_int,
) -> u64 {
    let operation = Operation::MaskSwap { mask, value };
    routine
        .run(|runtime| runtime.fetch_atomic(operation, dest, width, target(runtime, context, pe)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_alltoallv(
    routine: Routine,
    team: Handle,
    dest: RawSlices,
    source: RawSlices,
    width: usize,
) -> c_int {
    routine.run(|runtime| {
        let Some(team) = runtime.team(team)? else {
            return Ok(1);
        };
        let size = team.n_pes() as usize;
        // SAFETY: the program vouches that each array has an element for each PE.
        let slices = |[offsets, counts]: [&str; 2], raw: RawSlices| unsafe {
            Result::Ok(Slices {
                array: raw.array,
                offsets: slice(offsets, raw.offsets, size)?,
                counts: slice(counts, raw.counts, size)?,
            })
        };
        let dest = slices(["dest_offsets", "dest_counts"], dest)?;
        let source = slices(["source_offsets", "source_counts"], source)?;
        runtime.alltoallv(team, dest, source, width).map(|()| 0)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_set_lock(routine: Routine, team: Handle, lock: usize) {
    routine.perform(|runtime| runtime.set_team_lock(team, lock));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_test_lock(routine: Routine, team: Handle, lock: usize) -> c_int {
    routine.run(|runtime| {
        runtime
            .try_team_lock(team, lock)
            .map(|taken| (!taken).into())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_clear_lock(routine: Routine, team: Handle, lock: usize) {
    routine.perform(|runtime| runtime.clear_team_lock(team, lock));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_allocate(
    routine: Routine,
    team: Handle,
    count: usize,
    size: usize,
    alignment: usize,
    zeroed: bool,
) -> usize {
    routine.run(|runtime| {
        if !alignment.is_power_of_two() {
            return Error::argument(format!(
                "alignment is {alignment}, which is not a power of two"
            ));
        }
        let allocate = |team| runtime.allocate_on(team, count, size, alignment, zeroed);
        runtime.team(team)?.map_or(Ok(0), allocate)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_team_free(routine: Routine, team: Handle, block: usize) {
    routine.perform(|runtime| match block {
        0 => Ok(()),
        _ => runtime.free_on(runtime.valid_team(team)?, block),
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_heap_usage(routine: Routine, of_teams: bool) -> Usage {
    routine.run(|runtime| {
        Ok(match of_teams {
            true => runtime.team_heap_usage(),
            false => runtime.heap_usage(),
        })
    })
}
