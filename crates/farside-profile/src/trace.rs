//! A trace in the JSON format of Chrome, which Perfetto opens. It is written as the job runs.

use crate::Incident;
use crate::sites::Site;
use crate::timeline::{ACTIVITIES, activity};
use farside_proto::profile::{Route, Work};
use serde::Serialize;
use serde_json::json;
use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

/// About 400 MB, which is as much as a browser should be asked to open.
const MOST_CALLS: u64 = 2_000_000;

pub struct Trace {
    file: BufWriter<Box<dyn Write + Send>>,
    /// By PE and thread. Perfetto takes a thread's id to be unique in the whole trace.
    thread_ids: HashMap<(u32, Option<u32>), u32>,
    events: u64,
    calls: u64,
    error: Option<io::Error>,
}

#[derive(Serialize)]
struct Slice<'a> {
    name: &'a str,
    cat: &'a str,
    ph: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    args: Arguments<'a>,
}

#[derive(Serialize)]
struct Arguments<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    calls: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nanoseconds: Option<u64>,
}

fn microseconds(time: u64) -> f64 {
    time as f64 / 1e3
}

impl Trace {
    /// Nothing is written before the first event.
    pub fn new(file: Box<dyn Write + Send>) -> Self {
        Self {
            file: BufWriter::with_capacity(1 << 16, file),
            thread_ids: HashMap::new(),
            events: 0,
            calls: 0,
            error: None,
        }
    }

    /// Ends the file. Gives the number of calls in it, if later ones were left out.
    pub fn close(mut self) -> io::Result<Option<u64>> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        let end = if self.events == 0 { "[]\n" } else { "\n]\n" };
        self.file.write_all(end.as_bytes())?;
        self.file.flush()?;
        Ok((self.calls > MOST_CALLS).then_some(MOST_CALLS))
    }

    /// Merged calls have no thread. They overlap, so they are instants on a track of their own.
    pub(crate) fn add(&mut self, pe: u32, thread: Option<u32>, site: &Site, work: &Work) {
        self.calls += u64::from(work.calls > 0);
        if self.calls > MOST_CALLS || work.calls == 0 {
            return;
        }
        let (to, from) = match work.route {
            Route::To(pe) => (Some(pe), None),
            Route::From(pe) => (None, Some(pe)),
            _ => (None, None),
        };
        let is_merged = thread.is_none();
        let slice = Slice {
            name: &site.routine,
            cat: ACTIVITIES[activity(work.kind)],
            ph: if is_merged { "i" } else { "X" },
            pid: process_id(pe),
            tid: self.thread_id(pe, thread),
            ts: microseconds(work.start),
            dur: (!is_merged).then(|| microseconds(work.span)),
            args: Arguments {
                line: site.line.as_deref(),
                to,
                from,
                bytes: (work.messages > 0).then_some(work.bytes),
                calls: is_merged.then_some(work.calls),
                nanoseconds: is_merged.then_some(work.busy),
            },
        };
        self.write(&slice);
    }

    pub(crate) fn incident(&mut self, incident: &Incident) {
        let kind = if incident.is_crash {
            "crash"
        } else {
            "recovery"
        };
        let ts = microseconds(incident.at);
        self.write(&json!({"name": incident.text, "cat": kind, "ph": "i", "s": "g", "ts": ts}));
    }

    fn thread_id(&mut self, pe: u32, thread: Option<u32>) -> u32 {
        if let Some(&tid) = self.thread_ids.get(&(pe, thread)) {
            return tid;
        }
        let (pid, tid) = (
            process_id(pe),
            FIRST_THREAD_ID + self.thread_ids.len() as u32,
        );
        self.thread_ids.insert((pe, thread), tid);
        let thread = thread.map_or("merged calls".into(), |number| format!("thread {number}"));
        for (what, name) in [
            ("process_name", format!("PE {pe}")),
            ("thread_name", thread),
        ] {
            let args = json!({"name": name});
            self.write(&json!({"name": what, "ph": "M", "pid": pid, "tid": tid, "args": args}));
        }
        tid
    }

    fn write(&mut self, event: &impl Serialize) {
        if self.error.is_none() {
            let lead = if self.events == 0 { b"[\n" } else { b",\n" };
            self.events += 1;
            let file = &mut self.file;
            let written = file.write_all(lead);
            self.error = written
                .and_then(|()| Ok(serde_json::to_writer(file, event)?))
                .err();
        }
    }
}

/// Above every process's id.
const FIRST_THREAD_ID: u32 = 2_000_000;

/// Perfetto takes 0 for the kernel's idle process.
fn process_id(pe: u32) -> u32 {
    pe + 1
}
