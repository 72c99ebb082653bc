//! Prints what the checker finds as it goes, and writes the JSON at the end.

use super::destination::{Destination, reserve, shown};
use super::{Console, Sink};
use crate::error::Error;
use crate::{Options, report};
use farside_check::{Checker, Finding};
use std::io::Write;

/// The exit status of a job that has faults but ends well. ThreadSanitizer uses the same.
const FAULTY: u8 = 66;

pub struct Check {
    checker: Checker,
    printed: usize,
    console: Console,
    json: Option<Destination>,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    findings: &'a [Finding],
    notes: &'a [String],
}

impl Check {
    pub fn new(options: &Options, pes: u32, console: &Console) -> Result<Self, Error> {
        let [json] = reserve(options, [(&options.check_json, "the findings")])?;
        Ok(Self {
            checker: Checker::new(pes),
            printed: 0,
            console: console.clone(),
            json,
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
        if !checker.has_begun() {
            let text = "nothing was checked or written, since no PE finished shmem_init";
            say(&console, text);
            return status;
        }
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
            0 if status != 0 => say(
                &console,
                "the job failed, and no fault was found before that",
            ),
            0 => say(&console, "no faults found"),
            1 => say(&console, "1 fault found"),
            count => say(&console, format_args!("{count} faults found")),
        }
        let mut verdict = if findings.is_empty() { 0 } else { FAULTY };
        if let Some(mut file) = json {
            let document = Document {
                findings: &findings,
                notes: &notes,
            };
            let text = serde_json::to_string_pretty(&document).map_err(std::io::Error::other);
            if let Err(error) = text.and_then(|text| file.write_all((text + "\n").as_bytes())) {
                let path = shown(&file.path);
                say(
                    &console,
                    format_args!("cannot write the findings to {path}: {error}"),
                );
                verdict = verdict.max(1);
            }
        }
        if status == 0 { verdict } else { status }
    }
}
