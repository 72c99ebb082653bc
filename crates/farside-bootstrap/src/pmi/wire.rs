//! PMI-1's wire format: lines of `name=value` words, the first of which is `cmd`.

use std::io;

/// Far more than any launcher's keys and values add up to.
const LONGEST_LINE: usize = 64 << 10;

/// Marks a piece of a value that has another after it, and one that has not.
const MORE: char = 'm';
const LAST: char = 'z';

/// Cuts a stream into lines.
#[derive(Default)]
pub(super) struct Lines(Vec<u8>);

impl Lines {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    /// The next whole line, if there is one yet.
    pub fn take(&mut self) -> io::Result<Option<Line>> {
        match self.0.iter().position(|&byte| byte == b'\n') {
            Some(end) => Ok(Some(Line(self.0.drain(..=end).collect()))),
            None if self.0.len() > LONGEST_LINE => Err(io::Error::other("a line has no end")),
            None => Ok(None),
        }
    }
}

/// A request or a reply, with its newline.
pub(super) struct Line(pub Vec<u8>);

impl Line {
    pub fn field(&self, name: &str) -> Option<&str> {
        let mut words = self.0.split(u8::is_ascii_whitespace);
        let value =
            words.find_map(|word| word.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        str::from_utf8(value).ok()
    }

    pub fn is(&self, command: &str) -> bool {
        self.field("cmd") == Some(command)
    }

    /// Some replies have no return code.
    pub fn is_success(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0")
    }
}

/// Spells `value` as words of at most `room` characters, or of three if that is less.
pub(super) fn split_value(value: &[u8], room: usize) -> Vec<String> {
    let step = (room.saturating_sub(1) / 2).max(1);
    let count = value.len().div_ceil(step).max(1);
    let piece = |index: usize| {
        let mark = if index + 1 < count { MORE } else { LAST };
        let bytes = &value[index * step..value.len().min((index + 1) * step)];
        format!("{mark}{}", hex::encode(bytes))
    };
    (0..count).map(piece).collect()
}

/// Adds a word from [`split_value`] to `value`, and says whether another follows.
pub(super) fn append_piece(value: &mut Vec<u8>, piece: &str) -> Option<bool> {
    value.extend(hex::decode(piece.strip_prefix([MORE, LAST])?).ok()?);
    Some(piece.starts_with(MORE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn fields_are_found_by_their_whole_names() {
        let line = Line(b"cmd=get_result rcx=1 rc=0  msg=success value=a=b \n".to_vec());
        assert!(line.is("get_result") && line.is_success());
        assert_eq!(
            (line.field("value"), line.field("val")),
            (Some("a=b"), None)
        );
        assert!(!Line(b"cmd=get_result rc=-1\n".to_vec()).is_success());
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut lines = Lines::default();
        lines.feed(&vec![b'x'; LONGEST_LINE + 1]);
        assert!(lines.take().is_err());
    }

    fn noise() -> impl Strategy<Value = Vec<u8>> {
        let words = ["cmd", "value", "rc", "=", " ", "\n", "m", "z", "0", "é"];
        let word = prop::sample::select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec());
        let part = prop_oneof![4 => word, 1 => any::<u8>().prop_map(|byte| vec![byte])];
        prop::collection::vec(part, 0..60).prop_map(|parts| parts.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 2000,
            ..Default::default()
        })]

        #[test]
        fn any_stream_is_cut_at_its_newlines(stream in noise(), step in 1..20usize) {
            let (mut lines, mut seen) = (Lines::default(), Vec::new());
            for bytes in stream.chunks(step) {
                lines.feed(bytes);
                while let Some(line) = lines.take().unwrap() {
                    if let Some(value) = line.field("value").or(line.field("cmd")) {
                        prop_assert!(!value.contains([' ', '\n']));
                        append_piece(&mut Vec::new(), value);
                    }
                    seen.push(line.0);
                }
            }
            let whole = stream.split_inclusive(|&byte| byte == b'\n');
            prop_assert!(whole.filter(|line| line.ends_with(b"\n")).eq(&seen));
        }

        #[test]
        fn a_value_survives_any_room(value in noise(), room in 0..50usize) {
            let (pieces, mut joined) = (split_value(&value, room), Vec::new());
            for (index, piece) in pieces.iter().enumerate() {
                prop_assert!(piece.len() <= room.max(3));
                prop_assert_eq!(append_piece(&mut joined, piece), Some(index + 1 < pieces.len()));
            }
            prop_assert_eq!(joined, value);
        }
    }
}
