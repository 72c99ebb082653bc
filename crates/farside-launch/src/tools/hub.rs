//! The thread that feeds a job's sink.

use super::shipping::{Inlets, NAP};
use super::{Console, Incident, Sink, Tool};
use crate::error::{Context, Error};
use crate::output::{self, Forwarder};
use farside_sys::job::Node;
use farside_sys::records::Reader;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

/// A handle on the thread. Nothing but [`finish`](Self::finish) waits for it, and without a tool
/// nothing has any effect. Dropping it finishes the sink as for a failed job.
#[derive(Default)]
pub struct Hub(Option<Running>);

struct Running {
    mail: Sender<Mail>,
    console: Console,
    thread: JoinHandle<io::Result<u8>>,
}

enum Mail {
    Incident(Incident),
    Inlet(OwnedFd),
    Finish(u8),
}

enum Source {
    Rings(Reader),
    Nodes(Inlets),
}

impl Hub {
    /// For a job on one machine. Call it before any PE starts.
    pub fn for_node(tool: Option<Tool>, node: &Node) -> Result<Self, Error> {
        Self::start(tool, || Reader::open(node).map(Source::Rings))
    }

    /// For the head, which then opens an [`inlet`](Self::inlet) for each node.
    pub fn for_cluster(tool: Option<Tool>) -> Result<Self, Error> {
        Self::start(tool, || Inlets::new().map(Source::Nodes))
    }

    fn start(
        tool: Option<Tool>,
        source: impl FnOnce() -> io::Result<Source>,
    ) -> Result<Self, Error> {
        let Some(Tool { sink, console }) = tool else {
            return Ok(Self(None));
        };
        let source = source().cannot("collect the tool's records")?;
        let (mail, inbox) = mpsc::channel();
        let thread = thread::Builder::new().name("tool".into());
        let thread = thread.spawn(move || feed(sink, source, &inbox));
        Ok(Self(Some(Running {
            mail,
            console,
            thread: thread.cannot("start the tool")?,
        })))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// From now on, the sink's lines go between the PEs'.
    pub fn print_through(&self, output: &Forwarder) -> Result<(), Error> {
        if let Some(running) = &self.0 {
            let pipe = output.open_for_tool().cannot("make a pipe")?;
            running.console.redirect(Some(pipe.into()));
        }
        Ok(())
    }

    /// A pipe for what a node's [`Shipper`](super::Shipper) sends.
    pub fn inlet(&self) -> io::Result<Option<OwnedFd>> {
        if !self.is_on() {
            return Ok(None);
        }
        let (reader, writer) = output::pipe()?;
        self.send(Mail::Inlet(reader));
        Ok(Some(writer))
    }

    pub fn tell(&self, incidents: impl IntoIterator<Item = Incident>) {
        for incident in incidents {
            self.send(Mail::Incident(incident));
        }
    }

    /// Once no more records can be written: waits for the sink, and gives the status that it wants.
    pub fn finish(&mut self, status: u8) -> u8 {
        self.send(Mail::Finish(status));
        let Some(Running { thread, .. }) = self.0.take() else {
            return status;
        };
        let outcome = thread.join();
        let outcome = outcome.unwrap_or_else(|_| Err(io::Error::other("it panicked")));
        let outcome = outcome.cannot("run the tool");
        outcome.unwrap_or_else(|error| status.max(error.report()))
    }

    /// Like [`finish`](Self::finish), when the job's output is no longer forwarded.
    pub fn finish_alone(&mut self, status: u8) -> u8 {
        if let Some(running) = &self.0 {
            running.console.redirect(None);
        }
        self.finish(status)
    }

    fn send(&self, mail: Mail) {
        if let Some(running) = &self.0 {
            // If the thread has failed, `finish` says so.
            let _ = running.mail.send(mail);
        }
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.finish_alone(1);
    }
}

fn feed(mut sink: Box<dyn Sink>, mut source: Source, inbox: &Receiver<Mail>) -> io::Result<u8> {
    loop {
        // The records that were written before the mail are handed over before it.
        let mail = inbox.try_recv();
        let is_last = matches!(mail, Ok(Mail::Finish(_)));
        let take = |pe, bytes: &[u8]| sink.record(pe, bytes);
        match &mut source {
            Source::Rings(reader) => reader.drain(take),
            Source::Nodes(inlets) if is_last => inlets.drain_all(take)?,
            Source::Nodes(inlets) => inlets.drain(mail.is_err().then_some(NAP), take).map(drop)?,
        }
        match (mail, &mut source) {
            (Ok(Mail::Incident(incident)), _) => sink.incident(incident),
            (Ok(Mail::Inlet(pipe)), Source::Nodes(inlets)) => inlets.add(pipe)?,
            (Ok(Mail::Finish(status)), _) => return Ok(sink.finish(status)),
            (Err(TryRecvError::Disconnected), _) => unreachable!("the hub waits for this thread"),
            (Err(TryRecvError::Empty), Source::Rings(reader)) => reader.nap(NAP),
            _ => {}
        }
    }
}
