//! The logical name of a piece of data.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;
use std::fmt;

pub const NAME_BYTES: usize = 40;
pub const TAG_WORDS: usize = 3 + NAME_BYTES / 8;

/// Starts the names of the library's own tags. No name of a program's has anything after a null.
const COLLECTIVE: [u8; 2] = [0, 1];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag {
    index: [i64; 3],
    name: [u8; NAME_BYTES],
}

impl Tag {
    /// The name ends at its first null, or at its 40th byte.
    #[inline]
    pub fn new(name: &[u8], index: [i64; 3]) -> Self {
        let mut tag = Self {
            index,
            name: [0; NAME_BYTES],
        };
        let bytes = name.iter().take_while(|&&byte| byte != 0);
        tag.name
            .iter_mut()
            .zip(bytes)
            .for_each(|(to, it)| *to = *it);
        tag
    }

    /// The same as `new`, a word at a time.
    #[inline(always)]
    pub fn of_field(field: &[u8; NAME_BYTES], index: [i64; 3]) -> Self {
        const ONES: u64 = u64::MAX / 0xff;
        let mut name = [0; NAME_BYTES];
        for (to, &from) in name.as_chunks_mut().0.iter_mut().zip(field.as_chunks().0) {
            let word = u64::from_le_bytes(from);
            // Its lowest bit is the top one of the first null.
            let nulls = word.wrapping_sub(ONES) & !word & (ONES << 7);
            *to = (word & nulls.wrapping_sub(1) & !nulls).to_le_bytes();
            if nulls != 0 {
                break;
            }
        }
        Self { index, name }
    }

    /// Also gives how many to keep: the rest are zero.
    #[inline(always)]
    pub fn to_words(&self) -> ([u64; TAG_WORDS], usize) {
        let mut words = [0; TAG_WORDS];
        words[..3].copy_from_slice(&self.index.map(|index| index as u64));
        (words[3..].iter_mut().zip(self.words())).for_each(|(to, word)| *to = word);
        (
            words,
            3 + self.words().take_while(|&word| word != 0).count(),
        )
    }

    #[inline]
    pub fn from_words([i, j, k, words @ ..]: [u64; TAG_WORDS]) -> Self {
        let mut tag = Self::new(&[], [i, j, k].map(|index| index as i64));
        (tag.name).copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        tag
    }

    /// For the message of a collective that has this number among those between its two PEs, or
    /// among the non-blocking ones of a `team`.
    pub fn of_collective(number: u64, team: Option<u64>) -> Self {
        let index = [number, team.is_some().into(), team.unwrap_or(0)];
        let mut tag = Self::new(&[], index.map(|index| index as i64));
        tag.name[..COLLECTIVE.len()].copy_from_slice(&COLLECTIVE);
        tag
    }

    pub fn is_of_collective(&self) -> bool {
        self.name.starts_with(&COLLECTIVE)
    }

    #[inline]
    fn words(&self) -> impl Iterator<Item = u64> {
        let (words, _) = self.name.as_chunks();
        words.iter().map(|&word| u64::from_le_bytes(word))
    }

    #[inline]
    fn name(&self) -> &[u8] {
        let ends = (1..).zip(self.words()).filter(|&(_, word)| word != 0);
        let end = ends.map(|(count, word)| count * 8 - word.leading_zeros() as usize / 8);
        &self.name[..end.last().unwrap_or(0)]
    }

    /// Mixes the tag into `seed`, alike on every PE.
    #[inline]
    pub fn digest(&self, seed: u64) -> u64 {
        let words = self.words().chain(self.index.map(|index| index as u64));
        words.fold(seed, |sum, word| {
            let product = (sum ^ word)
                .wrapping_add(1)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15);
            product ^ product >> 32
        })
    }
}

impl Serialize for Tag {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.index, Bytes::new(self.name())).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Tag {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (index, name): ([i64; 3], &[u8]) = Deserialize::deserialize(deserializer)?;
        let mut tag = Self::new(&[], index);
        let room = tag.name.get_mut(..name.len());
        room.ok_or_else(|| serde::de::Error::custom("a tag's name is too long"))?
            .copy_from_slice(name);
        Ok(tag)
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([i, j, k], name) = (self.index, String::from_utf8_lossy(self.name()));
        match self.is_of_collective() {
            true => write!(f, "of collective {i}"),
            false => write!(f, "{}({i}, {j}, {k})", name.escape_debug()),
        }
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_the_null_in_a_field_does_not_count() {
        for end in 0..=NAME_BYTES {
            for [inside, after] in [[1, 1], [0x80, 0xff], [0xff, 0x80], [b'a', 0], [0x7f, 1]] {
                let field = std::array::from_fn(|at| match at.cmp(&end) {
                    std::cmp::Ordering::Less => inside,
                    std::cmp::Ordering::Equal => 0,
                    std::cmp::Ordering::Greater => after,
                });
                let index = [1, -2, 3];
                assert!(Tag::of_field(&field, index) == Tag::new(&field[..end], index));
            }
        }
    }
}
