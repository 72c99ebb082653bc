//! The parts of messages that the library and the launcher share.

use std::fmt::Display;

/// A message as the user sees it.
pub fn line(message: impl Display) -> String {
    format!("farside: {message}\n")
}

/// Text that a terminal shows, and does not act on.
pub fn printable(text: &str) -> String {
    let shown = |c: char| match c.is_control() {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(shown).collect()
}

/// Ascending PEs, with runs shortened.
pub fn name_pes(pes: &[u32]) -> String {
    let runs = pes.chunk_by(|a, b| a + 1 == *b).flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        short => short.iter().map(u32::to_string).collect(),
    });
    let noun = if pes.len() == 1 { "PE" } else { "PEs" };
    format!("{noun} {}", runs.collect::<Vec<_>>().join(", "))
}
