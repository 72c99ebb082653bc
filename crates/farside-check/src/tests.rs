//! The analysis against a brute-force oracle, on damaged input, and on long runs.

use super::{Checker, Finding};
use farside_proto::check::{
    Action, After, CollectiveKind, DEFAULT_CONTEXT, Entry, Extent, GLOBALS, Record, Site, Terms,
    Ticket, Transfer, TransferKind,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::collections::{BTreeSet, VecDeque};

const PES: u32 = 3;

#[derive(Clone, Copy, Debug)]
enum Call {
    Put(Reach),
    Get(Reach),
    Fence(u32),
    Quiet(u32),
    /// Of all PEs. Only the first completes their puts.
    Barrier,
    Sync,
}

#[derive(Clone, Copy, Debug)]
struct Reach {
    from: u32,
    to: u32,
    start: u64,
    len: u64,
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let reach = (0..PES, 0..PES, 0..12u64, 1..5u64);
    let reach = reach.prop_map(|(from, to, start, len)| Reach {
        from,
        to,
        start,
        len,
    });
    let call = prop_oneof![
        4 => reach.clone().prop_map(Call::Put),
        3 => reach.prop_map(Call::Get),
        1 => (0..PES).prop_map(Call::Fence),
        1 => (0..PES).prop_map(Call::Quiet),
        1 => Just(Call::Barrier),
        1 => Just(Call::Sync),
    ];
    vec(call, 0..24)
}

/// The records of a job, in which a call's line is its position.
struct Script {
    streams: Vec<VecDeque<Record>>,
    tickets: Vec<u64>,
}

impl Script {
    fn new(calls: &[Call]) -> Self {
        let begin = Record::Begin {
            is_instrumented: true,
        };
        let mut script = Self {
            streams: vec![[begin].into(); PES as usize],
            tickets: vec![0; PES as usize],
        };
        (0..)
            .zip(calls)
            .for_each(|(line, &call)| script.call(line, call));
        script
    }

    fn call(&mut self, line: u32, call: Call) {
        let context = DEFAULT_CONTEXT;
        match call {
            Call::Put(reach) | Call::Get(reach) => {
                let is_put = matches!(call, Call::Put(_));
                let (pe, number) = (reach.to, self.tickets[reach.to as usize]);
                self.tickets[pe as usize] += u64::from(is_put);
                let transfer = Transfer {
                    kind: [TransferKind::Get, TransferKind::Put][usize::from(is_put)],
                    context,
                    pe,
                    remote: Some(Extent::bytes(GLOBALS + reach.start, reach.len)),
                    local: None,
                    is_deferred: false,
                    signal: None,
                    ticket: is_put.then_some(Ticket { pe, number }),
                };
                self.step(reach.from, line, Action::Transfer(transfer));
            }
            Call::Fence(pe) => self.step(pe, line, Action::Fence { context, pes: None }),
            Call::Quiet(pe) => {
                let context = Some(context);
                self.step(pe, line, Action::Quiet { context, pes: None });
            }
            Call::Barrier => {
                (0..PES).for_each(|pe| self.call(line, Call::Quiet(pe)));
                self.call(line, Call::Sync);
            }
            Call::Sync => (0..PES).for_each(|rank| self.meet(rank, line)),
        }
    }

    fn meet(&mut self, rank: u32, line: u32) {
        let (meeting, after) = (1, After { start: 0, end: PES });
        let terms = Terms {
            kind: CollectiveKind::Sync,
            bytes: None,
            root: None,
            block: None,
        };
        let entry = Entry {
            meeting,
            size: PES,
            rank,
            terms,
            sync: None,
        };
        let leave = Action::Leave {
            meeting,
            rank,
            after,
        };
        self.step(rank, line, Action::Enter(entry));
        self.step(rank, line, leave);
    }

    fn step(&mut self, pe: u32, line: u32, action: Action) {
        let site = Site {
            routine: "call".into(),
            line: Some(("test.c".into(), line)),
        };
        let step = Record::Step {
            timeline: 0,
            site: line,
            action,
        };
        self.streams[pe as usize].extend([Record::Site { number: line, site }, step]);
    }

    /// Hands over the records that there are, at first in the order of `turns`.
    fn play(&mut self, turns: &[u32], mut take: impl FnMut(u32, Record)) {
        for &pe in turns {
            if let Some(record) = self.streams[pe as usize].pop_front() {
                take(pe, record);
            }
        }
        for (pe, stream) in (0..).zip(&mut self.streams) {
            stream.drain(..).for_each(|record| take(pe, record));
        }
    }
}

/// The standard's rules, applied to the calls between two accesses.
fn races(first: Call, between: &[Call], second: Call) -> bool {
    let (Call::Put(a) | Call::Get(a), Call::Put(b) | Call::Get(b)) = (first, second) else {
        return false;
    };
    let [first_writes, second_writes] = [first, second].map(|it| matches!(it, Call::Put(_)));
    let (mut is_complete, mut is_ordered) = (!first_writes, false);
    for call in between {
        match *call {
            Call::Quiet(pe) => is_complete |= pe == a.from,
            Call::Fence(pe) => is_ordered |= pe == a.from && pe == b.from && second_writes,
            Call::Barrier => is_ordered = true,
            Call::Sync => is_ordered |= is_complete,
            _ => {}
        }
    }
    let overlap = a.to == b.to && a.start < b.start + b.len && b.start < a.start + a.len;
    overlap && (first_writes || second_writes) && !is_ordered && !(is_complete && a.from == b.from)
}

fn lines(finding: &Finding) -> BTreeSet<usize> {
    let lines = finding.accesses.iter().filter_map(|party| party.line);
    lines.map(|line| line as usize).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), cases: 1000, ..Config::default() })]

    #[test]
    fn exactly_the_races_are_found_in_any_order_of_arrival(
        calls in calls(),
        turns in vec(0..PES, 0..200),
    ) {
        let mut checker = Checker::new(PES);
        Script::new(&calls).play(&turns, |pe, record| checker.record(pe, record));
        prop_assert_eq!(checker.queued, 0);
        let mut found = Vec::from_iter(checker.finish().0.iter().map(lines));
        found.sort();
        let pairs = (0..calls.len()).flat_map(|i| (i + 1..calls.len()).map(move |j| (i, j)));
        let racing = pairs.filter(|&(i, j)| races(calls[i], &calls[i + 1..j], calls[j]));
        prop_assert_eq!(found, Vec::from_iter(racing.map(|(i, j)| BTreeSet::from([i, j]))));
    }

    #[test]
    fn damaged_records_end_in_a_note_or_are_harmless(
        calls in calls(),
        damage in vec(proptest::option::weighted(0.2, any::<(usize, u8)>()), 200),
    ) {
        let (mut checker, mut damage, mut is_garbled) = (Checker::new(PES), damage.iter(), false);
        Script::new(&calls).play(&[], |pe, record| {
            let mut bytes = postcard::to_extend(&record, Vec::new()).unwrap();
            if let Some(&Some((at, byte))) = damage.next() {
                let at = at % bytes.len();
                bytes[at] = byte >> (at % 8);
            }
            is_garbled |= postcard::from_bytes::<Record>(&bytes).is_err();
            checker.decode(pe, &bytes);
        });
        let (_, notes) = checker.finish();
        prop_assert!(!is_garbled || notes.iter().any(|it| it.starts_with("checking stopped")));
    }
}

