//! Messages that put several PEs' testimony together.

use super::linger;
use crate::mailbox::Mismatch;
use crate::process::Process;
use crate::stall::REVIEW_INTERVAL;
use farside_sys::board::Seat;
use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Different stories beyond this many are only counted.
const MOST_LINES: usize = 24;

pub(super) fn mismatch(process: &Process, call: &str, mismatch: &Mismatch) -> String {
    let mut text = format!("PE {}: {call}: {mismatch}", process.pe);
    if let Some(seat) = process.seat_of(mismatch.pe) {
        linger(Duration::from_secs(1), || seat.testimony().is_some());
        if let Some(their_call) = seat.testimony() {
            let _ = write!(text, " ({their_call})");
        }
    }
    text
}

pub(super) fn deadlock(process: &Process) -> String {
    let story = |seat: &Seat| match seat.exit_status() {
        Some(status) => Some(format!("has exited with status {status}")),
        None => seat.testimony(),
    };
    let seats = process.node.seats();
    // Each thread testifies when it next wakes.
    std::thread::sleep(2 * REVIEW_INTERVAL);
    linger(Duration::from_secs(5), || {
        seats.iter().all(|seat| story(seat).is_some())
    });
    let stories = seats.iter().map(|seat| {
        (
            seat.pe.load(Relaxed),
            story(seat).unwrap_or_else(|| "waits".into()),
        )
    });
    format!("deadlock: no PE can continue{}", group(stories))
}

/// One line for each different story, with the PEs that tell it.
fn group(stories: impl Iterator<Item = (u32, String)>) -> String {
    let mut groups: Vec<(Vec<u32>, String)> = Vec::new();
    for (pe, story) in stories {
        match groups.iter_mut().find(|(_, known)| *known == story) {
            Some((pes, _)) => pes.push(pe),
            None => groups.push((vec![pe], story)),
        }
    }
    let mut text = String::new();
    for (pes, story) in groups.iter().take(MOST_LINES) {
        let _ = write!(text, "\n  {}: {story}", name_pes(pes));
    }
    match groups
        .iter()
        .skip(MOST_LINES)
        .map(|(pes, _)| pes.len())
        .sum()
    {
        0usize => text,
        rest => format!("{text}\n  and {rest} more PEs"),
    }
}

/// Ascending PEs, with runs shortened.
fn name_pes(pes: &[u32]) -> String {
    let runs = pes.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, _, .., last] => format!("{first} to {last}"),
        short => short
            .iter()
            .map(u32::to_string)
            .collect::<Vec<_>>()
            .join(", "),
    });
    format!(
        "{} {}",
        if pes.len() == 1 { "PE" } else { "PEs" },
        runs.collect::<Vec<_>>().join(", ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_stories_share_a_line() {
        let stories = (0..8).map(|pe| (pe, if pe == 2 { "b" } else { "a" }.to_owned()));
        assert_eq!(group(stories), "\n  PEs 0, 1, 3 to 7: a\n  PE 2: b");
    }

    #[test]
    fn a_long_report_is_cut() {
        assert!(
            group((0..30).map(|pe| (pe, pe.to_string()))).ends_with("PE 23: 23\n  and 6 more PEs")
        );
    }
}
