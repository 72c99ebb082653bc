//! Merges streams of bytes into one, without mixing their lines.
//!
//! A line is normally kept until its end arrives. One that is too long to keep, or that may be a
//! prompt, is written unfinished. Its source then *holds* the sink, and the others' output waits.

use super::backlog::Backlog;
use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::mem;
use std::time::{Duration, Instant};

/// The longest unfinished line that is kept.
pub const LINE_LIMIT: usize = 64 << 10;
/// How long a line stays unfinished before it counts as a prompt.
const PROMPT_DELAY: Duration = Duration::from_millis(30);
/// How long a prompt on a terminal may keep the others waiting.
const PROMPT_HOLD: Duration = Duration::from_millis(200);
/// The C library empties a full buffer in multiples of this, wherever the line stands.
const STDIO_BLOCK: usize = 4096;

#[derive(Default)]
struct Source {
    tag: Box<str>,
    may_prompt: bool,
    /// The unfinished line, of which `shown` bytes have been written.
    line: Vec<u8>,
    shown: usize,
    /// The start of the line has been written and forgotten.
    overflowed: bool,
    show_at: Option<Instant>,
    /// Present while the source waits for the sink.
    backlog: Option<Backlog>,
    closed: bool,
}

pub struct Merger<W: Write> {
    sink: BufWriter<W>,
    is_terminal: bool,
    sources: Vec<Source>,
    /// The closed sources, whose places new ones take once all their output is written.
    closed: Vec<usize>,
    /// The source in whose line the sink stands.
    unfinished: Option<usize>,
    /// The sources with a backlog, and since when.
    waiting: VecDeque<(usize, Instant)>,
}

impl<W: Write> Merger<W> {
    pub fn new(sink: W, is_terminal: bool) -> Self {
        Self {
            sink: BufWriter::with_capacity(LINE_LIMIT, sink),
            is_terminal,
            sources: Vec::new(),
            closed: Vec::new(),
            unfinished: None,
            waiting: VecDeque::new(),
        }
    }

    /// On a terminal, every source may prompt.
    pub fn add_source(&mut self, tag: &str, may_prompt: bool) -> usize {
        let source = Source {
            tag: tag.into(),
            may_prompt: may_prompt || self.is_terminal,
            ..Source::default()
        };
        let is_done =
            |&id: &usize| self.sources[id].backlog.is_none() && self.unfinished != Some(id);
        let Some(place) = self.closed.iter().position(is_done) else {
            self.sources.push(source);
            return self.sources.len() - 1;
        };
        let id = self.closed.swap_remove(place);
        self.sources[id] = source;
        id
    }

    pub fn feed(&mut self, id: usize, bytes: &[u8], now: Instant) -> io::Result<()> {
        if self.must_wait(id) {
            if self.enqueue(id, now).push(bytes).is_ok() {
                return Ok(());
            }
            // With no room to wait in, a broken line is better than lost output.
            self.break_line()?;
            self.waiting.retain(|&(waiter, _)| waiter != id);
            self.catch_up(id, now)?;
        }
        self.advance(id, bytes, now)?;
        self.serve_waiting(now)
    }

    /// Ends a source. Its last line gets a newline only if other output follows.
    pub fn close(&mut self, id: usize, now: Instant) -> io::Result<()> {
        self.sources[id].closed = true;
        self.closed.push(id);
        if self.must_wait(id) {
            if !self.sources[id].line.is_empty() {
                self.enqueue(id, now);
            }
            return Ok(());
        }
        self.show(id)?;
        self.serve_waiting(now)
    }