/// Puts to ever new addresses, with `pause` after each. Gives the most accesses remembered at once.
fn long_run(checker: &mut Checker, puts: u64, pause: Call) -> usize {
    let (mut script, mut most) = (Script::new(&[]), 0);
    for start in 0..puts {
        let (from, to, len) = (0, 1, 1);
        let reach = Reach {
            from,
            to,
            start,
            len,
        };
        script.call(1, Call::Put(reach));
        script.call(2, pause);
        script.play(&[], |pe, record| checker.record(pe, record));
        if start % (puts / 50) == 0 {
            most = most.max(checker.replay.remembered());
        }
    }
    most
}

#[test]
fn what_every_pe_knows_to_be_over_is_forgotten() {
    let mut checker = Checker::new(PES);
    assert!(long_run(&mut checker, 10_000, Call::Barrier) < 1000);
    let (findings, notes) = checker.finish();
    assert_eq!((findings.len(), notes), (0, Vec::new()));
}

#[test]
fn a_word_that_many_lines_use_in_turn_stays_quick_to_search() {
    let (mut checker, mut script) = (Checker::new(PES), Script::new(&[]));
    let put = Call::Put(Reach {
        from: 0,
        to: 1,
        start: 0,
        len: 8,
    });
    for line in 1..200 {
        for _ in 0..50 {
            script.call(line, put);
            script.call(0, Call::Quiet(0));
        }
        script.call(0, Call::Barrier);
        script.play(&[], |pe, record| checker.record(pe, record));
        assert!(checker.replay.remembered() < 32, "after line {line}");
    }
    assert!(checker.finish().0.is_empty());
}

#[test]
fn too_many_unordered_accesses_are_forgotten_with_a_note() {
    // A job this large has the smallest limit, 32,768.
    let mut checker = Checker::new(256);
    assert!(long_run(&mut checker, 60_000, Call::Fence(0)) < 40_000);
    let (findings, notes) = checker.finish();
    assert!(findings.is_empty());
    assert!(notes.concat().contains("the older were forgotten"));
}
