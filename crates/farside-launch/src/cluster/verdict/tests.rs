use super::*;

/// A job on virtual time.
struct Job {
    verdict: Verdict,
    now: Instant,
}

fn explained(cause: Cause, pe: u32, status: u8) -> Outcome {
    Outcome {
        ending: Ending { cause, pe, status },
        reason: Some(Reason::Explanation(format!("{cause:?} {pe}"))),
    }
}

fn carried_out(Outcome { ending, reason }: Outcome) -> [Action; 2] {
    let (reason, pe) = (reason.unwrap(), ending.pe);
    [Action::End(ending), Action::Say { reason, pe }]
}

impl Job {
    fn new() -> Self {
        Self {
            verdict: Verdict::default(),
            now: Instant::now(),
        }
    }

    fn on(&mut self, event: Event) -> Vec<Action> {
        self.verdict.handle(event, self.now)
    }

    fn exit(&mut self, pe: u32, exit: Exit) -> Vec<Action> {
        self.on(Event::Exited(Departure {
            pe,
            exit,
            is_unprompted: true,
            cards_posted: 0,
            has_finalized: false,
        }))
    }

    fn claim(&mut self, cause: Cause, pe: u32, status: u8) -> Vec<Action> {
        self.on(Event::Ended(explained(cause, pe, status)))
    }

    /// Lets time pass, in which every node speaks.
    fn wait(&mut self, time: Duration) -> Vec<Action> {
        self.now += time;
        self.on(Event::Tick {
            roll_call: self.now,
        })
    }
}

#[test]
fn the_first_ending_stands_and_is_explained_once() {
    let mut job = Job::new();
    assert_eq!(
        job.claim(Cause::Mistake, 2, 1),
        carried_out(explained(Cause::Mistake, 2, 1))
    );
    assert_eq!(job.claim(Cause::GlobalExit, 0, 0), []);
    assert_eq!(job.exit(1, Exit::Signal(9)), []);
    assert_eq!(job.on(Event::Over), []);
    assert_eq!(job.verdict.status(), 1);
}

#[test]
fn a_death_wins_over_an_earlier_network_error() {
    let mut job = Job::new();
    assert_eq!(job.claim(Cause::Network, 0, 1), []);
    let killed = reported(Cause::Crash, 1, 137, Report::Killed { pe: 1, signal: 9 });
    assert_eq!(job.exit(1, Exit::Signal(9)), carried_out(killed));
    assert_eq!(job.wait(DOUBT), []);
    assert_eq!(job.on(Event::Over), []);
    assert_eq!(job.verdict.status(), 137);
}

#[test]
fn a_network_error_waits_for_a_silent_node() {
    let mut job = Job::new();
    let roll_call = job.now;
    job.claim(Cause::Network, 0, 1);
    job.now += 10 * DOUBT;
    assert_eq!(job.on(Event::Tick { roll_call }), []);
    assert_eq!(
        job.wait(Duration::ZERO),
        carried_out(explained(Cause::Network, 0, 1))
    );
}

#[test]
fn a_failed_pe_leaves_the_others_time_and_wins_over_a_network_error() {
    let mut job = Job::new();
    job.claim(Cause::Network, 0, 1);
    assert_eq!(job.exit(1, Exit::Status(3)), []);
    assert_eq!(job.verdict.deadline(), Some(job.now + COURTESY));
    assert_eq!(job.wait(COURTESY / 2), []);
    let exited = reported(Cause::Supervisor, 1, 3, Report::Exited { pe: 1, status: 3 });
    assert_eq!(job.wait(COURTESY / 2), carried_out(exited));
    assert_eq!(job.verdict.status(), 3);
}

#[test]
fn leaving_without_a_card_matters_only_once_another_pe_has_posted() {
    let mut job = Job::new();
    assert_eq!(job.exit(1, Exit::Status(0)), []);
    assert_eq!(job.verdict.status(), 0);
    let absent = reported(Cause::Supervisor, 1, 1, Report::NeverJoined { pe: 1 });
    assert_eq!(job.on(Event::Joined(1)), carried_out(absent));
}
