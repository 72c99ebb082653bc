use super::anywhere;
use super::support::{Tracker, script, shell};
use farside_tests::{Build, Job, Signal, command, program, requires, scratch};
use std::fs;

fn spread(job: Job) -> Job {
    job.flag("--virtual-nodes=2")
}

#[test]
fn jobs_run_as_on_one_machine() {
    requires!("libfabric");
    anywhere::jobs_run_as_on_one_machine(&spread);
}

#[test]
fn signals_act_as_on_one_machine() {
    anywhere::signals_reach_each_pe_once(&spread);
    anywhere::a_long_suspension_loses_no_node(&spread);
    anywhere::killing_the_launcher_leaves_nothing(&spread);
}

/// The agents die with the launcher, at some point in their own cleaning up.
#[test]
fn killing_the_launcher_leaves_nothing_on_any_of_many_nodes() {
    for _ in 0..10 {
        let tracker = Tracker::new();
        let job = script(8, "setsid sleep 1000 & wait").flag("--virtual-nodes=8");
        let job = tracker.follow(job).spawn();
        job.wait_until("eight sleepers", |_| tracker.named("sleep").len() == 8);
        job.signal(Signal::KILL);
        tracker.wait_until_gone(&job);
    }
}

#[test]
fn pes_go_in_blocks_and_are_bound_across_the_whole_job() {
    let report = |flags: &[&str]| {
        let job = Job::new("true", 5).flags(["--report-bindings", "--bind-to=core"]);
        job.flags(flags).run().assert_success().stderr.clone()
    };
    let alone = report(&[]);
    assert_eq!(report(&["--virtual-nodes=1"]), alone);
    for (flags, nodes) in [
        (["--virtual-nodes", "3"], [0, 0, 1, 1, 2]),
        (["--virtual-nodes=3", "-N3"], [0, 0, 0, 1, 1]),
    ] {
        let placed = |(line, node)| format!("{line} on node virtual-{node}\n");
        let expected: String = alone.lines().zip(nodes).map(placed).collect();
        assert_eq!(report(&flags), expected);
    }
}

#[test]
fn nodes_share_no_memory() {
    let text = "stat -L -c %i /proc/self/fd/$(echo $FARSIDE_TICKET | cut -d, -f3)";
    let outcome = spread(script(4, text)).run();
    let mut files = outcome.assert_success().sorted_lines();
    files.dedup();
    outcome.assert(files.len() == 2, "one memory file a node");
}

#[test]
fn a_failing_pe_leaves_the_others_a_moment_and_is_named() {
    let text = "[ $FARSIDE_PE = 1 ] && exit 3; echo usage; sleep 1000";
    spread(script(2, text))
        .run()
        .assert_status(3)
        .assert_stdout("usage\n")
        .assert_stderr_contains("farside: PE 1 exited with status 3 on node virtual-1\n")
        .assert_stderr_count("farside: ", 1);
}

#[test]
fn each_ending_is_explained_once_and_by_its_cause() {
    requires!("libfabric");
    for (how, pes, status, message) in [
        ("kill", 4, 137, "PE 3 was killed by SIGKILL"),
        ("abort", 4, 134, "PE 3 crashed with SIGABRT"),
        ("exit", 4, 7, "PE 3 exited with status 7"),
        ("mistake", 4, 1, "shmem_long_p"),
        ("absent", 2, 1, "PE 1 exited on node virtual-1 without"),
    ] {
        spread(program("cluster/ending.c").job(pes).arg(how))
            .run()
            .assert_status(status)
            .assert_stderr_contains(message)
            .assert_stderr_count("farside: ", 1);
    }
}

#[test]
fn a_global_exit_flushes_the_files_of_every_node() {
    requires!("libfabric");
    let folder = scratch();
    let job = program("launcher/global_exit.c").job(4);
    let outcome = spread(job.current_dir(&folder)).run();
    for pe in 0..4 {
        let line = format!("output of PE {pe}\n");
        outcome.assert_status(42).assert_stdout_contains(&line);
        let file = fs::read_to_string(folder.path().join(format!("pe{pe}")));
        assert_eq!(file.unwrap(), format!("file of PE {pe}"));
    }
    outcome.assert_quiet();
}

#[test]
fn a_slow_reader_loses_no_output_and_no_node() {
    let line = "$OSHRUN --virtual-nodes 2 -n 2 --node-timeout 2 seq 500000 | (sleep 3; wc -l)";
    shell(line).run().assert_stdout("1000000\n").assert_quiet();
}

#[test]
fn a_reader_that_leaves_ends_the_job_quietly() {
    let line = "$OSHRUN --virtual-nodes 2 -n 2 yes | head -n 1; exit ${PIPESTATUS[0]}";
    let outcome = shell(line).run();
    outcome
        .assert_status(141)
        .assert_stdout("y\n")
        .assert_quiet();
}

#[test]
fn a_reader_that_is_stuck_does_not_keep_an_interrupted_job() {
    let tracker = Tracker::new();
    let line = "exec $OSHRUN --virtual-nodes 2 -n 2 yes > >(exec sleep 1000)";
    let job = tracker.follow(shell(line)).spawn();
    job.wait_until("both PEs to block", |_| {
        let pes = tracker.named("yes");
        pes.len() == 2
            && pes
                .iter()
                .all(|pe| pe.read("status").contains("(sleeping)"))
    });
    job.signal(Signal::TERM);
    job.wait_until("the launcher to exit", |job| job.has_exited());
    assert_eq!(tracker.processes(), tracker.named("sleep"));
}

#[test]
fn an_ignored_hangup_stays_ignored() {
    let line = "trap '' HUP; exec $OSHRUN --virtual-nodes 2 -n 2 sh -c 'kill -HUP $$; echo alive'";
    let outcome = shell(line).run();
    outcome.assert_success().assert_stdout("alive\nalive\n");
}

#[test]
fn pe_0_prompts_and_reads_on_a_terminal() {
    let terminal = Build::new("launcher/on_terminal.c").flag("-lutil");
    let text = r#"test -t 1 || exit 9; [ $FARSIDE_PE = 0 ] || { sleep 0.2; exec echo news; }
        printf 'name? '; read name; echo "hello $name""#;
    let job = spread(script(2, text)).wrapper([terminal.compile()]);
    let mut job = job.open_stdin().spawn();
    job.wait_for_stdout("name? ", 1);
    job.wait_for_stdout("news\r\n", 1);
    job.write_stdin("you\n");
    job.wait()
        .assert_success()
        .assert_stdout_contains("hello you\r\n");
}

#[test]
fn info_says_when_there_is_no_libfabric() {
    let info = Job::command(command("farside")).arg("info");
    info.env("FARSIDE_LIBFABRIC", "/nowhere/libfabric.so")
        .run()
        .assert_success()
        .assert_stdout_contains("/nowhere/libfabric.so")
        .assert_stdout_contains("jobs run on one node only");
}
