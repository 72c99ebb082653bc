//! `cargo xtask lint`.

use crate::packages;
use crate::process::{self, command};
use anyhow::{Result, ensure};
use farside_tests::tools::{LIBFABRIC_HEADERS, Tool, on_path};
use farside_tests::{cargo, root};
use std::fs;

const TOOLS: &[Tool] = &[
    LIBFABRIC_HEADERS,
    on_path("git", &["git"]),
    on_path("mpicc.mpich", &["mpich", "libmpich-dev"]),
    on_path("shellcheck", &["shellcheck"]),
];

const PYTHON_LINTERS: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

pub fn run() -> Result<()> {
    packages::require(TOOLS)?;
    let files = source_files()?;
    let checks: [(&str, &dyn Fn() -> Result<()>); 5] = [
        ("rustfmt", &rustfmt),
        ("clippy", &clippy),
        ("C warnings", &|| c_warnings(&files)),
        ("shellcheck", &|| shellcheck(&files)),
        ("ruff and mypy", &|| python(&files)),
    ];
    let mut failed = Vec::new();
    for (name, check) in checks {
        eprintln!("Checking with {name}");
        if let Err(error) = check() {
            eprintln!("xtask: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

fn rustfmt() -> Result<()> {
    process::run(cargo().args(["fmt", "--all", "--check"]))
}

fn clippy() -> Result<()> {
    process::run(cargo().args(["clippy", "--workspace", "--all-targets", "--", "-Dwarnings"]))
}

/// The test harness already compiles everything under `tests` with these flags.
fn c_warnings(files: &[String]) -> Result<()> {
    let is_checked = |file: &&String| file.ends_with(".c") && !file.starts_with("tests/");
    for file in files.iter().filter(is_checked) {
        // Debian's MPICH declares the calls of ULFM, and its Open MPI does not.
        let uses_mpi = fs::read_to_string(root().join(file))?.contains("<mpi.h>");
        process::run(
            command(if uses_mpi { "mpicc.mpich" } else { "cc" })
                .args(["-O2", "-std=gnu11", "-Wall", "-Wextra", "-Werror"])
                .args(["-Icrates/farside-capi/include", "-S", "-o/dev/null", file]),
        )?;
    }
    Ok(())
}

fn shellcheck(files: &[String]) -> Result<()> {
    process::run(command("shellcheck").args(scripts(files, ".sh", "sh")))
}

fn python(files: &[String]) -> Result<()> {
    let environment = crate::python::environment("python-linters", &PYTHON_LINTERS)?;
    let tool = |name| command(environment.join("bin").join(name));
    let scripts = scripts(files, ".py", "python3");
    for action in [&["check"][..], &["format", "--diff"]] {
        let options = ["--no-cache", "--config=xtask/ruff.toml"];
        process::run(tool("ruff").args(action).args(options).args(&scripts))?;
    }
    process::run(
        tool("mypy")
            .args(["--strict", "--scripts-are-modules", "--cache-dir"])
            .arg(environment.join("cache"))
            .args(&scripts),
    )
}

fn source_files() -> Result<Vec<String>> {
    let listing = process::output(command("git").args(["ls-files", "-zco", "--exclude-standard"]))?;
    let files = listing.split('\0').filter(|f| root().join(f).is_file());
    Ok(files.map(String::from).collect())
}

/// The files whose name has this ending, or whose `#!` line ends with this interpreter.
fn scripts<'a>(files: &'a [String], ending: &str, interpreter: &str) -> Vec<&'a String> {
    let is_script = |file: &&String| {
        let text = fs::read_to_string(root().join(file)).unwrap_or_default();
        let first = text.lines().next().unwrap_or_default();
        file.ends_with(ending) || first.starts_with("#!") && first.ends_with(interpreter)
    };
    files.iter().filter(is_script).collect()
}
