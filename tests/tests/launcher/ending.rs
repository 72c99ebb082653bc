use super::support::{Tracker, script};
use farside_tests::{Outcome, program};

#[track_caller]
fn assert_only_message(outcome: &Outcome, message: &str) {
    outcome.assert(outcome.stderr == format!("farside: {message}\n"), message);
}

#[test]
fn a_failure_ends_the_job_even_if_the_others_ignore_sigterm() {
    let tracker = Tracker::new();
    let job = script(
        3,
        "case $FARSIDE_PE in 1) exit 7;; 2) trap '' TERM;; esac; sleep 1000",
    );
    let outcome = tracker.follow(job).run();
    assert_only_message(outcome.assert_status(7), "PE 1 exited with status 7");
    tracker.assert_nothing_left();
}

#[test]
fn pe_0_may_print_its_usage_after_the_others_fail() {
    let outcome = script(4, "[ $FARSIDE_PE = 0 ] && sleep 0.1 && echo usage; exit 2").run();
    outcome.assert_status(2).assert_stdout("usage\n");
    outcome
        .assert_stderr_count("exited with status 2", 1)
        .assert_stderr_count("\n", 1);
}

#[test]
fn a_death_names_the_pe_and_the_signal() {
    let kill = |name| {
        script(
            3,
            &format!("[ $FARSIDE_PE = 2 ] && kill -{name} $$; sleep 1000"),
        )
        .run()
    };
    assert_only_message(
        kill("ALRM").assert_status(142),
        "PE 2 was killed by SIGALRM (signal 14)",
    );
    kill("KILL")
        .assert_status(137)
        .assert_stderr_count("out-of-memory", 1);
}

#[test]
fn last_words_come_before_the_news_of_the_death() {
    let job = script(
        2,
        "[ $FARSIDE_PE = 0 ] || { printf 'a\\nb' >&2; kill -ALRM $$; }",
    );
    job.run()
        .assert_status(142)
        .assert_stderr_contains("a\nb\nfarside: PE 1 was killed");
}

#[test]
fn statuses_survive_an_ignored_sigchld() {
    let job = script(2, "exit 3").wrapper(["env", "--ignore-signal=CHLD"]);
    job.run().assert_status(3);
}

#[test]
fn a_failure_after_finalizing_lets_the_others_finish() {
    let outcome = program("launcher/late_failure.c").job(2).run();
    outcome
        .assert_status(5)
        .assert_stdout("finished\n")
        .assert_quiet();
}
