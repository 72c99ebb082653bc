//! The sink of `--profile` and `--trace`.

use super::{Console, Incident, IncidentKind, Sink};
use crate::error::{Context, Error};
use crate::{Options, report};
use farside_profile::{Profile, Trace, printable};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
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
        let mut taken = Vec::from_iter(identity(command[0].as_ref()).map(|it| (it, "the program")));
        let mut reserve = |path: &Option<PathBuf>, what| {
            let reserve = |path: &Path| {
                let step = format!("write {what} to {}", shown(path));
                Destination::reserve(path, what, &mut taken).cannot(&step)
            };
            path.as_deref().map(reserve).transpose()
        };
        let mut page = reserve(&options.profile, "the profile")?;
        let mut trace = reserve(&options.trace, "the trace")?;
        page.iter_mut()
            .chain(&mut trace)
            .for_each(Destination::remove_if_new);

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
        let Some(mut report) = self.profile.finish(status) else {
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

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// That of a regular file. Two things may well go to one device.
fn identity(path: &Path) -> Option<[u64; 2]> {
    let file = fs::metadata(path).ok().filter(|file| file.is_file())?;
    Some([file.dev(), file.ino()])
}

/// A file that is known to be writable, but is neither made nor emptied before the first write. So
/// a job that never starts, as when the program was taken for the file, changes nothing.
struct Destination {
    path: PathBuf,
    /// It is kept open meanwhile, since closing a named pipe would send its reader away.
    file: Option<File>,
    /// It was made only to see whether it can be.
    is_new: bool,
    has_begun: bool,
}

impl Destination {
    /// Refuses a file that is `taken` for something else, and takes it for `what`.
    fn reserve(
        path: &Path,
        what: &'static str,
        taken: &mut Vec<([u64; 2], &'static str)>,
    ) -> io::Result<Self> {
        let is_new = fs::symlink_metadata(path).is_err();
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        let destination = Self {
            path: path.into(),
            file: Some(file),
            is_new,
            has_begun: false,
        };
        if let Some(identity) = identity(path) {
            if let Some((_, other)) = taken.iter().find(|(it, _)| *it == identity) {
                return Err(io::Error::other(format!("that is {other}")));
            }
            taken.push((identity, what));
        }
        Ok(destination)
    }

    fn remove_if_new(&mut self) {
        if std::mem::take(&mut self.is_new) {
            self.file = None;
            // At worst an empty file stays.
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        self.remove_if_new();
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = match &mut self.file {
            Some(file) if self.has_begun || !file.metadata()?.is_file() => file,
            file => file.insert(File::create(&self.path)?),
        };
        self.has_begun = true;
        file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
