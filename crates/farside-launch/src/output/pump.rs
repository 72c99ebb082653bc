//! The loop that reads the streams and feeds their mergers.

use super::lines::{LINE_LIMIT, Merger};
use super::sink::Sink;
use crate::poller::Poller;
use crate::report;
use rustix::io::Errno;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::Receiver;
use std::time::Instant;

/// The poller's key for the doorbell. The others are streams.
const DOORBELL: usize = usize::MAX;

/// A stream to be added.
pub struct Inlet {
    pub reader: OwnedFd,
    pub merger: usize,
    pub tag: String,
    pub may_prompt: bool,
}

struct Stream {
    /// Absent once the stream has ended.
    reader: Option<OwnedFd>,
    merger: usize,
    source: usize,
}

pub struct Pump {
    streams: Vec<Stream>,
    /// The streams that have ended, whose keys those of replacements take.
    ended: Vec<usize>,
    /// The stream of the supervisor's messages, whose end is the end of the job.
    messages: usize,
    /// Absent once the sink has failed.
    mergers: Vec<Option<Merger<Sink>>>,
    latecomers: Receiver<Vec<Inlet>>,
    doorbell: OwnedFd,
    poller: Poller,
    is_whole: bool,
}

impl Pump {
    /// The last inlet holds the supervisor's messages. `doorbell` announces the `latecomers`.
    pub fn new(
        inlets: Vec<Inlet>,
        mergers: Vec<Merger<Sink>>,
        latecomers: Receiver<Vec<Inlet>>,
        doorbell: OwnedFd,
    ) -> io::Result<Self> {
        let poller = Poller::new()?;
        poller.add(&doorbell, DOORBELL)?;
        let mut pump = Self {
            streams: Vec::new(),
            ended: Vec::new(),
            messages: inlets.len() - 1,
            mergers: mergers.into_iter().map(Some).collect(),
            latecomers,
            doorbell,
            poller,
            is_whole: true,
        };
        inlets.into_iter().try_for_each(|inlet| pump.add(inlet))?;
        Ok(pump)
    }

    fn add(&mut self, inlet: Inlet) -> io::Result<()> {
        if let Some(merger) = &mut self.mergers[inlet.merger] {
            let key = self.ended.pop().unwrap_or(self.streams.len());
            self.poller.add(&inlet.reader, key)?;
            let stream = Stream {
                reader: Some(inlet.reader),
                merger: inlet.merger,
                source: merger.add_source(&inlet.tag, inlet.may_prompt),
            };
            match self.streams.get_mut(key) {
                Some(ended) => *ended = stream,
                None => self.streams.push(stream),
            }
        }
        Ok(())
    }

    fn admit_latecomers(&mut self) -> io::Result<()> {
        // It fails only if nobody has rung.
        let _ = rustix::io::read(&self.doorbell, &mut [0; 8]);
        while let Ok(inlets) = self.latecomers.try_recv() {
            inlets.into_iter().try_for_each(|inlet| self.add(inlet))?;
        }
        Ok(())
    }

    /// The streams of the PEs or nodes.
    fn job_streams(&self) -> impl Iterator<Item = usize> + use<> {
        let messages = self.messages;
        (0..self.streams.len()).filter(move |&key| key != messages)
    }

    /// Says whether the output was written for as long as it had a reader.
    pub fn run(mut self) -> io::Result<bool> {
        let mut buffer = vec![0; LINE_LIMIT];
        while self.streams[self.messages].reader.is_some() {
            let deadline = self
                .mergers
                .iter()
                .flatten()
                .filter_map(Merger::deadline)
                .min();
            for ready in self.poller.wait(deadline)? {
                if ready.key == DOORBELL {
                    self.admit_latecomers()?;
                    continue;
                }
                // A PE's last words go before the news of its death.
                while self.read(ready.key, &mut buffer) && ready.hung_up {}
            }
            self.flush();
        }
        self.admit_latecomers()?;
        for key in self.job_streams() {
            while self.read(key, &mut buffer) {}
            self.close(key);
        }
        self.flush();
        Ok(self.is_whole)
    }

    /// Reads once from a stream, and says whether there may be more at once.
    fn read(&mut self, key: usize, buffer: &mut [u8]) -> bool {
        let Stream {
            reader: Some(reader),
            merger,
            source,
        } = &self.streams[key]
        else {
            return false;
        };
        let source = *source;
        match rustix::io::read(reader, &mut *buffer) {
            Err(Errno::AGAIN) => return false,
            Err(Errno::INTR) => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => self.close(key),
            Ok(len) => self.merge(*merger, |m| m.feed(source, &buffer[..len], Instant::now())),
        }
        true
    }

    fn close(&mut self, key: usize) {
        let Stream { merger, source, .. } = self.streams[key];
        if let Some(reader) = self.streams[key].reader.take() {
            self.poller.remove(reader);
            self.ended.extend((key != self.messages).then_some(key));
            self.merge(merger, |merger| merger.close(source, Instant::now()));
        }
    }

    fn flush(&mut self) {
        for merger in 0..self.mergers.len() {
            self.merge(merger, |merger| merger.flush(Instant::now()));
        }
    }

    fn merge(&mut self, index: usize, step: impl FnOnce(&mut Merger<Sink>) -> io::Result<()>) {
        if let Some(Err(error)) = self.mergers[index].as_mut().map(step) {
            self.abandon(index, &error);
        }
    }

    /// Closes the pipes to a sink that has failed, so that the PEs get `SIGPIPE` rather than
    /// compute for nobody.
    fn abandon(&mut self, index: usize, error: &io::Error) {
        self.mergers[index] = None;
        if error.kind() != io::ErrorKind::BrokenPipe {
            self.is_whole = false;
            let line = report::line(format_args!("cannot write the job's output: {error}"));
            let Stream { merger, source, .. } = self.streams[self.messages];
            self.merge(merger, |m| m.feed(source, line.as_bytes(), Instant::now()));
        }
        for key in self.job_streams() {
            if self.streams[key].merger == index {
                self.close(key);
            }
        }
    }
}
