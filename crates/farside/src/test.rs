//! Runs a `#[test]` on several PEs. It needs the feature `test`, and no installed launcher.
//!
//! ```no_run
//! #[test]
//! fn every_pe_is_counted() {
//!     farside::test::run(4, |world| {
//!         assert_eq!(world.reduce_value(1, farside::op::Sum)?, 4);
//!         Ok(())
//!     });
//! }
//! ```
//!
//! Each PE is a copy of the test program that runs only this test, from its start up to the end of
//! this job. So code before the job runs on every PE too, and should give each the same values. A
//! test may run several jobs, on its own thread.

#![allow(clippy::test_attr_in_doctest)]

use crate::{Result, World};
use clap::Parser;
use farside_sys::settings::{TEST_JOB, TEST_LAUNCHER};
use std::cell::Cell;
use std::io::Read;
use std::process::{Command, Stdio, exit};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

/// What a PE prints when it reaches the body, since a test name that matches nothing would pass.
const STARTED: &str = "farside: the test's job has started";

thread_local! {
    static JOBS_SO_FAR: Cell<u32> = const { Cell::new(0) };
}

/// Runs `body` on `pes` PEs, and panics with their output if any fails. It is
/// `Job::new(pes).run(body)`.
#[track_caller]
pub fn run(pes: usize, body: impl FnOnce(&World) -> Result<()>) {
    Job::new(pes).run(body);
}

/// How to run a test's job.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    flags: Vec<String>,
    timeout: Duration,
}

impl Job {
    /// A job of `pes` PEs on this machine, with a timeout of 60 seconds.
    pub fn new(pes: usize) -> Self {
        Self {
            flags: vec![format!("-n{pes}")],
            timeout: Duration::from_secs(60),
        }
    }

    /// Adds one word to `oshrun`'s flags, such as `--virtual-nodes=2`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Changes the time after which the job is killed and the test fails.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Runs `body` on every PE, and panics with their output if any fails.
    #[track_caller]
    pub fn run(&self, body: impl FnOnce(&World) -> Result<()>) {
        if let Some((succeeded, output)) = self.launch(body) {
            assert!(succeeded, "the job {:?} failed:\n{output}", self.flags);
            print!("{output}");
        }
    }

    /// Runs `body` on every PE, and panics unless the job fails with `message` in its output.
    #[track_caller]
    pub fn fails_with(&self, message: &str, body: impl FnOnce(&World) -> Result<()>) {
        if let Some((succeeded, output)) = self.launch(body) {
            assert!(
                !succeeded && output.contains(message),
                "the job {:?} should have failed with {message:?}:\n{output}",
                self.flags
            );
        }
    }

    /// Says whether the job succeeded and what it printed, unless this is a PE of a later job.
    #[track_caller]
    fn launch(&self, body: impl FnOnce(&World) -> Result<()>) -> Option<(bool, String)> {
        let number = JOBS_SO_FAR.replace(JOBS_SO_FAR.get() + 1).to_string();
        match env::var(TEST_JOB) {
            Ok(wanted) if wanted == number => be_a_pe(body),
            Ok(_) => return None,
            Err(_) => {}
        }
        let (succeeded, output) = self
            .supervise(&number)
            .expect("the test program can run itself");
        assert!(
            output.contains(STARTED),
            "the job did not start; is this a #[test]'s own thread?\n{output}"
        );
        let is_noise =
            |line: &str| line.is_empty() || line.ends_with(STARTED) || line == "running 1 test";
        let lines = output.lines().filter(|line| !is_noise(line));
        Some((succeeded, lines.flat_map(|line| [line, "\n"]).collect()))
    }

    #[track_caller]
    fn supervise(&self, number: &str) -> std::io::Result<(bool, String)> {
        let (program, (mut reader, writer)) = (env::current_exe()?, std::io::pipe()?);
        let mut launcher = Command::new(&program)
            .env(TEST_LAUNCHER, "1")
            .env(TEST_JOB, number)
            .args(&self.flags)
            .arg(&program)
            .args(["--exact", "--include-ignored", "--nocapture", "--quiet"])
            .arg(thread::current().name().unwrap_or("main"))
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let (finished, end_of_output) = mpsc::channel();
        let output = thread::spawn(move || {
            let mut bytes = Vec::new();
            let _ = reader.read_to_end(&mut bytes);
            let _ = finished.send(());
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let is_late = end_of_output.recv_timeout(self.timeout).is_err();
        if is_late {
            // Its supervisors then kill the PEs.
            launcher.kill()?;
        }
        let (status, output) = (launcher.wait()?, output.join().unwrap_or_default());
        assert!(
            !is_late,
            "the job took more than {:?}:\n{output}",
            self.timeout
        );
        Ok((status.success(), output))
    }
}

fn be_a_pe(body: impl FnOnce(&World) -> Result<()>) -> ! {
    eprintln!("{STARTED}");
    // The harness would take a panic in a `should_panic` test for a success.
    let body = std::panic::AssertUnwindSafe(|| body(&crate::init()?));
    match std::panic::catch_unwind(body) {
        Ok(Ok(())) => exit(0),
        Ok(Err(error)) => {
            eprintln!("Error: {error}");
            exit(1)
        }
        Err(_) => exit(crate::world::PANIC_STATUS.into()),
    }
}

#[derive(Parser)]
struct Launch {
    #[command(flatten)]
    options: farside_launch::Options,
}

/// Called before `main`, since the launcher must have a single thread.
pub(crate) fn launch_if_asked() {
    if env::var_os(TEST_JOB).is_none() {
        return;
    }
    // SAFETY: this sets no handler. It is what Rust does before `main`, and the launcher expects it.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    if env::args_os()
        .nth(1)
        .is_some_and(|word| word == farside_launch::AGENT_SUBCOMMAND)
    {
        exit(farside_launch::serve().into());
    }
    if env::var_os(TEST_LAUNCHER).is_some() {
        // SAFETY: there is no other thread yet.
        unsafe { env::remove_var(TEST_LAUNCHER) };
        let words = farside_launch::normalize(env::args_os().skip(1));
        let launch = Launch::parse_from(["oshrun".into()].into_iter().chain(words));
        match farside_launch::run(&launch.options) {
            Ok(status) => exit(status.into()),
            Err(error) => {
                eprintln!("farside: {error}");
                exit(1)
            }
        }
    }
}
