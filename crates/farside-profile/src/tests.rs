use super::*;
use farside_proto::profile::{Cue, Kind, Route, Topic};
use proptest::prelude::*;

fn tell(profile: &mut Profile, pe: u32, record: &Record) {
    profile.record(pe, &postcard::to_stdvec(record).unwrap());
}

/// Every PE has started, and has a site 0.
fn started(pes: u32) -> Profile {
    let trace = Trace::new(Box::new(std::io::sink()));
    let mut profile = Profile::new("job".into(), pes, 0, (pes == 3).then_some(trace));
    for pe in 0..pes {
        tell(&mut profile, pe, &Record::Born { at: 0 });
        let (number, routine, line) = (0, "routine".into(), None);
        tell(
            &mut profile,
            pe,
            &Record::Site {
                number,
                routine,
                line,
            },
        );
    }
    profile
}

fn work(kind: Kind, start: u64, span: u64, route: Route) -> Work {
    Work {
        site: 0,
        kind,
        calls: 1,
        start,
        span,
        busy: span,
        route,
        messages: 1,
        bytes: 10,
    }
}

fn arrival(meeting: u64, start: u64, end: u64) -> Record {
    let cue = Some(Cue::whole(Topic::Meeting(meeting)));
    Record::Call(Call {
        thread: 0,
        work: work(Kind::Collective, start, end - start, Route::Nowhere),
        awaits: cue,
        gives: [cue, None],
    })
}

#[test]
fn a_long_run_loses_no_time_to_batches_or_to_wider_bins() {
    const ROUNDS: u64 = 60_000;
    let mut profile = started(2);
    // Each PE's records come a thousand at a time, and PE 1 is always 700 ns late.
    for first in (0..ROUNDS).step_by(1000) {
        for (pe, delay) in [(0, 0), (1, 700)] {
            for round in first..first + 1000 {
                let start = round * 1_000_000;
                tell(
                    &mut profile,
                    pe,
                    &arrival(round, start + delay, start + 800),
                );
            }
        }
    }
    let profile = profile.finish(0, 0).unwrap().profile;
    assert_eq!(profile.blame.waited.cells, [0, 700 * ROUNDS, 0, 0]);
    let collectives = timeline::activity(Kind::Collective);
    assert_eq!(profile.timeline.total(collectives), 900 * ROUNDS);
    assert!((512..=1024).contains(&profile.timeline.len()));
}

#[test]
fn neighbours_share_a_row_in_a_huge_job() {
    let mut profile = started(3001);
    for pe in [0, 3000] {
        let pes = vec![0..4, 2999..3001];
        tell(&mut profile, pe, &Record::Team { number: 0, pes });
        tell(
            &mut profile,
            pe,
            &Record::Merged(work(Kind::Collective, 0, 1, Route::Team(0))),
        );
    }
    let profile = profile.finish(0, 0).unwrap().profile;
    assert_eq!(
        (profile.rows.count(), profile.rows.name(999)),
        (1001, "PEs 2997 to 2999".into())
    );
    let cells = &profile.traffic.collective.bytes.cells;
    let row = |row: usize| [0, 1, 999, 1000].map(|column| cells[row * 1001 + column]);
    assert_eq!([row(0), row(1000)], [[20, 10, 10, 10], [30, 10, 10, 0]]);
    assert_eq!(profile.traffic.totals(), [100, 10]);
}

#[test]
fn a_crashed_pe_is_profiled_until_its_crash_however_late_the_news() {
    let mut profile = started(1);
    tell(&mut profile, 0, &arrival(0, 10, 20));
    tell(&mut profile, 0, &Record::Born { at: 5000 });
    tell(
        &mut profile,
        0,
        &Record::Switched {
            at: 5300,
            is_on: false,
        },
    );
    profile.incident(Incident {
        is_crash: true,
        at: 4000,
        pes: vec![0],
        text: String::new(),
    });
    let profile = profile.finish(0, 0).unwrap().profile;
    assert_eq!(profile.timeline.total(timeline::PROFILED), 4300);
}

#[test]
fn a_pe_that_is_stopped_outside_a_call_was_computing() {
    for (status, profiled) in [(0, 20), (130, 9000)] {
        let mut profile = started(1);
        tell(&mut profile, 0, &arrival(0, 10, 20));
        let profile = profile.finish(status, 9000).unwrap().profile;
        assert_eq!(profile.timeline.total(timeline::PROFILED), profiled);
    }
}

fn number() -> impl Strategy<Value = u64> {
    prop_oneof![0..4u64, any::<u64>(), Just(u64::MAX)]
}

fn any_record() -> impl Strategy<Value = Record> {
    (0..7, prop::array::uniform8(number())).prop_map(|(variant, [a, b, c, d, e, f, g, h])| {
        let routes = [
            Route::To(a as u32),
            Route::From(a as u32),
            Route::Team(a as u32),
        ];
        let work = Work {
            busy: d,
            calls: e as u32,
            messages: f as u32,
            bytes: g,
            ..work(Kind::Put, b, c, routes[h as usize % 3])
        };
        let cue = Some(Cue {
            topic: Topic::Memory(0),
            first: e,
            len: f,
        });
        let call = Call {
            thread: h as u32,
            work,
            awaits: cue,
            gives: [cue; 2],
        };
        match variant {
            0 => Record::Switched {
                at: a,
                is_on: b > 1,
            },
            1 => Record::Team {
                number: a as u32,
                pes: vec![b as u32..c as u32; 1 + d as usize % 2],
            },
            2 => Record::Underway {
                call,
                awaited: Some(a as u32),
            },
            3 => Record::Merged(work),
            4 if a == 0 => Record::Born { at: b },
            _ => Record::Call(call),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_records_give_a_report(
        records in prop::collection::vec((0..4u32, any_record()), 0..200),
        noise in prop::collection::vec(prop::collection::vec(0..140u8, 0..30), 0..200),
    ) {
        let mut profile = started(3);
        records.iter().for_each(|(pe, record)| tell(&mut profile, *pe, record));
        noise.iter().for_each(|bytes| profile.record(0, bytes));
        let mut report = profile.finish(0, 0).unwrap();
        prop_assert!(report.summary().starts_with("profile of 3 PEs"));
        prop_assert!(report.write_page(std::io::sink()).is_ok());
        prop_assert!(report.take_trace().unwrap().close().is_ok());
    }
}
