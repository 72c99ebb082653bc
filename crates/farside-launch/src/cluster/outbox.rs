//! The frames that wait for room on a link.

use rustix::io::{Errno, write};
use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::rc::Rc;

/// Frames are shared, because every node gets the program and every PE's card.
#[derive(Default)]
pub struct Outbox {
    frames: VecDeque<Rc<[u8]>>,
    /// So much of the first frame has been written.
    written: usize,
}

impl Outbox {
    pub fn push(&mut self, frame: Rc<[u8]>) {
        self.frames.push_back(frame);
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Writes until `fd` is full.
    pub fn write_to(&mut self, fd: &OwnedFd) {
        while let Some(frame) = self.frames.front() {
            match write(fd, &frame[self.written..]) {
                Ok(len) if self.written + len < frame.len() => self.written += len,
                Err(Errno::AGAIN | Errno::INTR) => return,
                // A failure shows when the other end's last words have been read.
                Ok(_) | Err(_) => {
                    self.frames.pop_front();
                    self.written = 0;
                }
            }
        }
    }
}
