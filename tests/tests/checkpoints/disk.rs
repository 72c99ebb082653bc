//! `--checkpoint-dir` and `farside checkpoints`.

use super::support::{Steps, list};
use farside_tests::{
    Job, Outcome, Running, Signal, TempDir, command, program, requires, root, scratch,
};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const THREE: Steps = Steps::on(3);

/// Every file below `directory`.
fn files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        match path.is_dir() {
            true => all.extend(files(&path)),
            false => _ = all.insert(path.clone(), fs::read(path).unwrap()),
        }
    }
    all
}

fn names(directory: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries.map(|entry| name(entry).unwrap()).collect();
    names.sort();
    names
}

/// Holds checkpoints 1 and 2, of steps 0 and 1.
fn after_one_step() -> TempDir {
    let directory = scratch();
    let outcome = THREE.until(1).job_in(directory.path(), 0).run();
    outcome.assert_success().assert_quiet();
    assert_eq!(
        names(directory.path()),
        ["checkpoint-000001", "checkpoint-000002"]
    );
    directory
}

fn paused(job: Job) -> Running {
    let running = job.arg("pause_at=4").open_stdin().spawn();
    running.wait_for_stdout("paused", 1);
    running
}

#[track_caller]
fn assert_resumed(outcome: &Outcome, step: u64) -> &Outcome {
    THREE
        .assert_right(outcome)
        .assert_stdout_contains(&format!("from step {step}\n"))
}

#[test]
fn runs_go_on_from_each_other_on_any_nodes() {
    let parent = scratch();
    let directory = parent.path().join("new/dir with $pace");
    for (from, nodes) in [(0, 0), (2, 3), (4, 2), (6, 0)] {
        let steps = THREE.until(from + 2);
        let outcome = steps.job_in(&directory, nodes).run();
        steps
            .assert_right(&outcome)
            .assert_stdout_contains(&format!("from step {from}\n"));
        outcome.assert_stderr_count("resuming from", usize::from(from > 0));
        assert_eq!(names(&directory).len(), 2, "{:?}", names(&directory));
    }
    let listing = list(&directory);
    listing
        .assert_success()
        .assert_stdout_contains(": whole, 3 PEs, ");
    listing.assert_stdout_contains("\"own\": 160000 bytes a PE\n");
}

#[test]
fn the_newest_is_durable_however_the_job_is_ended() {
    let steps = Steps {
        words: 500_000,
        ..THREE
    };
    let (term, kill) = (Signal::TERM, Signal::KILL);
    for (signal, nodes) in [(term, 0), (term, 2), (kill, 0), (kill, 2)] {
        let directory = scratch();
        let running = paused(steps.job_in(directory.path(), nodes));
        running.signal(signal);
        if signal == kill {
            let newest = directory.path().join("checkpoint-000005");
            running.wait_until("the orphaned supervisors to write", |_| newest.exists());
        }
        let ended = running.wait();
        ended.assert(!ended.status.success(), "an interrupted job");
        let listing = list(directory.path());
        listing
            .assert_success()
            .assert_stdout_contains("checkpoint-000005: whole");
        let outcome = steps.job_in(directory.path(), 0).run();
        steps
            .assert_right(&outcome)
            .assert_stdout_contains("from step 4\n");
    }
}

#[test]
fn a_commit_reaches_the_disk_while_the_job_runs_and_keeps_others_out() {
    let directory = scratch();
    let mut running = paused(THREE.job_in(directory.path(), 2));
    let newest = directory.path().join("checkpoint-000005");
    running.wait_until("the newest commit on disk", |_| newest.exists());
    let second = THREE.job_in(directory.path(), 0).run();
    second
        .assert_failure()
        .assert_stderr_contains("another job is using it");
    running.write_stdin("\n");
    THREE.assert_right(&running.wait()).assert_quiet();
}

