//! Running the workspace's test programs side by side, since many of their tests mostly wait.

use crate::process;
use anyhow::{Context, Result};
use farside_tests::cargo;
use serde_json::Value;
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Instant;

/// These start first, so that none of them is left to run alone at the end.
const LONGEST: [&str; 6] = [
    "foreign",
    "install",
    "aarch64",
    "conformance",
    "cluster",
    "python",
];

pub struct Program {
    name: String,
    command: Command,
}

pub struct Report {
    pub name: String,
    pub success: bool,
    pub seconds: f64,
    pub lines: Vec<String>,
}

/// Builds everything that `cargo test --workspace` would run.
pub fn build() -> Result<Vec<Program>> {
    let format = "--message-format=json-render-diagnostics";
    let messages = process::output(cargo().args(["test", "--workspace", "--no-run", format]))?;
    let mut programs = Vec::new();
    for line in messages.lines().filter(|line| line.starts_with('{')) {
        let message: Value = serde_json::from_str(line)?;
        if message["profile"]["test"] == true {
            programs.push(Program::described_by(&message).context("cargo's message is odd")?);
        }
    }
    let mut command = cargo();
    command.args(["test", "--workspace", "--no-fail-fast", "--doc"]);
    let name = "documentation".into();
    programs.push(Program { name, command });
    let rank = |program: &Program| LONGEST.iter().position(|name| *name == program.name);
    // Cargo's order changes from run to run, and with it the load that each program meets.
    programs.sort_by_key(|program| (rank(program).unwrap_or(LONGEST.len()), program.name.clone()));
    Ok(programs)
}

impl Program {
    /// Gives the program the folder and the variables that cargo would.
    fn described_by(artifact: &Value) -> Option<Self> {
        let manifest = Path::new(artifact["manifest_path"].as_str()?);
        let folder = manifest.parent()?;
        let text = std::fs::read_to_string(manifest).ok()?;
        let settings: toml::Table = text.parse().ok()?;
        let mut command = Command::new(artifact["executable"].as_str()?);
        command
            .current_dir(folder)
            .env("CARGO_MANIFEST_DIR", folder)
            .env("CARGO_MANIFEST_PATH", manifest)
            .env(
                "CARGO_PKG_NAME",
                settings.get("package")?.get("name")?.as_str()?,
            );
        let name = artifact["target"]["name"].as_str()?.into();
        Some(Self { name, command })
    }

    fn run(mut self, prefix: &Path) -> Result<Report> {
        let (started, mut lines) = (Instant::now(), Vec::new());
        self.command.env(farside_tests::PREFIX_VARIABLE, prefix);
        let success = process::each_line(self.command, |line| lines.push(line))?;
        Ok(Report {
            name: self.name,
            success,
            seconds: started.elapsed().as_secs_f64(),
            lines,
        })
    }
}

/// Tests the installation in `prefix`, and passes on each program's report as it ends.
pub fn run(programs: Vec<Program>, prefix: &Path, mut take: impl FnMut(Report)) -> Result<()> {
    // Each program has a thread for each core already.
    const AT_ONCE: usize = 3;
    let queue = Mutex::new(programs.into_iter());
    let next = || queue.lock().expect("nobody panics with it").next();
    let (sender, reports) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; AT_ONCE] {
            let mut programs = std::iter::from_fn(&next);
            scope.spawn(move || programs.try_for_each(|program| sender.send(program.run(prefix))));
        }
        reports
            .into_iter()
            .try_for_each(|report| report.map(&mut take))
    })
}
