use super::*;
use crate::options::{BindTo, Export};
use clap::FromArgMatches;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::os::unix::ffi::OsStringExt;

fn parse(args: Vec<OsString>) -> Result<Options, clap::Error> {
    let command = Options::augment_args(Command::new("oshrun").no_binary_name(true));
    Options::from_arg_matches(&command.try_get_matches_from(normalize(args))?)
}

fn words(line: &str) -> Vec<OsString> {
    line.split(' ').map(OsString::from).collect()
}

#[test]
fn every_spelling_of_a_count_is_understood() {
    for flag in ["-n 4", "-n4", "-np 4", "--np 4", "--np=4", "-np 2 -n 4"] {
        let options = parse(words(&format!("{flag} a"))).unwrap();
        assert_eq!((options.pes, options.command), (Some(4), words("a")));
    }
    for flag in ["-N 4", "-N4", "-ppn 4", "--npernode 4", "-npernode 4"] {
        let options = parse(words(&format!("{flag} a"))).unwrap();
        assert_eq!((options.pes, options.pes_per_node), (None, Some(4)));
    }
}

#[test]
fn every_synonym_names_one_of_our_flags() {
    let ours = Options::augment_args(Command::new("oshrun"));
    for (_, long) in SYNONYMS {
        assert!(ours.get_arguments().any(|a| a.get_long() == Some(long)));
    }
}

#[test]
fn harmless_flags_vanish_with_their_values() {
    let line = "--oversubscribe --mca btl ^openib -n2 --map-by=core -map-by node -bind-to none a";
    let options = parse(words(line)).unwrap();
    assert_eq!(
        (options.pes, options.bind_to),
        (Some(2), Some(BindTo::None))
    );
    assert_eq!(options.command, words("a"));
}

#[test]
fn variables_are_split_at_the_first_equals_sign() {
    let export = |name: &str, value: Option<&str>| Export {
        name: name.into(),
        value: value.map(OsString::from),
    };
    let options = parse(words("-x A=b=c -x B -genv C -np -env D= -xE=1 a")).unwrap();
    let expected = [
        export("A", Some("b=c")),
        export("B", None),
        export("C", Some("-np")),
        export("D", Some("")),
        export("E", Some("1")),
    ];
    assert_eq!(options.exports, expected);
}

#[test]
fn nonsense_is_refused() {
    for line in [
        "-n 0 a", "-n -1 a", "-np", "-n 2", "--mca a", "--nope a", "-x =1 a",
    ] {
        assert!(parse(words(line)).is_err(), "{line}");
    }
}

fn any_words() -> impl Strategy<Value = Vec<OsString>> {
    let flags = "--?(n|np|x|env|genv|mca|map-by|tag-output|help|)(=.?)?";
    let bytes = prop::collection::vec(any::<u8>(), 0..5);
    let word = prop_oneof![
        flags.prop_map(OsString::from),
        bytes.prop_map(OsString::from_vec)
    ];
    prop::collection::vec(word, 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_line_gives_an_error_or_ends_in_its_command(args in any_words()) {
        if let Ok(options) = parse(args.clone()) {
            prop_assert!(!options.command.is_empty() && args.ends_with(&options.command));
        }
    }

    #[test]
    fn whatever_follows_the_program_is_its_own(args in any_words()) {
        let command = [words("./a.out"), args].concat();
        let options = parse([words("-np 2"), command.clone()].concat()).unwrap();
        prop_assert_eq!((options.pes, options.command), (Some(2), command));
    }
}
