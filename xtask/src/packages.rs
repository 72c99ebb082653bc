//! Installing system packages.

use crate::process::{command, run};
use anyhow::{Result, bail};
use farside_tests::tools::{self, Tool};
use std::io::IsTerminal;
use std::process::Command;

/// Installs what is missing of `wanted`, if this user can. Gives the tools that are still missing.
pub fn install_missing(wanted: &[Tool]) -> Vec<&Tool> {
    let mut missing: Vec<_> = wanted.iter().filter(|tool| !tool.is_present()).collect();
    if !missing.is_empty() && tools::is_on_path("apt-get") {
        let packages = packages_of(&missing);
        eprintln!("Installing {}", packages.join(" "));
        // One unreachable source fails the update, though the others may have all we need.
        let _ = run(apt_get().arg("update"));
        let install = ["install", "--yes", "--no-install-recommends"];
        if let Err(error) = run(apt_get().args(install).args(packages)) {
            eprintln!("xtask: {error:#}");
        }
        missing.retain(|tool| !tool.is_present());
    }
    missing
}

pub fn require(wanted: &[Tool]) -> Result<()> {
    match &install_missing(wanted)[..] {
        [] => Ok(()),
        missing => bail!(advice(missing)),
    }
}

/// Names `missing`, and the command that installs them.
pub fn advice(missing: &[&Tool]) -> String {
    let names: Vec<_> = missing.iter().map(|tool| tool.name).collect();
    let hint = tools::install_hint(&packages_of(missing));
    format!("missing {}; run `{hint}`", names.join(", "))
}

fn packages_of(tools: &[&Tool]) -> Vec<&'static str> {
    let mut packages: Vec<_> = tools.iter().flat_map(|t| t.packages).copied().collect();
    packages.sort_unstable();
    packages.dedup();
    packages
}

fn apt_get() -> Command {
    let mut apt_get = command("env");
    if !rustix::process::geteuid().is_root() {
        apt_get = command("sudo");
        let unattended = !std::io::stdin().is_terminal();
        apt_get.args(unattended.then_some("-n")).arg("env");
    }
    apt_get.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    apt_get
}
