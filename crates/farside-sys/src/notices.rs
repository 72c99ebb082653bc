//! How [requests and notices](farside_proto::repair) pass between a node's PEs and its supervisor.

use crate::job::{Node, layout};
use crate::{futex, pages};
use farside_proto::repair::{Notice, Request};
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

impl Node {
    /// For a PE: replaces its last request, and tells the supervisor.
    pub fn post_request(&self, seat: u32, request: &Request) -> io::Result<()> {
        let bytes = postcard::to_stdvec(request).map_err(io::Error::other)?;
        let len = self.write(layout::request(seat), &bytes)?;
        self.seats()[seat as usize].request.store(len, Release);
        self.send_mail()
    }

    /// For the supervisor: the PE's new request, if it has one. It posts no other before the answer.
    pub fn take_request(&self, seat: u32) -> io::Result<Option<Request>> {
        let len = self.seats()[seat as usize].request.swap(0, Acquire);
        if len == 0 {
            return Ok(None);
        }
        let bytes = self.read(layout::request(seat).start, len)?;
        postcard::from_bytes(&bytes)
            .map(Some)
            .map_err(io::Error::other)
    }

    /// For the supervisor: appends to the notices, and wakes those who wait for one.
    pub fn post_notice(&self, notice: &Notice) -> io::Result<()> {
        let mut bytes = postcard::to_extend(notice, vec![0; 4]).map_err(io::Error::other)?;
        let len = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&len.to_ne_bytes());
        let (header, at) = (self.header(), self.notices_end());
        let len = self.write(layout::NOTICES + at..layout::SEATS, &bytes)?;
        header.notices_end.store(at + u64::from(len), Release);
        self.rouse_listeners();
        Ok(())
    }

    /// The position after the last notice.
    #[inline]
    pub fn notices_end(&self) -> u64 {
        self.header().notices_end.load(Acquire)
    }

    /// The next notice for the PE in `seat`, if there is one yet. One thread at a time reads them.
    pub fn next_notice(&self, seat: u32) -> io::Result<Option<Notice>> {
        let next = &self.seats()[seat as usize].next_notice;
        let position = next.load(Acquire);
        if position >= self.notices_end() {
            return Ok(None);
        }
        let at = layout::NOTICES + position;
        let len = self.read(at, 4)?.try_into().map_or(0, u32::from_ne_bytes);
        let notice = postcard::from_bytes(&self.read(at + 4, len)?).map_err(io::Error::other)?;
        next.store(position + 4 + u64::from(len), Release);
        Ok(Some(notice))
    }

    /// For the supervisor: frees the notices that every living PE has read.
    pub fn discard_read_notices(&self) -> io::Result<()> {
        let seats = self.seats().iter();
        let readers =
            seats.filter(|seat| !seat.crashed.load(Relaxed) && seat.exit_status().is_none());
        let positions = readers.map(|seat| seat.next_notice.load(Acquire));
        let read = positions.fold(self.notices_end(), u64::min);
        pages::discard(self.memory(), layout::NOTICES..layout::NOTICES + read)
    }

    /// Read this before looking for notices, and pass it to [`listen`](Self::listen).
    pub fn rousings(&self) -> u32 {
        self.header().rousings.load(Acquire)
    }

    /// Sleeps until the next notice, for at most `limit`. It may return early.
    pub fn listen(&self, rousings: u32, limit: Duration) {
        futex::sleep(&self.header().rousings, rousings, limit);
    }

    pub fn rouse_listeners(&self) {
        self.header().rousings.fetch_add(1, Release);
        futex::wake_all(&self.header().rousings);
    }

    /// 1 plus the deaths of the PE in `seat`.
    pub fn incarnation(&self, seat: u32) -> u32 {
        1 + self.seats()[seat as usize].deaths.load(Relaxed)
    }
}