#[test]
fn damage_is_skipped_with_a_message() {
    type Damage = fn(&Path, Vec<u8>) -> std::io::Result<()>;
    let damages: [(Damage, &str); 5] = [
        (
            |path, mut bytes| {
                bytes[100_000] ^= 1;
                fs::write(path, bytes)
            },
            "pe-1 fails its checksum",
        ),
        (
            |path, bytes| fs::write(path, &bytes[..5000]),
            "pe-1 is cut short",
        ),
        (
            |path, bytes| fs::write(path, &bytes[1..]),
            "pe-1 is not part of a checkpoint",
        ),
        (|path, _| fs::remove_file(path), "pe-1 is missing"),
        (
            |path, _| {
                let older = path.with_file_name("../checkpoint-000001/pe-1");
                fs::copy(older, path).map(drop)
            },
            "pe-1 belongs to another checkpoint",
        ),
    ];
    for (damage, message) in damages {
        let directory = after_one_step();
        let part = directory.path().join("checkpoint-000002/pe-1");
        damage(&part, fs::read(&part).unwrap()).unwrap();
        let listing = list(directory.path());
        listing
            .assert_status(1)
            .assert_stdout_contains("checkpoint-000001: whole");
        listing.assert_stdout_contains(&format!("checkpoint-000002: damaged: {message}"));
        let outcome = THREE.job_in(directory.path(), 0).run();
        assert_resumed(&outcome, 0).assert_stderr_count(message, 1);
        outcome.assert_stderr_contains("checkpoint-000001\n");
    }
}

#[test]
fn a_damaged_checkpoint_does_not_count_as_one_of_the_two() {
    let directory = after_one_step();
    let part = directory.path().join("checkpoint-000002/pe-2");
    let mut bytes = fs::read(&part).unwrap();
    bytes[9999] ^= 0x80;
    fs::write(part, bytes).unwrap();
    THREE
        .until(0)
        .job_in(directory.path(), 0)
        .run()
        .assert_success();
    let listing = list(directory.path());
    listing.assert_stdout_contains("checkpoint-000001: whole");
}

