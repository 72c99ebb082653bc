//! What kind of memory an address is in, for error messages.

use rustix::mm::{MsyncFlags, msync};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Null,
    Stack,
    /// Anonymous memory, which is mostly `malloc`'s.
    Private,
    /// A shared library, or a file that the program mapped.
    File(String),
    Unmapped,
}

impl Owner {
    pub fn of(address: usize) -> Self {
        if address < crate::mapping::page_size() {
            return Self::Null;
        }
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        let here = &raw const maps as usize;
        maps.lines()
            .find_map(|line| Self::from_line(line, address, here))
            .unwrap_or(Self::Unmapped)
    }

    /// `here` is on this thread's stack, which the kernel labels only for the main thread.
    fn from_line(line: &str, address: usize, here: usize) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range
            .contains(&address)
            .then(|| match fields.nth(4).unwrap_or("").trim() {
                name if name == "[stack]" || range.contains(&here) => Self::Stack,
                name if name.starts_with('/') => Self::File(name.to_owned()),
                _ => Self::Private,
            })
    }
}

/// Whether every page of `range` is mapped. This is far quicker than [`Owner::of`].
pub fn is_mapped(range: std::ops::Range<usize>) -> bool {
    let start = range.start - range.start % crate::mapping::page_size();
    // SAFETY: an asynchronous `msync` only looks the mappings up.
    let synced = unsafe { msync(start as _, range.end - start, MsyncFlags::ASYNC) };
    synced != Err(rustix::io::Errno::NOMEM)
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => write!(f, "a null pointer, or close to one"),
            Self::Stack => write!(f, "on the stack"),
            Self::Private => write!(f, "in private memory, such as malloc's"),
            Self::File(name) => write!(f, "in {name}, not in the executable"),
            Self::Unmapped => write!(f, "not mapped at all"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_the_usual_mistakes_apart() {
        let (local, boxed) = (0u64, Box::new(0u64));
        assert_eq!(Owner::of(&raw const local as usize), Owner::Stack);
        assert_eq!(Owner::of(&raw const *boxed as usize), Owner::Private);
        assert_eq!(Owner::of(8), Owner::Null);
        assert_eq!(Owner::of(usize::MAX), Owner::Unmapped);
    }
}
