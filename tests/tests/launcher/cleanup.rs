use super::support::{Tracker, script, shell};
use farside_tests::{Running, Signal};
use rustix::process::kill_process;

/// Each PE has a child, and a grandchild that has left its session and lost its parent.
fn start_family(tracker: &Tracker) -> Running {
    let job = script(3, "(setsid sleep 1000 &); sleep 1000; echo unreachable");
    let job = tracker.follow(job).spawn();
    job.wait_until("six sleepers", |_| tracker.named("sleep").len() == 6);
    job
}

#[test]
fn killing_the_launcher_or_its_group_leaves_nothing() {
    for kill in [Running::signal, Running::signal_group] {
        let tracker = Tracker::new();
        let job = start_family(&tracker);
        kill(&job, Signal::KILL);
        tracker.wait_until_gone(&job);
        job.wait().assert_stdout("").assert_quiet();
    }
}

#[test]
fn killing_the_supervisor_leaves_nothing() {
    let tracker = Tracker::new();
    let job = start_family(&tracker);
    kill_process(tracker.named("farside-node")[0].0, Signal::KILL).unwrap();
    job.wait()
        .assert_status(137)
        .assert_stderr_count("supervisor was killed by SIGKILL", 1);
    tracker.assert_nothing_left();
}

#[test]
fn killing_the_launcher_while_pes_start_leaves_nothing() {
    let tracker = Tracker::new();
    let job = tracker.follow(script(256, "sleep 1000; :")).spawn();
    job.wait_until("a sleeper", |_| !tracker.named("sleep").is_empty());
    job.signal(Signal::KILL);
    tracker.wait_until_gone(&job);
}

#[test]
fn a_successful_job_leaves_no_daemon() {
    let tracker = Tracker::new();
    tracker
        .follow(script(2, "setsid sleep 1000 &"))
        .run()
        .assert_success()
        .assert_quiet();
    tracker.assert_nothing_left();
}

#[test]
fn filters_inside_and_outside_the_job_get_to_finish() {
    let line = r#"exec $OSHRUN -n 2 bash -c 'exec > >(sort); echo b; echo a' > >(sort)"#;
    shell(line)
        .run()
        .assert_success()
        .assert_stdout("a\na\nb\nb\n");
}
