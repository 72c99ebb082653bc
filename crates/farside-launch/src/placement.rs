//! Which CPUs each PE may use.

use crate::options::BindTo;
use crate::report;
use crate::topology::{Core, Topology, format_list};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Binding {
    Unbound,
    /// These CPUs, in ascending order.
    Cpus(Vec<usize>),
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unbound => f.write_str("not bound"),
            Self::Cpus(cpus) if cpus.len() == 1 => write!(f, "bound to CPU {}", cpus[0]),
            Self::Cpus(cpus) => write!(f, "bound to CPUs {}", format_list(cpus)),
        }
    }
}

/// Prints the binding of each of these PEs, which are on `node` if the job has named nodes.
pub fn report<'a>(pes: impl Iterator<Item = (u32, &'a Binding)>, node: Option<&str>) {
    for (pe, binding) in pes {
        report::print(format_args!("PE {pe} is {binding}{}", report::place(node)));
    }
}

/// The binding of each PE.
pub fn bind(
    topology: &Topology,
    pes: usize,
    cpus_per_pe: Option<u32>,
    bind_to: Option<BindTo>,
) -> Vec<Binding> {
    let cores = topology.cores.as_slice();
    let cpus = cpus_of(cores).len();
    let width = cpus_per_pe.map_or(1, |width| width as usize);
    let wanted = pes.saturating_mul(width);
    if bind_to == Some(BindTo::None) || (bind_to.is_none() && wanted > cpus) {
        return vec![Binding::Unbound; pes];
    }
    let shares = if wanted > cores.len() {
        share_threads(cores, pes, width.min(cpus))
    } else if cpus_per_pe.is_some() {
        cores.chunks(width).take(pes).map(cpus_of).collect()
    } else {
        share_cores(cores, pes)
    };
    let binding = |mut share: Vec<usize>| {
        if bind_to == Some(BindTo::Numa) {
            share = whole_domains(cores, &share);
        }
        share.sort_unstable();
        Binding::Cpus(share)
    };
    shares.into_iter().map(binding).collect()
}

fn cpus_of<'a>(cores: impl IntoIterator<Item = &'a Core>) -> Vec<usize> {
    let cpus = cores.into_iter().flat_map(|core| &core.cpus);
    cpus.copied().collect()
}

/// Equal shares of whole cores. The cores left over lie between the shares, which keeps the PEs
/// balanced among the NUMA domains.
fn share_cores(cores: &[Core], pes: usize) -> Vec<Vec<usize>> {
    let share = |pe| cpus_of(&cores[pe * cores.len() / pes..][..cores.len() / pes]);
    (0..pes).map(share).collect()
}

/// `width` hardware threads for each PE. No core's second thread is used before every core's
/// first, and PEs overlap only when all are taken.
fn share_threads(cores: &[Core], pes: usize, width: usize) -> Vec<Vec<usize>> {
    let mut threads: Vec<(usize, usize)> = (0..cores.len())
        .flat_map(|core| (0..cores[core].cpus.len()).map(move |thread| (core, thread)))
        .collect();
    threads.sort_by_key(|&(core, thread)| (thread, core));
    threads.truncate(pes * width);
    threads.sort_unstable();
    let mut cpus = threads
        .iter()
        .map(|&(core, thread)| cores[core].cpus[thread])
        .cycle();
    (0..pes)
        .map(|_| cpus.by_ref().take(width).collect())
        .collect()
}

fn whole_domains(cores: &[Core], share: &[usize]) -> Vec<usize> {
    let is_used = |core: &Core| core.cpus.iter().any(|cpu| share.contains(cpu));
    let domains = cores.chunk_by(|a, b| a.numa_domain == b.numa_domain);
    cpus_of(
        domains
            .filter(|domain| domain.iter().any(is_used))
            .flatten(),
    )
}

#[cfg(test)]
mod tests;
