//! Split-phase barriers.

use super::Status;
use super::teams::with_team;
use crate::boundary::{Out, Routine};
use farside_core::gasnet::{Name, Outcome, Party};
use farside_core::{Error, Result};
use std::ffi::c_int;

const ANONYMOUS: c_int = 1;
const MISMATCH: c_int = 2;
const UNNAMED: c_int = 4;
const IMAGES: c_int = 8;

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
