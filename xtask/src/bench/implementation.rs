//! Compiling and launching a benchmark with Farside or with a peer.

use super::Options;
use crate::process::{self, command};
use anyhow::{Result, ensure};
use farside_tests::{TempDir, root, scratch, target_dir};
use std::path::{self, Path, PathBuf};
use std::process::Stdio;

const TIME_LIMIT_SECONDS: &str = "300";

/// What lies between the PEs of a comparison.
#[derive(Clone, Copy)]
pub enum Setting {
    Node,
    /// TCP on loopback, between every two PEs.
    Network,
}

impl Setting {
    /// Farside, and then the peers that can run so.
    pub fn implementations(self, pes: usize, options: &Options) -> Result<Vec<Implementation>> {
        let (flags, peers): (&[&str], &[&str]) = match self {
            Self::Node => (&[], &["openmpi4", "openmpi5"]),
            Self::Network => (&["--virtual-nodes", &pes.to_string()], &["openmpi5-tcp"]),
        };
        let farside = Ok(Implementation::farside(flags));
        let peers = peers.iter().map(|peer| Implementation::peer(peer, options));
        [farside].into_iter().chain(peers).collect()
    }
}

/// A compiler, and a launcher that takes `-n N PROGRAM`.
pub struct Implementation {
    pub name: String,
    pub compiler: PathBuf,
    pub launcher: PathBuf,
    /// What precedes `-n`.
    pub launcher_flags: Vec<String>,
    programs: TempDir,
}

impl Implementation {
    pub fn new(name: &str, compiler: PathBuf, launcher: PathBuf, flags: &[&str]) -> Self {
        Self {
            name: name.into(),
            compiler,
            launcher,
            launcher_flags: flags.iter().map(|&flag| flag.into()).collect(),
            programs: scratch(),
        }
    }

    pub fn farside(launcher_flags: &[&str]) -> Self {
        let [compiler, launcher] = ["oshcc", "oshrun"].map(farside_tests::command);
        Self::new("farside", compiler, launcher, launcher_flags)
    }

    /// The commands `NAME-cc` and `NAME-run` that `bench/install-peers` writes.
    pub fn peer(name: &str, options: &Options) -> Result<Self> {
        let folder = match &options.peers {
            Some(folder) => path::absolute(folder)?,
            None => target_dir().join("peers"),
        };
        let [compiler, launcher] = ["cc", "run"].map(|tool| folder.join(format!("{name}-{tool}")));
        if !launcher.exists() {
            process::run(command(root().join("bench/install-peers")).arg(&folder))?;
        }
        Ok(Self::new(name, compiler, launcher, &[]))
    }

    /// `source` is relative to the checkout. The program lasts as long as `self`.
    pub fn compile(&self, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let number = self.programs.path().read_dir()?.count();
        let program = self.programs.path().join(format!("program{number}"));
        let mut compiler = command(&self.compiler);
        compiler.args(["-O2", "-w", source, "-o"]).arg(&program);
        process::run(compiler.args(flags))?;
        Ok(program)
    }

    /// Gives the job's standard output.
    pub fn launch(&self, pes: usize, program: &Path, arguments: &[&str]) -> Result<String> {
        let job = command("timeout")
            .args(["--kill-after=3", TIME_LIMIT_SECONDS])
            .arg(&self.launcher)
            .args(&self.launcher_flags)
            .args(["-n", &pes.to_string()])
            .arg(program)
            .args(arguments)
            .stdin(Stdio::null())
            .output()?;
        let (output, errors) = (job.stdout, String::from_utf8_lossy(&job.stderr));
        // A peer that fails may have printed good figures first.
        let is_ours = self.launcher.starts_with(farside_tests::prefix());
        ensure!(
            job.status.success() || !is_ours,
            "{} failed ({}): {errors}",
            self.name,
            job.status
        );
        if !job.status.success() {
            eprintln!("{} ({}): {:.300}", self.name, job.status, errors.trim());
        }
        Ok(String::from_utf8_lossy(&output).into())
    }
}
