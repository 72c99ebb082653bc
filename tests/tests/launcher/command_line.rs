use super::support::{script, shell};
use farside_tests::{Job, requires, scratch};
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn flags_of_other_launchers_work_and_the_programs_own_are_untouched() {
    let line = r#"$OSHRUN --allow-run-as-root --oversubscribe --mca btl self -np 2 -ppn 2 \
        --map-by core printf '<%s>' -np 3 --help '' 'a b' --oversubscribe"#;
    let expected = "<-np><3><--help><><a b><--oversubscribe>";
    let outcome = shell(line).run();
    assert_eq!(
        outcome.assert_success().assert_quiet().sorted_lines(),
        [expected; 2]
    );
}

#[test]
fn pes_get_their_numbers_and_the_environment() {
    let outcome = script(2, r#"echo "$FARSIDE_PE/$FARSIDE_NPES $KEPT $SET $NAMED""#)
        .flags(["-x", "SET=a=$b", "-x", "NAMED", "-x", "ABSENT"])
        .env("KEPT", "kept")
        .env("SET", "old")
        .env("NAMED", "named")
        .env("FARSIDE_PE", "77")
        .run();
    outcome
        .assert_success()
        .assert_stderr_count("-x ABSENT: the variable is not set", 1);
    assert_eq!(
        outcome.sorted_lines(),
        ["0/2 kept a=$b named", "1/2 kept a=$b named"]
    );
}

#[test]
fn only_pe_0_reads_the_input() {
    let outcome = script(3, r#"echo "$FARSIDE_PE:$(cat)""#)
        .stdin("text")
        .run();
    assert_eq!(
        outcome.assert_success().sorted_lines(),
        ["0:text", "1:", "2:"]
    );
}

#[test]
fn a_program_that_cannot_run_is_reported_once() {
    let folder = scratch();
    for (name, text, mode) in [
        ("private", "#!/bin/sh\n", 0o644),
        ("garbage", "\x7fELF", 0o755),
        ("orphan", "#!/no/such/shell\n", 0o755),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }
    for (name, status, cause) in [
        ("absent", 127, "not found in PATH"),
        ("./absent", 127, "no such file"),
        ("./orphan", 127, "interpreter is missing"),
        ("private", 126, "no permission"),
        ("./garbage", 126, "neither a program"),
        ("/", 126, "it is a folder"),
    ] {
        let outcome = Job::new(name, 8).current_dir(&folder).run();
        outcome.assert_status(status).assert_stderr_contains(cause);
        outcome
            .assert_stderr_count("farside: cannot run ", 1)
            .assert_stderr_count("\n", 1);
    }
}

#[test]
fn a_job_past_a_limit_is_refused_before_it_starts() {
    for (job, cause) in [
        (script(5000, "echo"), "at most 4096 PEs"),
        (script(5, "echo").flags(["-N", "2"]), "need 3 nodes"),
        (
            script(100, "echo").ulimit("-n 128"),
            "the hard limit is 128",
        ),
    ] {
        job.run()
            .assert_failure()
            .assert_stdout("")
            .assert_stderr_contains(cause);
    }
}

#[test]
fn pes_inherit_the_callers_limits_signals_and_descriptors() {
    let probe = r#"sh -c 'ulimit -n; grep -E "Sig(Blk|Ign)" /proc/self/status; cat /dev/fd/3'"#;
    let run = |launcher: &str| {
        // A terminal's stop signals are ignored in PEs that can't use it.
        let setup = "ulimit -Sn 300; trap '' HUP TTIN TTOU";
        shell(&format!("{setup}; {launcher} {probe} 3<<<text")).run()
    };
    run("$OSHRUN -n 1")
        .assert_success()
        .assert_stdout(&run("").assert_success().stdout);
}

#[test]
fn many_pes_start_under_the_usual_descriptor_limit() {
    let outcome = script(512, "ulimit -n").ulimit("-Sn 1024").run();
    assert_eq!(outcome.assert_success().sorted_lines(), ["1024"; 512]);
}

const PRINT_CPUS: &str = r"sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status";

#[test]
fn pes_run_where_the_launcher_says() {
    let ours = shell(PRINT_CPUS).run().stdout;
    for flags in [
        "",
        "--bind-to core",
        "--bind-to numa",
        "--bind-to none",
        "--cpus-per-pe 1",
    ] {
        let job = script(2, PRINT_CPUS).flags(["--tag-output", "--report-bindings"]);
        let outcome = job.flags(flags.split_whitespace()).run();
        assert_eq!(outcome.assert_success().sorted_lines().len(), 2);
        for (pe, report) in outcome.stderr.lines().enumerate() {
            let cpus = match report.rsplit(' ').next().unwrap() {
                "bound" => ours.trim(),
                cpus => cpus,
            };
            outcome.assert_stdout_contains(&format!("[{pe}] {cpus}\n"));
        }
        outcome.assert_stderr_count("farside: PE ", 2);
        if flags == "--bind-to core" && ours.contains(['-', ',']) {
            let lines = outcome.sorted_lines();
            assert_ne!(lines[0][4..], lines[1][4..]);
        }
    }
}

#[test]
fn binding_stays_within_the_launchers_own_cpus() {
    requires!("taskset");
    let ours = shell(PRINT_CPUS).run().stdout;
    let last = ours.trim().rsplit(['-', ',']).next().unwrap();
    let job = script(2, PRINT_CPUS).flags(["--bind-to", "core"]);
    let outcome = job.wrapper(["taskset", "-c", last]).run();
    assert_eq!(outcome.assert_success().sorted_lines(), [last; 2]);
}
