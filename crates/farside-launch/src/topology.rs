//! The cores that this process may use.

use farside_sys::numa::read_list;
use rustix::thread::{CpuSet, sched_getaffinity};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

/// A physical core.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Core {
    pub numa_domain: usize,
    /// Those of its hardware threads that we may use. There is at least one.
    pub cpus: Vec<usize>,
}

#[derive(Debug)]
pub struct Topology {
    /// Sorted, so that neighbours share a NUMA domain.
    pub cores: Vec<Core>,
}

impl Topology {
    pub fn discover() -> io::Result<Self> {
        let mask = sched_getaffinity(None)?;
        let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu));
        Ok(Self::read(
            Path::new("/sys/devices/system"),
            allowed.collect(),
        ))
    }

    /// Where sysfs is silent, as in some containers, each CPU counts as a core in domain 0.
    fn read(system: &Path, mut unplaced: BTreeSet<usize>) -> Self {
        let domains = numa_domains(system);
        let mut cores = Vec::new();
        while let Some(cpu) = unplaced.pop_first() {
            let file = system.join(format!("cpu/cpu{cpu}/topology/thread_siblings_list"));
            let siblings = read_list(&file).into_iter().filter(|s| unplaced.remove(s));
            cores.push(Core {
                numa_domain: domains.get(&cpu).copied().unwrap_or(0),
                cpus: [cpu].into_iter().chain(siblings).collect(),
            });
        }
        cores.sort();
        Self { cores }
    }
}

/// The NUMA domain of each CPU.
fn numa_domains(system: &Path) -> BTreeMap<usize, usize> {
    let cpus_of = |domain| {
        let cpus = read_list(&system.join(format!("node/node{domain}/cpulist")));
        cpus.into_iter().map(move |cpu| (cpu, domain))
    };
    let domains = read_list(&system.join("node/online"));
    domains.into_iter().flat_map(cpus_of).collect()
}

/// Writes ascending numbers in the kernel's list format.
pub fn format_list(numbers: &[usize]) -> String {
    let ranges = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    ranges.collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests;
