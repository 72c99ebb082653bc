//! `farside-apsp`: all-pairs shortest paths. `docs/apsp.md` describes it.

#![forbid(unsafe_code)]

mod buckets;
mod files;
mod graph;
mod input;
mod options;
mod progress;
mod row;
mod search;
mod spool;
mod work;

use anyhow::{Result, ensure};
use farside::op::{Max, Min, Sum};
use farside::{OnCrash, Set, World};
use files::{Files, Output};
use graph::{Part, Survey};
use input::Source;
use options::{Options, Request};
use row::Summary;
use search::Exchange;
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::time::Instant;
use work::{Layout, Work};

const FAILURE: u8 = 1;
const MISUSE: u8 = 2;

/// How the job ends when something goes wrong.
#[derive(Clone, Copy)]
struct Failures<'a> {
    world: &'a World,
    status: u8,
    files: Option<&'a Files>,
}

impl Failures<'_> {
    fn end_job(self, error: anyhow::Error) -> ! {
        // A reader such as `head` has seen enough.
        let cause = error.downcast_ref::<std::io::Error>();
        if cause.is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
            eprintln!("farside-apsp: {error:#}");
        }
        self.files.map(Files::remove_folder);
        farside::global_exit(self.status)
    }

    /// Collective. Ends the job with one message, however many PEs have failed.
    fn agree<T>(self, outcome: Result<T>) -> farside::Result<T> {
        let me = self.world.my_pe();
        let first = self
            .world
            .reduce_value(if outcome.is_ok() { usize::MAX } else { me }, Min)?;
        match outcome {
            Ok(value) if first == usize::MAX => Ok(value),
            // A replacement hears the answer that its predecessor got.
            Err(error) if first >= me => self.end_job(error),
            _ => loop {
                std::thread::park();
            },
        }
    }
}

fn main() -> farside::Result<()> {
    let world = farside::init()?;
    let misuse = Failures {
        world: &world,
        status: MISUSE,
        files: None,
    };
    let options = match misuse.agree(options::parse(world.n_pes()))? {
        Request::Search(options) => *options,
        Request::Print(text) if world.my_pe() == 0 => {
            return Ok(std::io::stdout().write_all(text.as_bytes())?);
        }
        Request::Print(_) => return Ok(()),
    };
    let job = world.broadcast_value(RandomState::new().hash_one(()), 0)?;
    let mut failures = Failures {
        status: FAILURE,
        ..misuse
    };
    let files = failures.agree(Files::plan(&options, job))?;
    failures.files = Some(&files);
    let outcome = run(options, &files, failures);
    files.remove_folder();
    outcome
}

/// A replacement runs this too. It reads the graph again, and its collectives are replayed.
fn run(mut options: Options, files: &Files, failures: Failures) -> farside::Result<()> {
    let (world, start) = (failures.world, Instant::now());
    let is_first = world.my_pe() == 0;
    let is_reader = is_first && farside::incarnation() == 1;
    failures.agree(
        files
            .create_folder()
            .and_then(|()| files.keep_input(&mut options.source, is_reader)),
    )?;

    let layout = Layout {
        pes: world.n_pes(),
        groups: options.groups,
    };
    let members = layout.members(layout.group_of(world.my_pe()));
    let group = world.create_group(&Set::from_iter(members))?;
    let group = group.expect("this PE is a member");

    let survey = failures.agree(Survey::of(&options.source))?;
    let is_same = world.reduce_value(survey.digest, Max)? == survey.digest;
    let load = || {
        ensure!(
            is_same,
            "the graph's file differs between PEs, or has changed"
        );
        files.check_room(survey.vertices)?;
        if let Some(output) = files.graph.as_ref().filter(|_| is_first) {
            files.write(output, "graph", |sink| {
                save(&options.source, survey.vertices, sink)
            })?;
        }
        Part::load(&options.source, &survey, group.my_pe(), group.n_pes())
    };
    let graph = failures.agree(load())?;
    let edges = group.reduce_value(graph.edges(), Sum)?;
    if let Some(warning) = survey.warning.as_ref().filter(|_| is_reader) {
        eprintln!("farside-apsp: {warning}");
    }

    let work = Work {
        world,
        layout,
        group: &group,
        graph: &graph,
        files,
        exchange: Exchange::new(world, graph.vertices)?,
        queue: world.alloc_var(0)?,
    };
    let finish = || {
        // From here on, not even a crash after the run's end fails the job.
        farside::set_crash_handler(|_| OnCrash::Break)?;
        let (holders, summary) = work.search()?;
        if is_first {
            work.write_tables(&holders)?;
            let mut outputs = files.tables.iter().chain([&files.graph]).flatten();
            let stream = if outputs.any(Output::is_stdout) {
                "/dev/stderr"
            } else {
                "-"
            };
            let report = report(&work, edges, summary, start);
            files.write(&Output::Stream(stream.into()), "report", |sink| {
                Ok(sink.write_all(report.as_bytes())?)
            })?;
        }
        anyhow::Ok(())
    };
    // The spools are the state, so there is nothing to checkpoint.
    world.run_resilient(&mut (), |()| {
        finish().map_err(|error| match error.downcast() {
            Ok(error) => error,
            Err(error) => failures.end_job(error),
        })
    })
}

fn save(source: &Source, vertices: usize, sink: &mut dyn Write) -> Result<()> {
    let (mut written, last) = (Ok(()), vertices as u32 - 1);
    let mut names_last = false;
    source.read(&mut |edge| {
        names_last |= edge.from.max(edge.to) == last;
        if written.is_ok() {
            written = writeln!(sink, "{}\t{}\t{}", edge.from, edge.to, edge.weight);
        }
    })?;
    written?;
    if !names_last {
        // A loop changes no distance, and keeps the number of vertices.
        writeln!(sink, "{last}\t{last}\t1")?;
    }
    Ok(())
}

fn report(work: &Work, edges: usize, summary: Summary, start: Instant) -> String {
    let (vertices, Layout { pes, groups }) = (work.graph.vertices as u64, work.layout);
    let (paths, pairs) = (summary.count - vertices, vertices * (vertices - 1));
    let mean = summary.sum / paths.max(1) as f64;
    format!(
        "vertices {vertices}, edges {edges}, PEs {pes}, groups {groups}, seconds {:.3}\n\
         {paths} of {pairs} pairs have a path: mean length {mean:.6}, longest {}\n",
        start.elapsed().as_secs_f64(),
        summary.longest
    )
}
