//! How records cross from a node to the head: each as its PE, its length and its bytes.

use crate::error::{Context, Error};
use crate::poller::Poller;
use farside_sys::job::Node;
use farside_sys::records::Reader;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use std::io::{self, BufWriter, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// The longest that a record lies in its ring, if the sink keeps up.
pub const NAP: Duration = Duration::from_millis(4);
/// What a pipe holds.
const CHUNK: usize = 64 << 10;

/// A supervisor's thread that empties its node's rings into a pipe. Dropping it, once the PEs are
/// gone, waits until the last record is in the pipe.
pub struct Shipper {
    is_ending: Arc<AtomicBool>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Shipper {
    /// Call it before any PE starts.
    pub fn start(node: &Node, pipe: OwnedFd) -> Result<Self, Error> {
        let reader = Reader::open(node).cannot("collect the tool's records")?;
        let is_ending = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&is_ending);
        let thread = thread::Builder::new().name("records".into());
        let thread = thread.spawn(move || ship(reader, pipe.into(), &flag));
        let thread = Some(thread.cannot("collect the tool's records")?);
        Ok(Self { is_ending, thread })
    }
}

impl Drop for Shipper {
    fn drop(&mut self) {
        self.is_ending.store(true, Release);
        // It fails only if the agent or the sink has gone.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn ship(mut reader: Reader, pipe: PipeWriter, is_ending: &AtomicBool) -> io::Result<()> {
    let mut pipe = BufWriter::with_capacity(CHUNK, pipe);
    loop {
        let is_last = is_ending.load(Acquire);
        let mut outcome = Ok(());
        reader.drain(|pe, record| {
            if outcome.is_ok() {
                let header = [pe, record.len() as u32].map(u32::to_le_bytes);
                let parts = [header.as_flattened(), record];
                outcome = parts.iter().try_for_each(|part| pipe.write_all(part));
            }
        });
        outcome?;
        pipe.flush()?;
        if is_last {
            return Ok(());
        }
        reader.nap(NAP);
    }
}

/// The head's ends of all nodes' streams.
pub struct Inlets {
    poller: Poller,
    /// Each with the start of its next record, until it ends.
    pipes: Vec<Option<(OwnedFd, Vec<u8>)>>,
}

impl Inlets {
    pub fn new() -> io::Result<Self> {
        let (poller, pipes) = (Poller::new()?, Vec::new());
        Ok(Self { poller, pipes })
    }

    /// Reading `pipe` must not block.
    pub fn add(&mut self, pipe: OwnedFd) -> io::Result<()> {
        self.poller.add(&pipe, self.pipes.len())?;
        self.pipes.push(Some((pipe, Vec::new())));
        Ok(())
    }

    /// Reads once from each pipe that is ready within `patience`, and says whether any was.
    pub fn drain(
        &mut self,
        patience: Option<Duration>,
        mut take: impl FnMut(u32, &[u8]),
    ) -> io::Result<bool> {
        let deadline = Instant::now() + patience.unwrap_or_default();
        let ready = self.poller.wait(Some(deadline))?;
        for key in ready.iter().map(|ready| ready.key) {
            let Some((pipe, bytes)) = &mut self.pipes[key] else {
                continue;
            };
            bytes.reserve(CHUNK);
            match rustix::io::read(&*pipe, spare_capacity(bytes)) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                Ok(0) | Err(_) => {
                    self.poller.remove(pipe);
                    self.pipes[key] = None;
                }
                Ok(_) => {
                    let mut rest = bytes.as_slice();
                    while let Some((pe, record, after)) = split_record(rest) {
                        take(pe, record);
                        rest = after;
                    }
                    bytes.drain(..bytes.len() - rest.len());
                }
            }
        }
        Ok(!ready.is_empty())
    }

    pub fn drain_all(&mut self, mut take: impl FnMut(u32, &[u8])) -> io::Result<()> {
        while self.drain(None, &mut take)? {}
        Ok(())
    }
}

/// The first record's PE, the record, and what follows.
fn split_record(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (pe, rest) = bytes.split_first_chunk()?;
    let (len, rest) = rest.split_first_chunk()?;
    let (record, after) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    Some((u32::from_le_bytes(*pe), record, after))
}

#[cfg(test)]
mod tests {
    use super::super::{Hub, Sink, Tool};
    use super::*;
    use farside_sys::records::Writer;

    const RECORDS: usize = 5000;

    fn record(pe: u32, index: usize) -> Vec<u8> {
        let len = if index == 99 { 1 << 20 } else { index % 900 };
        vec![pe as u8 ^ index as u8; len]
    }

    struct Counter([usize; 2]);

    impl Sink for Counter {
        fn record(&mut self, pe: u32, bytes: &[u8]) {
            assert!(bytes == record(pe, self.0[pe as usize]));
            self.0[pe as usize] += 1;
        }

        fn finish(self: Box<Self>, status: u8) -> u8 {
            assert_eq!(self.0, [RECORDS; 2]);
            status + 40
        }
    }

    fn tool() -> Option<Tool> {
        let (sink, console) = (Box::new(Counter([0; 2])), Default::default());
        Some(Tool { sink, console })
    }

    fn write(node: &Node, seat: u32, pe: u32) {
        let mut writer = Writer::open(node, seat).unwrap();
        (0..RECORDS).for_each(|index| writer.write(&record(pe, index)));
    }

    #[test]
    fn a_sink_gets_every_record_of_one_machine() {
        let node = Node::create(&[0, 1]).unwrap();
        let mut hub = Hub::for_node(tool(), &node).unwrap();
        (0..2).for_each(|pe| write(&node, pe, pe));
        assert_eq!(hub.finish(2), 42);
    }

    #[test]
    fn a_sink_gets_every_record_of_every_node() {
        let mut hub = Hub::for_cluster(tool()).unwrap();
        thread::scope(|scope| {
            for pe in 0..2 {
                let pipe = hub.inlet().unwrap().unwrap();
                scope.spawn(move || {
                    let node = Node::create(&[pe]).unwrap();
                    let _shipper = Shipper::start(&node, pipe).unwrap();
                    write(&node, 0, pe);
                });
            }
        });
        assert_eq!(hub.finish(2), 42);
    }
}
