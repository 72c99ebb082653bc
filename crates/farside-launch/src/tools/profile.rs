//! The sink of `--profile` and `--trace`.

use super::destination::{Destination, reserve, shown};
use super::{Console, Incident, IncidentKind, Sink};
use crate::error::Error;
use crate::{Options, report};
use farside_profile::{Profile, Trace};
use std::path::PathBuf;
use std::time::SystemTime;

pub struct Profiler {
    profile: Profile,
    page: Option<Destination>,
    trace: Option<PathBuf>,
    console: Console,
}

impl Profiler {
    pub fn new(options: &Options, pes: u32, console: &Console) -> Result<Self, Error> {
        let mut command = options.command.clone();
        if let Some(source) = &options.source {
            command[0].clone_from(source);
        }
        let wanted = [
            (&options.profile, "the profile"),
            (&options.trace, "the trace"),
        ];
        let [page, trace] = reserve(options, wanted)?;
        let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy()));
        let trace = trace.map(|file| Trace::new(Box::new(file)));
        let origin = nanoseconds(SystemTime::now());
        Ok(Self {
            profile: Profile::new(words.join(" "), pes, origin, trace),
            page,
            trace: options.trace.clone(),
            console: console.clone(),
        })
    }
}

impl Sink for Profiler {
    fn record(&mut self, pe: u32, bytes: &[u8]) {
        self.profile.record(pe, bytes);
    }

    fn incident(&mut self, incident: Incident) {
        self.profile.incident(farside_profile::Incident {
            is_crash: incident.kind == IncidentKind::Crash,
            at: nanoseconds(incident.at),
            pes: incident.pes,
            text: incident.text,
        });
    }

    fn finish(self: Box<Self>, status: u8) -> u8 {
        let now = nanoseconds(SystemTime::now());
        let Some(mut report) = self.profile.finish(status, now) else {
            let text = "no profile was written, since no PE finished shmem_init";
            self.console.print(&report::line(text));
            return status;
        };
        let mut outcomes = Vec::new();
        if let Some(mut page) = self.page {
            let written = report.write_page(&mut page).map(|()| None);
            outcomes.push(("page", page.path.clone(), written));
        }
        if let Some((trace, path)) = report.take_trace().zip(self.trace) {
            outcomes.push(("trace", path, trace.close()));
        }
        let (mut text, mut errors) = (format!("farside: {}", report.summary()), String::new());
        for (what, path, outcome) in outcomes {
            let path = shown(&path);
            match outcome {
                Ok(None) => text += &format!("  {what}: {path}\n"),
                Ok(Some(calls)) => {
                    text += &format!("  {what}: {path}, the first {calls} calls only\n")
                }
                Err(error) => {
                    errors += &report::line(format!("cannot write the {what} to {path}: {error}"))
                }
            }
        }
        self.console.print(&(text + &errors));
        status.max((!errors.is_empty()).into())
    }
}

fn nanoseconds(time: SystemTime) -> u64 {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
    since_epoch.unwrap_or_default().as_nanos() as u64
}
