//! NUMA domains, as sysfs describes them.

use crate::cpu;
use std::fs;
use std::path::Path;

/// The domain that holds every CPU on which this thread may run. Where sysfs is silent, as in some
/// containers, all CPUs count as domain 0.
pub fn domain() -> Option<u32> {
    let nodes = Path::new("/sys/devices/system/node");
    let domains = read_list(&nodes.join("online"));
    if domains.len() < 2 {
        return Some(domains.first().map_or(0, |&domain| domain as u32));
    }
    let mask = cpu::allowed();
    let allowed: u32 = mask.iter().map(|word| word.count_ones()).sum();
    let is_allowed = |cpu: &usize| {
        mask.get(cpu / 64)
            .is_some_and(|word| word >> (cpu % 64) & 1 != 0)
    };
    let holds_all = |domain: &usize| {
        let cpus = read_list(&nodes.join(format!("node{domain}/cpulist")));
        cpus.into_iter().filter(is_allowed).count() == allowed as usize
    };
    domains
        .into_iter()
        .find(holds_all)
        .map(|domain| domain as u32)
}

/// The numbers in a file of the kernel's, or none if it can't be read.
pub fn read_list(file: &Path) -> Vec<usize> {
    let text = fs::read_to_string(file).unwrap_or_default();
    parse_list(&text).unwrap_or_default()
}

/// Parses the kernel's list format, as in `0-3,8`.
pub fn parse_list(text: &str) -> Option<Vec<usize>> {
    let mut numbers = Vec::new();
    for range in text.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
        numbers.extend((first..=last).map(usize::from));
    }
    Some(numbers)
}
