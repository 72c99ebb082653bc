//! Which nodes a job uses, how they are reached, and which PEs each one holds.

use crate::error::Error;
use crate::hosts::{self, Host};
use crate::topology::Topology;
use crate::{Options, slurm};
use farside_sys::job::MAX_PES_PER_NODE;
use farside_sys::roster::MAX_PES;
use std::collections::HashMap;
use std::ops::Range;

/// The launcher keeps a process and a few descriptors for each.
const MAX_NODES: usize = 4096;

/// How a node's processes are started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The node is this machine.
    Local,
    /// The node is a share of this machine.
    Virtual,
    RemoteShell,
    Srun,
}

/// A node, which holds at least one PE unless it is spare.
#[derive(Clone, Debug)]
pub struct Site {
    pub host: Host,
    pub route: Route,
    pub pes: Range<u32>,
}

pub enum Layout {
    /// So many PEs, all on this machine.
    Machine(usize),
    Nodes {
        sites: Vec<Site>,
        spares: Vec<Site>,
    },
}

impl Layout {
    /// The numbers of PEs and of nodes, spare ones included.
    pub fn size(&self) -> (u32, u32) {
        match self {
            Self::Machine(pes) => (*pes as u32, 1),
            Self::Nodes { sites, spares } => {
                let pes = sites.last().map_or(0, |site| site.pes.end);
                (pes, (sites.len() + spares.len()) as u32)
            }
        }
    }
}

pub fn plan(options: &Options, topology: &Topology) -> Result<Layout, Error> {
    let cpus_per_pe = options.cpus_per_pe.unwrap_or(1);
    let fitting = (topology.cores.len() as u32 / cpus_per_pe).max(1);
    let spare = options.spare_nodes;
    let (mut hosts, route, default) = match options.virtual_nodes {
        Some(nodes) => (
            virtual_hosts(nodes)?,
            Route::Virtual,
            Some(fitting.max(nodes.saturating_sub(spare))),
        ),
        None => match real_hosts(options, cpus_per_pe)? {
            Some((hosts, route)) => (hosts, route, None),
            None if spare > 0 => return Err(too_many_spares(spare, 1)),
            None => return on_this_machine(options, fitting),
        },
    };
    let used = hosts.len().saturating_sub(spare as usize);
    if used == 0 {
        return Err(too_many_spares(spare, hosts.len()));
    }
    let site = |host: Host, pes| {
        let is_local = route == Route::RemoteShell && is_this_machine(&host);
        let route = if is_local { Route::Local } else { route };
        Site { host, route, pes }
    };
    let spares: Vec<Site> = hosts.drain(used..).map(|host| site(host, 0..0)).collect();
    let default = default.filter(|_| options.pes_per_node.is_none());
    let counts = share_out(&hosts, options.pes.or(default), options.pes_per_node)?;
    let mut sites: Vec<Site> = Vec::new();
    for (host, count) in hosts
        .into_iter()
        .zip(counts)
        .filter(|&(_, count)| count > 0)
    {
        let first = sites.last().map_or(0, |site| site.pes.end);
        sites.push(site(host, first..first + count));
    }
    match &sites[..] {
        [only] if only.is_here() && spares.is_empty() => Ok(Layout::Machine(only.pes.len())),
        _ if sites.len() > MAX_NODES => Err(too_many_nodes(sites.len())),
        _ => Ok(Layout::Nodes { sites, spares }),
    }
}

impl Site {
    fn is_here(&self) -> bool {
        match self.route {
            Route::Local | Route::Virtual => true,
            Route::RemoteShell => false,
            Route::Srun => slurm::this_node().is_some_and(|name| name == self.host.name),
        }
    }
}

fn too_many_nodes(nodes: usize) -> Error {
    Error::new(format!("a job has at most {MAX_NODES} nodes, not {nodes}"))
}

fn too_many_spares(spare: u32, nodes: usize) -> Error {
    Error::new(format!(
        "--spare-nodes {spare} leaves no node for the PEs, since the job has only {nodes}"
    ))
}

fn on_this_machine(options: &Options, fitting: u32) -> Result<Layout, Error> {
    let pes = options.pes.or(options.pes_per_node).unwrap_or(fitting);
    match options.pes_per_node {
        Some(per_node) if pes > per_node => Err(Error::new(format!(
            "{pes} PEs at {per_node} a node need {} nodes, but the job has only this machine",
            pes.div_ceil(per_node)
        ))),
        _ if pes > MAX_PES_PER_NODE => Err(Error::new(format!(
            "one machine holds at most {MAX_PES_PER_NODE} PEs, not {pes}"
        ))),
        _ => Ok(Layout::Machine(pes as usize)),
    }
}

