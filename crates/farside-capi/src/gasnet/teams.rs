//! Teams and their handles.

use crate::boundary::Routine;
use farside_core::gasnet::{Gasnet, Team};
use farside_core::{Error, Result};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// `GASNET_TEAM_ALL`. Other teams count up from it.
const TEAM_ALL: usize = 1;

/// The last handle given out, and the teams that have not been freed.
fn teams() -> MutexGuard<'static, (usize, BTreeMap<usize, Arc<Team>>)> {
    static TEAMS: Mutex<(usize, BTreeMap<usize, Arc<Team>>)> =
        Mutex::new((TEAM_ALL, BTreeMap::new()));
    TEAMS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
pub(super) fn with_team<T>(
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
