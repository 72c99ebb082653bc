//! One end of the line between the head and an agent. It carries messages, heartbeats and the
//! job's standard streams, and never blocks.
//!
//! A stream's bytes are sent only against credit, so a slow reader holds back its own stream and
//! never a message or a heartbeat.

use super::frames::{self, Decoder, Garbled, VERSION};
use super::lease::Lease;
use super::outbox::Outbox;
use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, ioctl_fionbio, read, write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::VecDeque;
use std::io;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// The most bytes of one stream that are under way.
const WINDOW: usize = 256 << 10;
const CHUNK: usize = 64 << 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Stream {
    Input,
    Output,
    Error,
    /// A tool's records.
    Records,
}

const STREAMS: [Stream; 4] = [
    Stream::Input,
    Stream::Output,
    Stream::Error,
    Stream::Records,
];

#[derive(Serialize, Deserialize)]
enum Frame<M> {
    Beat,
    Message(M),
    Data(Stream, ByteBuf),
    End(Stream),
    Credit(Stream, u32),
    /// Nobody reads the stream any more.
    Refuse(Stream),
}

/// A message that is encoded once, however many links carry it.
pub struct Parcel<M>(Rc<[u8]>, PhantomData<M>);

impl<M: Serialize> Parcel<M> {
    pub fn new(message: &M) -> Self {
        Self(frames::encode(&Frame::Message(message)).into(), PhantomData)
    }
}

/// Why a link is of no more use.
#[derive(Debug)]
pub enum Break {
    Closed,
    Silent(Duration),
    Garbled,
    /// The other end has this version.
    Version(String),
}

/// What is read here and sent.
#[derive(Default)]
struct Source {
    fd: Option<OwnedFd>,
    credit: usize,
}

/// What is received and written here.
#[derive(Default)]
struct Sink {
    fd: Option<OwnedFd>,
    queue: VecDeque<u8>,
    has_ended: bool,
}

/// Sends `Out` and receives `In`.
pub struct Link<Out, In> {
    reader: OwnedFd,
    writer: OwnedFd,
    inbox: Decoder,
    outbox: Outbox,
    /// Until then nothing is sent, since a login script might read it.
    is_greeted: bool,
    sources: [Source; STREAMS.len()],
    sinks: [Sink; STREAMS.len()],
    last_beat: Instant,
    pub lease: Lease,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Link<Out, In> {
    /// The head's end, which waits for a greeting. The other end may be silent for `limit`.
    pub fn to_agent(reader: OwnedFd, writer: OwnedFd, limit: Duration) -> io::Result<Self> {
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;
        let now = Instant::now();
        Ok(Self {
            reader,
            writer,
            inbox: Decoder::default(),
            outbox: Outbox::default(),
            is_greeted: false,
            sources: Default::default(),
            sinks: Default::default(),
            last_beat: now,
            lease: Lease::new(limit, now),
            messages: PhantomData,
        })
    }

    /// An agent's end, which greets.
    pub fn to_head(reader: OwnedFd, writer: OwnedFd, limit: Duration) -> io::Result<Self> {
        let mut link = Self::to_agent(reader, writer, limit)?;
        link.is_greeted = true;
        link.outbox.push(frames::greeting().into());
        Ok(link)
    }

    pub fn is_greeted(&self) -> bool {
        self.is_greeted
    }

    pub fn set_limit(&mut self, limit: Duration) {
        self.lease = Lease::new(limit, Instant::now());
    }

    pub fn send(&mut self, message: &Out) {
        self.post(&Parcel::new(message));
    }

    pub fn post(&mut self, parcel: &Parcel<Out>) {
        self.outbox.push(Rc::clone(&parcel.0));
    }

    /// Sends what can be read from `fd`, which must not block.
    pub fn read_from(&mut self, stream: Stream, fd: OwnedFd) {
        self.sources[stream as usize].fd = Some(fd);
    }

    /// Writes what arrives to `fd`.
    pub fn write_to(&mut self, stream: Stream, fd: OwnedFd) -> io::Result<()> {
        ioctl_fionbio(&fd, true)?;
        self.sinks[stream as usize].fd = Some(fd);
        self.push(Frame::Credit(stream, WINDOW as u32));
        Ok(())
    }

    /// For a forked child, whose copies would keep the streams from ending.
    pub fn close_streams(&mut self) {
        (self.sources, self.sinks) = Default::default();
    }

    /// Whether every incoming stream has been written to its end, or has lost its reader.
    pub fn is_drained(&self) -> bool {
        self.sinks.iter().all(|sink| sink.fd.is_none())
    }

    pub fn is_flushed(&self) -> bool {
        self.outbox.is_empty() || !self.is_greeted
    }

    /// What to wait for before the next [`pump`](Self::pump).
    pub fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        let sources = self.sources.iter().filter(|source| source.credit > 0);
        let sinks = self.sinks.iter().filter(|sink| !sink.queue.is_empty());
        let readers = sources.flat_map(|source| &source.fd).chain([&self.reader]);
        let writer = (!self.is_flushed()).then_some(&self.writer);
        let writers = sinks.flat_map(|sink| &sink.fd).chain(writer);
        let readers = readers.map(|fd| PollFd::new(fd, PollFlags::IN));
        readers.chain(writers.map(|fd| PollFd::new(fd, PollFlags::OUT)))
    }

