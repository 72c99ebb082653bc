//! Messages that put several PEs' testimony together.

use crate::aside::linger;
use crate::link;
use crate::mailbox::Mismatch;
use crate::process::Process;
use crate::stall::{REVIEW_INTERVAL, VERDICT};
use farside_proto::text::name_pes;
use farside_sys::board::Seat;
use std::fmt::Write;
use std::time::Duration;

/// Different stories beyond this many are only counted.
const MOST_LINES: usize = 24;

pub(super) fn mismatch(process: &Process, call: &str, mismatch: &Mismatch) -> String {
    let their_call = || testimony(process, mismatch.pe, 0);
    linger(Duration::from_secs(1), || their_call().is_some());
    let their_call = their_call()
        .map(|call| format!(" ({call})"))
        .unwrap_or_default();
    format!("PE {}: {call}: {mismatch}{their_call}", process.pe)
}

pub(super) fn deadlock(process: &Process) -> String {
    let story = |pe| match process.seat_of(pe).and_then(Seat::exit_status) {
        Some(status) => Some(format!("has exited with status {status}")),
        None if crate::recovery::is_dead(pe) => Some("has crashed".to_owned()),
        None => testimony(process, pe, VERDICT),
    };
    let everyone_has_spoken = || (0..process.pes).filter(|&pe| story(pe).is_none()).count() == 0;
    linger(Duration::from_secs(5), everyone_has_spoken);
    // A PE's other threads testify when they next wake.
    linger(2 * REVIEW_INTERVAL, || false);
    let stories = (0..process.pes).map(|pe| (pe, story(pe).unwrap_or_else(|| "waits".into())));
    format!("deadlock: no PE can continue{}", group(stories))
}

/// What `pe` has said so far. One on another node is asked, with `probe`, for a later call to find.
fn testimony(process: &Process, pe: u32, probe: u64) -> Option<String> {
    if let Some(seat) = process.seat_of(pe) {
        return seat.testimony();
    }
    let link = link::current()?;
    let known = link.report_of(pe).and_then(|report| report.testimony);
    if known.is_none() {
        link.ask(pe, 0, probe);
    }
    known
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
