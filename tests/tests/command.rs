//! The `farside` command: its names, its compiler wrappers, its cache, and running a source file.

use farside_tests::{Job, Signal, TempDir, command, prefix, requires, scratch, source};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

fn sum() -> PathBuf {
    source("install/sum.c")
}

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn every_name_reaches_its_subcommand() {
    let version = format!("farside {}\n", env!("CARGO_PKG_VERSION"));
    for name in ["farside", "oshrun"] {
        let outcome = Job::command(command(name)).arg("--version").run();
        outcome.assert_success().assert_stdout(&version);
    }
    for (name, subcommand, compiler) in [
        ("oshcc", "cc", "cc\n"),
        ("oshc++", "c++", "c++\n"),
        ("oshcxx", "c++", "c++\n"),
        ("oshCC", "c++", "c++\n"),
        ("oshfort", "fort", "gfortran\n"),
    ] {
        for job in [
            Job::command(command(name)),
            Job::command(command("farside")).arg(subcommand),
        ] {
            job.arg("--showme:command").run().assert_stdout(compiler);
        }
    }
}

#[test]
fn arguments_reach_the_compiler_unchanged() {
    let echo = Job::command(command("oshcc")).env("FARSIDE_CC", r"printf '%s\n'");
    let words = ["-c", "--", "a b.c", "", "-DX=\"$y\"", "--help", "-h"];
    let expected = format!("-I{}/include\n{}\n", prefix().display(), words.join("\n"));
    echo.args(words)
        .run()
        .assert_success()
        .assert_stdout(&expected);
}

#[test]
fn link_flags_are_added_only_to_a_link() {
    requires!("clang");
    let folder = scratch();
    // Clang, unlike gcc, complains of a link flag that it has no use for.
    let oshcc = Job::command(command("oshcc"))
        .env("FARSIDE_CC", "clang -Werror")
        .current_dir(&folder);
    for stage in ["-E", "-M", "-S", "-fsyntax-only", "-c"] {
        oshcc
            .clone()
            .arg(stage)
            .arg(sum())
            .run()
            .assert_success()
            .assert_quiet();
    }
    let version = oshcc.clone().env("FARSIDE_CC", "clang").arg("-v").run();
    version.assert_success().assert_stderr_count("warning", 0);
    oshcc.arg("sum.o").run().assert_success().assert_quiet();
    Job::new(folder.path().join("a.out"), 2)
        .run()
        .assert_stdout("sum 3\n");
}

