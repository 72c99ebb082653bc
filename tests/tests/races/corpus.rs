//! The pairs in `programs/races`. With `--nocapture`, each test prints its score.

use crate::label::Label;
use crate::report::{Finding, check};
use farside_tests::{Build, Job, Program, command, prefix, requires, scratch, target_dir};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

#[derive(Clone, Copy, Debug)]
struct Variant {
    faulty: bool,
    instrumented: bool,
}

impl Variant {
    fn both(instrumented: bool) -> [Self; 2] {
        [false, true].map(|faulty| Self {
            faulty,
            instrumented,
        })
    }

    fn flags(self) -> impl Iterator<Item = &'static str> {
        let define = ["-DFAULTY=0", "-DFAULTY=1"][usize::from(self.faulty)];
        [define]
            .into_iter()
            .chain(self.instrumented.then_some("--check"))
    }

    fn must_show(self, label: &Label) -> bool {
        self.faulty && (self.instrumented || !label.needs_instrumenting)
    }
}

#[derive(Default)]
struct Score {
    faulty: usize,
    missed: usize,
    /// Found, but with another kind, other lines or more findings than the label has.
    misdescribed: usize,
    correct: usize,
    false_alarms: usize,
    complaints: Vec<String>,
}

impl Score {
    /// Counts one program, and says what is wrong with its findings.
    fn count(&mut self, label: &Label, variant: Variant, found: &[&Finding]) -> Option<&str> {
        let is_of_kind = found.iter().all(|finding| finding.kind() == label.kind);
        if !variant.faulty {
            self.correct += 1;
            self.false_alarms += usize::from(!found.is_empty());
            return (!found.is_empty()).then_some("a false alarm");
        }
        if !variant.must_show(label) {
            return (!is_of_kind).then_some("another kind");
        }
        self.faulty += 1;
        if found.is_empty() {
            self.missed += 1;
            return Some("missed");
        }
        let has_lines = label.faults.iter().all(|marked| {
            let mut named = found.iter().map(|finding| finding.lines_in(&label.path));
            named.any(|lines| marked.iter().all(|line| lines.contains(line)))
        });
        let is_exact = is_of_kind && has_lines && found.len() == label.faults.len();
        self.misdescribed += usize::from(!is_exact);
        (!is_exact).then_some("another kind, other lines or too many findings")
    }

    fn assert_perfect(&self, what: &str) {
        println!(
            "{what}: {} missed and {} misdescribed of {} faulty; {} false alarms in {} correct",
            self.missed, self.misdescribed, self.faulty, self.false_alarms, self.correct
        );
        assert!(self.complaints.is_empty(), "{}", self.complaints.join("\n"));
    }
}

/// Checks a job that runs the programs of these `labels`.
fn judge(job: Job, nodes: usize, labels: &[&Label], variant: Variant, score: &Mutex<Score>) {
    let (outcome, findings) = check(job, nodes);
    let is_about = |finding: &Finding, label: &Label| !finding.lines_in(&label.path).is_empty();
    let mut score = score.lock().unwrap();
    let mut wrong = Vec::new();
    for label in labels {
        let found: Vec<_> = findings.iter().filter(|f| is_about(f, label)).collect();
        if let Some(complaint) = score.count(label, variant, &found) {
            wrong.push(format!("{}: {complaint}", label.name()));
        }
    }
    if !findings
        .iter()
        .all(|f| labels.iter().any(|l| is_about(f, l)))
    {
        wrong.push("a finding names no line of the program".into());
    }
    if outcome.status.success() != findings.is_empty() {
        wrong.push("the exit status contradicts the findings".into());
    }
    let note = "farside: check: loads and stores are checked only after oshcc --check\n";
    let note = if variant.instrumented { "" } else { note };
    if !variant.faulty && outcome.stderr != format!("{note}farside: check: no faults found\n") {
        wrong.push("a correct program got a message".into());
    }
    if !wrong.is_empty() {
        let lines: String = wrong
            .iter()
            .map(|w| format!("* {w} ({variant:?})\n"))
            .collect();
        score.complaints.push(format!("{lines}{outcome}"));
    }
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let start = |share: &'_ [T]| share.iter().map(&work).collect::<Vec<_>>();
        let running: Vec<_> = shares
            .map(|share| scope.spawn(move || start(share)))
            .collect();
        running
            .into_iter()
            .flat_map(|t| t.join().unwrap())
            .collect()
    })
}

