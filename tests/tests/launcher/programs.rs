use super::support::Tracker;
use farside_tests::{Build, Program, Signal, program, requires, scratch};
use rustix::process::kill_process;
use std::fs;

fn ring() -> Program {
    program("launcher/ring.c")
}

#[test]
fn a_crowd_of_pes_works_on_few_cores() {
    let outcome = ring().job(64).arg("500").run();
    outcome
        .assert_success()
        .assert_stdout("64 PEs agree\n")
        .assert_quiet();
}

#[test]
fn five_hundred_and_twelve_pes_start() {
    let outcome = ring().job(512).ulimit("-Sn 1024").timeout(120).run();
    outcome
        .assert_success()
        .assert_stdout("512 PEs agree\n")
        .assert_quiet();
}

#[test]
fn global_exit_flushes_the_files_of_sleeping_computing_and_waiting_pes() {
    let (folder, tracker) = (scratch(), Tracker::new());
    let job = program("launcher/global_exit.c")
        .job(4)
        .current_dir(&folder);
    let outcome = tracker.follow(job).run();
    outcome.assert_status(42).assert_quiet();
    for pe in 0..4 {
        outcome.assert_stdout_contains(&format!("output of PE {pe}\n"));
        let text = fs::read_to_string(folder.path().join(format!("pe{pe}"))).unwrap();
        assert_eq!(text, format!("file of PE {pe}"));
    }
    tracker.assert_nothing_left();
}

#[test]
fn a_running_job_has_no_socket_and_no_named_memory() {
    let tracker = Tracker::new();
    let job = tracker.follow(ring().job(3).args(["1", "wait"])).spawn();
    job.wait_for_stdout("3 PEs agree", 1);
    assert_eq!(tracker.named("ring").len(), 3);
    for process in tracker.processes() {
        let resources = process.open_files().join("\n") + &process.read("maps");
        for kind in ["socket:", "/dev/shm/", "/SYSV"] {
            assert!(!resources.contains(kind), "{kind} in {resources}");
        }
    }
    job.signal(Signal::KILL);
    tracker.wait_until_gone(&job);
}

#[test]
fn a_job_never_opens_a_socket_or_creates_a_file() {
    requires!("strace");
    let (folder, calls) = (
        scratch(),
        "trace=%network,open,openat,creat,mkdir,mkdirat,shmget",
    );
    let job = ring()
        .job(3)
        .wrapper(["strace", "-f", "-o", "trace", "-e", calls]);
    job.current_dir(&folder)
        .run()
        .assert_success()
        .assert_stdout("3 PEs agree\n");
    let trace = fs::read_to_string(folder.path().join("trace")).unwrap();
    assert!(trace.contains("openat("));
    for sign in ["socket", "O_CREAT", "creat(", "mkdir", "shmget"] {
        assert!(!trace.contains(sign), "{sign} in {trace}");
    }
}

#[test]
fn wrapped_pes_die_with_the_launcher_and_the_supervisor_at_once() {
    let tracker = Tracker::new();
    let job = ring()
        .job(3)
        .args(["1", "wait"])
        .pe_wrapper(["sh", "-c", r#""$@"; :"#, "sh"]);
    let job = tracker.follow(job).spawn();
    job.wait_for_stdout("3 PEs agree", 1);
    job.signal(Signal::STOP);
    kill_process(tracker.named("farside-node")[0].0, Signal::KILL).unwrap();
    job.signal(Signal::KILL);
    tracker.wait_until_gone(&job);
}

#[test]
fn a_wrapper_may_use_the_low_descriptors() {
    let wrapper = r#"exec 3<&0 4<&0 5<&0 6<&0 7<&0 8<&0 9<&0; exec "$@""#;
    let job = ring().job(2).pe_wrapper(["sh", "-c", wrapper, "sh"]);
    job.run().assert_success().assert_stdout("2 PEs agree\n");
}

#[test]
fn pes_run_under_gdb() {
    requires!("gdb");
    let gdb = [
        "gdb",
        "-nx",
        "-batch",
        "-return-child-result",
        "-ex",
        "run",
        "--args",
    ];
    let job = ring().job(2).pe_wrapper(gdb).env_remove("DEBUGINFOD_URLS");
    job.run()
        .assert_success()
        .assert_stdout_contains("2 PEs agree\n");
}

#[test]
fn pes_run_under_valgrind() {
    requires!("valgrind");
    let job = ring()
        .job(2)
        .pe_wrapper(["valgrind", "-q", "--error-exitcode=9"]);
    job.env_remove("DEBUGINFOD_URLS")
        .run()
        .assert_success()
        .assert_stdout("2 PEs agree\n")
        .assert_quiet();
}

#[test]
fn pes_run_under_address_sanitizer() {
    requires!("asan");
    let ring = Build::new("launcher/ring.c")
        .flag("-fsanitize=address")
        .compile();
    ring.job(3)
        .run()
        .assert_success()
        .assert_stdout("3 PEs agree\n")
        .assert_quiet();
}
