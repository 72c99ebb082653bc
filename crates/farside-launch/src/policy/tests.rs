use super::*;
use Action::{Kill, Ring, Say, Terminate};
use std::cell::Cell;

struct FakeBoard {
    phases: [Phase; 3],
    ending: Cell<Option<Ending>>,
    explained: bool,
}

impl Board for FakeBoard {
    fn pe(&self, seat: usize) -> u32 {
        seat as u32
    }

    fn phase(&self, seat: usize) -> Phase {
        self.phases[seat]
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.get()
    }

    fn is_explained(&self) -> bool {
        self.explained
    }

    fn claim(&self, ending: Ending) -> bool {
        self.ending
            .replace(self.ending().or(Some(ending)))
            .is_none()
    }
}

/// Three running PEs on virtual time.
struct Job {
    policy: Policy,
    board: FakeBoard,
    now: Instant,
}

impl Job {
    fn new() -> Self {
        Self {
            policy: Policy::new(3, false),
            board: FakeBoard {
                phases: [Phase::Running; 3],
                ending: Cell::new(None),
                explained: false,
            },
            now: Instant::now(),
        }
    }

    fn on(&mut self, event: Event) -> Vec<Action> {
        self.policy.handle(event, &self.board, self.now)
    }

    fn exit(&mut self, seat: usize, status: u8) -> Vec<Action> {
        let exit = Exit::Status(status);
        self.on(Event::Exited { seat, exit })
    }

    fn kill(&mut self, seat: usize, signal: i32) -> Vec<Action> {
        let exit = Exit::Signal(signal);
        self.on(Event::Exited { seat, exit })
    }

    fn post(&mut self, cause: Cause, pe: u32, status: u8) {
        assert!(self.board.claim(Ending { cause, pe, status }));
    }

    /// Lets the next deadline pass, which must be `wait` away.
    #[track_caller]
    fn expire(&mut self, wait: Duration, reader_is_slow: bool) -> Vec<Action> {
        self.now += wait;
        assert_eq!(self.policy.deadline(), Some(self.now));
        self.on(Event::Deadline { reader_is_slow })
    }

    fn status(&self) -> u8 {
        self.policy.status(&self.board)
    }
}

#[test]
fn success_needs_no_action_and_no_timer() {
    let mut job = Job::new();
    for seat in 0..3 {
        assert!(!job.policy.is_over());
        assert_eq!((job.exit(seat, 0), job.policy.deadline()), (vec![], None));
    }
    assert_eq!((job.policy.is_over(), job.status()), (true, 0));
}

#[test]
fn a_failure_escalates_step_by_step() {
    let mut job = Job::new();
    job.board.phases[0] = Phase::Outside;
    assert_eq!(job.exit(1, 7), []);
    let report = Report::Exited { pe: 1, status: 7 };
    assert_eq!(job.expire(COURTESY, false), [Say(report), Ring]);
    assert_eq!(job.on(Event::Bell), []);
    assert_eq!(job.expire(PAUSE, false), [Terminate { seat: 0 }]);
    assert_eq!(job.kill(0, libc::SIGTERM), []);
    assert_eq!(job.expire(GRACE, false), [Kill { seat: 2 }]);
    assert_eq!((job.kill(2, libc::SIGKILL), job.status()), (vec![], 7));
}

#[test]
fn a_failure_is_named_once_when_all_end_by_themselves() {
    let mut job = Job::new();
    assert_eq!([job.exit(2, 3), job.exit(0, 4)], [[], []]);
    assert_eq!(job.exit(1, 0), [Say(Report::Exited { pe: 2, status: 3 })]);
    assert_eq!(job.status(), 3);
}

#[test]
fn a_mistake_speaks_for_the_failure_but_keeps_its_status() {
    let mut job = Job::new();
    job.exit(2, 3);
    job.post(Cause::Mistake, 0, 1);
    job.on(Event::Bell);
    assert_eq!([job.exit(0, 1), job.exit(1, 1)], [[], []]);
    assert_eq!(job.status(), 3);
}

