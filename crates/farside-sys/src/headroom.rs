//! How much more memory this process can touch before the kernel starts to kill.

use crate::limits;
use std::fs::read_to_string;
use std::path::Path;

/// The program, and the neighbours that have seen the same figure, need some too.
const RESERVE: u64 = 32 << 20;

/// What is left of the machine and of every enclosing control group, if that can be told.
pub fn memory_left() -> Option<u64> {
    let machine = read_to_string("/proc/meminfo").ok().and_then(|text| {
        Some((field(&text, "MemAvailable:")? + field(&text, "SwapFree:").unwrap_or(0)) << 10)
    });
    let memberships = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let groups = limits::memory_groups(&memberships, Path::new("/sys/fs/cgroup"));
    let groups = groups.iter().filter_map(|group| left_in(group));
    Some(groups.chain(machine).min()?.saturating_sub(RESERVE))
}

fn left_in(group: &Path) -> Option<u64> {
    let limit = limits::limit_of(group)?;
    let used = limits::number_in(group, ["memory.current", "memory.usage_in_bytes"])?;
    let statistics = read_to_string(group.join("memory.stat")).ok()?;
    // Cached files give way. Version 1 counts those of lower groups only in its totals.
    let cached = ["active_file", "inactive_file"].map(|name| {
        field(&statistics, &format!("total_{name}")).or_else(|| field(&statistics, name))
    });
    Some(limit.saturating_sub(used.saturating_sub(cached.into_iter().flatten().sum())))
}

fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_files_count_as_free_and_shared_memory_does_not() {
        let group = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("memory.max", "1000\n"),
            ("memory.current", "900\n"),
            (
                "memory.stat",
                "shmem 500\ninactive_file 30\nactive_file 4\n",
            ),
        ] {
            std::fs::write(group.path().join(file), text).unwrap();
        }
        assert_eq!(left_in(group.path()), Some(134));
    }
}
