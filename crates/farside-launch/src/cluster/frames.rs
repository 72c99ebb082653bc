//! The bytes on a link: a greeting from the agent, and then frames.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::mem;

/// The number after the package's version changes with the frames and the messages.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (link 3)");

/// Starts the greeting, in every version.
const MARK: &[u8] = b"\x01farside-agent ";
const MAX_GREETING: usize = 128;
/// A frame's length, and its complement.
const HEADER: usize = 8;

/// A line of text, so that an agent of any version can be told from what a login script prints.
pub fn greeting() -> Vec<u8> {
    [MARK, VERSION.as_bytes(), b"\n"].concat()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut frame =
        postcard::to_extend(value, vec![0; HEADER]).expect("every message has an encoding");
    let len = u32::try_from(frame.len() - HEADER).expect("no message nears 4 GiB");
    frame[..HEADER].copy_from_slice([len, !len].map(u32::to_le_bytes).as_flattened());
    frame
}

/// The bytes are not frames.
#[derive(Debug, PartialEq, Eq)]
pub struct Garbled;

/// Holds what has arrived until it is whole.
#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    used: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..mem::take(&mut self.used));
        self.bytes.extend_from_slice(bytes);
    }

    /// Skips everything before the greeting, and gives the version in it.
    pub fn greeting(&mut self) -> Option<String> {
        let rest = &self.bytes[self.used..];
        let found = (0..rest.len()).find_map(|at| {
            let after = rest[at..].strip_prefix(MARK)?;
            let end = after.iter().take(MAX_GREETING).position(|&b| b == b'\n')?;
            Some((&after[..end], at + MARK.len() + end + 1))
        });
        let Some((version, end)) = found else {
            self.used += rest.len().saturating_sub(MARK.len() + MAX_GREETING);
            return None;
        };
        self.used += end;
        Some(String::from_utf8_lossy(version).trim_end().into())
    }

    pub fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Garbled> {
        let Some((header, rest)) = self.bytes[self.used..].split_first_chunk::<HEADER>() else {
            return Ok(None);
        };
        let header = u64::from_le_bytes(*header);
        let len = header as u32;
        if (header >> 32) as u32 != !len {
            return Err(Garbled);
        }
        let Some(body) = rest.get(..len as usize) else {
            return Ok(None);
        };
        self.used += HEADER + body.len();
        postcard::from_bytes(body).map(Some).map_err(|_| Garbled)
    }
}

#[cfg(test)]
mod tests;
