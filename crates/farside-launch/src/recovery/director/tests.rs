use super::*;
use crate::policy::Exit;
use farside_proto::repair::{HeapRecords, Leaving, Replacement, Request};

/// Three PEs that listen, on the nodes a (0 and 1) and b (2), on virtual time.
struct Job {
    director: Director,
    now: Instant,
}

fn crash(pe: u32) -> Crash {
    Crash {
        pe,
        exit: Exit::Status(7),
        listened: true,
        sentence: None,
    }
}

fn said(steps: &[Step]) -> Vec<&str> {
    let lines = steps.iter().filter_map(|step| match step {
        Step::Say(line) => Some(line.as_str()),
        _ => None,
    });
    lines.collect()
}

impl Job {
    fn new(kills: &[&str]) -> Self {
        let kills: Vec<_> = kills.iter().map(|it| Kill::parse(it).unwrap()).collect();
        let director = Director::new(vec![0, 0, 1], &["a".into(), "b".into()], &kills);
        assert!(!director.can_lose_nodes());
        let now = Instant::now();
        let mut job = Self { director, now };
        for node in 0..2 {
            assert_eq!(job.director.deadline(), None);
            let heap_span = 100 + u64::from(node);
            job.director.hear(node, News::Started { heap_span }, now);
            job.director.hear(node, News::Listening(true), now);
        }
        job
    }

    fn hear(&mut self, news: News) -> Vec<Step> {
        self.now += Duration::from_millis(1);
        self.director.hear(0, news, self.now)
    }

    fn ask(&mut self, pe: u32, request: Request) -> Vec<Step> {
        let incarnation = self.director.coordinator.incarnation(pe);
        self.hear(News::Request {
            pe,
            incarnation,
            request,
        })
    }

    fn arrive(&mut self, pe: u32, repair: Repair) -> Vec<Step> {
        let (era, heap) = (self.director.coordinator.era() + 1, HeapRecords::default());
        self.ask(pe, Request::Arrive { era, repair, heap })
    }

    fn ready(&mut self, pe: u32) -> Vec<Step> {
        let (era, card) = (self.director.coordinator.era() + 1, Vec::new());
        self.ask(pe, Request::Ready { era, card })
    }

    fn leave(&mut self, pe: u32) -> Vec<Step> {
        let how = Leaving::Finalized;
        self.hear(News::Left { pe, how })
    }

    fn lose(&mut self, node: u32) -> Vec<Step> {
        self.director.lose(node, Error::new("lost"), self.now)
    }
}

#[test]
fn a_crash_is_announced_once_heard_and_its_repair_is_timed() {
    let mut job = Job::new(&[]);
    let died = Notice::Died(vec![Death { pe: 2, status: 7 }]);
    assert_eq!(
        job.hear(News::Crashed(crash(2))),
        [Step::Broadcast(Order::Post(died))]
    );
    let heard = job.hear(News::Heard { pe: 2 });
    assert_eq!(said(&heard), ["PE 2 exited with status 7 on node b"]);
    assert_eq!(job.hear(News::Heard { pe: 2 }), []);
    job.arrive(0, Repair::Shrink);
    job.arrive(1, Repair::Shrink);
    job.ready(0);
    assert_eq!(said(&job.ready(1)), ["recovered in 6.0 ms: removed PE 2"]);
    assert!(job.director.is_vacant(1));
    assert_eq!(job.lose(1), [Step::Say("lost".into())]);
    assert_eq!(job.director.last_words(0), "");
}

#[test]
fn a_crash_that_a_survivor_cannot_hear_is_conceded_and_so_are_later_ones() {
    let mut job = Job::new(&[]);
    job.hear(News::Crashed(crash(2)));
    let conceded = |pe| [Step::Concede(Casualty::Pe(crash(pe)))];
    assert_eq!(job.hear(News::Deaf { pe: 1 }), conceded(2));
    assert_eq!(job.hear(News::Crashed(crash(0))), conceded(0));
    assert!(
        job.director
            .last_words(7)
            .contains("cannot recover: PE 1 has no")
    );
    for node in 0..2 {
        job.director.hear(node, News::Listening(false), job.now);
    }
    assert_eq!(job.director.last_words(7), "");
}

#[test]
fn a_crash_that_only_finalized_pes_outlive_is_conceded() {
    let mut job = Job::new(&[]);
    job.hear(News::Crashed(crash(2)));
    assert_eq!(job.leave(0), []);
    assert_eq!(job.leave(1), [Step::Concede(Casualty::Pe(crash(2)))]);
}