/// Reading `shmem.h` is half the work of compiling so small a program.
fn precompiled_header(instrumented: bool) -> Program {
    let build = Build::new(prefix().join("include/shmem.h")).flag("-c");
    let header = build.flags(instrumented.then_some("--check")).compile();
    match symlink(header.path(), header.path().with_extension("gch")) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => panic!("{error}"),
        _ => header,
    }
}

/// All the C programs in one executable, which runs those that its arguments name.
fn link(labels: &[Label], variant: Variant) -> Program {
    let header = precompiled_header(variant.instrumented);
    let objects = in_parallel(labels, |label| {
        let build = Build::new(&label.path).flags(variant.flags()).flag("-c");
        let build = build.flag("-include").flag(&header);
        let name = format!("-DPROGRAM={}", label.name());
        build.flags(["-include", "rename_main.h", &name]).compile()
    });
    let driver = Build::new("in_turn.c")
        .flags(variant.flags())
        .flag("-rdynamic");
    let add = |build: Build, object: &Program| build.source(object.path());
    objects.iter().fold(driver, add).compile()
}

/// On one node each program is a job. Across nodes, where a job is slow to start, most share one.
fn jobs(labels: &[Label], variant: Variant, nodes: usize) -> Vec<Vec<&Label>> {
    let is_alone = |label: &Label| nodes == 1 || variant.faulty && label.is_destructive();
    let (alone, mut together): (Vec<_>, Vec<_>) = labels.iter().partition(|l| is_alone(l));
    together.sort_by_key(|label| label.pes);
    let shared = together
        .chunk_by(|a, b| a.pes == b.pes)
        .flat_map(|same| same.chunks(16));
    alone.chunks(1).chain(shared).map(<[_]>::to_vec).collect()
}

fn check_c(instrumented: bool, nodes: usize) {
    let (labels, score) = (Label::all("c"), Mutex::default());
    for variant in Variant::both(instrumented) {
        let program = link(&labels, variant);
        in_parallel(&jobs(&labels, variant, nodes), |labels| {
            let job = program
                .job(labels[0].pes)
                .args(labels.iter().map(|l| l.name()));
            judge(job, nodes, labels, variant, &score);
        });
    }
    let what = format!("C, instrumented: {instrumented}, nodes: {nodes}");
    score.into_inner().unwrap().assert_perfect(&what);
}

#[test]
fn unchanged_on_one_node() {
    check_c(false, 1);
}

#[test]
fn instrumented_on_one_node() {
    check_c(true, 1);
}

#[test]
fn unchanged_on_two_nodes() {
    requires!("libfabric");
    check_c(false, 2);
}

#[test]
fn instrumented_on_two_nodes() {
    requires!("libfabric");
    check_c(true, 2);
}

fn check_language(extension: &str, compiler: &str) {
    let (folder, score) = (scratch(), Mutex::default());
    let program = folder.path().join("program");
    for label in Label::all(extension) {
        for variant in [false, true].into_iter().flat_map(Variant::both) {
            compile(compiler, &label.path, variant, &program);
            for nodes in [1, 2] {
                judge(
                    Job::new(&program, label.pes),
                    nodes,
                    &[&label],
                    variant,
                    &score,
                );
            }
        }
    }
    score.into_inner().unwrap().assert_perfect(compiler);
}

fn compile(compiler: &str, source: &Path, variant: Variant, program: &Path) {
    let cache = target_dir().join("farside-tests/cache");
    let job = Job::command(command(compiler)).env("FARSIDE_CACHE_DIR", cache);
    let job = job.args(["-O2", "-g", "-pthread"]).args(variant.flags());
    let job = job.arg(source).arg("-o").arg(program);
    job.timeout(300).run().assert_success().assert_quiet();
}

#[test]
fn in_cxx() {
    requires!("libfabric");
    check_language("cpp", "oshc++");
}

#[test]
fn in_fortran() {
    requires!("libfabric", "gfortran");
    check_language("F90", "oshfort");
}
