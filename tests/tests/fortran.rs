//! `shmem.fh` and the `shmem` module. The checks are in `programs/fortran`.

use farside_tests::{Job, Outcome, command, prefix, requires, scratch, source, target_dir};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The checks compare exact reals, call functions inside conditions, and have long macros.
const FLAGS: &str = "-g -Wall -Wextra -Werror -Wno-compare-reals -Wno-function-elimination \
    -Wno-unused-parameter -ffree-line-length-none";

fn oshfort() -> Job {
    let cache = target_dir().join("farside-tests/cache");
    Job::command(command("oshfort"))
        .env("FARSIDE_CACHE_DIR", cache)
        .timeout(300)
}

fn attempt(name: &str, flags: &[&str], output: &Path) -> Outcome {
    let compiler = oshfort().args(FLAGS.split(' ')).args(flags);
    compiler
        .arg(source("fortran").join(name))
        .arg("-o")
        .arg(output)
        .current_dir(output.parent().unwrap())
        .run()
}

fn build(name: &str, flags: &[&str], folder: &Path) -> PathBuf {
    let program = folder.join(name.replace('.', "_"));
    attempt(name, flags, &program)
        .assert_success()
        .assert_quiet();
    program
}

fn assert_passes(program: &Path, pes: usize, flags: &[&str]) {
    let outcome = Job::new(program, pes).flags(flags).run();
    let expected: Vec<_> = (0..pes).map(|pe| format!("PE {pe} passed")).collect();
    outcome
        .assert_success()
        .assert(outcome.sorted_lines() == expected, "every PE to pass");
}

fn assert_passes_everywhere(program: &Path) {
    for pes in [1, 2, 3, 5] {
        assert_passes(program, pes, &[]);
    }
    assert_passes(program, 3, &["--chaos", "1"]);
    requires!("libfabric");
    for pes in [2, 4] {
        assert_passes(program, pes, &["--virtual-nodes", "2"]);
    }
}

/// The names that `nm` lists with these `options`.
fn symbols(options: &[&str], file: &Path) -> BTreeSet<String> {
    let listing = Job::command("nm").arg("-P").args(options).arg(file).run();
    let lines = listing.assert_success().stdout.lines();
    lines
        .filter_map(|line| line.split([' ', '@']).next())
        .map(String::from)
        .collect()
}

/// Where `name` makes the mistake `how`, as a message gives it.
fn place(name: &str, how: &str) -> String {
    let text = fs::read_to_string(source("fortran").join(name)).unwrap();
    let lines: Vec<_> = text.lines().collect();
    let index = lines
        .iter()
        .rposition(|line| line.contains(&format!("how == '{how}'")));
    format!("{name}:{}", index.unwrap() + 1)
}

#[test]
fn every_routine_of_1_4_works() {
    requires!("gfortran");
    let folder = scratch();
    let program = build("legacy.F90", &["-O2"], folder.path());
    assert_passes_everywhere(&program);

    let fixed = build("fixed.f", &[], folder.path());
    let called = &symbols(&["-u"], &program) | &symbols(&["-u"], &fixed);
    let mut missed = symbols(
        &["-D", "--defined-only"],
        &prefix().join("lib/libfarside.so"),
    );
    assert!(missed.contains("shmem_put4_"));
    // The header calls a routine by its alias, and only the module calls these two.
    let for_module = ["farside_reject_", "farside_pcontrol_"];
    missed.retain(|name| name.ends_with('_') && !for_module.contains(&name.as_str()));
    missed.retain(|name| !called.contains(name) && !called.contains(&format!("farside_{name}")));
    assert!(missed.is_empty(), "no program calls {missed:?}");
}

#[test]
fn a_program_may_declare_the_functions_itself() {
    requires!("gfortran");
    let folder = scratch();
    let flags = ["-DDECLARED", "-static-libfarside"];
    assert_passes(&build("legacy.F90", &flags, folder.path()), 3, &[]);
}

#[test]
fn a_variable_may_be_called_my_pe() {
    requires!("gfortran");
    let folder = scratch();
    let outcome = Job::new(build("own_names.f90", &[], folder.path()), 2).run();
    let counted = outcome.sorted_lines() == ["0 of 2", "1 of 2"];
    outcome
        .assert_success()
        .assert(counted, "each PE to know its place");
}

#[test]
fn fixed_form_works_at_any_line_length() {
    requires!("gfortran");
    let folder = scratch();
    for flag in [
        "-ffixed-line-length-72",
        "-ffixed-line-length-132",
        "-fimplicit-none",
    ] {
        let outcome = Job::new(build("fixed.f", &[flag], folder.path()), 3).run();
        let is_ring = outcome.sorted_lines() == ["0 2", "1 0", "2 1"];
        outcome
            .assert_success()
            .assert(is_ring, "each PE to hear from its neighbour");
    }
}

