//! Output that waits for another PE to finish its line.
//!
//! Making the writer wait instead could deadlock the job, since the PE with the unfinished line may
//! be waiting for it in a barrier.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const MEMORY_LIMIT: usize = 32 << 10;

/// A queue of bytes. Its head is in memory, and the rest in a file that has no name.
#[derive(Default)]
pub struct Backlog {
    head: Vec<u8>,
    file: Option<File>,
    file_len: u64,
}

impl Backlog {
    /// Appends all of `bytes`, or none.
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None if self.head.len() + bytes.len() <= MEMORY_LIMIT => {
                self.head.extend_from_slice(bytes);
                return Ok(());
            }
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all_at(bytes, self.file_len)?;
        self.file_len += bytes.len() as u64;
        Ok(())
    }

    /// Hands the bytes to `consume`, in pieces.
    pub fn replay(self, mut consume: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        consume(&self.head)?;
        let Some(file) = self.file else {
            return Ok(());
        };
        let mut piece = self.head;
        for offset in (0..self.file_len).step_by(MEMORY_LIMIT) {
            piece.resize(
                (self.file_len - offset).min(MEMORY_LIMIT as u64) as usize,
                0,
            );
            file.read_exact_at(&mut piece, offset)?;
            consume(&piece)?;
        }
        Ok(())
    }
}
