//! `cargo xtask test`.

mod programs;

use crate::{packages, process};
use anyhow::{Error, Result};
use farside_tests::tools::{self, SKIP_MARK, TOOLS};
use farside_tests::{PREFIX_VARIABLE, cargo};
use programs::Program;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Instant;

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (missing, built) = thread::scope(|scope| {
        let installer = scope.spawn(|| packages::install_missing(TOOLS));
        let built = build(arguments.is_empty());
        (installer.join().expect("it does not panic"), built)
    });
    let (prefix, programs) = built?;
    if tools::in_ci() && !missing.is_empty() {
        return Err(Error::msg(packages::advice(&missing)));
    }

    let (started, mut tally) = (Instant::now(), Tally::default());
    let success = match programs {
        Some(programs) => run_all(programs, &prefix, &mut tally)?,
        None => run_some(arguments, &prefix, &mut tally)?,
    };
    // A filter that matches nothing has tested nothing.
    let success = success && (tally.passed > 0 || tally.filtered == 0);

    for skip in &tally.skips {
        println!("{SKIP_MARK}{skip}");
    }
    if !missing.is_empty() {
        println!("{}", packages::advice(&missing));
    }
    let seconds = started.elapsed().as_secs_f64();
    println!("{}; finished in {seconds:.2}s", tally.summary(success));
    Ok(ExitCode::from(u8::from(!success)))
}

/// Gives the installation to test, and the test programs if `everything` is to run.
fn build(everything: bool) -> Result<(PathBuf, Option<Vec<Program>>)> {
    let prefix = match std::env::var_os(PREFIX_VARIABLE) {
        Some(prefix) => prefix.into(),
        None => farside_tests::install().map_err(Error::msg)?,
    };
    Ok((prefix, everything.then(programs::build).transpose()?))
}

fn run_all(programs: Vec<Program>, prefix: &Path, tally: &mut Tally) -> Result<bool> {
    let mut failed = Vec::new();
    programs::run(programs, prefix, |report| {
        println!("Ran {} in {:.1}s", report.name, report.seconds);
        let lines = report.lines.iter().filter(|line| !line.is_empty());
        lines.for_each(|line| tally.relay(line));
        failed.extend((!report.success).then_some(report.name));
    })?;
    if !failed.is_empty() {
        println!("these test programs failed: {}", failed.join(", "));
    }
    Ok(failed.is_empty())
}

fn run_some(arguments: &[OsString], prefix: &Path, tally: &mut Tally) -> Result<bool> {
    let names_a_package = |word: &OsString| {
        let word = word.to_string_lossy();
        word.starts_with("-p") || word.starts_with("--package")
    };
    let mut runner = cargo();
    runner
        .args(["test", "--no-fail-fast"])
        .args((!arguments.iter().any(names_a_package)).then_some("--workspace"))
        .args(arguments)
        .env(PREFIX_VARIABLE, prefix);
    process::each_line(runner, |line| tally.relay(&line))
}

/// The sum of the summary lines, of which the runner prints one for each test program.
#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
    ignored: usize,
    filtered: usize,
    skips: Vec<String>,
}

impl Tally {
    fn relay(&mut self, line: &str) {
        if !self.absorb(line) {
            println!("{line}");
        }
    }

    /// Counts a line of the runner's output, and says whether the final summary replaces it.
    fn absorb(&mut self, line: &str) -> bool {
        if let Some((_, skip)) = line.split_once(SKIP_MARK) {
            self.skips.push(skip.into());
        }
        let Some(counts) = line.strip_prefix("test result: ") else {
            return false;
        };
        let words: Vec<_> = counts.split(' ').collect();
        for pair in words.windows(2) {
            let total = match pair[1] {
                "passed;" => &mut self.passed,
                "failed;" => &mut self.failed,
                "ignored;" => &mut self.ignored,
                "filtered" => &mut self.filtered,
                _ => continue,
            };
            *total += pair[0].parse().unwrap_or(0);
        }
        true
    }

    /// The runner takes a test that skipped itself for a pass. Here it counts as ignored.
    fn summary(&self, success: bool) -> String {
        format!(
            "test result: {}. {} passed; {} failed; {} ignored; 0 measured; {} filtered out",
            if success { "ok" } else { "FAILED" },
            self.passed.saturating_sub(self.skips.len()),
            self.failed,
            self.ignored + self.skips.len(),
            self.filtered,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_add_up_and_a_skip_is_no_pass() {
        let mut tally = Tally::default();
        assert!(!tally.absorb(&format!("test a ... {SKIP_MARK}a: gdb is missing")));
        for line in [
            "test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; 4 filtered out; finished in 1.00s",
            "test result: FAILED. 10 passed; 2 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.20s",
        ] {
            assert!(tally.absorb(line));
        }
        assert_eq!(
            tally.summary(false),
            "test result: FAILED. 12 passed; 2 failed; 2 ignored; 0 measured; 5 filtered out"
        );
    }
}
