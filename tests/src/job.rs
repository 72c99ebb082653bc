//! Describing a job, or any other command, that a test will run.

use crate::{Outcome, Running, command};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// The command `[WRAPPER] [oshrun -n PES FLAGS] [PE_WRAPPER] PROGRAM ARGS`, with a timeout of 60
/// seconds and an empty standard input. It inherits none of the library's settings.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    wrapper: Vec<OsString>,
    launcher: Vec<OsString>,
    pe_wrapper: Vec<OsString>,
    program: Vec<OsString>,
    environment: Vec<(OsString, Option<OsString>)>,
    folder: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
    timeout: Duration,
}

fn owned(words: impl IntoIterator<Item: AsRef<OsStr>>) -> impl Iterator<Item = OsString> {
    words.into_iter().map(|word| word.as_ref().into())
}

impl Job {
    /// Runs `program`, which may be a source file or any command, on `pes` PEs under `oshrun`.
    pub fn new(program: impl AsRef<OsStr>, pes: usize) -> Self {
        let mut job = Self::command(program);
        job.launcher = vec![
            command("oshrun").into(),
            "-n".into(),
            pes.to_string().into(),
        ];
        job
    }

    /// Runs `program` directly. `Job::command(command("oshrun"))` gives control of every word.
    pub fn command(program: impl AsRef<OsStr>) -> Self {
        Self {
            wrapper: Vec::new(),
            launcher: Vec::new(),
            pe_wrapper: Vec::new(),
            program: vec![program.as_ref().into()],
            environment: Vec::new(),
            folder: None,
            stdin: Some(Vec::new()),
            timeout: Duration::from_secs(60),
        }
    }

    /// Adds an argument for the program.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.program.extend(owned(args));
        self
    }

    /// Adds a word for `oshrun`.
    pub fn flag(self, flag: impl AsRef<OsStr>) -> Self {
        self.flags([flag])
    }

    pub fn flags(mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        assert!(!self.launcher.is_empty(), "this job has no launcher");
        self.launcher.extend(owned(flags));
        self
    }

    /// Runs the whole job under a command, such as `["taskset", "-c", "0"]`.
    pub fn wrapper(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.wrapper.extend(owned(words));
        self
    }

    /// Runs each PE under a command, such as `["valgrind", "-q"]`.
    pub fn pe_wrapper(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.pe_wrapper.extend(owned(words));
        self
    }

    /// Runs the whole job under a shell's limit, such as `"-v 4000000"`.
    pub fn ulimit(self, limit: &str) -> Self {
        self.wrapper(["sh", "-c", &format!("ulimit {limit} && exec \"$@\""), "sh"])
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment
            .push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    /// Makes cargo build Farside as fast as it can, for a test of the build itself.
    pub fn unoptimised(self) -> Self {
        let settings = [
            ("OPT_LEVEL", "0"),
            ("LTO", "off"),
            ("DEBUG", "false"),
            ("CODEGEN_UNITS", "4"),
        ];
        let mut job = self.env("CFLAGS", "-O0").env("CARGO_INCREMENTAL", "0");
        for profile in ["DEV", "RELEASE", "RUNTIME"] {
            for (key, value) in settings {
                job = job.env(format!("CARGO_PROFILE_{profile}_{key}"), value);
            }
        }
        job
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), None));
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.folder = Some(folder.as_ref().into());
        self
    }

    /// Feeds these bytes to standard input, and then closes it.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Keeps standard input open, for [`Running::write_stdin`].
    pub fn open_stdin(mut self) -> Self {
        self.stdin = None;
        self
    }

    /// Kills the job and fails the test after this long.
    pub fn timeout(mut self, seconds: u64) -> Self {
        self.timeout = Duration::from_secs(seconds);
        self
    }

    /// Runs the job to its end.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts the job in a process group of its own.
    #[track_caller]
    pub fn spawn(&self) -> Running {
        let parts = [
            &self.wrapper,
            &self.launcher,
            &self.pe_wrapper,
            &self.program,
        ];
        let words: Vec<_> = parts.into_iter().flatten().collect();
        let mut process = Command::new(words[0]);
        process.args(&words[1..]);
        for (name, _) in std::env::vars_os() {
            let is_setting = |prefix: &str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if ["SHMEM_", "SMA_", "FARSIDE_"].into_iter().any(is_setting) {
                process.env_remove(name);
            }
        }
        let mut description = String::new();
        for (name, value) in &self.environment {
            match value {
                Some(value) => {
                    description += &format!("{}={value:?} ", name.display());
                    process.env(name, value)
                }
                None => process.env_remove(name),
            };
        }
        if let Some(folder) = &self.folder {
            process.current_dir(folder);
        }
        description.extend(words.iter().map(|word| format!("{word:?} ")));
        Running::start(process, description, self.stdin.clone(), self.timeout)
    }
}
