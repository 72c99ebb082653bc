//! `MY_PE` and `NUM_PES` are functions to some programs and variables to others. No one header
//! suits both, so `oshfort` hides the declaration of a name that the sources use but never call.

use crate::compiler::joined;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

const NAMES: [&str; 2] = ["my_pe", "num_pes"];
const EXTENSIONS: [&str; 8] = ["f", "for", "ftn", "fpp", "f90", "f95", "f03", "f08"];

/// The flags that must come before the usual include path.
pub fn flags(arguments: &[OsString], prefix: &Path) -> Vec<OsString> {
    let is_source = |path: &&Path| {
        let extension = path.extension().unwrap_or_default();
        // A pipe is left for the compiler to read.
        EXTENSIONS.iter().any(|e| extension.eq_ignore_ascii_case(e)) && path.is_file()
    };
    let mut text = String::new();
    for source in arguments.iter().map(Path::new).filter(is_source) {
        text += &String::from_utf8_lossy(&fs::read(source).unwrap_or_default());
        text.push('\n');
    }
    text.make_ascii_lowercase();
    let hidden = NAMES.iter().filter(|name| is_variable(name, &text));
    let folders = hidden.map(|name| prefix.join(format!("include/farside/without_{name}")));
    folders.map(|folder| joined("-I", &folder)).collect()
}

/// Comments count too. Hiding a function that is never called does no harm.
fn is_variable(name: &str, text: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut sequels = text
        .match_indices(name)
        .map(|(at, _)| (&text[..at], &text[at + name.len()..]))
        .filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
        .map(|(_, after)| after.trim_start())
        .peekable();
    sequels.peek().is_some() && sequels.all(|after| !after.starts_with('('))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn only_a_whole_name_that_is_never_called_is_a_variable() {
        assert!(is_variable("my_pe", "my_pe = shmem_my_pe()"));
        for text in [
            "",
            "me = shmem_my_pe()",
            "my_peer = 1",
            "integer my_pe\nme = my_pe ()",
        ] {
            assert!(!is_variable("my_pe", text), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_call_keeps_the_function(before in ".*", after in ".*") {
            let text = format!("{before}my_pe{after} my_pe(){after}");
            prop_assert!(!is_variable("my_pe", &text));
        }
    }
}
