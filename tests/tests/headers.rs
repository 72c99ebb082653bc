//! The C and C++ headers: their languages, generics, inline forms and profiling interface.

use farside_tests::{Build, Compiler, Job, Program, program, requires, scratch};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;

const STRICT: &[&str] = &[
    "-pedantic",
    "-Wcast-align",
    "-Wcast-qual",
    "-Wconversion",
    "-Wshadow",
    "-Wsign-conversion",
    "-Wundef",
    "-fsyntax-only",
];
const STRICT_C: &[&str] = &["-Wmissing-prototypes", "-Wstrict-prototypes"];
const STRICT_CXX: &[&str] = &["-Wold-style-cast", "-Wzero-as-null-pointer-constant"];

/// What `tool.c` prints for `profiled.c`.
const PROFILE: &str = "shmalloc\np\np\nquiet\nfetch_add\nwait_until\ngetmem\nsync\n";

/// One language under one compiler.
#[derive(Clone, Copy)]
struct Dialect {
    compiler: Compiler,
    cxx: bool,
}

impl Dialect {
    fn build(self, name: &str) -> Build {
        let build = Build::new(format!("headers/{name}")).compiler(self.compiler);
        if self.cxx { build.cxx() } else { build }
    }
}

fn compiles_cleanly(dialect: Dialect) {
    let (standards, warnings): (&[&str], _) = if dialect.cxx {
        (&["c++11", "c++14", "c++17", "c++20"], STRICT_CXX)
    } else {
        (&["c99", "c11", "c17", "c2x"], STRICT_C)
    };
    for standard in standards {
        for variant in ["-O0", "-O2", "-DINSIDE_EXTERN_C"] {
            let build = dialect.build("strict.c").flag(format!("-std={standard}"));
            let build = build.flags(STRICT).flags(warnings).flag(variant);
            build.attempt().assert_success();
        }
    }
}

