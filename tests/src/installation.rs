//! The installed Farside that the tests use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

/// Names an installation to test. Without it, the harness builds and installs the checkout.
pub const PREFIX_VARIABLE: &str = "FARSIDE_TEST_PREFIX";

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is inside the checkout")
}

/// The target directory that the running program was built in.
pub fn target_dir() -> PathBuf {
    let exe = env::current_exe().expect("/proc is mounted");
    let mut folders = exe.ancestors().skip(1).skip_while(|f| f.ends_with("deps"));
    folders.nth(1).expect("cargo built this program").into()
}

/// A `cargo` command at the top of the checkout.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    // Cargo describes the running package in these. Build scripts watch some, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Builds the checkout in release mode and installs it under the target directory.
pub fn install() -> Result<PathBuf, String> {
    let prefix = target_dir().join("farside-tests/prefix");
    let status = cargo()
        .args(["run", "--release", "--package", "farside-cli"])
        .arg("--target-dir")
        .arg(target_dir())
        .args(["--", "install", "--quiet", "--prefix"])
        .arg(&prefix)
        .status()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    if status.success() {
        remove_old_programs();
        Ok(prefix)
    } else {
        Err(format!("building and installing Farside failed ({status})"))
    }
}

/// Each change to the library orphans every cached program, so the cache would grow for ever.
fn remove_old_programs() {
    const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
    let cache = target_dir().join("farside-tests/programs");
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        // Every use of a program truncates its lock, which renews the date.
        let used = entry
            .path()
            .join(".lock")
            .metadata()
            .and_then(|lock| lock.modified());
        if used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// The folder that holds `bin`, `include` and `lib`.
pub fn prefix() -> &'static Path {
    static PREFIX: OnceLock<Result<PathBuf, String>> = OnceLock::new();
    let found = PREFIX.get_or_init(|| match env::var_os(PREFIX_VARIABLE) {
        Some(prefix) => Ok(root().join(prefix)),
        None => install(),
    });
    found.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

/// The path of an installed command, such as `oshrun`.
pub fn command(name: &str) -> PathBuf {
    prefix().join("bin").join(name)
}