    /// Moves whatever can be moved, and adds the messages that have arrived to `received`. Those
    /// that came before a break are added too.
    pub fn pump(&mut self, received: &mut Vec<In>) -> Result<(), Break> {
        let mut buffer = [0; CHUNK];
        match read(&self.reader, &mut buffer) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => return Err(Break::Closed),
            Ok(len) => self.receive(&buffer[..len], received)?,
        }
        for stream in STREAMS {
            self.fill(stream, &mut buffer);
            self.drain(stream);
        }
        self.flush();
        Ok(())
    }

    /// Sends a heartbeat if one is due, and checks the other end's. Call it once a beat at least.
    pub fn tick(&mut self, now: Instant) -> Result<(), Break> {
        if now - self.last_beat >= self.lease.beat() && self.outbox.is_empty() {
            self.last_beat = now;
            self.push(Frame::Beat);
        }
        match self.lease.has_run_out(now) {
            true => Err(Break::Silent(self.lease.limit())),
            false => Ok(()),
        }
    }

    /// Writes as much of what was sent as the line takes.
    pub fn flush(&mut self) {
        if self.is_greeted {
            self.outbox.write_to(&self.writer);
        }
    }

    fn push(&mut self, frame: Frame<&Out>) {
        self.outbox.push(frames::encode(&frame).into());
    }

    fn receive(&mut self, bytes: &[u8], received: &mut Vec<In>) -> Result<(), Break> {
        self.inbox.feed(bytes);
        if !self.is_greeted {
            match self.inbox.greeting() {
                None => return Ok(()),
                Some(version) if version != VERSION => return Err(Break::Version(version)),
                Some(_) => self.is_greeted = true,
            }
        }
        self.lease.renew(Instant::now());
        while let Some(frame) = self.inbox.next().map_err(|Garbled| Break::Garbled)? {
            match frame {
                Frame::Beat => {}
                Frame::Message(message) => received.push(message),
                Frame::Data(stream, bytes) => {
                    let sink = &mut self.sinks[stream as usize];
                    if sink.fd.is_some() {
                        sink.queue.extend(&bytes);
                    }
                }
                Frame::End(stream) => self.sinks[stream as usize].has_ended = true,
                Frame::Credit(stream, more) => {
                    self.sources[stream as usize].credit += more as usize
                }
                Frame::Refuse(stream) => self.sources[stream as usize].fd = None,
            }
        }
        Ok(())
    }

    fn fill(&mut self, stream: Stream, buffer: &mut [u8]) {
        let source = &mut self.sources[stream as usize];
        let room = source.credit.min(buffer.len());
        let Some(fd) = source.fd.as_ref().filter(|_| room > 0) else {
            return;
        };
        match read(fd, &mut buffer[..room]) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            // A terminal ends with an error.
            Ok(0) | Err(_) => {
                source.fd = None;
                self.push(Frame::End(stream));
            }
            Ok(len) => {
                source.credit -= len;
                self.push(Frame::Data(stream, ByteBuf::from(&buffer[..len])));
            }
        }
    }

    fn drain(&mut self, stream: Stream) {
        let sink = &mut self.sinks[stream as usize];
        let Some(fd) = &sink.fd else { return };
        match write_some(fd, &mut sink.queue) {
            Ok(_) if sink.has_ended && sink.queue.is_empty() => *sink = Sink::default(),
            Ok(0) => {}
            Ok(written) => self.push(Frame::Credit(stream, written as u32)),
            Err(_) => {
                *sink = Sink::default();
                self.push(Frame::Refuse(stream));
            }
        }
    }
}

/// Writes from the front of `queue` until `fd` is full, and says how much that was.
fn write_some(fd: &OwnedFd, queue: &mut VecDeque<u8>) -> Result<usize, Errno> {
    let before = queue.len();
    while !queue.is_empty() {
        match write(fd, queue.as_slices().0) {
            Ok(len) => drop(queue.drain(..len)),
            Err(Errno::AGAIN | Errno::INTR) => break,
            Err(errno) => return Err(errno),
        }
    }
    Ok(before - queue.len())
}
