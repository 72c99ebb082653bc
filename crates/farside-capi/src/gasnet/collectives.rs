//! Barriers, teams and collectives.

use super::{Status, array, array_mut};
use crate::boundary::{Out, Routine};
use farside_core::gasnet::{Collective, Fold, Gasnet, Name, Outcome, Party, Pattern, Syncs, Team};
use farside_core::{Elements, Error, Result};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// `GASNET_TEAM_ALL`. Other teams count up from it.
const TEAM_ALL: usize = 1;

const ANONYMOUS: c_int = 1;
const MISMATCH: c_int = 2;
const UNNAMED: c_int = 4;
const IMAGES: c_int = 8;

const IN_SYNCS: c_int = 0o7;
const IN_ALLSYNC: c_int = 0o4;
const OUT_SYNCS: c_int = 0o70;
const OUT_ALLSYNC: c_int = 0o40;
const ADDRESSING: c_int = 0o300;
const SINGLE: c_int = 0o100;

type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, c_int, c_int);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct FunctionEntry {
    function: Option<Function>,
    flags: c_int,
}

static FUNCTIONS: OnceLock<Vec<FunctionEntry>> = OnceLock::new();

/// The last handle given out, and the teams that have not been freed.
fn teams() -> MutexGuard<'static, (usize, BTreeMap<usize, Arc<Team>>)> {
    static TEAMS: Mutex<(usize, BTreeMap<usize, Arc<Team>>)> =
        Mutex::new((TEAM_ALL, BTreeMap::new()));
    TEAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
fn with_team<T>(
    routine: Routine,
    handle: usize,
    failed: T,
    body: impl FnOnce(&Gasnet, &Team) -> Result<T>,
) -> T {
    routine.attached(
        failed,
        #[inline(always)]
        |gasnet| {
            let other;
            let team = if handle == TEAM_ALL {
                gasnet.all_nodes()
            } else {
                other = find_team(handle)?;
                &other
            };
            body(gasnet, team)
        },
    )
}

fn find_team(handle: usize) -> Result<Arc<Team>> {
    let team = teams().1.get(&handle).cloned();
    team.map_or_else(
        || Error::argument(format!("{handle:#x} is not a team, or has been freed")),
        Ok,
    )
}

