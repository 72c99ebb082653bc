//! What must hold however the nodes are reached. Each check gets a way to spread a job over two.

use super::support::{Process, Tracker, script};
use farside_tests::{Job, Signal, program, scratch, source};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

pub type Spread<'a> = &'a dyn Fn(Job) -> Job;

/// Checks everything that needs no signal sent to the launcher.
pub fn jobs_run_as_on_one_machine(spread: Spread<'_>) {
    every_byte_arrives(spread);
    streams_pass_unchanged(spread);
    statuses_are_kept(spread);
    a_source_file_runs(spread);
}

fn every_byte_arrives(spread: Spread<'_>) {
    let bytes: Vec<u8> = (1..=255).filter(|&byte| byte != b'/').collect();
    let (odd, parent) = (OsStr::from_bytes(&bytes), scratch());
    let folder = parent.path().join(odd);
    fs::create_dir(&folder).unwrap();
    let text = r#"printf '%s/' "$ODD" "$SET" "$@" >seen$FARSIDE_PE"#;
    let job = script(2, text).args(["sh".as_ref(), odd, "".as_ref()]);
    let job = job.env("ODD", odd).flags(["-x", "SET=a b"]);
    spread(job.current_dir(&folder)).run().assert_success();
    let expected = [&bytes[..], b"/a b/", &bytes, b"//"].concat();
    for file in ["seen0", "seen1"] {
        assert_eq!(fs::read(folder.join(file)).unwrap(), expected);
    }
}

fn streams_pass_unchanged(spread: Spread<'_>) {
    let ascii = (0..=127u8).cycle().take(2 << 20).map(char::from);
    let input = ascii.collect::<String>() + "no newline";
    let outcome = spread(Job::new("cat", 2).stdin(input.clone())).run();
    outcome.assert_success().assert_stdout(&input);

    let text = "yes $FARSIDE_PE$FARSIDE_PE$FARSIDE_PE | head -n 100000; echo done >&2";
    let outcome = spread(script(4, text).flag("--tag-output")).run();
    for pe in 0..4 {
        let whole = format!("[{pe}] {pe}{pe}{pe}");
        let count = outcome.stdout.lines().filter(|line| *line == whole).count();
        outcome
            .assert(count == 100_000, "every line whole")
            .assert_stderr_count(&format!("[{pe}] done\n"), 1);
    }
}

fn statuses_are_kept(spread: Spread<'_>) {
    let tracker = Tracker::new();
    let text = "[ $FARSIDE_PE = 1 ] && echo bye >&2 && kill -9 $$; setsid sleep 1000 & wait";
    spread(tracker.follow(script(2, text)))
        .run()
        .assert_status(137)
        .assert_stderr_contains("bye\nfarside: PE 1 was killed by SIGKILL (signal 9) on node ")
        .assert_stderr_count("farside: ", 1);
    tracker.assert_nothing_left();
}

fn a_source_file_runs(spread: Spread<'_>) {
    let job = Job::new(source("launcher/ring.c"), 4).arg("5");
    spread(job)
        .run()
        .assert_success()
        .assert_stdout("4 PEs agree\n");
}

pub fn signals_reach_each_pe_once(spread: Spread<'_>) {
    let job = spread(program("launcher/list_signals.c").job(2)).spawn();
    job.wait_for_stdout("ready", 2);
    let signals = [Signal::INT, Signal::TERM, Signal::HUP, Signal::USR2];
    for signal in signals {
        job.signal_group(signal);
        job.wait_for_stdout(&format!("got {}.", signal.as_raw()), 2);
    }
    let outcome = job.wait();
    let count = outcome.assert_success().stdout.matches("got").count();
    outcome.assert(count == 2 * signals.len(), "no signal twice");
}

pub fn a_long_suspension_loses_no_node(spread: Spread<'_>) {
    let tracker = Tracker::new();
    let job = Job::new("sleep", 2).arg("1000").flag("--node-timeout=2");
    let job = spread(tracker.follow(job)).spawn();
    let sleepers = |is_stopped| {
        let all = tracker.named("sleep");
        all.len() == 2 && all.iter().all(|pe| Process::is_stopped(pe) == is_stopped)
    };
    job.wait_until("two sleepers", |_| sleepers(false));
    job.signal(Signal::TSTP);
    job.wait_until("them to stop", |_| sleepers(true));
    std::thread::sleep(std::time::Duration::from_secs(3));
    job.signal(Signal::CONT);
    job.wait_until("them to continue", |_| sleepers(false));
    job.signal(Signal::TERM);
    job.wait()
        .assert_status(143)
        .assert_stderr_count("farside: ", 1)
        .assert_stderr_contains("was killed by SIGTERM");
}

pub fn killing_the_launcher_leaves_nothing(spread: Spread<'_>) {
    let tracker = Tracker::new();
    let job = spread(tracker.follow(script(2, "setsid sleep 1000 & wait"))).spawn();
    job.wait_until("two sleepers", |_| tracker.named("sleep").len() == 2);
    job.signal(Signal::KILL);
    tracker.wait_until_gone(&job);
}
