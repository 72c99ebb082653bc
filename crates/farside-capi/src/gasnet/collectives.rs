//! Collectives.

use super::teams::with_team;
use super::{Status, array, array_mut};
use crate::boundary::Routine;
use farside_core::gasnet::{Collective, Fold, Gasnet, Party, Pattern, Syncs, Team};
use farside_core::{Elements, Error, Result};
use std::ffi::c_int;
use std::sync::OnceLock;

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
