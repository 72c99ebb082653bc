//! The loop that reads the streams and feeds their mergers.

use super::lines::{LINE_LIMIT, Merger};
use super::sink::Sink;
use crate::poller::Poller;
use crate::report;
use rustix::io::Errno;
use std::io;
use std::os::fd::OwnedFd;
use std::time::Instant;

pub struct Stream {
    /// Absent once the stream has ended.
    pub reader: Option<OwnedFd>,
    pub merger: usize,
    pub source: usize,
}

pub struct Pump {
    /// The last holds the supervisor's messages, and its end is the end of the job.
    streams: Vec<Stream>,
    /// Absent once the sink has failed.
    mergers: Vec<Option<Merger<Sink>>>,
    poller: Poller,
    is_whole: bool,
}

impl Pump {
    pub fn new(streams: Vec<Stream>, mergers: Vec<Merger<Sink>>) -> io::Result<Self> {
        let poller = Poller::new()?;
        for (key, reader) in streams.iter().flat_map(|stream| &stream.reader).enumerate() {
            poller.add(reader, key)?;
        }
        Ok(Self {
            streams,
            mergers: mergers.into_iter().map(Some).collect(),
            poller,
            is_whole: true,
        })
    }

    /// Says whether the output was written for as long as it had a reader.
    pub fn run(mut self) -> io::Result<bool> {
        let mut buffer = vec![0; LINE_LIMIT];
        let messages = self.streams.len() - 1;
        while self.streams[messages].reader.is_some() {
            let deadline = self
                .mergers
                .iter()
                .flatten()
                .filter_map(Merger::deadline)
                .min();
            for ready in self.poller.wait(deadline)? {
                // A PE's last words go before the news of its death.
                while self.read(ready.key, &mut buffer) && ready.hung_up {}
            }
            self.flush();
        }
        for key in 0..messages {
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
        let messages = self.streams.len() - 1;
        if error.kind() != io::ErrorKind::BrokenPipe {
            self.is_whole = false;
            let line = report::line(format_args!("cannot write the job's output: {error}"));
            let Stream { merger, source, .. } = self.streams[messages];
            self.merge(merger, |m| m.feed(source, line.as_bytes(), Instant::now()));
        }
        for key in 0..messages {
            if self.streams[key].merger == index {
                self.close(key);
            }
        }
    }
}