fn virtual_hosts(nodes: u32) -> Result<Vec<Host>, Error> {
    if nodes as usize > MAX_NODES {
        return Err(too_many_nodes(nodes as usize));
    }
    let host = |index| Host::new(format!("virtual-{index}"), 1);
    Ok((0..nodes).map(host).collect())
}

/// The hosts that the user or Slurm has named, if any.
fn real_hosts(options: &Options, cpus_per_pe: u32) -> Result<Option<(Vec<Host>, Route)>, Error> {
    let allocation = slurm::node_list();
    let allocated = || {
        allocation
            .as_ref()
            .map(|list| slurm::hosts(list, cpus_per_pe))
    };
    let named = match &options.hostfile {
        Some(path) => hosts::read_file(path)?,
        None if options.hosts.is_empty() => {
            return Ok(allocated().transpose()?.map(|hosts| (hosts, Route::Srun)));
        }
        None => options.hosts.concat(),
    };
    let named = merge(named);
    if named.is_empty() {
        return Err(Error::new("the list of hosts has no host with a slot"));
    }
    let is_allocated = |allocated: Vec<Host>| {
        let holds = |host: &Host| allocated.iter().any(|other| other.name == host.name);
        named.iter().all(holds)
    };
    let by_srun =
        options.rsh.is_none() && allocated().and_then(Result::ok).is_some_and(is_allocated);
    let route = if by_srun {
        Route::Srun
    } else {
        Route::RemoteShell
    };
    Ok(Some((named, route)))
}

/// Adds up the slots of a host that is named more than once, and drops hosts with none.
fn merge(named: Vec<Host>) -> Vec<Host> {
    let mut hosts: Vec<Host> = Vec::new();
    let mut places = HashMap::new();
    for host in named.into_iter().filter(|host| host.slots > 0) {
        let key = (!is_this_machine(&host)).then(|| host.name.to_ascii_lowercase());
        let place = *places.entry(key).or_insert(hosts.len());
        match hosts.get_mut(place) {
            Some(first) => {
                first.slots = first.slots.saturating_add(host.slots);
                let limits = first.max_slots.zip(host.max_slots);
                first.max_slots = limits.map(|(a, b)| a.saturating_add(b));
            }
            None => hosts.push(host),
        }
    }
    hosts
}

fn is_this_machine(host: &Host) -> bool {
    let system = rustix::system::uname();
    let own = system.nodename().to_string_lossy();
    let short = own.split('.').next().unwrap_or_default();
    let names = ["localhost", "127.0.0.1", "::1", &own, short];
    host.user.is_none() && names.iter().any(|n| n.eq_ignore_ascii_case(&host.name))
}

/// The number of PEs on each host. They fill the slots in order. PEs beyond all the slots go round
/// again, to each host in proportion to its slots.
fn share_out(hosts: &[Host], pes: Option<u32>, per_node: Option<u32>) -> Result<Vec<u32>, Error> {
    let slots = |host: &Host| per_node.unwrap_or(host.slots);
    let most = |host: &Host| {
        host.max_slots
            .into_iter()
            .chain(per_node)
            .fold(MAX_PES_PER_NODE, u32::min)
    };
    let sum =
        |each: &dyn Fn(&Host) -> u32| hosts.iter().map(|host| u64::from(each(host))).sum::<u64>();
    let pes = pes.map_or(sum(&slots), u64::from);
    if pes > u64::from(MAX_PES) {
        return Err(Error::new(format!(
            "a job has at most {MAX_PES} PEs, not {pes}"
        )));
    }
    let (room, nodes) = (sum(&most), hosts.len());
    match per_node {
        Some(per_node) if pes > sum(&slots) => {
            let needed = pes.div_ceil(per_node.into());
            return Err(Error::new(format!(
                "{pes} PEs at {per_node} a node need {needed} nodes, but the job has only {nodes}"
            )));
        }
        _ if pes > room => {
            return Err(Error::new(format!(
                "{pes} PEs do not fit: the nodes hold {room}, given their max_slots and the limit \
                 of {MAX_PES_PER_NODE} a node"
            )));
        }
        _ => {}
    }
    let mut counts = vec![0; nodes];
    let mut left = pes as u32;
    while left > 0 {
        for (host, count) in hosts.iter().zip(&mut counts) {
            let more = slots(host).min(most(host) - *count).min(left);
            *count += more;
            left -= more;
        }
    }
    Ok(counts)
}

#[cfg(test)]
mod tests;
