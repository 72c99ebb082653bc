//! Tools from PyPI.

use crate::packages;
use crate::process::{self, command};
use anyhow::Result;
use farside_tests::target_dir;
use farside_tests::tools::probed;
use std::path::PathBuf;

/// A virtual environment under the target directory that has these `requirements`.
pub fn environment(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    packages::require(&[probed(
        "venv",
        &["python3-venv"],
        "python3 -c 'import ensurepip'",
    )])?;
    let folder = target_dir().join(name);
    if !folder.join("bin/pip").exists() {
        process::run(command("python3").args(["-m", "venv"]).arg(&folder))?;
    }
    process::run(
        command(folder.join("bin/pip"))
            .args(["install", "--quiet", "--disable-pip-version-check"])
            .args(requirements),
    )?;
    Ok(folder)
}
