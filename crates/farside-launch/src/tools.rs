//! The launcher's side of `--check`, `--chaos` and `--profile`.
//!
//! PEs write [records](farside_sys::records), and the job's one [`Sink`] gets them all. On one
//! machine it lives in the supervisor, and reads the rings itself. Across nodes it lives in the
//! head, and each supervisor ships its records there in a stream of the link.

mod check;
mod console;
mod destination;
mod hub;
mod profile;
mod shipping;

pub use console::Console;
pub use hub::Hub;
pub use shipping::Shipper;

use crate::Options;
use crate::error::Error;
use crate::policy::Exit;
use crate::signals::INTERRUPTS;
use std::time::SystemTime;

/// What makes sense of a job's records. It runs on a thread of its own, and the PEs wait for it
/// if it falls behind.
pub trait Sink: Send {
    /// Each PE's records come whole and in order, and a replacement's follow its predecessor's.
    /// `pe` is the number at launch. A lost node's last records are lost with it.
    fn record(&mut self, pe: u32, bytes: &[u8]);

    /// Incidents come in order, but may overtake records or be overtaken by them.
    fn incident(&mut self, _incident: Incident) {}

    /// Called once, after the last record, with the job's exit status. Gives the launcher's.
    fn finish(self: Box<Self>, status: u8) -> u8;
}

#[derive(Clone, Debug)]
pub struct Incident {
    pub kind: IncidentKind,
    /// When the launcher learned of it.
    pub at: SystemTime,
    /// Those that died, or whose deaths were repaired.
    pub pes: Vec<u32>,
    /// A sentence for the user.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncidentKind {
    /// The death of a PE or the loss of a node, whether or not the job survives it.
    Crash,
    Recovery,
}

impl Incident {
    pub fn now(kind: IncidentKind, pes: Vec<u32>, text: String) -> Self {
        let at = SystemTime::now();
        Self {
            kind,
            at,
            pes,
            text,
        }
    }

    /// The end of a PE that nothing will repair, unless it ended well or as the user asked.
    pub fn of_exit(pe: u32, exit: Exit, was_interrupted: bool) -> Option<Self> {
        let is_crash = match exit {
            Exit::Status(status) => status != 0 && !was_interrupted,
            Exit::Signal(signal) => !(was_interrupted && INTERRUPTS.contains(&signal)),
        };
        is_crash.then(|| Self::now(IncidentKind::Crash, vec![pe], exit.describe(pe)))
    }
}

/// A sink that has not started yet, and where it prints.
pub struct Tool {
    sink: Box<dyn Sink>,
    console: Console,
}

impl Tool {
    pub fn choose(options: &Options, pes: u32) -> Result<Option<Self>, Error> {
        let console = Console::default();
        let sink = choose_sink(options, pes, &console)?;
        Ok(sink.map(|sink| Self { sink, console }))
    }
}

/// The sink that the flags ask for. This runs before any PE starts, so an error refuses the job.
/// The launcher may still fork, so a new sink must start no thread, and dropping it must be harmless.
fn choose_sink(
    options: &Options,
    pes: u32,
    console: &Console,
) -> Result<Option<Box<dyn Sink>>, Error> {
    if options.check || options.check_json.is_some() {
        let check = check::Check::new(options, pes, console)?;
        return Ok(Some(Box::new(check)));
    }
    if options.profile.is_some() || options.trace.is_some() {
        return Ok(Some(Box::new(profile::Profiler::new(
            options, pes, console,
        )?)));
    }
    Ok(None)
}

/// The value of [`farside_sys::settings::TOOL`].
pub fn variable(options: &Options) -> Option<String> {
    if options.check || options.check_json.is_some() {
        Some("check".into())
    } else if options.profile.is_some() || options.trace.is_some() {
        Some("profile".into())
    } else {
        options.chaos.map(|seed| format!("chaos:{seed}"))
    }
}