    /// When [`flush`](Self::flush) next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        match self.holder() {
            Some(holder) => self.sources[holder]
                .show_at
                .into_iter()
                .chain(self.eviction())
                .min(),
            None => self
                .sources
                .iter()
                .filter_map(|source| source.show_at)
                .min(),
        }
    }

    /// Writes whatever is due.
    pub fn flush(&mut self, now: Instant) -> io::Result<()> {
        if self.eviction().is_some_and(|at| at <= now) {
            self.break_line()?;
            self.serve_waiting(now)?;
        }
        for id in 0..self.sources.len() {
            if self.sources[id].show_at.is_some_and(|at| at <= now) && !self.must_wait(id) {
                self.show(id)?;
            }
        }
        self.sink.flush()
    }

    fn holder(&self) -> Option<usize> {
        self.unfinished.filter(|&id| !self.sources[id].closed)
    }

    fn must_wait(&self, id: usize) -> bool {
        self.holder().is_some_and(|holder| holder != id)
    }

    /// When the holder has to make way. Only a terminal's prompt does, as it can be shown again.
    fn eviction(&self) -> Option<Instant> {
        let (_, since) = self.waiting.front()?;
        let can_repeat = self.is_terminal && !self.sources[self.holder()?].overflowed;
        can_repeat.then(|| *since + PROMPT_HOLD)
    }

    fn enqueue(&mut self, id: usize, now: Instant) -> &mut Backlog {
        self.sources[id].backlog.get_or_insert_with(|| {
            self.waiting.push_back((id, now));
            Backlog::default()
        })
    }

    fn serve_waiting(&mut self, now: Instant) -> io::Result<()> {
        while self.holder().is_none()
            && let Some((id, _)) = self.waiting.pop_front()
        {
            self.catch_up(id, now)?;
        }
        Ok(())
    }

    fn catch_up(&mut self, id: usize, now: Instant) -> io::Result<()> {
        if let Some(backlog) = self.sources[id].backlog.take() {
            backlog.replay(|bytes| self.advance(id, bytes, now))?;
        }
        if self.sources[id].closed {
            self.show(id)?;
        }
        Ok(())
    }

    /// Takes bytes from a source that need not wait.
    fn advance(&mut self, id: usize, bytes: &[u8], now: Instant) -> io::Result<()> {
        let end = bytes.iter().rposition(|&byte| byte == b'\n');
        let (lines, rest) = bytes.split_at(end.map_or(0, |end| end + 1));
        if !lines.is_empty() {
            self.show_and_forget(id, lines)?;
            self.sources[id].overflowed = false;
        }
        let source = &mut self.sources[id];
        if source.line.len() + rest.len() > LINE_LIMIT {
            source.overflowed = true;
            return self.show_and_forget(id, rest);
        }
        source.line.extend_from_slice(rest);
        if source.may_prompt && !rest.is_empty() && !bytes.len().is_multiple_of(STDIO_BLOCK) {
            source.show_at.get_or_insert(now + PROMPT_DELAY);
        }
        Ok(())
    }

    fn show_and_forget(&mut self, id: usize, more: &[u8]) -> io::Result<()> {
        self.show(id)?;
        self.sources[id].line.clear();
        self.sources[id].shown = 0;
        self.write(id, more)
    }

    /// Writes the rest of a source's unfinished line.
    fn show(&mut self, id: usize) -> io::Result<()> {
        let mut line = mem::take(&mut self.sources[id].line);
        self.write(id, &line[self.sources[id].shown..])?;
        // A progress bar redraws its line for ever, and only the last drawing matters.
        if self.is_terminal
            && let Some(start) = line.iter().rposition(|&byte| byte == b'\r')
        {
            line.drain(..start);
        }
        let source = &mut self.sources[id];
        (source.shown, source.show_at) = (line.len(), None);
        source.line = line;
        Ok(())
    }

    /// Ends the sink's unfinished line. A terminal shows it again when it continues.
    fn break_line(&mut self) -> io::Result<()> {
        let Some(id) = self.unfinished.take() else {
            return Ok(());
        };
        if self.is_terminal {
            self.sources[id].shown = 0;
        }
        self.sink.write_all(b"\n")
    }

    fn write(&mut self, id: usize, bytes: &[u8]) -> io::Result<()> {
        let Some(&last) = bytes.last() else {
            return Ok(());
        };
        if self.unfinished != Some(id) {
            self.break_line()?;
        }
        let tag = self.sources[id].tag.as_bytes();
        if tag.is_empty() {
            self.sink.write_all(bytes)?;
        } else {
            for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
                if index > 0 || self.unfinished.is_none() {
                    self.sink.write_all(tag)?;
                }
                self.sink.write_all(line)?;
            }
        }
        self.unfinished = (last != b'\n').then_some(id);
        Ok(())
    }
}

#[cfg(test)]
mod tests;
