use super::support::{Tracker, script, shell};
use farside_tests::{Signal, scratch};
use rustix::process::kill_process;
use std::fs;

#[test]
fn lines_written_in_pieces_stay_whole_and_tagged() {
    let text =
        "for i in $(seq 200); do printf $FARSIDE_PE; printf - >&2; echo :$i; echo $i >&2; done";
    let outcome = script(8, text).flag("--tag-output").run();
    outcome.assert_success();
    for pe in 0..8 {
        let tag = format!("[{pe}] ");
        for (stream, start) in [
            (&outcome.stdout, format!("{pe}:")),
            (&outcome.stderr, "-".into()),
        ] {
            let lines = stream.lines().filter_map(|line| line.strip_prefix(&tag));
            let expected = (1..=200).map(|i| format!("{start}{i}"));
            outcome.assert(lines.eq(expected), format_args!("PE {pe}'s lines in order"));
        }
    }
}

#[test]
fn long_lines_stay_whole_though_their_writers_wait_for_each_other() {
    const HALF: usize = 4_000_000;
    let (folder, tracker) = (scratch(), Tracker::new());
    let text = format!(
        r#"half() {{ head -c {HALF} /dev/zero | tr '\0' $FARSIDE_PE; }}
        half; touch $FARSIDE_PE; until [ -e 0 -a -e 1 -a -e 2 ]; do sleep 0.01; done; half; echo"#
    );
    let outcome = tracker.follow(script(3, &text).current_dir(&folder)).run();
    let expected = ["0", "1", "2"].map(|digit| digit.repeat(2 * HALF));
    outcome
        .assert_success()
        .assert(outcome.sorted_lines() == expected, "three whole lines");
    tracker.assert_nothing_left();
}

#[test]
fn output_is_not_lost_when_it_has_nowhere_to_wait() {
    let folder = scratch();
    let text = r#"head -c 1000000 /dev/zero | tr '\0' x; touch $FARSIDE_PE
        until [ -e 0 -a -e 1 ]; do sleep 0.01; done"#;
    let outcome = script(2, text)
        .current_dir(&folder)
        .env("TMPDIR", "/no/such/folder")
        .run();
    assert_eq!(
        outcome.assert_success().stdout.matches('x').count(),
        2_000_000
    );
}

#[test]
fn binary_output_is_intact() {
    let folder = scratch();
    let bytes = (0..3_000_001u32).map(|i| (i.wrapping_mul(i) >> 9) as u8);
    fs::write(folder.path().join("data"), Vec::from_iter(bytes)).unwrap();
    let line = "$OSHRUN -n 3 sh -c '[ $FARSIDE_PE != 1 ] || cat data' | cmp - data";
    shell(line)
        .current_dir(&folder)
        .run()
        .assert_success()
        .assert_quiet();
}

#[test]
fn a_prompt_appears_before_its_answer() {
    let text = r#"[ $FARSIDE_PE = 0 ] || exit 0; printf 'name? '; read name; echo "hello $name""#;
    let mut job = script(2, text).open_stdin().spawn();
    job.wait_for_stdout("name? ", 1);
    job.write_stdin("you\n");
    job.wait()
        .assert_success()
        .assert_stdout("name? hello you\n");
}

#[test]
fn a_reader_that_leaves_ends_the_job_quietly() {
    for pes in [1, 4] {
        let line = format!("$OSHRUN -n {pes} yes | head -n 2; exit ${{PIPESTATUS[0]}}");
        shell(&line)
            .run()
            .assert_status(141)
            .assert_stdout("y\ny\n")
            .assert_quiet();
    }
}

#[test]
fn a_slow_reader_gets_everything_even_from_a_failed_job() {
    let line = "$OSHRUN -n 2 sh -c 'seq 10000; exit 3' | { sleep 4; wc -l; }";
    shell(line)
        .run()
        .assert_stdout("20000\n")
        .assert_stderr_count("exited with status 3", 1);
}

#[test]
fn a_stuck_reader_does_not_keep_a_signalled_job_alive() {
    for signal in [Signal::TERM, Signal::KILL] {
        let tracker = Tracker::new();
        let job = tracker
            .follow(shell("$OSHRUN -n 2 yes | sleep 1000"))
            .spawn();
        job.wait_until("two writers", |_| tracker.named("yes").len() == 2);
        kill_process(tracker.named("oshrun")[0].0, signal).unwrap();
        job.wait_until("only the shell and the reader to remain", |_| {
            tracker.processes().len() == 2
        });
    }
}

#[test]
fn a_full_disk_is_reported_and_fails_the_job() {
    let outcome = shell("$OSHRUN -n 2 echo text >/dev/full").run();
    outcome
        .assert_failure()
        .assert_stderr_count("cannot write the job's output", 1);
}
