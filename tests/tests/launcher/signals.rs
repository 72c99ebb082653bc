use super::support::{Process, Tracker, script};
use farside_tests::{Job, Running, Signal, program};

#[test]
fn each_signal_reaches_each_pe_once() {
    let signals = [
        Signal::INT,
        Signal::TERM,
        Signal::HUP,
        Signal::QUIT,
        Signal::USR1,
        Signal::USR2,
    ];
    let got = |signal: Signal| format!("got {}.", signal.as_raw());
    for send in [Running::signal, Running::signal_group] {
        let job = program("launcher/list_signals.c").job(3).spawn();
        job.wait_for_stdout("ready", 3);
        for signal in signals {
            send(&job, signal);
            job.wait_for_stdout(&got(signal), 3);
        }
        let outcome = job.wait();
        let count = outcome
            .assert_success()
            .assert_quiet()
            .stdout
            .matches("got")
            .count();
        outcome.assert(count == 3 * signals.len(), "no signal twice");
    }
}

#[test]
fn sigterm_ends_pes_and_their_children() {
    let tracker = Tracker::new();
    let job = tracker.follow(script(4, "sleep 1000; :")).spawn();
    job.wait_until("four sleepers", |_| tracker.named("sleep").len() == 4);
    job.signal(Signal::TERM);
    job.wait()
        .assert_status(143)
        .assert_stderr_count("farside: ", 1);
    tracker.assert_nothing_left();
}

#[test]
fn repeating_sigterm_ends_pes_that_ignore_it() {
    let job = script(2, "trap '' TERM; echo ready; sleep 1000").spawn();
    job.wait_for_stdout("ready", 2);
    job.wait_until("the launcher to take the hint", |job| {
        job.signal(Signal::TERM);
        job.stderr()
            .contains("ending the job after a second SIGTERM")
    });
    job.wait()
        .assert_status(143)
        .assert_stderr_count("farside: ", 1);
}

#[test]
fn the_whole_job_stops_and_continues() {
    let tracker = Tracker::new();
    let job = tracker.follow(Job::new("sleep", 3).arg("1000")).spawn();
    job.wait_until("three sleepers", |_| tracker.named("sleep").len() == 3);
    let stopped = || {
        tracker
            .processes()
            .into_iter()
            .filter(Process::is_stopped)
            .count()
    };
    job.signal(Signal::TSTP);
    job.wait_until("the launcher and the PEs to stop", |_| stopped() == 4);
    job.signal(Signal::CONT);
    job.wait_until("them to continue", |_| stopped() == 0);
    job.signal(Signal::TERM);
    job.wait().assert_status(143);
}
