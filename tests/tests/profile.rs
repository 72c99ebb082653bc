//! `oshrun --profile` and `--trace`.

use farside_tests::{Job, Outcome, Signal, TempDir, program, requires, root, scratch, source};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

const PLACEMENTS: [&[&str]; 2] = [&[], &["--virtual-nodes", "2"]];
/// Half of how late a PE is in `scenes.c`, in nanoseconds.
const LONG: u64 = 150_000_000;

fn scene(name: &str, pes: usize) -> Job {
    program("profile/scenes.c").job(pes).arg(name)
}

/// A folder for what a job writes.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(scratch())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn profiled(&self, job: Job) -> Job {
        job.flag("--profile").flag(self.path("page.html"))
    }

    fn page(&self) -> Page {
        let text = fs::read_to_string(self.path("page.html")).unwrap();
        let (_, rest) = text.split_once(r#"id="figures">"#).unwrap();
        Page(serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
    }

    /// What `visitor.js` sees of the page in a browser.
    fn visit(&self) -> Value {
        let page = fs::read_to_string(self.path("page.html")).unwrap();
        let listener =
            "<script>errors = []; onerror = (text) => errors.push(text)</script><header>";
        let visitor = fs::read_to_string(source("profile/visitor.js")).unwrap();
        let page = page.replacen("<header>", listener, 1) + &format!("<script>{visitor}</script>");
        fs::write(self.path("visited.html"), page).unwrap();
        // With no network the page must be self-contained. Root, which that needs, gets no sandbox.
        let browser = Job::command("unshare")
            .args([
                "--net",
                "chromium",
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
            ])
            .args(["--no-first-run", "--disable-background-networking"])
            .args(["--window-size=1280,900", "--dump-dom"])
            .env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:")
            .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
            .arg(format!(
                "--user-data-dir={}",
                self.path("browser").display()
            ))
            .arg(self.path("visited.html"));
        let outcome = browser.timeout(120).run();
        outcome.assert_success();
        let (_, rest) = outcome
            .stdout
            .split_once(">SEEN ")
            .expect("the visitor ran to its end");
        let bytes = rest.split_once(" END").unwrap().0.split(',');
        let bytes = Vec::from_iter(bytes.map(|byte| byte.parse().unwrap()));
        let seen: Value = serde_json::from_slice(&bytes).unwrap();
        assert_eq!(seen["errors"], json!([]));
        assert_eq!(seen["isTooWide"], false);
        seen
    }
}

struct Page(Value);

impl Page {
    fn of(job: Job) -> (Self, Outcome) {
        let files = Files::new();
        let outcome = files.profiled(job).run();
        outcome.assert_stderr_contains("farside: profile of ");
        (files.page(), outcome)
    }

    /// The row, column and value of each cell that is not zero.
    fn cells(&self, matrix: &str) -> Vec<[u64; 3]> {
        let mut values = Vec::new();
        for run in self.0.pointer(matrix).unwrap().as_array().unwrap() {
            match run.as_i64().unwrap() {
                more @ ..0 => values.extend(vec![values[values.len() - 1]; -more as usize]),
                value => values.push(value as u64),
            }
        }
        let pes = self.0["pes"].as_u64().unwrap();
        assert_eq!(values.len() as u64, pes * pes);
        let cells = (0..).zip(values).filter(|&(_, value)| value > 0);
        cells
            .map(|(at, value)| [at / pes, at % pes, value])
            .collect()
    }

    fn long_waits(&self) -> Vec<[u64; 2]> {
        let waits = self.cells("/waited").into_iter();
        waits
            .filter(|cell| cell[2] > LONG)
            .map(|cell| [cell[0], cell[1]])
            .collect()
    }

    /// The entry for the line of `scenes.c` that ends in this comment.
    fn line(&self, comment: &str) -> &Value {
        let text = fs::read_to_string(source("profile/scenes.c")).unwrap();
        let index = text
            .lines()
            .position(|line| line.ends_with(&format!("/* {comment} */")));
        let place = format!("scenes.c:{}", index.unwrap() + 1);
        let mut lines = self.0["lines"].as_array().unwrap().iter();
        lines
            .find(|line| line["line"].as_str().is_some_and(|it| it.ends_with(&place)))
            .unwrap()
    }
}

#[test]
fn traffic_is_counted_exactly() {
    requires!("libfabric");
    for flags in PLACEMENTS {
        let (page, outcome) = Page::of(scene("traffic", 4).flags(flags));
        outcome.assert_success().assert_stdout("");
        let ring = [
            [0, 1, 1000],
            [1, 2, 2000],
            [2, 0, 300],
            [2, 3, 3000],
            [3, 0, 4000],
            [3, 1, 800_000],
        ];
        assert_eq!(page.cells("/direct/0"), ring);
        let messages = [
            [0, 1, 1],
            [1, 2, 2],
            [2, 0, 1],
            [2, 3, 3],
            [3, 0, 4],
            [3, 1, 100_000],
        ];
        assert_eq!(page.cells("/direct/1"), messages);
        let collective = [
            [0, 2, 20],
            [1, 0, 64],
            [1, 2, 64],
            [1, 3, 64],
            [2, 0, 20],
            [3, 0, 5],
        ];
        assert_eq!(page.cells("/collective/0"), collective);
        let figures = |line: &Value| json!([line["routine"], line["calls"], line["bytes"]]);
        assert_eq!(
            figures(page.line("ring")),
            json!(["shmem_putmem", 10, 10_000])
        );
        assert_eq!(
            figures(page.line("burst")),
            json!(["shmem_long_atomic_inc", 100_000, 800_000])
        );
        let puts = json!({"kind": "Put", "class": 10, "messages": 10, "bytes": 10_000});
        assert_eq!(page.0["sizes"][0], puts);
        outcome.assert_stderr_contains(" in 100017 messages\n");
    }
}

#[test]
fn a_wait_is_charged_to_whoever_ends_it() {
    requires!("libfabric");
    for flags in PLACEMENTS {
        let waits = |name| Page::of(scene(name, 4).flags(flags)).0.long_waits();
        assert_eq!(waits("late_arrival"), [[0, 3], [1, 3], [2, 3]]);
        assert_eq!(waits("late_write"), [[0, 2]]);
        assert_eq!(waits("late_release"), [[0, 3]]);
    }
}

#[test]
fn pcontrol_switches_and_flushes() {
    let (page, _) = Page::of(scene("levels", 2));
    assert_eq!(
        page.cells("/direct/0"),
        [[0, 1, 0b101_0101], [1, 0, 0b101_0101]]
    );
    let (page, outcome) = Page::of(scene("flush_and_die", 1));
    outcome
        .assert_status(137)
        .assert_stderr_contains("1 crash, 0 recoveries");
    assert_eq!(page.cells("/direct/1"), [[0, 0, 5000]]);
}

#[test]
fn a_forked_child_adds_nothing() {
    let (page, _) = Page::of(scene("forks", 1));
    assert_eq!(page.cells("/direct/1"), [[0, 0, 5000]]);
}

#[test]
fn a_killed_pe_keeps_its_calls_beside_its_replacements() {
    requires!("libfabric");
    for flags in PLACEMENTS {
        let (page, outcome) = Page::of(scene("resilient", 4).flags(flags));
        outcome
            .assert_success()
            .assert_stderr_contains("1 crash, 1 recovery");
        assert_eq!(page.cells("/direct/0"), [[1, 0, 777], [1, 2, 55]]);
        let [crash, recovery] = [0, 1].map(|index| &page.0["incidents"][index]);
        assert_eq!(
            json!([crash["isCrash"], crash["rows"], recovery["isCrash"]]),
            json!([true, [1], false])
        );
        assert!(crash["at"].as_u64() < recovery["at"].as_u64());
    }
}

#[test]
fn a_fatal_crash_is_on_the_timeline_once() {
    requires!("libfabric");
    for flags in PLACEMENTS {
        let (page, outcome) = Page::of(scene("flush_and_die", 4).flags(flags));
        outcome.assert_status(137);
        assert_eq!(page.0["crashes"], 1, "{}", page.0["incidents"]);
        assert_eq!(page.0["incidents"][0]["rows"], json!([0]));
    }
}

#[test]
fn an_interrupted_job_shows_the_waits_that_never_ended() {
    requires!("libfabric");
    for flags in PLACEMENTS {
        let files = Files::new();
        let job = files.profiled(scene("hang", 3).flags(flags)).spawn();
        job.wait_for_stdout("hanging", 1);
        job.signal(Signal::INT);
        job.wait().assert_status(130);
        let page = files.page();
        // Across nodes, PE 2 knows only that the first node has not arrived.
        let missing = if flags.is_empty() { 1 } else { 0 };
        assert_eq!(page.long_waits(), [[0, 1], [2, missing]]);
        assert_eq!(page.line("hang")["calls"], 2);
        assert_eq!(page.0["crashes"], 0);
        // PE 1 computes for as long as the others wait.
        let waited = page.line("hang")["time"].as_u64().unwrap();
        assert!(page.0["profiled"].as_u64().unwrap() > waited + LONG);
    }
}

#[test]
fn a_wait_for_a_pe_that_is_never_seen_to_arrive_is_charged_to_it() {
    for name in ["deadlock", "late_and_unprofiled"] {
        let (page, _) = Page::of(scene(name, 3));
        assert_eq!(page.long_waits(), [[0, 1], [2, 1]], "{name}");
    }
}

#[test]
fn a_trace_accounts_for_every_call() {
    let files = Files::new();
    let trace = files.path("trace.json");
    fs::write(&trace, vec![b'x'; 20 << 20]).unwrap();
    scene("traffic", 4)
        .flag("--trace")
        .flag(&trace)
        .run()
        .assert_success();
    let events: Vec<Value> = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let calls = |name: &str| -> u64 {
        let named = events.iter().filter(|event| event["name"] == name);
        named
            .map(|event| event["args"]["calls"].as_u64().unwrap_or(1))
            .sum()
    };
    assert_eq!(
        ["shmem_putmem", "shmem_long_atomic_inc", "shmem_finalize"].map(calls),
        [10, 100_000, 4]
    );
    let mut ends = std::collections::HashMap::new();
    for slice in events.iter().filter(|event| event["ph"] == "X") {
        let [start, duration] =
            ["ts", "dur"].map(|key| (slice[key].as_f64().unwrap() * 1e3).round());
        let last_end = ends.insert(slice["tid"].as_u64(), start + duration);
        assert!(last_end.unwrap_or(0.0) <= start, "{slice} overlaps");
    }
    assert_eq!(ends.len(), 4);
}

#[test]
fn bad_destinations_are_refused_before_the_job_starts() {
    let files = Files::new();
    fs::copy("/bin/echo", files.path("echo")).unwrap();
    for (flags, status, message) in [
        (
            "--profile no/p.html",
            1,
            "cannot write the profile to no/p.html: No such file",
        ),
        (
            "--profile p.html --trace .",
            1,
            "cannot write the trace to .: Is a directory",
        ),
        (
            "--profile p.html --trace ./p.html",
            1,
            "./p.html: that is the profile",
        ),
        ("--profile echo", 1, "echo: that is the program"),
        ("--profile p.html --check", 2, "cannot be used with"),
        ("--trace p.html --chaos 1", 2, "cannot be used with"),
        ("--check-json p.html --chaos 1", 2, "cannot be used with"),
    ] {
        let job = Job::new("./echo", 1).arg("ran").flags(flags.split(' '));
        let outcome = job.current_dir(files.0.path()).run();
        outcome
            .assert_status(status)
            .assert_stdout("")
            .assert_stderr_contains(message);
        assert!(!files.path("p.html").exists());
    }
}

#[test]
fn a_job_with_no_records_leaves_the_files_alone() {
    let files = Files::new();
    fs::write(files.path("page.html"), "precious").unwrap();
    let job = Job::new("printenv", 1).arg("FARSIDE_TOOL");
    let traced = job.clone().flag("--trace").flag(files.path("trace.json"));
    let outcome = files.profiled(traced).run();
    outcome
        .assert_stdout("profile\n")
        .assert_stderr_contains("no profile was written");
    assert_eq!(fs::read(files.path("page.html")).unwrap(), b"precious");
    assert!(!files.path("trace.json").exists());
    job.env("FARSIDE_TOOL", "profile").run().assert_stdout("");
}

#[test]
fn a_full_disk_fails_the_job() {
    for flag in ["--profile", "--trace"] {
        let outcome = scene("ring", 2).flags([flag, "/dev/full"]).run();
        outcome
            .assert_status(1)
            .assert_stderr_contains("to /dev/full: No space left");
    }
}

#[test]
fn names_stay_text_in_the_browser_and_the_terminal() {
    requires!("chromium", "namespaces");
    let files = Files::new();
    let hostile = files.path("<img src=x onerror=errors.push(1)>\"'&lt;\u{2028}<!--");
    fs::copy(program("profile/scenes.c").path(), &hostile).unwrap();
    let argument = "</script><script>errors.push(2)</script><!-- style -->";
    let job = Job::new(&hostile, 2).args(["strange_file", argument]);
    let outcome = files.profiled(job).run();
    outcome
        .assert_success()
        .assert_stderr_contains("<b>\\u{1b}[31m&amp;.c:1");
    let seen = files.visit();
    assert_eq!(
        seen["heading"],
        format!("{} strange_file {argument}", hostile.display())
    );
    // The page's two, and the visitor's two.
    assert_eq!(seen["scripts"], 4);
    let file = "</script><script>document.title='run'</script><!--<b>\x1b[31m&amp;.c:1";
    let mut lines = seen["lines"].as_array().unwrap().iter();
    assert!(
        lines.any(|line| line.as_str().unwrap().ends_with(file)),
        "{seen}"
    );
    assert_eq!(seen["corner"], "PE 1 → PE 0\n1 B");
}

#[test]
fn a_large_jobs_page_zooms_in_to_single_pes() {
    requires!("chromium", "namespaces");
    let files = Files::new();
    files
        .profiled(scene("ring", 260))
        .timeout(120)
        .run()
        .assert_success();
    let seen = files.visit();
    assert_eq!(seen["corner"], "PEs 258–259 → PEs 0–2\n359 B");
    assert_eq!(seen["zoomedCorner"], "PE 259 → PE 0\n359 B");
    assert_eq!(seen["cornerMessages"], "PE 259 → PE 0\n1");
    assert_eq!(seen["pairs"][0], "259 → 0359 B");
    assert_eq!(seen["lastLane"], "PE 259");
    let sizes = [
        "64 B to under 128 B",
        "128 B to under 256 B",
        "256 B to under 512 B",
    ];
    assert_eq!(seen["sizes"], json!(sizes));
}

#[test]
fn the_page_of_a_lost_node_shows_its_recovery() {
    requires!("chromium", "namespaces", "libfabric");
    let files = Files::new();
    let job = Job::new(root().join("examples/heat_resilient.c"), 4).args(["64", "64", "20000"]);
    let job = job.flags([
        "--virtual-nodes",
        "3",
        "--spare-nodes",
        "1",
        "--kill",
        "node:1@checkpoint:100",
    ]);
    files.profiled(job).run().assert_success();
    let seen = files.visit();
    assert!(
        seen["heading"]
            .as_str()
            .unwrap()
            .ends_with("heat_resilient.c 64 64 20000")
    );
    let [crash, recovery] = [0, 1].map(|index| seen["incidents"][index].as_str().unwrap());
    assert!(crash.contains("lost node virtual-1") && recovery.contains("replaced PEs 2, 3"));
    let colours = seen["colours"].as_array().unwrap();
    assert!(
        colours.iter().all(|count| count.as_u64() > Some(2)),
        "{seen}"
    );
}
