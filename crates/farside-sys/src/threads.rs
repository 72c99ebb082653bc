//! This process's threads: starting the library's own, and telling whether the others can act.

use crate::address::Owner;
use std::ffi::{CStr, c_void};
use std::fs::{metadata, read, read_dir, read_to_string};
use std::io;
use std::os::unix::fs::MetadataExt;

pub fn current_id() -> u32 {
    rustix::thread::gettid().as_raw_nonzero().get() as u32
}

/// The names of the library's own threads start with this. A program's threads inherit its file's
/// name, which can't hold a slash.
const HELPER_PREFIX: &str = "farside/";
const ADOPTED_NAME: &CStr = c"farside/library";

/// Runs `body`, and counts the threads that other libraries start in it as the library's own.
pub fn adopting_threads<T>(body: impl FnOnce() -> T) -> T {
    let name = rustix::thread::name();
    let _ = rustix::thread::set_name(ADOPTED_NAME);
    let outcome = body();
    let _ = name.and_then(|name| rustix::thread::set_name(&name));
    outcome
}

/// Calls `handler` if this thread ends while the process lives on.
pub fn at_thread_exit(handler: extern "C" fn(*mut c_void)) {
    let mut key = 0;
    // SAFETY: the handler ignores the key's value, which only has to be other than null.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(handler)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
}

/// Like [`at_thread_exit`], for any number of threads.
pub struct ExitHandler {
    handler: extern "C" fn(*mut c_void),
    key: std::sync::OnceLock<Option<libc::pthread_key_t>>,
}

impl ExitHandler {
    pub const fn new(handler: extern "C" fn(*mut c_void)) -> Self {
        let key = std::sync::OnceLock::new();
        Self { handler, key }
    }

    /// Has it called when this thread ends.
    pub fn arm(&self) {
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the handler ignores the key's value.
            (unsafe { libc::pthread_key_create(&mut key, Some(self.handler)) } == 0).then_some(key)
        });
        // SAFETY: the key exists, and its value only has to be other than null.
        key.map(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) });
    }
}

/// Starts a thread that takes none of the program's signals.
pub fn spawn_helper(role: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(format!("{HELPER_PREFIX}{role}"), body)
}

/// Likewise for one that acts for the program, and so counts in a [`Census`].
pub fn spawn_deputy(role: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(role.to_owned(), body)
}

fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // The program's exit handlers may run on it, and expect the main thread's usual room.
    const STACK_BYTES: usize = 8 << 20;
    let builder = std::thread::Builder::new()
        .name(name)
        .stack_size(STACK_BYTES);
    without_signals(|| builder.spawn(body)).map(drop)
}

/// Runs `work` with all signals blocked, so that the threads it starts never take any.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the sets are valid when zeroed, and the caller's mask is restored.
    unsafe {
        let (mut all, mut before): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// Who started a thread, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Program,
    /// The library, or a handler of the program's that ran on one of its threads.
    Helper,
    /// [Another library](adopting_threads), so that it never calls this one.
    Adopted,
}

/// Every thread that lives throughout this call, by id. Gives `None` if it can't be sure of that.
pub fn roll() -> Option<Vec<(u32, Origin)>> {
    const TASKS: &str = "/proc/self/task";
    let list = || -> Option<Vec<u32>> {
        let ids = read_dir(TASKS).ok()?;
        ids.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect()
    };
    // A listing may skip threads while others end. The folder has a link for each, and two more.
    let attempt = |_| {
        let (ids, links) = (list()?, metadata(TASKS).ok()?.nlink());
        (links == ids.len() as u64 + 2 && list()? == ids).then_some(ids)
    };
    let origin = |id| match read(format!("{TASKS}/{id}/comm")) {
        Ok(name) if name.trim_ascii_end() == ADOPTED_NAME.to_bytes() => Origin::Adopted,
        Ok(name) if !name.starts_with(HELPER_PREFIX.as_bytes()) => Origin::Program,
        _ => Origin::Helper,
    };
    // The `/proc` of another namespace has other ids.
    let ids = (0..3).find_map(attempt)?;
    ids.contains(&current_id())
        .then(|| ids.into_iter().map(|id| (id, origin(id))).collect())
}

/// What one of the program's threads is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    id: u32,
    /// Grows whenever the thread has run and stopped again.
    switches: u64,
    /// It is blocked in the kernel.
    pub asleep: bool,
    /// It is blocked on a futex with no timeout, as in `pthread_join` or an idle OpenMP team, so
    /// that only another thread can wake it.
    pub parked: bool,
}

/// Who, apart from some known threads, could change this process's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Census {
    pub others: Vec<Thread>,
    /// The program handles a signal that timers, users or other processes use for waking it.
    pub expects_signals: bool,
    pub has_children: bool,
}

impl Census {
    /// Leaves out `known` and the library's own threads. Gives `None` if one came or went.
    pub fn take(known: &[u32]) -> Option<Self> {
        let mut census = Self {
            others: Vec::new(),
            expects_signals: false,
            has_children: has_children(),
        };
        for entry in read_dir("/proc/self/task").ok()? {
            let folder = entry.ok()?.path();
            let id: u32 = folder.file_name()?.to_str()?.parse().ok()?;
            let status = read_to_string(folder.join("status")).ok()?;
            let field = |name: &str| {
                Some(
                    status
                        .lines()
                        .find_map(|line| line.strip_prefix(name))?
                        .trim(),
                )
            };
            let count = |name: &str| field(name)?.parse::<u64>().ok();
            census.expects_signals |=
                u64::from_str_radix(field("SigCgt:")?, 16).ok()? & waking_signals() != 0;
            let is_helper = id != std::process::id() && field("Name:")?.starts_with(HELPER_PREFIX);
            // The main thread stays listed after it has called `pthread_exit`.
            let has_ended = field("State:")?.starts_with('Z');
            if !known.contains(&id) && !is_helper && !has_ended {
                census.others.push(Thread {
                    id,
                    switches: count("voluntary_ctxt_switches:")?
                        + count("nonvoluntary_ctxt_switches:")?,
                    asleep: field("State:")?.starts_with('S'),
                    parked: read_to_string(folder.join("syscall"))
                        .is_ok_and(|call| is_endless_futex(&call)),
                });
            }
        }
        Some(census)
    }
}

fn is_endless_futex(call: &str) -> bool {
    let words: Vec<&str> = call.split(' ').collect();
    let [number, word, operation, _, "0x0", ..] = words[..] else {
        return false;
    };
    let hex = |text: &str| usize::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or(0);
    // Any process could post a semaphore in a shared file.
    let is_private = || {
        hex(operation) & libc::FUTEX_PRIVATE_FLAG as usize != 0
            || !matches!(Owner::of(hex(word)), Owner::File(_))
    };
    number.parse() == Ok(libc::SYS_futex) && is_private()
}

fn waking_signals() -> u64 {
    use libc::{
        SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM,
    };
    let signals = [
        SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGTERM, SIGUSR1, SIGUSR2, SIGVTALRM,
    ];
    signals
        .into_iter()
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
        .map(|signal| 1 << (signal - 1))
        .sum()
}

fn has_children() -> bool {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    waitid(
        WaitId::All,
        WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
    )
    .is_ok()
}