#[test]
fn every_procedure_of_the_module_works() {
    requires!("gfortran");
    let folder = scratch();
    let object = build("modern.F90", &["-c"], folder.path());
    let program = folder.path().join("modern");
    oshfort()
        .arg(&object)
        .arg("-o")
        .arg(&program)
        .run()
        .assert_success();
    assert_passes_everywhere(&program);

    let mut offered = symbols(&["--defined-only"], &program);
    offered.retain(|name| name.starts_with("__shmem_MOD_f_"));
    assert!(offered.contains("__shmem_MOD_f_shmem_init"));
    let recovery = build("recovery.F90", &["-c"], folder.path());
    let missed = &offered - &(&symbols(&["-u"], &object) | &symbols(&["-u"], &recovery));
    assert!(missed.is_empty(), "the program does not call {missed:?}");
}

#[test]
fn the_module_survives_the_death_of_a_pe() {
    requires!("gfortran", "libfabric");
    let folder = scratch();
    for (linking, flags) in [
        ("-O2", &[][..]),
        ("-static-libfarside", &["--virtual-nodes", "2"]),
    ] {
        let program = build("recovery.F90", &[linking], folder.path());
        let run = |how| Job::new(&program, 3).flags(flags).arg(how).run();
        for (how, survivors) in [("shrink", 2), ("blank", 2), ("replace", 3), ("rerun", 3)] {
            let lines = "survived\n".repeat(survivors);
            run(how).assert_success().assert_stdout(&lines);
        }
        run("abort").assert_status(42);
        run("removed").assert_status(128 + 9);
    }
}

#[test]
fn the_module_catches_mistakes() {
    requires!("gfortran");
    const NAME: &str = "module_mistakes.F90";
    let folder = scratch();
    for flag in ["-DMIXED_TYPES", "-DNUMBER_FOR_TEAM"] {
        attempt(NAME, &[flag], &folder.path().join("refused"))
            .assert_failure()
            .assert_stderr_contains("There is no specific");
    }
    let program = build(NAME, &[], folder.path());
    for (how, routine, cause) in [
        ("short", "shmem_put", "dest has fewer elements"),
        ("gaps", "shmem_get", "source is not contiguous"),
        ("pe", "shmem_int32_p", "9"),
    ] {
        let outcome = Job::new(&program, 1).arg(how).run();
        for part in [routine, cause, &place(NAME, how)] {
            outcome.assert_failure().assert_stderr_contains(part);
        }
    }
}

#[test]
fn an_ending_keeps_output_and_names_the_mistake() {
    requires!("gfortran");
    const NAME: &str = "endings.f90";
    let built = scratch();
    let program = build(NAME, &[], built.path());
    let run = |how: &str| {
        let folder = scratch();
        let job = Job::new(&program, 2).arg(how).current_dir(folder.path());
        let outcome = job.env("SHMEM_SYMMETRIC_SIZE", "16M").run();
        outcome.assert_stdout_contains("printed\nprinted\n");
        for file in ["pe0", "pe1"] {
            let text = fs::read_to_string(folder.path().join(file)).unwrap();
            outcome.assert(text == "kept\n", format!("{file} to be flushed"));
        }
        outcome
    };
    for how in ["exit", "stop"] {
        run(how).assert_status(7);
    }
    for (how, routine, cause) in [
        ("pe", "shmem_integer_put", "2"),
        ("stack", "shmem_put4", "stack"),
        ("count", "shmem_getmem", "nelems is negative"),
        ("printing", "shmem_int4_finc", "2"),
        ("unheld", "shmem_clear_lock", "does not hold the lock"),
        ("free", "shpdeallc", "did not come from shpalloc"),
        ("full", "shpalloc", "has no room"),
    ] {
        let outcome = run(how);
        for part in [routine, cause, &place(NAME, how)] {
            outcome.assert_failure().assert_stderr_contains(part);
        }
    }
}

#[test]
fn a_huge_static_array_commits_no_memory() {
    requires!("gfortran");
    const LIMIT_KIB: u64 = 64 << 10;
    let folder = scratch();
    let flags: &[&str] = if cfg!(target_arch = "x86_64") {
        &["-mcmodel=medium"]
    } else {
        &[]
    };
    let outcome = Job::new(build("sparse.f90", flags, folder.path()), 2).run();
    let words = outcome.assert_success().stdout.split_whitespace();
    let figures: Vec<u64> = words.map(|kib| kib.parse().unwrap()).collect();
    let small = figures.len() == 4 && figures.iter().all(|kib| (1..LIMIT_KIB).contains(kib));
    outcome.assert(small, "each figure to be under 64 MiB");
}

#[test]
fn wide_default_kinds_get_a_warning() {
    requires!("gfortran");
    let job = oshfort().args(["-fdefault-real-8", "-fsyntax-only"]);
    let outcome = job.arg(source("fortran/fixed.f")).run();
    outcome
        .assert_success()
        .assert_stderr_contains("despite -fdefault-real-8");
}
