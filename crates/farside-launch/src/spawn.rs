//! Starts the process of one PE.
//!
//! `posix_spawn` can't set an affinity, a limit or a parent-death signal, and `fork` copies page
//! tables for each PE. So this does what `posix_spawn` does inside: the child borrows our memory
//! until it calls `execve`.

use crate::error::{Context, Error};
use crate::placement::Binding;
use crate::program::Program;
use crate::signals::{self, SignalSet};
use farside_sys::job::{Node, Ticket};
use farside_sys::settings::{NPES, PE, TICKET};
use libc::{c_char, c_int, c_void};
use rustix::fs::SeekFrom;
use rustix::io::{Errno, FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, setrlimit};
use rustix::stdio::stdin;
use rustix::thread::CpuSet;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::{io, ptr};

/// Wrapper scripts use the one-digit descriptors as they please, so the ticket's lie above.
const FIRST_TICKET_DESCRIPTOR: i32 = 20;
/// Two streams of output and a pidfd.
const DESCRIPTORS_PER_PE: u64 = 3;
const SPARE_DESCRIPTORS: u64 = 32;
const STACK_BYTES: usize = 64 << 10;

/// How one PE differs from the others.
pub struct Request<'a> {
    pub seat: usize,
    pub pe: u32,
    pub binding: &'a Binding,
    /// Its standard output and error, if they aren't ours.
    pub output: Option<[OwnedFd; 2]>,
    /// It stays in our process group, and so may use the terminal.
    pub shares_group: bool,
    pub is_replacement: bool,
}

pub struct Spawner<'a> {
    program: &'a Program,
    pes: u32,
    /// The node's descriptors and the lifeline, as PEs inherit them.
    inherited: [OwnedFd; 5],
    no_input: File,
    /// Where standard input stood at first, if it is a file.
    input_start: Option<u64>,
    signal_mask: SignalSet,
    descriptor_limit: Rlimit,
    stack: Box<[std::mem::MaybeUninit<u128>]>,
}

impl<'a> Spawner<'a> {
    /// Also raises this process's limit on descriptors. The PEs get the old one.
    pub fn new(
        program: &'a Program,
        pes: u32,
        node: &Node,
        lifeline: BorrowedFd<'_>,
        signal_mask: SignalSet,
    ) -> Result<Self, Error> {
        let descriptor_limit =
            raise_descriptor_limit(node.seats().len(), "PEs", DESCRIPTORS_PER_PE)?;
        let inheritable = |fd| {
            fcntl_dupfd_cloexec(fd, FIRST_TICKET_DESCRIPTOR)
                .and_then(|copy| fcntl_setfd(&copy, FdFlags::empty()).map(|()| copy))
                .cannot("copy a descriptor")
        };
        Ok(Self {
            program,
            pes,
            inherited: [
                inheritable(node.memory())?,
                inheritable(node.bell())?,
                inheritable(node.mail())?,
                inheritable(node.summons())?,
                inheritable(lifeline)?,
            ],
            no_input: File::open("/dev/null").cannot("open /dev/null")?,
            input_start: rustix::fs::tell(stdin()).ok(),
            signal_mask,
            descriptor_limit,
            stack: Box::new_uninit_slice(STACK_BYTES / size_of::<u128>()),
        })
    }

    /// Returns once the PE is running the program.
    pub fn spawn(&mut self, request: &Request<'_>) -> Result<Pid, Error> {
        let own_variables = self.variables(request);
        let has_input = request.pe == 0 && (!request.is_replacement || self.rewind_input());
        let mut child = Child {
            request,
            path: &self.program.path,
            arguments: pointers(&self.program.arguments),
            environment: pointers(self.program.environment.iter().chain(&own_variables)),
            input: (!has_input).then(|| self.no_input.as_fd()),
            signal_mask: &self.signal_mask,
            descriptor_limit: self.descriptor_limit,
            failure: None,
        };
        let stack_top = self.stack.as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the child has called `execve` or exited, so the child
        // has `child` and the stack to itself. It takes no lock and allocates nothing.
        let pid = unsafe { libc::clone(become_pe, stack_top, flags, (&raw mut child).cast()) };
        let cause = match (Pid::from_raw(pid.max(0)), child.failure) {
            (Some(pid), None) => return Ok(pid),
            (_, Some(Failure::Exec(errno))) => return Err(self.program.refusal(errno)),
            (_, Some(Failure::Prepare(errno))) => errno.into(),
            (None, None) => io::Error::last_os_error(),
        };
        let cause = match cause.kind() {
            io::ErrorKind::WouldBlock => io::Error::other("too many processes (see `ulimit -u`)"),
            _ => cause,
        };
        Err(cause).cannot(&format!("start PE {}", request.pe))
    }

