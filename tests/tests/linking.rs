//! Globals and heaps are symmetric, and on the inline path, however a program is linked.

use farside_tests::{Build, Compiler, Job, program, requires, scratch, source};

const STATIC: &str = "-static-libfarside";

fn assert_symmetric(job: Job) {
    job.run()
        .assert_success()
        .assert_stdout("symmetric\n")
        .assert_quiet();
}

fn check_globals(compiler: Compiler, flags: &[&str]) {
    for library in [None, Some(STATIC)] {
        let build = Build::new("linking/globals.c").compiler(compiler);
        let program = build.flags(flags).flags(library).compile();
        assert_symmetric(program.job(3));
        assert_symmetric(program.alone());
    }
}

/// Tests each set of flags under both compilers, with the shared and the static library.
macro_rules! with_flags {
    ($($name:ident: $flags:expr,)+) => {
        $(mod $name {
            use super::*;

            #[test]
            fn gcc() {
                check_globals(Compiler::Gcc, &$flags);
            }

            #[test]
            fn clang() {
                requires!("clang");
                check_globals(Compiler::Clang, &$flags);
            }
        })+
    };
}

with_flags! {
    pie: ["-fPIE", "-pie"],
    no_pie: ["-fno-PIE", "-no-pie"],
    unoptimized: ["-O0"],
    common_symbols: ["-fcommon"],
    no_relro: ["-Wl,-z,norelro"],
    full_relro: ["-Wl,-z,relro,-z,now"],
    unused_parts_dropped: ["-fdata-sections", "-Wl,--gc-sections,--as-needed"],
    lto: ["-flto"],
    lto_no_pie: ["-flto", "-fno-PIE", "-no-pie"],
}

#[cfg(target_arch = "x86_64")]
with_flags! {
    medium_model: ["-mcmodel=medium", "-fPIE", "-pie"],
    medium_model_no_pie: ["-mcmodel=medium", "-fno-PIE", "-no-pie"],
    medium_model_lto_no_relro: ["-mcmodel=medium", "-flto", "-Wl,-z,norelro"],
}

#[test]
fn heaps_are_on_the_inline_path_at_any_address() {
    for flags in [None, Some(STATIC)] {
        let heaps = Build::new("linking/heaps.c").flags(flags).compile();
        assert_symmetric(heaps.job(3));
        assert_symmetric(heaps.job(3).arg("displaced"));
    }
}

#[test]
fn heaps_are_on_the_inline_path_past_the_first_table() {
    assert_symmetric(program("linking/heaps.c").job(1026).timeout(120));
}

#[test]
fn heaps_of_other_nodes_are_not_on_the_inline_path() {
    requires!("libfabric");
    assert_symmetric(program("linking/heaps.c").job(4).flag("--virtual-nodes=2"));
}

#[test]
fn the_static_library_leaves_nothing_to_load() {
    for (flag, loads) in [(None, true), (Some(STATIC), false)] {
        let program = Build::new("linking/globals.c").flags(flag).compile();
        let needed = Job::command("readelf").arg("-d").arg(program).run();
        let holds = needed.assert_success().stdout.contains("[libfarside.so.0]") == loads;
        needed.assert(holds, "libfarside.so.0 in the shared build alone");
    }
}

#[test]
fn a_library_loaded_by_dlopen_shares_its_hosts_globals() {
    let plugin = Build::new("linking/plugin.c")
        .flags(["-shared", "-fPIC"])
        .compile();
    let folder = scratch();
    let host = folder.path().join("host");
    let compile = Job::command("cc").args(["-Wall", "-Wextra", "-Werror"]);
    let compile = compile.arg(source("linking/host.c")).args(["-ldl", "-o"]);
    compile.arg(&host).run().assert_success();
    assert_symmetric(Job::new(&host, 3).arg(&plugin));
    assert_symmetric(Job::command(&host).arg(&plugin));
}

#[test]
fn the_static_library_links_beside_another_rust_library() {
    let folder = scratch();
    let other = folder.path().join("libother.a");
    Job::command("rustc")
        .args([
            "--edition=2024",
            "--crate-type=staticlib",
            "-Dwarnings",
            "-o",
        ])
        .args([&other, &source("linking/other_rust.rs")])
        .run()
        .assert_success();
    let ours = farside_tests::prefix().join("lib/libfarside.a");
    for archives in [[&ours, &other], [&other, &ours]] {
        let program = folder.path().join("program");
        Job::command(farside_tests::command("oshcc"))
            .args(["-Wall", "-Wextra", "-Werror", STATIC, "-o"])
            .args([&program, &source("linking/with_rust.c")])
            .args(archives)
            .run()
            .assert_success()
            .assert_quiet();
        assert_symmetric(Job::new(program, 2));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_barely_touched_4_gib_array_commits_no_memory() {
    const LIMIT_KIB: u64 = 64 << 10;
    let program = Build::new("linking/sparse.c")
        .flag("-mcmodel=medium")
        .compile();
    let outcome = program.job(2).run();
    let figures: Vec<u64> = outcome
        .assert_success()
        .stdout
        .split_whitespace()
        .map(|kib| kib.parse().unwrap())
        .collect();
    let small = figures.len() == 4 && figures.iter().all(|kib| (1..LIMIT_KIB).contains(kib));
    outcome.assert(small, "each figure to be under 64 MiB");
}

#[test]
fn the_wrapper_refuses_a_fully_static_link() {
    for flag in ["-static", "-static-pie"] {
        Build::new("linking/globals.c")
            .flag(flag)
            .attempt()
            .assert_failure()
            .assert_stderr_contains(&format!("farside: {flag} is not supported"))
            .assert_stderr_contains(STATIC);
        let object = Build::new("linking/globals.c").flags([flag, "-c"]);
        object.attempt().assert_success();
    }
}

#[test]
fn a_fully_static_program_linked_by_hand_is_refused_when_it_starts() {
    let object = Build::new("linking/globals.c")
        .flags(["-fPIE", "-c"])
        .compile();
    let folder = scratch();
    let program = folder.path().join("static");
    for flag in ["-static", "-static-pie"] {
        Job::command("cc")
            .args([flag, "-pthread"])
            .arg(&object)
            .arg(farside_tests::prefix().join("lib/libfarside.a"))
            .args(["-lm", "-ldl", "-o"])
            .arg(&program)
            .run()
            .assert_success();
        for job in [Job::new(&program, 2), Job::command(&program)] {
            let outcome = job.run();
            outcome.assert_failure().assert_stdout("");
            outcome.assert_stderr_contains("the program is fully static");
        }
    }
}

#[test]
fn a_program_needs_no_library_path() {
    let job = program("linking/globals.c").job(2);
    assert_symmetric(job.env_remove("LD_LIBRARY_PATH").current_dir("/"));
}
