//! What processes use, according to `/proc`. One that has gone uses nothing.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// Bytes that `malloc` has given out.
    Allocated,
    /// Bytes of private memory.
    Resident,
    /// Bytes in the memory files that a process has open.
    Shared,
    Mappings,
    Descriptors,
    Threads,
    Processes,
}

fn entries(process: u32, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(format!("/proc/{process}/{folder}"));
    all.into_iter().flatten().flatten().map(|one| one.path())
}

fn text(process: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default()
}

fn field(process: u32, file: &str, name: &str) -> u64 {
    let text = text(process, file);
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.map_or(0, |value| {
        let number = value.trim_end_matches("kB").trim();
        number.parse().expect("it is a number")
    })
}

fn resident(process: u32) -> u64 {
    field(process, "status", "RssAnon:") << 10
}

/// Each one's inode and committed bytes.
fn memory_files(process: u32) -> BTreeMap<u64, u64> {
    let is_memory = |link: &PathBuf| {
        fs::read_link(link).is_ok_and(|file| file.to_string_lossy().starts_with("/memfd:"))
    };
    let files = entries(process, "fd").filter(is_memory).map(fs::metadata);
    let sizes = files
        .flatten()
        .map(|file| (file.ino(), file.blocks() * 512));
    sizes.collect()
}

pub fn of(process: u32) -> [(Quantity, u64); 5] {
    let count = |folder| entries(process, folder).count() as u64;
    let mappings = text(process, "maps").lines().count() as u64;
    [
        (Quantity::Resident, resident(process)),
        (Quantity::Shared, memory_files(process).values().sum()),
        (Quantity::Mappings, mappings),
        (Quantity::Descriptors, count("fd")),
        (Quantity::Threads, count("task")),
    ]
}

fn processes() -> impl Iterator<Item = u32> {
    let all = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    all.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The process group that `leader` began, which keeps its orphans.
pub fn group(leader: u32) -> impl Iterator<Item = u32> {
    // SAFETY: the call only takes a number. A kernel thread's group is 0, which rustix refuses.
    processes().filter(move |&id| unsafe { libc::getpgid(id as i32) } == leader as i32)
}

/// `ancestor` and all its descendants, zombies included.
pub fn family(ancestor: u32) -> Vec<u32> {
    let parents: Vec<(u32, u64)> = processes()
        .map(|id| (id, field(id, "status", "PPid:")))
        .collect();
    let (mut family, mut next) = (vec![ancestor], 0);
    while let Some(&parent) = family.get(next) {
        let children = parents.iter().filter(|(_, its)| *its == parent.into());
        family.extend(children.map(|&(child, _)| child));
        next += 1;
    }
    family
}

/// Private and shared bytes, with each file counted once.
pub fn memory_of_all(processes: &[u32]) -> u64 {
    let files: BTreeMap<_, _> = processes.iter().copied().flat_map(memory_files).collect();
    processes.iter().copied().map(resident).sum::<u64>() + files.values().sum::<u64>()
}

/// A line for each thread, which tells a job that hangs from one that is short of CPU time.
pub fn scheduling(process: u32) -> String {
    let describe = |task: PathBuf| {
        let read = |file| fs::read_to_string(task.join(file)).ok();
        let (name, place, times) = (read("comm")?, read("wchan")?, read("schedstat")?);
        let mut seconds = times
            .split(' ')
            .flat_map(str::parse)
            .map(|ns: f64| ns / 1e9);
        let (ran, queued) = (seconds.next()?, seconds.next()?);
        let state = match place.as_str() {
            "0" => "awake".into(),
            place => format!("asleep in {place}"),
        };
        Some(format!(
            "{process} {}: ran {ran:.1} s, waited {queued:.1} s for a CPU, {state}\n",
            name.trim_end()
        ))
    };
    entries(process, "task").filter_map(describe).collect()
}