#[test]
fn only_a_job_with_a_handler_succeeds_without_a_repair() {
    for has_handler in [false, true] {
        let mut job = Job::new(&[]);
        job.hear(News::Crashed(crash(2)));
        if has_handler {
            job.hear(News::Handler);
        }
        job.hear(News::Heard { pe: 2 });
        job.leave(0);
        let ending = (!has_handler).then_some(Step::End { status: 7 });
        assert_eq!(job.leave(1).pop(), ending);
    }
}

#[test]
fn a_repair_that_cannot_finish_names_both_pes() {
    let mut job = Job::new(&[]);
    job.arrive(1, Repair::Blank);
    let steps = job.arrive(2, Repair::Finalize);
    let why = "giving up: PE 1 is in shmemx_ftblank, but PE 2 is in shmem_finalize";
    assert_eq!(steps, [Step::Say(why.into()), Step::End { status: 1 }]);

    let mut job = Job::new(&[]);
    job.hear(News::Crashed(crash(2)));
    job.hear(News::Heard { pe: 2 });
    job.leave(0);
    let why = "giving up: PE 1 waits in shmemx_ftreplace for PE 0, which has finalized";
    let steps = job.arrive(1, Repair::Replace);
    assert_eq!(steps, [Step::Say(why.into()), Step::End { status: 7 }]);
}

#[test]
fn a_lost_node_is_restarted_with_what_was_known_of_it() {
    let mut job = Job::new(&[]);
    job.hear(News::Checkpoints(3));
    job.lose(1);
    job.arrive(0, Repair::Resume);
    let inheritance = Inheritance {
        heap_span: 101,
        checkpoints: 3,
        journals: vec![Copies::default()],
    };
    let replacements = vec![Replacement { pe: 2, deaths: 1 }];
    let order = Order::Replace {
        era: 1,
        replacements,
    };
    assert_eq!(
        job.arrive(1, Repair::Resume),
        [
            Step::Broadcast(Order::Post(Notice::Quiesced { era: 1 })),
            Step::Say("lost".into()),
            Step::Restart {
                node: 1,
                inheritance
            },
            Step::Tell { node: 1, order },
        ]
    );
    job.director.moved(1, "s".into(), job.now);
    let steps: Vec<Step> = (0..3).flat_map(|pe| job.ready(pe)).collect();
    let [
        Step::Broadcast(Order::Post(Notice::Commit(era))),
        Step::Say(line),
    ] = &steps[..]
    else {
        panic!("{steps:?}")
    };
    assert_eq!(era.hosts, ["a", "s"]);
    assert!(line.ends_with("replaced PE 2 for a rollback; node 1 is now on s"));
}

#[test]
fn only_a_new_checkpoint_forgives_deaths() {
    let mut job = Job::new(&[]);
    job.arrive(0, Repair::Replace);
    job.arrive(1, Repair::Replace);
    for count in [1, 2] {
        job.hear(News::Checkpoints(count));
        for _ in 0..9 {
            assert!(matches!(
                job.hear(News::Crashed(crash(2))).last(),
                Some(Step::Tell { .. })
            ));
            job.hear(News::Checkpoints(count));
        }
    }
    let steps = job.hear(News::Crashed(crash(2)));
    assert_eq!(steps.last(), Some(&Step::End { status: 7 }));
}

#[test]
fn kills_count_from_the_start_and_spare_the_dead() {
    let mut job = Job::new(&["node:1@2", "2@1", "0@1", "1@9"]);
    let at = |job: &Job, seconds| job.now + Duration::from_secs(seconds);
    assert_eq!(job.director.deadline(), Some(at(&job, 1)));
    job.hear(News::Crashed(crash(2)));
    let steps = job.director.tick(at(&job, 1));
    let lines = [
        "--kill 2@1: PE 2 is no longer running",
        "killing PE 0, for --kill 0@1",
    ];
    assert_eq!(said(&steps), lines);
    let steps = job.director.tick(at(&job, 2));
    assert!(matches!(steps[..], [Step::KillNode { node: 1, .. }]));
    assert_eq!(
        job.director.last_words(0),
        "farside: the job ended before --kill 1@9\n"
    );
}

#[test]
fn a_kill_at_a_checkpoint_ignores_the_clock() {
    let mut job = Job::new(&["1@checkpoint:9", "2@checkpoint:3", "0@checkpoint:2"]);
    assert_eq!(job.director.deadline(), None);
    assert_eq!(job.hear(News::Checkpoints(1)), []);
    let lines = [
        "killing PE 0, for --kill 0@checkpoint:2",
        "killing PE 2, for --kill 2@checkpoint:3",
    ];
    assert_eq!(said(&job.hear(News::Checkpoints(4))), lines);
    assert_eq!(
        job.director.last_words(0),
        "farside: the job ended before --kill 1@checkpoint:9\n"
    );
}