#[test]
fn a_finalized_failure_lets_the_others_finish() {
    let mut job = Job::new();
    job.board.phases[0] = Phase::Finalized;
    assert_eq!((job.exit(0, 5), job.policy.deadline()), (vec![], None));
    assert_eq!([job.exit(1, 0), job.exit(2, 0)], [[], []]);
    assert_eq!(job.status(), 5);
}

#[test]
fn a_global_exit_gives_its_status_unless_a_failure_came_first() {
    let mut job = Job::new();
    job.post(Cause::GlobalExit, 1, 0);
    job.on(Event::Bell);
    assert_eq!(
        [job.exit(0, 9), job.exit(2, 0), job.exit(1, 0)],
        [[], [], []]
    );
    assert_eq!(job.status(), 0);

    let (mut job, signal) = (Job::new(), libc::SIGSEGV);
    job.post(Cause::GlobalExit, 1, 0);
    job.on(Event::Bell);
    assert_eq!(
        job.kill(2, signal),
        [Say(Report::KilledExiting { pe: 2, signal })]
    );
    assert_eq!(job.status(), 139, "its files may be incomplete");

    let mut job = Job::new();
    job.exit(0, 9);
    job.post(Cause::GlobalExit, 1, 0);
    assert_eq!(job.status(), 9);
}

#[test]
fn only_the_first_death_is_reported() {
    let (mut job, signal) = (Job::new(), libc::SIGKILL);
    assert_eq!(
        job.kill(1, signal),
        [Say(Report::Killed { pe: 1, signal }), Ring]
    );
    assert_eq!((job.kill(0, libc::SIGSEGV), job.status()), (vec![], 137));
}

#[test]
fn a_crashed_pe_has_time_to_explain_itself() {
    let signal = libc::SIGSEGV;
    for explained in [false, true] {
        let mut job = Job::new();
        job.post(Cause::Crash, 1, 139);
        assert_eq!(job.kill(0, signal), []);
        job.board.explained = explained;
        let expected = [Say(Report::Killed { pe: 1, signal }), Ring];
        assert_eq!(job.kill(1, signal), expected[usize::from(explained)..]);
        assert_eq!(job.status(), 139);
    }
}

#[test]
fn a_pe_that_never_rings_is_not_awaited_for_ever() {
    let mut job = Job::new();
    job.exit(0, 2);
    job.post(Cause::Mistake, 1, 1);
    assert_eq!(job.expire(COURTESY, false), []);
    assert_eq!(job.expire(EXPLANATION, false), [Ring]);
}

#[test]
fn a_slow_reader_spares_the_pes_that_flush_until_an_interrupt() {
    let mut job = Job::new();
    job.board.phases[0] = Phase::Outside;
    job.post(Cause::GlobalExit, 1, 0);
    job.on(Event::Bell);
    job.exit(1, 0);
    job.expire(PAUSE, true);
    assert_eq!(job.expire(GRACE - PAUSE, true), [Kill { seat: 0 }]);
    job.kill(0, libc::SIGKILL);
    job.on(Event::Interrupted(libc::SIGINT));
    assert_eq!(job.expire(GRACE, true), [Kill { seat: 2 }]);
}

#[test]
fn only_a_quick_second_interrupt_ends_the_job() {
    let (mut job, interrupt) = (Job::new(), Event::Interrupted(libc::SIGINT));
    assert_eq!(job.on(interrupt), []);
    job.now += INSISTENCE;
    assert_eq!(job.on(interrupt), []);
    assert_eq!(
        job.on(interrupt),
        [Say(Report::SignalRepeated(libc::SIGINT)), Ring]
    );
    assert_eq!(job.status(), 130);
}

#[test]
fn an_attended_job_is_never_hurried() {
    let (mut job, interrupt) = (Job::new(), Event::Interrupted(libc::SIGINT));
    job.policy = Policy::new(1, true);
    assert_eq!(
        [job.on(interrupt), job.on(interrupt), job.on(Event::Bell)],
        [[], [], []]
    );
    assert_eq!(job.policy.deadline(), None);
}
