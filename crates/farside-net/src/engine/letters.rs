//! The messages that have arrived and not been taken.

use farside_proto::wire::Key;
use std::collections::BTreeMap;

pub(crate) enum Letter {
    Whole(Vec<u8>),
    Offered {
        len: usize,
        token: u32,
        key: Option<Key>,
    },
}

impl Letter {
    pub fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Offered { len, .. } => *len,
        }
    }
}

/// What a receiver asks for a message by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub channel: u64,
    pub source: usize,
    pub tag: u64,
}

#[derive(Default)]
pub(crate) struct Letters {
    /// Most are taken before the next one comes, and never enter the tree.
    newest: Option<(Label, Letter)>,
    /// By label and order of arrival.
    older: BTreeMap<(Label, u64), Letter>,
    filed: u64,
}

impl Letters {
    #[inline(always)]
    pub fn add(&mut self, label: Label, letter: Letter) {
        self.file_newest();
        self.newest = Some((label, letter));
    }

    #[inline(always)]
    fn file_newest(&mut self) {
        if let Some((label, letter)) = self.newest.take() {
            self.filed += 1;
            self.older.insert((label, self.filed), letter);
        }
    }

    /// Takes the first with this label. One that is longer than `room` stays, and gives its length.
    #[inline(always)]
    pub fn take(&mut self, label: Label, room: usize) -> Option<Result<Letter, usize>> {
        if !self.older.is_empty()
            && let Some(outcome) = self.take_older(label, room)
        {
            return Some(outcome);
        }
        match &self.newest {
            Some((its, _)) if *its != label => None,
            Some((_, letter)) if letter.len() > room => Some(Err(letter.len())),
            _ => self.newest.take().map(|(_, letter)| Ok(letter)),
        }
    }

    #[inline(never)]
    fn take_older(&mut self, label: Label, room: usize) -> Option<Result<Letter, usize>> {
        let (&place, letter) = self.older.range((label, 0)..=(label, u64::MAX)).next()?;
        if letter.len() > room {
            return Some(Err(letter.len()));
        }
        self.older.remove(&place).map(Ok)
    }

    /// Those on `channel`, by source, then tag, then order of arrival.
    pub fn on_channel(&mut self, channel: u64) -> impl Iterator<Item = (Label, &Letter)> {
        self.file_newest();
        let first = Label {
            channel,
            source: 0,
            tag: 0,
        };
        let letters = self.older.range((first, 0)..);
        letters
            .map(|(&(label, _), letter)| (label, letter))
            .take_while(move |(label, _)| label.channel == channel)
    }

    /// The key of the offer that `source` made under this token.
    pub fn key_of_offer(&mut self, source: usize, offer: u32) -> Option<&mut Option<Key>> {
        self.file_newest();
        let mut letters = self.older.iter_mut();
        letters.find_map(|((label, _), letter)| match letter {
            Letter::Offered { token, key, .. } if (label.source, *token) == (source, offer) => {
                Some(key)
            }
            _ => None,
        })
    }

    pub fn forget(&mut self, source: usize) {
        self.file_newest();
        self.older.retain(|(label, _), _| label.source != source);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Each letter's length is its step's number.
        #[test]
        fn letters_behave_as_a_list_in_order_of_arrival(
            steps in prop::collection::vec((0..12, 0..2u64, 0..2usize, 0..2u64, 0..300usize), 200),
        ) {
            let (mut letters, mut list) = (Letters::default(), Vec::new());
            for (step, (action, channel, source, tag, room)) in steps.into_iter().enumerate() {
                let label = Label { channel, source, tag };
                match action {
                    0..3 => {
                        letters.add(label, Letter::Whole(vec![0; step]));
                        list.push((label, step));
                    }
                    3 => {
                        letters.forget(source);
                        list.retain(|(label, _)| label.source != source);
                    }
                    4 => {
                        let mut expected = list.clone();
                        expected.retain(|(label, _)| label.channel == channel);
                        expected.sort();
                        let found = letters.on_channel(channel).map(|(label, it)| (label, it.len()));
                        prop_assert_eq!(Vec::from_iter(found), expected);
                    }
                    _ => {
                        let first = list.iter().position(|&(its, _)| its == label);
                        let expected = first.map(|index| match list[index].1 {
                            len if len > room => Err(len),
                            _ => Ok(list.remove(index).1),
                        });
                        let taken = letters.take(label, room);
                        prop_assert_eq!(taken.map(|it| it.map(|it| it.len())), expected);
                    }
                }
            }
        }
    }
}