/// The identifiers in the preprocessed headers, and the names of their macros.
fn identifiers(build: &Build) -> BTreeSet<String> {
    let preprocessed = build.clone().flags(["-E", "-P", "-dD"]).compile();
    let text = fs::read_to_string(preprocessed.path()).unwrap();
    text.lines()
        .filter_map(|line| match line.strip_prefix("#define ") {
            Some(definition) => definition.split(['(', ' ']).next(),
            None => Some(line).filter(|line| !line.starts_with('#')),
        })
        .flat_map(|line| line.split('"').step_by(2))
        .flat_map(|code| code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
        .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
        .map(str::to_owned)
        .collect()
}

fn leaves_other_names_to_the_program(dialect: Dialect) {
    const PREFIXES: &str = "shmem_ SHMEM_ shmemx_ SHMEMX_ _SHMEM_ farside_ FARSIDE_ __";
    const STANDARD: &str = "start_pes _my_pe _num_pes shmalloc shmemalign shrealloc shfree \
        num_contexts total_ops name index imag _Complex case char class const const_cast decltype default \
        double else extern float if inline reinterpret_cast return sizeof static_cast struct \
        switch template void volatile bool catch noexcept static throw try";
    let allowed = |name: &str| {
        PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
            || STANDARD.split(' ').any(|word| name == word)
    };
    let build = dialect.build("everything.c");
    let all = identifiers(&build);
    assert!(all.contains("pshmem_long_p") && all.contains("SHMEM_TEAM_WORLD"));
    let system = identifiers(&build.flag("-DONLY_SYSTEM"));
    let taken: Vec<_> = all
        .difference(&system)
        .filter(|name| !allowed(name) && !name.strip_prefix('p').is_some_and(allowed))
        .collect();
    assert!(taken.is_empty(), "the headers use {taken:?}");
}

fn generics_choose_by_type(dialect: Dialect) {
    // Optimising this much code is slow, and does not bear on the choice.
    let program = dialect.build("generics.c").flags(["-O0", "-g0"]).compile();
    program.job(3).run().assert_success();
}

fn inlines_unless_told_otherwise(dialect: Dialect) {
    let wrapped = [
        "long_p",
        "long_g",
        "putmem",
        "long_atomic_fetch_inc",
        "long_test",
        "quiet",
    ];
    let variants: [(&[&str], &str); 6] = [
        (&["-O2"], "0 0\n"),
        (&["-O3", "-fno-pie", "-no-pie"], "0 0\n"),
        (&["-Os", "-static-libfarside"], "0 0\n"),
        (&["-O2", "-fPIC"], "0 0\n"),
        (&["-O0"], "6 6\n"),
        (&["-DFARSIDE_NO_INLINE"], "6 6\n"),
    ];
    for (flags, library_calls) in variants {
        let wraps = wrapped.map(|name| format!("-Wl,--wrap=shmem_{name}"));
        let program = dialect
            .build("inlined.c")
            .flags(wraps)
            .flags(flags)
            .compile();
        program
            .job(2)
            .run()
            .assert_success()
            .assert_stdout(library_calls);
    }
}

fn a_linked_tool_sees_every_call(dialect: Dialect) {
    let builds = [
        dialect.build("profiled.c").source("headers/tool.c"),
        dialect.build("profiled_by_itself.c"),
    ];
    for build in builds {
        for flags in [&[][..], &["-static-libfarside"], &["-fno-pie", "-no-pie"]] {
            assert_profile(&build.clone().flags(flags).compile().job(1), PROFILE);
        }
    }
}

macro_rules! in_every_dialect {
    ($($test:ident),+) => {
        in_every_dialect!(@one gcc, Gcc, false, "gcc", $($test),+);
        in_every_dialect!(@one gxx, Gcc, true, "g++", $($test),+);
        in_every_dialect!(@one clang, Clang, false, "clang", $($test),+);
        in_every_dialect!(@one clangxx, Clang, true, "clang++", $($test),+);
    };
    (@one $module:ident, $compiler:ident, $cxx:expr, $tool:tt, $($test:ident),+) => {
        mod $module {
            use super::*;
            $(#[test]
            fn $test() {
                in_every_dialect!(@requires $tool);
                super::$test(Dialect { compiler: Compiler::$compiler, cxx: $cxx });
            })+
        }
    };
    (@requires "gcc") => {};
    (@requires $tool:tt) => { requires!($tool) };
}

in_every_dialect!(
    compiles_cleanly,
    leaves_other_names_to_the_program,
    generics_choose_by_type,
    inlines_unless_told_otherwise,
    a_linked_tool_sees_every_call
);

#[track_caller]
fn assert_profile(job: &Job, calls: &str) {
    job.run().assert_success().assert_stdout(calls);
}

fn shared_tool(name: &str) -> Program {
    Build::new(name).flags(["-shared", "-fPIC"]).compile()
}

#[test]
fn a_preloaded_tool_sees_every_call() {
    let tool = shared_tool("headers/tool.c");
    let job = program("headers/profiled.c").job(1);
    assert_profile(&job, "");
    let preload = format!("LD_PRELOAD={}", tool.path().display());
    assert_profile(&job.pe_wrapper(["env", &preload]), PROFILE);
}

#[test]
fn a_tool_sees_every_call_after_link_time_optimization() {
    let build = Build::new("headers/profiled.c").source("headers/tool.c");
    assert_profile(&build.flag("-flto").compile().job(1), PROFILE);
}

/// A linker drops a library to which the program does not refer.
#[test]
fn an_inline_form_keeps_a_tool_library_in_the_link() {
    let folder = scratch();
    let archive = folder.path().join("libtool.a");
    let object = Build::new("headers/inline_tool.c").flag("-c").compile();
    let words = [
        OsStr::new("rcs"),
        archive.as_os_str(),
        object.path().as_os_str(),
    ];
    Job::command("ar").args(words).run().assert_success();
    let shared = shared_tool("headers/inline_tool.c");
    for library in [archive.as_path(), shared.path()] {
        let build = Build::new("headers/profiled.c")
            .flag("-Wl,--as-needed")
            .flag(library);
        assert_profile(&build.compile().job(1), "p\np\n");
    }
}

#[test]
fn no_mistake_gets_past_an_inline_form_or_a_wrapper() {
    let mistakes = [
        ("early", "shmem_long_p"),
        ("pe", "shmem_long_p"),
        ("negative pe", "shmem_long_g"),
        ("stack", "shmem_long_put"),
        ("stack test", "shmem_long_test"),
        ("comparison", "shmem_long_wait_until"),
        ("context", "shmem_ctx_long_p"),
        ("misaligned", "shmem_long_atomic_inc"),
        ("null source", "shmem_long_put"),
        ("null fetch", "shmem_long_atomic_fetch_nbi"),
        ("null answer", "provided is a null pointer"),
        ("count", "nreduce is negative"),
        ("late", "shmem_long_g"),
    ];
    let job = program("headers/mistakes.c").job(1);
    job.run().assert_success();
    for (mistake, message) in mistakes {
        let outcome = job.clone().arg(mistake).run();
        outcome.assert_failure().assert_stderr_contains(message);
    }
}
