//! `cargo xtask test`.

use crate::packages;
use anyhow::{Error, Result};
use farside_tests::tools::{self, SKIP_MARK, TOOLS};
use farside_tests::{PREFIX_VARIABLE, cargo};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader};
use std::process::ExitCode;
use std::time::Instant;

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let missing = if tools::in_ci() {
        packages::require(TOOLS)?;
        Vec::new()
    } else {
        packages::install_missing(TOOLS)
    };
    let prefix = match std::env::var_os(PREFIX_VARIABLE) {
        Some(prefix) => prefix,
        None => farside_tests::install().map_err(Error::msg)?.into(),
    };

    let started = Instant::now();
    let (reader, writer) = io::pipe()?;
    let names_a_package = |word: &OsString| {
        let word = word.to_string_lossy();
        word.starts_with("-p") || word.starts_with("--package")
    };
    let mut runner = cargo()
        .args(["test", "--no-fail-fast"])
        .args((!arguments.iter().any(names_a_package)).then_some("--workspace"))
        .args(arguments)
        .env(PREFIX_VARIABLE, prefix)
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let mut tally = Tally::default();
    for line in BufReader::new(reader).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if !tally.absorb(&line) {
            println!("{line}");
        }
    }
    // A filter that matches nothing has tested nothing.
    let success = runner.wait()?.success() && (tally.passed > 0 || tally.filtered == 0);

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