#[test]
fn partial_checkpoints_go_and_files_of_others_stay() {
    let directory = after_one_step();
    let path = |name: &str| directory.path().join(name);
    let partial = path("checkpoint-000003.partial-00000000000000aa-3");
    fs::create_dir(&partial).unwrap();
    fs::write(partial.join("pe-0"), "half").unwrap();
    let others = [
        "notes",
        "checkpoint-7",
        "checkpoint-000001/notes",
        "x.partial-1-1",
    ]
    .map(path);
    others
        .iter()
        .for_each(|other| fs::write(other, "mine").unwrap());
    list(directory.path())
        .assert_success()
        .assert_stdout_contains(": partial");

    let outcome = THREE.job_in(directory.path(), 0).run();
    assert_resumed(&outcome, 1).assert_stderr_count("which an earlier run left partial", 1);
    assert!(!partial.exists());
    // A writer that is short of CPU passes over all but the newest, and then the second stays.
    assert_eq!(names(&path("checkpoint-000001")), ["notes"]);
    let listing = list(directory.path());
    listing.assert(listing.stdout.matches(": whole").count() == 2, "two whole");
    assert!(others.iter().all(|other| other.exists()));
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_and_left_intact() {
    let directory = after_one_step();
    let path = directory.path();
    let before = files(path);
    let never_rolls_back_first = program("checkpoints/mistakes.c").job(3).arg("none");
    for (job, message) in [
        (
            Steps::on(2).job_in(path, 0),
            "it is from 3 PEs, and this job has 2",
        ),
        (
            Steps::on(4).job_in(path, 2),
            "it is from 3 PEs, and this job has 4",
        ),
        (
            THREE.job_in(path, 0).arg("words=7"),
            "\"own\" has 160000 bytes in the checkpoint, and 56 here",
        ),
        (
            THREE.job_in(path, 2).arg("renamed=1"),
            "holds \"own\", which is not protected here",
        ),
        (
            never_rolls_back_first.flag("--checkpoint-dir").flag(path),
            "does not fit this run",
        ),
    ] {
        let outcome = job.run();
        outcome
            .assert_failure()
            .assert_stderr_count(message, 1)
            .assert_stdout("");
        outcome.assert(files(path) == before, "the directory to be as it was");
    }
}

#[test]
fn a_directory_that_cannot_serve_is_refused() {
    let parent = scratch();
    list(parent.path())
        .assert_status(1)
        .assert_stderr_contains("holds no whole checkpoint");
    let file = parent.path().join("file");
    list(&file)
        .assert_status(1)
        .assert_stderr_contains("No such file");
    fs::write(&file, "").unwrap();
    let outcome = THREE.job_in(&file, 0).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("it is not a directory");
}

#[test]
fn a_directory_that_the_nodes_do_not_share_is_refused() {
    requires!("namespaces");
    // The remote shell runs its command here, with an empty file system over the directory.
    let (parent, directory) = (scratch(), scratch());
    let shell = parent.path().join("shell");
    let script = "shift; exec unshare --mount sh -c \"mount -t tmpfs none '$HIDDEN' && $*\"";
    fs::write(&shell, script).unwrap();
    let job = THREE
        .job_in(directory.path(), 0)
        .env("HIDDEN", directory.path());
    let shell = format!("sh '{}'", shell.display());
    let outcome = job.flags(["--host", "one,two", "--rsh", &shell]).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("a file system that all nodes share");
    assert_eq!(names(directory.path()), [""; 0]);
}

#[test]
fn a_full_disk_costs_no_earlier_checkpoint() {
    requires!("namespaces");
    let directory = scratch();
    // There is room for two checkpoints of 940 KiB, and not for a third.
    let script = r#"mount -t tmpfs -o size=2200k none "$1" || exit
        run() { "$2" -n 3 --checkpoint-dir "$1" "$3" words=20000 "$steps"; }
        steps=steps=1; run "$@" && steps=steps=6 && run "$@" && ls -A "$1" && "$4" checkpoints "$1""#;
    let outcome = Job::command("unshare")
        .args(["--mount", "sh", "-c", script, "sh"])
        .args([directory.path(), &command("oshrun")])
        .arg(program("checkpoints/steps.c"))
        .arg(command("farside"))
        .run();
    assert_resumed(&outcome, 1).assert_stderr_contains("No space left on device");
    outcome
        .assert_stdout_contains("checkpoint-000001\ncheckpoint-000002\ncheckpoint-000002: whole");
}

/// The fixture is what the first release wrote, and must never be made again.
#[test]
fn format_version_1_still_resumes_and_a_later_one_is_refused() {
    let steps = Steps {
        words: 8,
        ..Steps::on(2)
    };
    let (fixtures, directory) = (root().join("tests/fixtures/checkpoints"), scratch());
    let copy = |fixture: &str, name: &str| {
        let folder = directory.path().join(name);
        fs::create_dir(&folder).unwrap();
        for (path, bytes) in files(&fixtures.join(fixture)) {
            fs::write(folder.join(path.file_name().unwrap()), bytes).unwrap();
        }
    };
    copy("version-1", "checkpoint-000004");
    let outcome = steps.job_in(directory.path(), 0).run();
    steps
        .assert_right(&outcome)
        .assert_stdout_contains("from step 3\n");

    copy("version-1000", "checkpoint-000099");
    let outcome = steps.job_in(directory.path(), 0).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("has format version 1000");
}

#[test]
fn a_checkpoint_goes_to_the_resilient_run_that_took_it() {
    let directory = scratch();
    let run = |phases: &str| {
        let job = program("checkpoints/phases.c").job(2).arg(phases);
        job.flag("--checkpoint-dir").flag(directory.path()).run()
    };
    run("2")
        .assert_success()
        .assert_stdout_contains("1111222\n");
    let before = files(directory.path());
    run("1")
        .assert_failure()
        .assert_stderr_contains("from call 2 of shmemx_run_resilient");
    assert!(files(directory.path()) == before);
    let resumed = "phase 2 from step 3\nphase 3 from step 0\n1111222333\n";
    run("3").assert_success().assert_stdout(resumed);
}

#[test]
fn the_heat_example_goes_on_after_sigterm() {
    let (heat, directory) = (root().join("examples/heat_resilient.c"), scratch());
    let job = program(heat).job(2).args(["128", "128", "6000"]);
    let job = job.flag("--checkpoint-dir").flag(directory.path());
    let running = job.spawn();
    let is_whole = |name: &String| !name.contains('.');
    running.wait_until("a checkpoint", |_| {
        names(directory.path()).iter().any(is_whole)
    });
    running.signal(Signal::TERM);
    let _ = running.wait();
    let outcome = job.run();
    outcome.assert_success().assert_stdout_contains(": correct");
    outcome.assert_stderr_count("resuming from", 1);
}
