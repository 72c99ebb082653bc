//! The head of a message that fits one frame. It is whole words, so that the sender need not encode
//! it, and a receive that knows what it waits for need only compare it.

use farside_proto::tags::{TAG_WORDS, Tag};

/// The first byte. That of any other frame is 0 or 1.
const MARK: u8 = 2;
const LIFE_BITS: u32 = 24;

/// A word with the mark, the number of words and both lives, and then the tag.
pub(super) struct ShortHead([u64; 1 + TAG_WORDS]);

impl ShortHead {
    /// `lives` are the sender's and the receiver's, and may be too large for it.
    #[inline(always)]
    pub fn new(lives: [u32; 2], tag: &Tag) -> Option<Self> {
        let ([from, to], mut words) = (lives.map(u64::from), [0; 1 + TAG_WORDS]);
        let (body, used) = tag.to_words();
        words[0] = u64::from(MARK) | (1 + used as u64) << 8 | (from | to << LIFE_BITS) << 16;
        words[1..].copy_from_slice(&body);
        ((from | to) >> LIFE_BITS == 0).then_some(Self(words))
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0[..usize::from((self.0[0] >> 8) as u8)])
    }

    /// The lives, the tag and the payload, if the frame has such a head.
    #[inline]
    pub fn parse(frame: &[u8]) -> Option<([u32; 2], Tag, &[u8])> {
        let &[MARK, count, ..] = frame else {
            return None;
        };
        let (head, payload) = frame.split_at_checked(usize::from(count) * size_of::<u64>())?;
        let mut words = [0u64; 1 + TAG_WORDS];
        let room: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        room.get_mut(..head.len())?.copy_from_slice(head);
        let [first, body @ ..] = words;
        let life = |place| (first >> (16 + place * LIFE_BITS)) as u32 & ((1 << LIFE_BITS) - 1);
        Some(([life(0), life(1)], Tag::from_words(body), payload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_gives_back_its_lives_and_its_tag() {
        let named = (0..=40).map(|len| Tag::new(&vec![0xff; len], [-1, len as i64, 0]));
        for tag in named.chain([Tag::of_collective(7, Some(u64::MAX))]) {
            let lives = [(1 << LIFE_BITS) - 1, 3];
            let head = ShortHead::new(lives, &tag).unwrap();
            let frame = [head.bytes(), b"data"].concat();
            assert_eq!(ShortHead::parse(&frame), Some((lives, tag, &b"data"[..])));
            assert!((0..head.bytes().len()).all(|len| ShortHead::parse(&frame[..len]).is_none()));
            assert!(ShortHead::new([0, 1 << LIFE_BITS], &tag).is_none());
        }
        assert!(ShortHead::parse(&[MARK, 10].repeat(50)).is_none());
    }
}
