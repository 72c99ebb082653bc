use farside_tests::{Build, Job, Outcome, Running};
use rustix::process::Pid;

/// A job that runs until it has recovered from so many deaths.
pub fn resilient(pes: usize, deaths: usize) -> Job {
    let program = Build::new("launcher/resilient.c").flag("-g").compile();
    program.job(pes).arg(deaths.to_string())
}

/// Waits until PEs have entered their body so many times, and gives the latest process of `pe`.
pub fn process_of(job: &Running, pe: usize, entries: usize) -> Pid {
    let (output, start) = (
        job.wait_for_stdout("running", entries),
        format!("running {pe} "),
    );
    let id = output
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(&start));
    Pid::from_raw(id.unwrap().parse().unwrap()).unwrap()
}

/// The launcher's lines, with `T` for the time that a recovery took.
pub fn log(outcome: &Outcome) -> Vec<String> {
    let lines = outcome.stderr.lines();
    let lines = lines.filter_map(|line| line.strip_prefix("farside: "));
    let timeless = |line: &str| match line.strip_prefix("recovered in ") {
        Some(rest) => format!("recovered in T:{}", rest.split_once("s:").unwrap().1),
        None => line.into(),
    };
    lines.map(timeless).collect()
}

#[track_caller]
pub fn assert_log(outcome: &Outcome, lines: &[&str]) {
    outcome.assert(log(outcome) == lines, format_args!("the log {lines:#?}"));
}

/// The job succeeded, and its PEs ended in these incarnations.
#[track_caller]
pub fn assert_incarnations(outcome: &Outcome, incarnations: &[u32]) {
    outcome.assert_success();
    for (pe, incarnation) in incarnations.iter().enumerate() {
        outcome.assert_stdout_contains(&format!("done {pe} incarnation {incarnation} "));
    }
}
