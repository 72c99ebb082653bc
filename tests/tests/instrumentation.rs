//! What `oshcc --check` shows the checker, and the synchronization among threads that it follows.

#[path = "races/report.rs"]
mod report;

use farside_tests::{Build, Job, Program, command, requires, scratch, source, target_dir};
use report::check;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn file(name: &str) -> PathBuf {
    source("instrumentation").join(name)
}

fn instrumented(name: &str) -> Build {
    Build::new(file(name)).flag("--check")
}

#[track_caller]
fn assert_clean(job: Job) {
    let (outcome, findings) = check(job, 1);
    outcome.assert(findings.is_empty(), "no finding");
    outcome.assert_success();
}

/// The program races on just the lines that `name` marks. With an argument it is correct, with the
/// checker and without.
#[track_caller]
fn assert_marked_lines_race(program: &Path, name: &str) {
    let text = fs::read_to_string(file(name)).unwrap();
    let marked = (1..).zip(text.lines()).filter(|(_, l)| l.ends_with("RACE"));
    let marked: BTreeSet<u64> = marked.map(|(number, _)| number).collect();
    let is_library_call = |line: u64| {
        text.lines()
            .nth(line as usize - 1)
            .unwrap()
            .contains("shmem_")
    };
    let (outcome, findings) = check(Job::new(program, 2), 1);
    let named = findings.iter().flat_map(|it| it.lines_in(&file(name)));
    let named: BTreeSet<u64> = named.filter(|&line| !is_library_call(line)).collect();
    outcome.assert(named == marked, format!("lines {marked:?}, not {named:?}"));
    outcome.assert(findings.len() == marked.len(), "one finding for each");
    outcome.assert(findings.iter().all(|it| it.kind() == "race"), "only races");

    let ordered = Job::new(program, 2).arg("ordered");
    ordered.run().assert_success().assert_quiet();
    assert_clean(ordered);
}

fn accesses(build: Build) {
    assert_marked_lines_race(build.compile().path(), "accesses.c");
}

#[test]
fn gcc_shows_every_kind_of_access() {
    for flags in [
        &["-O0", "-DON_HEAP", "-save-temps=obj"][..],
        &["-O2", "-D_FORTIFY_SOURCE=2", "-fno-pie", "-no-pie"],
        &["-O3", "-flto", "-static-libfarside"],
    ] {
        accesses(instrumented("accesses.c").flags(flags));
    }
}

#[test]
fn clang_shows_every_kind_of_access() {
    requires!("clang");
    for flags in [&["-O0", "-DON_HEAP"][..], &["-O2", "-static-libfarside"]] {
        accesses(instrumented("accesses.c").clang().flags(flags));
    }
}

#[test]
fn gfortran_shows_operations_on_arrays() {
    requires!("gfortran");
    let folder = scratch();
    let program = folder.path().join("arrays");
    let cache = target_dir().join("farside-tests/cache");
    let job = Job::command(command("oshfort")).env("FARSIDE_CACHE_DIR", cache);
    let job = job.args(["--check", "-O2"]).arg(file("arrays.f90"));
    let job = job.arg("-o").arg(&program).timeout(300);
    job.run().assert_success().assert_quiet();
    assert_marked_lines_race(&program, "arrays.f90");
}

#[test]
fn cxx_algorithms_count() {
    requires!("g++", "clang++");
    let build = instrumented("containers.cpp");
    for build in [build.clone(), build.clone().flag("-O0"), build.clang()] {
        assert_marked_lines_race(build.compile().path(), "containers.cpp");
    }
}

#[test]
fn objects_and_shared_libraries_count() {
    let object = instrumented("library.c").flag("-c").compile();
    let library = instrumented("library.c")
        .flags(["-shared", "-fPIC"])
        .compile();
    for build in [
        instrumented("library_user.c").source(object.path()),
        Build::new(file("library_user.c")).source(library.path()),
    ] {
        assert_marked_lines_race(build.compile().path(), "library.c");
    }
}

#[test]
fn the_last_accesses_of_a_failing_pe_count() {
    let program = instrumented("last_access.c").compile();
    for ending in ["abort", "exit", "global_exit"] {
        let (outcome, findings) = check(program.job(2).arg(ending), 1);
        outcome.assert(findings.len() == 1, "one race");
    }
}

#[test]
fn a_source_file_is_instrumented_for_the_checker() {
    let (outcome, findings) = check(Job::new(file("accesses.c"), 2), 1);
    outcome.assert(!findings.is_empty(), "races with loads and stores");
}

#[test]
fn atomics_compute_what_they_did() {
    requires!("clang");
    let build = instrumented("atomics.c");
    for program in [build.compile(), build.clang().compile()] {
        program.alone().run().assert_success();
        assert_clean(program.job(1));
    }
}

#[test]
fn another_sanitizer_is_refused() {
    let build = instrumented("atomics.c").flag("-fsanitize=undefined,address");
    let outcome = build.attempt();
    outcome.assert_failure();
    outcome.assert_stderr_contains("--check cannot be combined with -fsanitize=address");
}

/// Each of these ways orders what comes before it, and nothing after. See `handover.h`.
#[track_caller]
fn assert_follows(program: &Program, ways: &str) {
    for way in ways.split(' ') {
        assert_clean(program.job(1).arg(way));
        let (outcome, findings) = check(program.job(1).args([way, "late"]), 1);
        outcome.assert(findings.len() == 1, "one race");
    }
}

#[test]
fn posix_threads_are_followed_in_an_unchanged_binary() {
    for flags in [&[][..], &["-static-libfarside", "-Wl,-z,now", "-fno-plt"]] {
        let program = Build::new(file("posix_threads.c")).flags(flags).compile();
        assert_follows(
            &program,
            "mutex condition rwlock spinlock barrier semaphore c11",
        );
    }
}

#[test]
fn atomics_order_instrumented_threads() {
    assert_follows(
        &instrumented("posix_threads.c").compile(),
        "mutex atomic fences",
    );
}

#[test]
fn cxx_threads_are_followed() {
    requires!("g++");
    assert_follows(
        &instrumented("cxx_threads.cpp").compile(),
        "mutex future atomic",
    );
}

#[test]
fn futures_raise_no_alarm_in_an_unchanged_binary() {
    requires!("g++");
    let program = Build::new(file("cxx_threads.cpp")).compile();
    assert_clean(program.job(1).arg("future"));
}

#[test]
fn openmp_is_followed() {
    for build in [Build::new(file("openmp.c")), instrumented("openmp.c")] {
        assert_follows(
            &build.flag("-fopenmp").compile(),
            "barrier loop critical lock",
        );
    }
}

#[test]
fn openmp_tasks_raise_no_alarm() {
    let program = instrumented("openmp.c")
        .flags(["-fopenmp", "-DTASKS"])
        .compile();
    assert_clean(program.job(1).arg("barrier"));
}
