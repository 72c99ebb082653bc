//! How much memory and address space this process may use.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The machine's RAM and swap, in bytes.
pub fn machine_memory() -> u64 {
    let info = rustix::system::sysinfo();
    (info.totalram + info.totalswap) * u64::from(info.mem_unit)
}

pub fn may_dump_core() -> bool {
    getrlimit(Resource::Core).current != Some(0)
}

/// The tightest memory limit on this process's control group and its ancestors.
pub fn cgroup_memory() -> Option<u64> {
    let memberships = read_to_string("/proc/self/cgroup").ok()?;
    tightest_limit(&memberships, Path::new("/sys/fs/cgroup"))
}

fn tightest_limit(memberships: &str, root: &Path) -> Option<u64> {
    let groups = memory_groups(memberships, root);
    groups.iter().filter_map(|group| limit_of(group)).min()
}

/// The folders of the control groups that may limit memory. In a container the mount shows only
/// the lower levels, so missing ones are normal.
pub(crate) fn memory_groups(memberships: &str, root: &Path) -> Vec<PathBuf> {
    let levels = |line: &str| {
        let (_, line) = line.split_once(':')?;
        let (controllers, group) = line.split_once(':')?;
        let mount = match controllers {
            "" => root.to_owned(),
            _ if controllers.split(',').any(|name| name == "memory") => root.join("memory"),
            _ => return None,
        };
        let levels = Path::new(group.trim_start_matches('/')).ancestors();
        Some(levels.map(|level| mount.join(level)).collect::<Vec<_>>())
    };
    memberships.lines().filter_map(levels).flatten().collect()
}

pub(crate) fn limit_of(group: &Path) -> Option<u64> {
    number_in(group, ["memory.max", "memory.limit_in_bytes"])
}

/// Reads a control group's file, which has a name in each version.
pub(crate) fn number_in(group: &Path, names: [&str; 2]) -> Option<u64> {
    let read = |name| read_to_string(group.join(name)).ok()?.trim().parse().ok();
    names.into_iter().find_map(read)
}

/// The address space still unused under `ulimit -v`, if that is set.
pub fn address_space_left() -> Option<u64> {
    let limit = getrlimit(Resource::As).current?;
    let pages_used = || {
        read_to_string("/proc/self/statm")
            .ok()?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    };
    Some(limit.saturating_sub(pages_used().unwrap_or(0) * crate::mapping::page_size() as u64))
}

/// Raises the soft limit on descriptors to `wanted`, as far as the hard limit allows.
pub fn allow_descriptors(wanted: u64) {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < wanted) {
        let current = Some(limit.maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        // If this fails, the connection that finds no descriptor says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

/// Whether Valgrind runs this process. It has little address space, and reads all of it at exit.
pub fn under_valgrind() -> bool {
    std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_level_of_either_version_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("jobs/memory.max", "3000\n"),
            ("jobs/7/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "5000\n"),
        ] {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        assert_eq!(tightest_limit("0::/jobs/7\n", root.path()), Some(3000));
        assert_eq!(
            tightest_limit("3:cpu:/\n4:memory:/hidden/above\n", root.path()),
            Some(5000)
        );
        assert_eq!(tightest_limit("0::/\nnonsense\n", root.path()), None);
    }
}