    /// A replacement starts at `main`, so it gets the whole input or none.
    fn rewind_input(&self) -> bool {
        let rewind = |start| rustix::fs::seek(stdin(), SeekFrom::Start(start)).is_ok();
        !stdin().is_terminal() && self.input_start.is_some_and(rewind)
    }

    fn variables(&self, request: &Request<'_>) -> [CString; 3] {
        let [memory, bell, mail, summons, lifeline] =
            self.inherited.each_ref().map(AsRawFd::as_raw_fd);
        let ticket = Ticket {
            pes: self.pes,
            seat: request.seat as u32,
            memory,
            bell,
            mail,
            summons,
            lifeline,
        };
        [
            format!("{TICKET}={ticket}"),
            format!("{PE}={}", request.pe),
            format!("{NPES}={}", self.pes),
        ]
        .map(|entry| CString::new(entry).expect("names and numbers hold no null byte"))
    }
}

/// Raises the soft limit to the hard one, and gives the limits as they were.
pub fn raise_descriptor_limit(count: usize, things: &str, each: u64) -> Result<Rlimit, Error> {
    let limit = getrlimit(Resource::Nofile);
    let needed = count as u64 * each + SPARE_DESCRIPTORS;
    if let Some(maximum) = limit.maximum.filter(|&maximum| maximum < needed) {
        return Err(Error::new(format!(
            "{count} {things} need {needed} open files, but the hard limit is {maximum} (see `ulimit -Hn`)"
        )));
    }
    let raised = Rlimit {
        current: limit.maximum,
        ..limit
    };
    setrlimit(Resource::Nofile, raised).cannot("raise the limit on open files")?;
    Ok(limit)
}

fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    let pointers = strings.into_iter().map(|string| string.as_ptr());
    pointers.chain([ptr::null()]).collect()
}

/// Everything that the child needs, made ready so that it only has to call the kernel.
struct Child<'a> {
    request: &'a Request<'a>,
    path: &'a CStr,
    arguments: Vec<*const c_char>,
    environment: Vec<*const c_char>,
    input: Option<BorrowedFd<'a>>,
    signal_mask: &'a SignalSet,
    descriptor_limit: Rlimit,
    failure: Option<Failure>,
}

enum Failure {
    Prepare(Errno),
    Exec(Errno),
}

extern "C" fn become_pe(child: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a `Child`, and doesn't touch it meanwhile.
    let child = unsafe { &mut *child.cast::<Child<'_>>() };
    child.failure = Some(match child.prepare() {
        Ok(()) => Failure::Exec(child.exec()),
        Err(errno) => Failure::Prepare(errno),
    });
    1
}

impl Child<'_> {
    fn prepare(&self) -> Result<(), Errno> {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        if !self.request.shares_group {
            rustix::process::setpgid(None, None)?;
            // Reading the terminal then fails. Otherwise it would stop the PE with nobody to tell.
            signals::ignore(libc::SIGTTIN);
            signals::ignore(libc::SIGTTOU);
        }
        if let Some(input) = self.input {
            rustix::stdio::dup2_stdin(input)?;
        }
        if let Some([stdout, stderr]) = &self.request.output {
            rustix::stdio::dup2_stdout(stdout)?;
            rustix::stdio::dup2_stderr(stderr)?;
        }
        if let Binding::Cpus(cpus) = self.request.binding {
            let mut set = CpuSet::new();
            cpus.iter().for_each(|&cpu| set.set(cpu));
            rustix::thread::sched_setaffinity(None, &set)?;
        }
        setrlimit(Resource::Nofile, self.descriptor_limit)?;
        // Rust's start-up code ignores this signal, which a C program doesn't expect.
        signals::restore_default(libc::SIGPIPE);
        self.signal_mask.set_as_mask();
        Ok(())
    }

    fn exec(&self) -> Errno {
        let (arguments, environment) = (self.arguments.as_ptr(), self.environment.as_ptr());
        // SAFETY: both arrays end in a null pointer, and the strings outlive the call.
        unsafe { libc::execve(self.path.as_ptr(), arguments, environment) };
        Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::NOEXEC)
    }
}
