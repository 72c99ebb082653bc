//! Prints what the checker finds as it goes, and writes the JSON at the end.

use super::{Console, Sink};
use crate::error::{Context, Error};
use crate::report;
use farside_check::{Checker, Finding};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The exit status of a job that has faults but ends well. ThreadSanitizer uses the same.
const FAULTY: u8 = 66;

pub struct Check {
    checker: Checker,
    printed: usize,
    console: Console,
    json: Option<(PathBuf, File)>,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    findings: &'a [Finding],
    notes: &'a [String],
}

impl Check {
    pub fn new(pes: u32, json: Option<&Path>, console: Console) -> Result<Self, Error> {
        let create = |path: &Path| {
            let file = File::create(path).cannot(&format!("write {}", path.display()))?;
            Ok::<_, Error>((path.into(), file))
        };
        Ok(Self {
            checker: Checker::new(pes),
            printed: 0,
            console,
            json: json.map(create).transpose()?,
        })
    }
}

fn say(console: &Console, text: impl std::fmt::Display) {
    console.print(&report::line(format_args!("check: {text}")));
}

impl Sink for Check {
    fn record(&mut self, pe: u32, bytes: &[u8]) {
        self.checker.decode(pe, bytes);
        for finding in &self.checker.findings()[self.printed..] {
            say(&self.console, finding);
            self.printed += 1;
        }
    }

    fn finish(self: Box<Self>, status: u8) -> u8 {
        let Self {
            checker,
            printed,
            console,
            json,
        } = *self;
        let (findings, mut notes) = checker.finish();
        if findings
            .iter()
            .flat_map(|it| &it.accesses)
            .any(|it| it.line.is_none())
        {
            notes.push("compile with -g to see source lines".into());
        }
        findings[printed..]
            .iter()
            .for_each(|finding| say(&console, finding));
        notes.iter().for_each(|note| say(&console, note));
        match findings.len() {
            0 => say(&console, "no faults found"),
            1 => say(&console, "1 fault found"),
            count => say(&console, format_args!("{count} faults found")),
        }
        let mut verdict = if findings.is_empty() { 0 } else { FAULTY };
        if let Some((path, mut file)) = json {
            let document = Document {
                findings: &findings,
                notes: &notes,
            };
            let text = serde_json::to_string_pretty(&document).map_err(std::io::Error::other);
            if let Err(error) = text.and_then(|text| file.write_all((text + "\n").as_bytes())) {
                say(
                    &console,
                    format_args!("cannot write {}: {error}", path.display()),
                );
                verdict = verdict.max(1);
            }
        }
        if status == 0 { verdict } else { status }
    }
}
