//! Running a job under the checker, and reading its JSON.

use farside_tests::{Job, Outcome, scratch};
use serde_json::Value;
use std::fs;
use std::path::Path;

pub struct Finding(Value);

impl Finding {
    pub fn kind(&self) -> &str {
        self.0["kind"].as_str().expect("a finding has a kind")
    }

    /// The lines that it names in the file called like `path`.
    pub fn lines_in(&self, path: &Path) -> Vec<u64> {
        let accesses = self.0["accesses"].as_array().into_iter().flatten();
        let is_there = |access: &&Value| {
            let file = Path::new(access["file"].as_str().unwrap_or_default());
            file.file_name() == path.file_name()
        };
        let lines = accesses.filter(is_there);
        lines.filter_map(|access| access["line"].as_u64()).collect()
    }
}

pub fn check(job: Job, nodes: usize) -> (Outcome, Vec<Finding>) {
    let folder = scratch();
    let file = folder.path().join("findings.json");
    let job = job.flags(["--virtual-nodes", &nodes.to_string()]);
    let outcome = job.flag("--check-json").flag(&file).timeout(240).run();
    let text = fs::read_to_string(file).unwrap_or_default();
    let report: Value = serde_json::from_str(&text).unwrap_or_default();
    let Some(findings) = report["findings"].as_array() else {
        panic!("expected a list of findings, not {text:?}\n{outcome}")
    };
    (outcome, findings.iter().cloned().map(Finding).collect())
}
