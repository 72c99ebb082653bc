//! A job in progress.

use crate::{Outcome, usage};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions};
use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How many of a failed job's processes its report describes.
const MOST_DESCRIBED: usize = 16;

/// What has come out of a pipe so far.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

/// A script's background commands ignore these signals. Jobs would inherit that, and tests could
/// not interrupt them.
fn stop_ignoring_the_keyboard() {
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: the default action runs no code, and no test process has a handler to lose.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// A started [`Job`](crate::Job). Every wait fails the test once the job's timeout has passed,
/// and dropping it kills the job's process group.
pub struct Running {
    child: Child,
    reaped: bool,
    description: String,
    stdout: Capture,
    stderr: Capture,
    started: Instant,
    timeout: Duration,
}

impl Running {
    #[track_caller]
    pub(crate) fn start(
        mut command: Command,
        description: String,
        stdin: Option<Vec<u8>>,
        timeout: Duration,
    ) -> Self {
        stop_ignoring_the_keyboard();
        command.process_group(0).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {description}: {error}"),
        };
        if let Some(bytes) = stdin {
            let mut pipe = child.stdin.take().expect("it is piped");
            // A job need not read its input, so a broken pipe is no error.
            thread::spawn(move || pipe.write_all(&bytes));
        }
        Self {
            stdout: Capture::start(child.stdout.take().expect("it is piped")),
            stderr: Capture::start(child.stderr.take().expect("it is piped")),
            child,
            reaped: false,
            description,
            started: Instant::now(),
            timeout,
        }
    }

    /// The process that was started: the launcher, unless the job has a wrapper.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Signals that process alone.
    pub fn signal(&self, signal: Signal) {
        process::kill_process(Pid::from_child(&self.child), signal).expect("it is not reaped");
    }

    /// Signals its whole process group, as a terminal does for Ctrl-C.
    pub fn signal_group(&self, signal: Signal) {
        // The leader is never reaped before this, so the group's number cannot have been reused.
        let _ = process::kill_process_group(Pid::from_child(&self.child), signal);
    }

    /// Writes to a job started with [`open_stdin`](crate::Job::open_stdin). Keep it under a pipe's
    /// 64 KiB, since the timeout does not cover a blocked write.
    pub fn write_stdin(&mut self, bytes: impl AsRef<[u8]>) {
        let pipe = self.child.stdin.as_mut().expect("stdin is open");
        pipe.write_all(bytes.as_ref()).expect("the job is alive");
    }

    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let id = WaitId::Pid(Pid::from_child(&self.child));
        process::waitid(id, options).is_ok_and(|status| status.is_some())
    }

    /// Polls until `condition` holds. `what` names it in the failure.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        while !condition(self) {
            if self.started.elapsed() > self.timeout {
                self.fail(&format!("waited {:?} in vain for {what}", self.timeout));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Waits until standard output holds `text` at least `count` times, and returns all of it.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str, count: usize) -> String {
        let seen = |job: &Self| job.stdout().matches(text).count() >= count;
        let what = format!("{count} of {text:?} in its output");
        self.wait_until(&what, |job| job.stdout.reader.is_finished() || seen(job));
        if !seen(self) {
            self.fail(&format!("the job ended without {what}"));
        }
        self.stdout()
    }

    /// Waits until the process has exited and nothing holds its output open.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        self.wait_until("the job to end", Self::has_exited);
        self.wait_until(
            "a process that outlived the job to close its output",
            |job| job.stdout.reader.is_finished() && job.stderr.reader.is_finished(),
        );
        self.reaped = true;
        Outcome {
            status: self.child.wait().expect("it is our child"),
            stdout: self.stdout(),
            stderr: self.stderr(),
            elapsed: self.started.elapsed(),
            description: std::mem::take(&mut self.description),
        }
    }

    #[track_caller]
    fn fail(&self, problem: &str) -> ! {
        let output = crate::outcome::transcript(&self.stdout(), &self.stderr());
        let mut processes = BTreeSet::from_iter(usage::family(self.pid()));
        processes.extend(usage::group(self.pid()));
        let described = processes.into_iter().take(MOST_DESCRIBED);
        let threads: String = described.map(usage::scheduling).collect();
        let command = &self.description;
        panic!("{problem}\ncommand: {command}\n--- threads\n{threads}{output}");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            self.signal_group(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Job;

    #[test]
    fn a_timeout_says_what_each_process_is_doing() {
        let job = Job::command("sh").args(["-c", "(sleep 600 &); echo started; read line"]);
        let mut running = job.open_stdin().spawn();
        running.wait_for_stdout("started", 1);
        running.wait_until("its orphan to sleep", |job| {
            let mut group = crate::usage::group(job.pid());
            group.any(|process| crate::usage::scheduling(process).contains(" sleep: "))
        });
        running.timeout = std::time::Duration::ZERO;
        let wait = std::panic::AssertUnwindSafe(|| drop(running.wait()));
        let failure = std::panic::catch_unwind(wait).unwrap_err();
        let report = failure.downcast_ref::<String>().unwrap();
        for line in ["in vain for the job to end", " sh: ran ", " sleep: ran "] {
            assert!(report.contains(line), "{report}");
        }
    }
}
