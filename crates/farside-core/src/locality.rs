//! Where PEs are: their nodes, and their NUMA domains.

use crate::error::Result;
use crate::lifecycle::locked;
use crate::process::Process;
use crate::runtime::Runtime;
use crate::team::{Plan, Team};
use farside_proto::members::Members;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Starts a NUMA team's key in the directory, where an active set has two PEs.
const NUMA_TEAM: u64 = u64::MAX - 1;

/// Before this PE first meets its neighbours.
pub(crate) fn show_numa_domain(process: &Process) {
    let domain = farside_sys::numa::domain().map_or(0, |domain| domain + 1);
    process.seat().numa_domain.store(domain, Relaxed);
}

impl Runtime {
    pub fn n_nodes(&self) -> u32 {
        let cluster = self.process.cluster.as_ref();
        cluster.map_or(1, |cluster| cluster.names.len() as u32)
    }

    /// A PE keeps its node's number, even when the node moves to another host.
    pub fn node_of(&self, pe: u32) -> u32 {
        let cluster = self.process.cluster.as_ref();
        cluster.map_or(0, |cluster| cluster.node_of[pe as usize])
    }

    /// The domain to which this PE was confined at initialization, if it was to one.
    pub fn numa_domain(&self) -> Option<u32> {
        self.numa_domain_of(self.identity())
    }

    fn numa_domain_of(&self, neighbour: u32) -> Option<u32> {
        let seat = self.process.seat_of(neighbour)?;
        seat.numa_domain.load(Relaxed).checked_sub(1)
    }

    /// The PEs of this node that have the same [domain](Self::numa_domain). Few programs want this
    /// team, so each member builds it on first use, as for an active set.
    #[inline(never)]
    pub(crate) fn numa_team(&self) -> Result<&Team> {
        let mut known = locked(&self.active_sets.numa);
        let team = match &mut *known {
            Some(team) => team,
            none => none.insert(self.new_numa_team()?.into()),
        };
        // SAFETY: the team is kept until it is retired, so it outlives the call.
        Ok(unsafe { &*Arc::as_ptr(team) })
    }

    fn new_numa_team(&self) -> Result<Team> {
        let domain = self.numa_domain();
        let neighbours = self.shared().roll().iter();
        let roll: Members = neighbours
            .filter(|&pe| self.numa_domain_of(pe) == domain)
            .collect();
        let members = self.living(&roll);
        let block = self.rendezvous([NUMA_TEAM, members.pe(0).into(), 0], members.size())?;
        let plan = Plan {
            roll,
            channel: 0,
            label: 0,
        };
        Ok(Team::new(self.process, plan, members, block))
    }
}
