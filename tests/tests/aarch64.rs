//! Farside built for aarch64, with its PEs under qemu-user. The emulator keeps the host's memory
//! ordering, so that is left to the models in `farside-loom`.
#![cfg(not(target_arch = "aarch64"))]

use farside_tests::{Job, conda, requires, root, scratch, source, target_dir};
use std::path::{Path, PathBuf};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const COMPILER: &str = "aarch64-linux-gnu-gcc";
const EMULATOR: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];

/// The usual compiler if it has the target's standard library, and otherwise conda-forge's.
fn rustc() -> Option<PathBuf> {
    let query = Job::command("rustc").args(["--print=target-libdir", "--target", TARGET]);
    if Path::new(query.run().stdout.trim_end()).exists() {
        return Some("rustc".into());
    }
    let packages = ["rust", &format!("rust-std-{TARGET}")].map(|name| format!("{name}=1.94"));
    let host = format!("rust-std-{}-unknown-linux-gnu=1.94", std::env::consts::ARCH);
    // Its dependencies are another C toolchain.
    let arguments = ["--no-deps", &packages[0], &packages[1], &host];
    Some(conda::environment("rust-aarch64", &arguments)?.join("bin/rustc"))
}

fn emulated(program: impl AsRef<Path>) -> Job {
    Job::command(program.as_ref()).wrapper(EMULATOR)
}

#[test]
fn programs_run_on_aarch64() {
    requires!("qemu-aarch64", "aarch64 compiler");
    let Some(rustc) = rustc() else { return };
    let (target, folder) = (target_dir().join("farside-tests/aarch64"), scratch());
    Job::command(env!("CARGO"))
        .args(["build", "--locked", "--target", TARGET, "--target-dir"])
        .arg(&target)
        .current_dir(root())
        .env("RUSTC", rustc)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", COMPILER)
        .env_remove("CC")
        .unoptimised()
        .timeout(1200)
        .run()
        .assert_success();
    let farside = emulated(target.join(TARGET).join("debug/farside"));
    let install = farside.args(["install", "--prefix"]).arg(folder.path());
    install.run().assert_success();

    let program = folder.path().join("program");
    let run = |file: PathBuf, arguments: &[&str]| {
        emulated(folder.path().join("bin/oshcc"))
            .env("FARSIDE_CC", COMPILER)
            .args(["-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-o"])
            .args([&program, &file])
            .arg("-lm")
            .timeout(300)
            .run()
            .assert_success();
        // The launcher is the host's, since the emulator refuses to let a process adopt orphans.
        // The emulator also keeps a record for each page of the heap's address space.
        let job = Job::new(&program, 3).pe_wrapper(EMULATOR).args(arguments);
        job.env("SHMEM_SYMMETRIC_SIZE", "512M").timeout(300).run()
    };
    let heat = run(root().join("examples/heat.c"), &["64", "64", "50"]);
    heat.assert_success().assert_stdout_contains(": correct\n");
    for topic in ["locks", "memory", "ordering", "reductions", "threads"] {
        let outcome = run(source(format!("conformance/{topic}.c")), &[]);
        let all_passed = outcome.sorted_lines() == ["PE 0 passed", "PE 1 passed", "PE 2 passed"];
        outcome
            .assert_success()
            .assert(all_passed, "every PE to pass");
    }
}
