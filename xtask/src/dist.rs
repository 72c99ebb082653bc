//! `cargo xtask dist`: packages of whatever `farside install` installs.

mod debian;
mod tree;
mod wheel;

use crate::packages;
use crate::process::{self, command};
use anyhow::{Context, Result, ensure};
use farside_tests::tools::on_path;
use farside_tests::{cargo, root, scratch, target_dir};
use std::path::{self, Path, PathBuf};
use std::{env, fs};
use tree::Tree;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "OpenSHMEM and GASNet runtime that survives crashes";
const DESCRIPTION: &str = "\
Farside compiles and runs OpenSHMEM programs in C, C++ and Fortran, on one
machine or on a cluster. This package has the compiler wrappers, the launcher,
the headers and the libraries. Programs need a C compiler, and jobs of several
nodes need libfabric.";

/// Where the Debian package keeps the installation, clear of Open MPI's files of the same names.
const PREFIX: &str = "/usr/lib/farside";

#[derive(clap::Args)]
pub struct Options {
    /// Build only this package
    format: Option<Format>,

    /// The folder for the packages [default: dist in the target directory]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Wheel,
    Deb,
}

pub fn run(options: &Options) -> Result<()> {
    packages::require(&[on_path("objdump", &["binutils"])])?;
    let out = path::absolute(options.out.clone().unwrap_or(target_dir().join("dist")))?;
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    // The packaging tools keep the modes that they find.
    rustix::process::umask(0o022.into());
    let farside = build()?;
    type Pack = fn(&Tree, &Path) -> Result<PathBuf>;
    let formats: [(_, Pack); 2] = [(Format::Wheel, wheel::pack), (Format::Deb, debian::pack)];
    for (format, pack) in formats {
        if options.format.is_none_or(|wanted| wanted == format) {
            let staging = scratch();
            let tree = stage(&farside, staging.path())?;
            println!("{}", pack(&tree, &out)?.display());
        }
    }
    Ok(())
}

fn cargo_home() -> Result<PathBuf> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    home.or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("neither CARGO_HOME nor HOME is set")
}

/// Builds the command so that its dependencies' messages do not name this machine's folders.
fn build() -> Result<PathBuf> {
    let remapping = format!("--remap-path-prefix={}=/cargo", cargo_home()?.display());
    let flags = env::var("RUSTFLAGS").unwrap_or_default();
    let mut flags: Vec<_> = flags.split_whitespace().collect();
    let mut target = target_dir();
    // Other flags would discard the usual release build.
    if !flags.contains(&remapping.as_str()) {
        flags.push(&remapping);
        target.push("dist-build");
    }
    process::run(
        cargo()
            .args(["build", "--release", "--locked", "--package=farside-cli"])
            .arg("--target-dir")
            .arg(&target)
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")),
    )?;
    Ok(target.join("release/farside"))
}

fn stage(farside: &Path, staging: &Path) -> Result<Tree> {
    let top = staging.join("root");
    let install = ["install", "--prefix", PREFIX, "--destdir"];
    process::run(command(farside).args(install).arg(&top))?;
    let tree = Tree::new(top, PREFIX);
    for program in tree.binaries("bin")? {
        process::run(command("strip").arg(program))?;
    }
    for folder in [root(), &target_dir(), &cargo_home()?] {
        // A folder such as /src/ is part of many innocent paths.
        let folder = format!("{}/", folder.display());
        let culprits = tree.files_that_mention(&folder)?;
        ensure!(
            culprits.is_empty() || folder.matches('/').count() < 3,
            "{culprits:?} name the build machine's {folder}"
        );
    }
    Ok(tree)
}