#[inline(always)]
fn barrier_terms(id: c_int, flags: c_int) -> Result<(Party, Name)> {
    let name = match flags & !IMAGES {
        0 => Name::Given(id),
        rest if rest & !(ANONYMOUS | MISMATCH | UNNAMED) != 0 => {
            return Error::argument(format!(
                "flags is {flags:#x}, which is not made of GASNET_BARRIERFLAG_ values"
            ));
        }
        rest if rest & MISMATCH != 0 => Name::Mismatch,
        _ => Name::Anonymous,
    };
    Ok((
        if flags & IMAGES != 0 {
            Party::Images
        } else {
            Party::Nodes
        },
        name,
    ))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_notify(routine: Routine, team: usize, id: c_int, flags: c_int) {
    with_team(routine, team, (), |gasnet, team| {
        let (party, name) = barrier_terms(id, flags)?;
        gasnet.notify(team, party, name)
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_finish_barrier(
    routine: Routine,
    team: usize,
    id: c_int,
    flags: c_int,
    blocks: bool,
) -> Status {
    with_team(routine, team, Status::Resource, |gasnet, team| {
        let (party, name) = barrier_terms(id, flags)?;
        Ok(match gasnet.finish_barrier(team, party, name, blocks)? {
            Outcome::Matched => Status::Ok,
            Outcome::Mismatched => Status::BarrierMismatch,
            Outcome::NotReady => Status::NotReady,
        })
    })
}

/// Returns false, and sets `id`, if the last barrier had a name.
#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_barrier_result(
    routine: Routine,
    team: usize,
    id: Out<c_int>,
) -> bool {
    with_team(routine, team, true, |gasnet, team| {
        match gasnet.barrier_result(team) {
            Name::Given(name) => id.set("id", name).map(|()| false),
            _ => Ok(true),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_coll_init(
    routine: Routine,
    images: *const u32,
    image: u32,
    functions: *const FunctionEntry,
    count: usize,
) {
    // SAFETY: the crate's contract.
    routine.attached((), |gasnet| unsafe {
        let functions = array("fn_tbl", functions, count)?;
        if count != 0 {
            FUNCTIONS.get_or_init(|| functions.to_vec());
        }
        match images.is_null() {
            true => Ok(()),
            false => gasnet.become_image(
                array("images", images, gasnet.runtime().n_pes() as usize)?,
                image,
            ),
        }
    });
}

#[derive(Clone, Copy)]
#[repr(C)]
#[allow(dead_code, reason = "C makes them")]
enum Kind {
    Broadcast,
    Scatter,
    Gather,
    GatherAll,
    Exchange,
    Reduce,
}

/// A collective's arguments. Each buffer is given itself, or as a list with one for each image.
#[repr(C)]
pub struct Call {
    kind: Kind,
    root: u32,
    dest: usize,
    source: usize,
    dest_is_list: bool,
    source_is_list: bool,
    flags: c_int,
    /// The size of a block, or of an element of a reduction.
    bytes: usize,
    count: usize,
    /// A reduction's block size and offset, or-ed together.
    layout: usize,
    function: c_int,
    argument: c_int,
}

impl Call {
    fn check_flags(&self) -> Result<()> {
        let groups = [
            (IN_SYNCS, "GASNET_COLL_IN_NOSYNC, _MYSYNC and _ALLSYNC"),
            (OUT_SYNCS, "GASNET_COLL_OUT_NOSYNC, _MYSYNC and _ALLSYNC"),
            (ADDRESSING, "GASNET_COLL_SINGLE and GASNET_COLL_LOCAL"),
        ];
        match groups
            .iter()
            .find(|(group, _)| (self.flags & group).count_ones() != 1)
        {
            Some((_, names)) => Error::argument(format!("flags must have exactly one of {names}")),
            None => Ok(()),
        }
    }

    fn fold(&self) -> Result<Fold> {
        if self.layout != 0 {
            return Error::argument(
                "src_blksz and src_offset must be 0: a reduction combines the images' arrays element by element",
            );
        }
        let entry = FUNCTIONS
            .get()
            .and_then(|entries| entries.get(self.function as usize));
        let Some(&FunctionEntry {
            function: Some(function),
            flags,
        }) = entry
        else {
            return Error::argument(format!(
                "gasnet_coll_init has registered no function {}",
                self.function
            ));
        };
        let elements = Elements {
            count: self.count,
            width: self.bytes,
        };
        Ok(Fold {
            function,
            elements,
            flags,
            argument: self.argument,
        })
    }

    unsafe fn collective(&self, gasnet: &Gasnet, team: &Team) -> Result<Collective> {
        self.check_flags()?;
        let pick = |name, buffer: usize, is_list: bool| -> Result<usize> {
            if !is_list {
                return Ok(buffer);
            }
            let (in_team, on_node) = gasnet.image_numbers(team)?;
            let index = if self.flags & SINGLE != 0 {
                in_team
            } else {
                on_node
            } as usize;
            // SAFETY: the caller vouches for a list with an entry for this image.
            Ok(unsafe { array(name, buffer as *const usize, index + 1)? }[index])
        };
        let (pattern, count) = match self.kind {
            Kind::Broadcast => (Pattern::Broadcast(self.root), 1),
            Kind::Scatter => (Pattern::Scatter(self.root), 1),
            Kind::Gather => (Pattern::Gather(self.root), 1),
            Kind::GatherAll => (Pattern::GatherAll, 1),
            Kind::Exchange => (Pattern::Exchange, 1),
            Kind::Reduce => (Pattern::Reduce(self.root, self.fold()?), self.count),
        };
        Ok(Collective {
            pattern,
            dest: pick("dstlist", self.dest, self.dest_is_list)?,
            source: pick("srclist", self.source, self.source_is_list)?,
            bytes: self.bytes.saturating_mul(count),
            syncs: Syncs {
                before: self.flags & IN_ALLSYNC != 0,
                after: self.flags & OUT_ALLSYNC != 0,
            },
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_collective(
    routine: Routine,
    team: usize,
    call: &Call,
    blocks: bool,
) -> u64 {
    with_team(routine, team, 0, |gasnet, team| {
        // SAFETY: the crate's contract.
        let handle = unsafe {
            gasnet.start_collective(team, Party::Images, &call.collective(gasnet, team)?)?
        };
        if blocks {
            gasnet.await_any(&[handle]).map(|()| 0)
        } else {
            Ok(handle)
        }
    })
}

/// Synchronizes all the handles or at least one, and clears those that have ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_coll_sync(
    routine: Routine,
    handles: *mut u64,
    count: usize,
    needs_all: bool,
    blocks: bool,
) -> Status {
    routine.attached(Status::Resource, |gasnet| {
        // SAFETY: the crate's contract.
        let handles = unsafe { array_mut("handles", handles, count)? };
        let valid: Vec<u64> = handles
            .iter()
            .copied()
            .filter(|&handle| handle != 0)
            .collect();
        match (blocks, needs_all) {
            (false, _) => gasnet.poll()?,
            (true, false) if !valid.is_empty() => gasnet.await_any(&valid)?,
            (true, _) => valid
                .iter()
                .try_for_each(|&handle| gasnet.await_any(&[handle]))?,
        }
        let ended = handles
            .iter_mut()
            .filter(|handle| **handle != 0 && gasnet.has_ended(**handle, blocks));
        let ended = ended.map(std::mem::take).count();
        let is_ready = ended == valid.len() || (!needs_all && ended != 0);
        if !is_ready {
            gasnet.refuse_after_crash()?;
        }
        Ok(Status::ready(is_ready))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_split(
    routine: Routine,
    parent: usize,
    colour: u32,
    key: u32,
) -> usize {
    with_team(routine, parent, 0, |gasnet, parent| {
        let team = Arc::new(gasnet.split(parent, colour, key)?);
        let (last, teams) = &mut *teams();
        *last += 1;
        teams.insert(*last, team);
        Ok(*last)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_free_team(routine: Routine, handle: usize) {
    with_team(routine, handle, (), |gasnet, team| {
        if handle == TEAM_ALL {
            return Error::argument("GASNET_TEAM_ALL can't be freed");
        }
        if gasnet.is_in_barrier(team) {
            return Error::argument("the team's barrier has been notified, and not waited for");
        }
        teams().1.remove(&handle);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_team_size(routine: Routine, team: usize) -> u32 {
    with_team(routine, team, 0, |gasnet, team| {
        Ok(gasnet.pes_of(team).len() as u32)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_rank_to_node(routine: Routine, team: usize, rank: u32) -> u32 {
    with_team(routine, team, 0, |gasnet, team| {
        match gasnet.pes_of(team).get(rank as usize) {
            Some(&pe) => Ok(gasnet.node_of(pe)),
            None => Error::argument(format!("the team has no rank {rank}")),
        }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_node_to_rank(routine: Routine, team: usize, node: u32) -> u32 {
    with_team(routine, team, 0, |gasnet, team| {
        let pe = gasnet.check_node(node)?;
        let rank = gasnet.pes_of(team).iter().position(|&member| member == pe);
        rank.map_or_else(
            || Error::argument(format!("node {node} is not in the team")),
            |rank| Ok(rank as u32),
        )
    })
}
