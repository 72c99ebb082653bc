//! The file to which a PE appends its piece of each row. It is also all that a replacement needs to
//! know what is done.

use crate::row::Summary;
use farside::{Pod, Zeroable, bytemuck};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Distances, and then predecessors.
pub const TABLES: usize = 2;

/// What precedes a piece's texts.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "farside::bytemuck")]
#[repr(C)]
pub struct Head {
    pub source: u64,
    pub lens: [u64; TABLES],
    pub summary: Summary,
}

pub const HEAD: usize = size_of::<Head>();

#[derive(Clone, Copy)]
pub struct Piece {
    pub head: Head,
    start: u64,
}

pub struct Spool {
    file: File,
    end: u64,
    pub pieces: Vec<Piece>,
}

impl Spool {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::index(File::open(path)?)
    }

    /// Opens a PE's own file, and cuts off a piece that a crash left unfinished.
    pub fn resume(path: &Path) -> io::Result<Self> {
        let spool = Self::index(
            File::options()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?,
        )?;
        spool.file.set_len(spool.end)?;
        Ok(spool)
    }

    fn index(file: File) -> io::Result<Self> {
        let (size, mut end, mut pieces) = (file.metadata()?.len(), 0, Vec::new());
        while end + HEAD as u64 <= size {
            let (mut head, start) = (Head::zeroed(), end + HEAD as u64);
            file.read_exact_at(bytemuck::bytes_of_mut(&mut head), end)?;
            match head.lens.into_iter().fold(start, u64::saturating_add) {
                next if next <= size => end = next,
                _ => break,
            }
            pieces.push(Piece { head, start });
        }
        Ok(Self { file, end, pieces })
    }

    /// `record` is room for the head, followed by the texts.
    pub fn append(&mut self, head: Head, record: &mut [u8]) -> io::Result<()> {
        record[..HEAD].copy_from_slice(bytemuck::bytes_of(&head));
        self.file.write_all(record)?;
        let start = self.end + HEAD as u64;
        self.pieces.push(Piece { head, start });
        self.end += record.len() as u64;
        Ok(())
    }

    /// Adds one of a piece's texts to `text`.
    pub fn read(&self, piece: &Piece, table: usize, text: &mut Vec<u8>) -> io::Result<()> {
        let (lens, len) = (piece.head.lens, text.len());
        text.resize(len + lens[table] as usize, 0);
        let offset = piece.start + lens[..table].iter().sum::<u64>();
        self.file.read_exact_at(&mut text[len..], offset)
    }
}
