//! The part of a node's file that keeps local checkpoints. A writer that dies at any instruction
//! leaves the last one whole, for its replacement.

use crate::job::Node;
use crate::mapping::page_size;
use crate::{pages, streams};
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

const VAULTS: u64 = streams::END;
const VAULT_SPAN: u64 = 1 << 38;

impl Node {
    /// The vault's first word: the length of its contents, and in the low bit their half.
    fn vault(&self, pe: u32) -> io::Result<(u64, u64)> {
        let (start, mut word) = (VAULTS + u64::from(pe) * VAULT_SPAN, [0; size_of::<u64>()]);
        rustix::io::pread(self.memory(), &mut word, start)?;
        Ok((start, u64::from_ne_bytes(word)))
    }

    /// Replaces this node's copy of the local checkpoint of `pe` by `parts`, wholly or not at all.
    pub fn deposit(&self, pe: u32, parts: &[&[u8]]) -> io::Result<()> {
        let (start, old) = self.vault(pe)?;
        let len: u64 = parts.iter().map(|part| part.len() as u64).sum();
        if len > VAULT_SPAN / 4 {
            return Err(io::Error::other("it is larger than 64 GiB"));
        }
        let word = len << 1 | !old & 1;
        let mut at = half(start, word);
        for mut part in parts.iter().copied() {
            while !part.is_empty() {
                let written = rustix::io::pwrite(self.memory(), part, at)?;
                (part, at) = (&part[written..], at + written as u64);
            }
        }
        fence(SeqCst);
        rustix::io::pwrite(self.memory(), &word.to_ne_bytes(), start)?;
        let end = half(start, word) + VAULT_SPAN / 4;
        pages::discard(self.memory(), at.next_multiple_of(page_size() as u64)..end)
    }

    /// This node's copy of the local checkpoint of `pe`, which is empty if there is none.
    pub fn deposited(&self, pe: u32) -> io::Result<Vec<u8>> {
        let (start, word) = self.vault(pe)?;
        let (mut bytes, mut done) = (vec![0; (word >> 1) as usize], 0);
        while done < bytes.len() {
            let at = half(start, word) + done as u64;
            done += rustix::io::pread(self.memory(), &mut bytes[done..], at)?;
        }
        Ok(bytes)
    }
}

fn half(vault: u64, word: u64) -> u64 {
    vault + (1 + (word & 1)) * (VAULT_SPAN / 4)
}
