//! What a wrapper needs to know about a compiler's command line.

use anyhow::{Result, bail};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Flags that stop the compiler short of a final link.
const NO_LINK: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only"];

const FULLY_STATIC: [&str; 4] = ["-static", "--static", "-static-pie", "--static-pie"];

/// Flags whose next word is a value, and so neither a flag nor an input.
const TAKE_A_VALUE: &str = "-o -x -B -D -I -J -L -MF -MQ -MT -T -U -Xassembler -Xclang -Xlinker \
    -Xpreprocessor -e -idirafter -imacros -include -iquote -isysroot -isystem -mllvm -target -u -z \
    --param --sysroot";

const HEADER_ENDINGS: [&str; 4] = [".h", ".hh", ".hpp", ".hxx"];

/// A part of the compiler's command to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Everything,
    Command,
    Compile,
    Link,
    IncludeFolders,
    LibraryFolders,
    Libraries,
    Version,
}

impl Query {
    /// Reads Open MPI's and MPICH's spellings, which build systems try.
    fn parse(word: &str) -> Result<Option<Self>> {
        let word = word.strip_prefix("--").or(word.strip_prefix('-'));
        let part = match word {
            Some("show" | "showme") => return Ok(Some(Self::Everything)),
            _ => word.and_then(|word| word.strip_prefix("showme:")),
        };
        Ok(Some(match part {
            None => return Ok(None),
            Some("command") => Self::Command,
            Some("compile") => Self::Compile,
            Some("link") => Self::Link,
            Some("incdirs") => Self::IncludeFolders,
            Some("libdirs") => Self::LibraryFolders,
            Some("libs") => Self::Libraries,
            Some("version") => Self::Version,
            Some(other) => bail!(
                "--showme has no part {other:?}: choose command, compile, link, incdirs, libdirs, \
                 libs or version"
            ),
        }))
    }
}

#[derive(Debug, Default)]
pub struct CompilerLine {
    /// The words for the compiler, without the wrapper's own.
    pub arguments: Vec<OsString>,
    pub query: Option<Query>,
    pub static_library: bool,
    /// `--check`: the program is to report its loads and stores.
    pub instruments: bool,
    /// The flag that asks for a static C library.
    pub fully_static: Option<&'static str>,
    /// False for a question such as `-v`.
    pub has_input: bool,
    pub links: bool,
}

impl CompilerLine {
    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut line = Self::default();
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            if text == "-static-libfarside" {
                line.static_library = true;
            } else if text == "--check" {
                line.instruments = true;
            } else if let Some(query) = Query::parse(&text)? {
                line.query = Some(query);
            } else {
                let value = takes_a_value(&text).then(|| words.next()).flatten();
                line.arguments.push(word);
                line.arguments.extend(value);
            }
        }
        line.find_goal();
        Ok(line)
    }

    /// A link flag counts as an input, so adding one would make `cc -v` or `cc x.h` try to link.
    fn find_goal(&mut self) {
        let expanded: Vec<_> = self.arguments.iter().flat_map(|w| expand(w)).collect();
        let mut words = expanded.iter().map(|word| word.to_string_lossy());
        // A bare --showme asks for every flag.
        let mut has_link_input = self.query.is_some();
        let (mut stops_early, mut header_language) = (false, false);
        while let Some(word) = words.next() {
            let value = takes_a_value(&word).then(|| words.next()).flatten();
            if let Some(language) = word.strip_prefix("-x") {
                header_language = value.as_deref().unwrap_or(language).ends_with("-header");
            } else if let Some(flag) = FULLY_STATIC.iter().find(|flag| **flag == word) {
                self.fully_static = Some(flag);
            } else if word == "-" || !word.starts_with('-') {
                self.has_input = true;
                has_link_input |=
                    !header_language && !HEADER_ENDINGS.iter().any(|e| word.ends_with(e));
            } else {
                has_link_input |= word.starts_with("-l");
                stops_early |= NO_LINK.contains(&&*word);
            }
        }
        self.has_input |= has_link_input;
        self.links = has_link_input && !stops_early;
    }
}

fn takes_a_value(word: &str) -> bool {
    TAKE_A_VALUE.split(' ').any(|flag| flag == word)
}

/// The words of an `@FILE`, or else the word itself. A pipe is left for the compiler to read.
fn expand(word: &OsStr) -> Vec<OsString> {
    let words = || {
        let path = Path::new(OsStr::from_bytes(word.as_bytes().strip_prefix(b"@")?));
        let text = path.is_file().then(|| std::fs::read(path))?.ok()?;
        let words = shlex::bytes::split(&text)?;
        Some(words.into_iter().map(OsString::from_vec).collect())
    };
    words().unwrap_or_else(|| vec![word.into()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn parse(line: &str) -> CompilerLine {
        CompilerLine::parse(line.split_whitespace().map(OsString::from).collect()).unwrap()
    }

    #[test]
    fn links_only_when_the_compiler_would() {
        for line in [
            "a.c",
            "a.o -o a",
            "-MD a.c",
            "-x c -",
            "-lapp",
            "a.c -Xlinker -S",
            "-show",
        ] {
            assert!(parse(line).links, "{line}");
        }
        for line in [
            "",
            "-v",
            "--version",
            "-c a.c",
            "a.c -MM",
            "-v -I inc",
            "a.h -o a.gch",
            "-x c-header a",
            "-r a.o b.o",
            "-show -c",
        ] {
            assert!(!parse(line).links, "{line}");
        }
    }

    #[test]
    fn a_value_is_never_taken_for_a_flag() {
        let line = parse("a.c -o -static -Xlinker -show");
        assert_eq!((line.fully_static, line.query), (None, None));
        assert_eq!(line.arguments.len(), 5);
    }

    #[test]
    fn response_files_count() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "-c 'a b.c'\n-static").unwrap();
        let word = format!("@{}", file.path().display());
        let line = CompilerLine::parse(vec![word.clone().into()]).unwrap();
        assert_eq!((line.links, line.fully_static), (false, Some("-static")));
        assert_eq!(line.arguments, [&*word]);
    }

    fn any_word() -> impl Strategy<Value = OsString> {
        let flags: Vec<_> = TAKE_A_VALUE.split(' ').chain(NO_LINK).collect();
        prop_oneof![
            prop::collection::vec(any::<u8>(), 0..12).prop_map(OsString::from_vec),
            prop::sample::select(flags).prop_map(OsString::from),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn other_words_pass_through_unchanged(words in prop::collection::vec(any_word(), 0..12)) {
            prop_assert_eq!(CompilerLine::parse(words.clone()).unwrap().arguments, words);
        }
    }
}
