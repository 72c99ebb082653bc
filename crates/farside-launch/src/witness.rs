//! Tells a signal sent to the launcher from one sent to its whole process group.
//!
//! On a terminal, PE 0 must share the launcher's group in order to read, so it gets Ctrl-C and
//! `kill %1` without our help. The kernel does not say how a signal was addressed. Hence the
//! witness, an idle member of the group: what it received, PE 0 received too.

use crate::descendants::{fork, live_as};
use crate::signals::SignalSet;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::time::Duration;

/// `timeout` signals its child first, and the group a moment later.
const GROUP_DELAY: Duration = Duration::from_millis(20);

pub struct Witness {
    pid: Pid,
    questions: PipeWriter,
    answers: PipeReader,
}

impl Witness {
    /// Starts a witness of the signals that are now blocked, and of `SIGCONT`.
    ///
    /// # Safety
    ///
    /// The process must have one thread.
    pub unsafe fn start() -> io::Result<Self> {
        let (asked, questions) = io::pipe()?;
        let (answers, answering) = io::pipe()?;
        // SAFETY: the caller promises one thread.
        let Some(pid) = (unsafe { fork() })? else {
            drop(questions);
            live_as(c"farside-witness", || {
                u8::from(testify(asked, answering).is_err())
            })
        };
        Ok(Self {
            pid,
            questions,
            answers,
        })
    }

    /// Whether the group has received `signal` since the last such question.
    pub fn saw(&mut self, signal: i32) -> bool {
        let mut answer = [0];
        self.questions.write_all(&[signal as u8]).is_ok()
            && self.answers.read_exact(&mut answer).is_ok()
            && answer == [1]
    }

    pub fn dismiss(self) {
        let _ = kill_process(self.pid, Signal::KILL);
        let _ = waitpid(Some(self.pid), WaitOptions::empty());
    }
}

fn testify(mut asked: PipeReader, mut answering: PipeWriter) -> io::Result<()> {
    SignalSet::of(&[libc::SIGCONT]).block();
    let mut signal = [0];
    while asked.read(&mut signal)? == 1 {
        let seen = SignalSet::of(&[signal[0].into()]).take(Some(GROUP_DELAY));
        answering.write_all(&[seen.is_some().into()])?;
    }
    Ok(())
}