#[test]
fn queries_give_flags_that_work() {
    let folder = scratch();
    for link in ["--showme:link", "--showme:link -static-libfarside"] {
        let script = format!(r#"eval "cc $("$0" --showme:compile) \"\$1\" $("$0" {link})""#);
        let shell = Job::command("sh")
            .args(["-c", &script])
            .current_dir(&folder);
        shell
            .arg(command("oshcc"))
            .arg(sum())
            .run()
            .assert_success();
        Job::new(folder.path().join("a.out"), 2)
            .run()
            .assert_stdout("sum 3\n");
    }
    let outcome = Job::command(command("oshcc")).arg("--showme:colour").run();
    outcome
        .assert_failure()
        .assert_stderr_contains("no part \"colour\"");
}

#[test]
fn a_bad_compiler_setting_is_explained() {
    for (setting, reason) in [
        ("no-such-cc", "cannot run the compiler no-such-cc"),
        ("oshcc", "not the wrapper"),
        ("'gcc", "unfinished quotation"),
    ] {
        let job = Job::command(command("oshcc")).env("FARSIDE_CC", setting);
        let outcome = job.arg(sum()).run();
        outcome
            .assert_failure()
            .assert_stderr_contains(reason)
            .assert_stderr_contains("FARSIDE_CC");
    }
}

#[test]
fn a_source_file_gets_its_arguments_and_input() {
    let job = Job::new(sum(), 3).args(["wait", "-n", "a b"]).stdin("\n");
    job.run()
        .assert_success()
        .assert_stdout("waiting\nsum 6 [wait] [-n] [a b]\n");
}

#[test]
fn cxx_and_fortran_sources_run() {
    requires!("g++", "gfortran");
    let folder = scratch();
    let cxx = folder.path().join("sum me.cpp");
    fs::copy(sum(), &cxx).unwrap();
    Job::new(cxx, 2)
        .run()
        .assert_success()
        .assert_stdout("sum 3\n");
    let outcome = Job::new(source("install/count.f90"), 2).run();
    outcome.assert_success().assert_stdout("2\n2\n");
}

#[test]
fn a_mistake_in_a_source_file_names_its_line() {
    let text = fs::read_to_string(sum()).unwrap();
    let line = 1 + text
        .lines()
        .position(|line| line.contains("&sum, 1, 99"))
        .unwrap();
    let outcome = Job::new(sum(), 2).arg("stray").run();
    outcome
        .assert_failure()
        .assert_stderr_contains(&format!("sum.c:{line}"));
}

#[test]
fn a_source_file_that_is_missing_or_wrong_is_reported() {
    let (folder, temporary) = (scratch(), scratch());
    let job = Job::new("wrong.c", 2)
        .current_dir(&folder)
        .env("TMPDIR", temporary.path());
    job.run()
        .assert_failure()
        .assert_stderr_contains("cannot read wrong.c");
    fs::write(
        folder.path().join("wrong.c"),
        "int main(void) { return nope; }",
    )
    .unwrap();
    job.run()
        .assert_failure()
        .assert_stderr_contains("wrong.c:1:")
        .assert_stderr_contains("wrong.c did not compile");
    assert!(entries(&temporary).is_empty());
}

#[test]
fn an_executable_with_the_name_of_a_source_file_is_not_compiled() {
    let folder = scratch();
    let program = folder.path().join("sum.c");
    fs::copy("/bin/true", &program).unwrap();
    Job::new(program, 2)
        .run()
        .assert_success()
        .assert_stdout("");
}

#[test]
fn a_running_source_file_has_no_file_to_leave_behind() {
    let folder = scratch();
    let job = Job::new(sum(), 2).arg("wait").current_dir(&folder);
    let job = job.env("TMPDIR", folder.path()).open_stdin().spawn();
    job.wait_for_stdout("waiting", 1);
    assert!(entries(&folder).is_empty());
}

#[test]
fn a_kill_during_compilation_leaves_no_file() {
    let folder = scratch();
    let slow_compiler = r#"sh -c 'touch "$TMPDIR/object"; echo compiling; sleep 60'"#;
    let job = Job::new(sum(), 2).env("FARSIDE_CC", slow_compiler);
    let job = job.env("TMPDIR", folder.path()).spawn();
    job.wait_for_stdout("compiling", 1);
    assert_eq!(entries(&folder).len(), 1);
    job.signal_group(Signal::KILL);
    job.wait_until("the files to go", |_| entries(&folder).is_empty());
}

/// A scratch folder, and a job that runs `sum` with a copy of the command that has no installation
/// around it, no home, and that folder for its temporary files.
fn uninstalled() -> (TempDir, Job) {
    let folder = scratch();
    let copy = folder.path().join("farside");
    Job::command("cp")
        .arg(command("farside"))
        .arg(&copy)
        .run()
        .assert_success();
    let job = Job::command(copy).args(["run", "-n", "2"]).arg(sum());
    let job = job
        .env_remove("HOME")
        .env_remove("XDG_CACHE_HOME")
        .env("TMPDIR", folder.path());
    (folder, job)
}

#[test]
fn concurrent_first_uses_share_one_cache_which_heals() {
    let (folder, job) = uninstalled();
    let job = job.env("HOME", folder.path());
    for running in [(); 6].map(|()| job.spawn()) {
        running.wait().assert_success().assert_stdout("sum 3\n");
    }
    let [cache] = &entries(folder.path().join(".cache/farside"))[..] else {
        panic!("expected one folder in the cache");
    };
    let mut libraries = entries(cache.join("lib"));
    libraries.sort();
    let expected = [
        "farside",
        "libfarside.a",
        "libfarside.so",
        "libfarside.so.0",
        "libfarside_check.a",
    ];
    assert_eq!(libraries, expected.map(|name| cache.join("lib").join(name)));

    fs::remove_file(cache.join("include/shmem.h")).unwrap();
    fs::write(cache.join("lib/libfarside.so.0"), "").unwrap();
    job.run().assert_success().assert_stdout("sum 3\n");
}

#[test]
fn without_a_writable_home_the_cache_is_a_private_temporary_folder() {
    // Not even root can write to /proc.
    for home in [None, Some("/proc"), Some("/no/such/home")] {
        let (folder, mut job) = uninstalled();
        if let Some(home) = home {
            job = job.env("HOME", home);
        }
        job.run().assert_success().assert_stdout("sum 3\n");
        let user = folder.path().metadata().unwrap().uid();
        let cache = folder.path().join(format!("farside-{user}"));
        assert_eq!(cache.metadata().unwrap().mode() & 0o777, 0o700);
        assert_eq!(entries(cache).len(), 1);
    }
}

#[test]
fn a_chosen_cache_is_used_or_its_fault_is_reported() {
    let (folder, job) = uninstalled();
    let chosen = folder.path().join("a, b");
    let outcome = job.clone().env("FARSIDE_CACHE_DIR", &chosen).run();
    outcome.assert_success().assert_stdout("sum 3\n");
    assert_eq!(entries(chosen).len(), 1);
    let outcome = job.env("FARSIDE_CACHE_DIR", "/proc/none").run();
    outcome
        .assert_failure()
        .assert_stderr_contains("FARSIDE_CACHE_DIR: cannot write /proc/none");
}
