//! How a job ended.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

/// A finished job. Its assertions chain, and print the command and its output when they fail.
#[derive(Clone, Debug)]
#[must_use = "assert something about the job"]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub(crate) description: String,
}

impl Outcome {
    /// Fails with `expectation` and the job's output unless `holds`.
    #[track_caller]
    pub fn assert(&self, holds: bool, expectation: impl fmt::Display) -> &Self {
        assert!(holds, "expected {expectation}\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_status(0)
    }

    /// The job exited by itself, with a status other than 0.
    #[track_caller]
    pub fn assert_failure(&self) -> &Self {
        let failed = self.status.code().is_some_and(|code| code != 0);
        self.assert(failed, "a nonzero exit status")
    }

    #[track_caller]
    pub fn assert_status(&self, code: i32) -> &Self {
        let expectation = format_args!("exit status {code}");
        self.assert(self.status.code() == Some(code), expectation)
    }

    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        self.assert(self.stdout == text, format_args!("stdout to be {text:?}"))
    }

    #[track_caller]
    pub fn assert_stdout_contains(&self, text: &str) -> &Self {
        self.assert(
            self.stdout.contains(text),
            format_args!("{text:?} in stdout"),
        )
    }

    #[track_caller]
    pub fn assert_stderr_contains(&self, text: &str) -> &Self {
        self.assert(
            self.stderr.contains(text),
            format_args!("{text:?} in stderr"),
        )
    }

    /// Standard error holds `text` exactly `count` times, which may be 0.
    #[track_caller]
    pub fn assert_stderr_count(&self, text: &str, count: usize) -> &Self {
        let holds = self.stderr.matches(text).count() == count;
        self.assert(holds, format_args!("{count} of {text:?} in stderr"))
    }

    /// Standard error is empty.
    #[track_caller]
    pub fn assert_quiet(&self) -> &Self {
        self.assert(self.stderr.is_empty(), "nothing in stderr")
    }

    /// The lines of standard output, sorted, since PEs print in any order.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "command: {}", self.description)?;
        writeln!(f, "{} after {:.2?}", self.status, self.elapsed)?;
        f.write_str(&transcript(&self.stdout, &self.stderr))
    }
}

pub(crate) fn transcript(stdout: &str, stderr: &str) -> String {
    let (stdout, stderr) = (abridged(stdout), abridged(stderr));
    format!("--- stdout\n{stdout}--- stderr\n{stderr}")
}

fn abridged(text: &str) -> String {
    const KEPT: usize = 4000;
    let bytes = text.as_bytes();
    if bytes.len() <= 2 * KEPT {
        return text.into();
    }
    let head = String::from_utf8_lossy(&bytes[..KEPT]);
    let tail = String::from_utf8_lossy(&bytes[bytes.len() - KEPT..]);
    format!(
        "{head}\n[{} bytes left out]\n{tail}",
        bytes.len() - 2 * KEPT
    )
}
