//! `farside-apsp` beside SciPy, by number of groups, and in weak scaling.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use crate::process::{self, command};
use crate::python;
use anyhow::{Context, Result};
use farside_tests::scratch;
use std::time::Instant;

pub const SECTION: Section = Section {
    name: "apsp",
    about: "All-pairs shortest paths beside SciPy (rows: scipy, groups, weak)",
    measure,
};

const GOAL: f64 = 3.0;
const SCALE: &str = "12";

/// Times the whole command, from its launch until its table is written.
fn job<'a>(
    farside: &'a Implementation,
    pes: usize,
    groups: usize,
    words: &[&str],
) -> Contender<'a> {
    let mut words = Vec::from_iter(words.iter().map(|word| word.to_string()));
    words.push(format!("--groups={groups}"));
    Contender::new(&format!("PEs {pes}, groups {groups}"), move || {
        let (words, start) = (
            Vec::from_iter(words.iter().map(String::as_str)),
            Instant::now(),
        );
        farside.launch(pes, &farside_tests::command("farside-apsp"), &words)?;
        Ok(format!("seconds {}", start.elapsed().as_secs_f64()))
    })
}

fn measure(options: &Options) -> Result<bool> {
    let (farside, folder) = (Implementation::farside(&[]), scratch());
    let folder = folder.path().to_str().context("the path is not UTF-8")?;
    let [graph, out] = ["graph.txt", "distances.tsv"].map(|name| format!("{folder}/{name}"));
    let saving = ["--rmat", SCALE, "--save-graph", &graph, "--out", &out];
    farside.launch(2, &farside_tests::command("farside-apsp"), &saving)?;
    let reading = [graph.as_str(), "--out", &out];

    let mut table = Table::new(&format!("R-MAT, scale {SCALE}"), &["seconds", "speed-up"]);
    if options.wants("scipy") {
        let python = python::environment("python-scipy", &["scipy"])?.join("bin/python");
        let scipy =
            || process::output(command(&python).args(["bench/apsp_scipy.py", &graph, &out]));
        let contenders = [
            Contender::new("SciPy's dijkstra alone", scipy),
            job(&farside, 1, 1, &reading),
            job(&farside, 2, 1, &reading),
            job(&farside, 2, 2, &reading),
        ];
        let timings = interleave(&contenders, options)?;
        for (index, timing) in timings.iter().enumerate() {
            let (own, scipy) = (timing.median("seconds"), timings[0].median("seconds"));
            let goal = if index >= 2 {
                Goal::AtLeast(GOAL)
            } else {
                Goal::None
            };
            table.row(
                &timing.name,
                &[own, scipy.zip(own).map(|(scipy, own)| scipy / own)],
                goal,
            );
        }
    }
    let mut list = |label: &str, contenders: &[Contender]| {
        for timing in interleave(contenders, options)? {
            table.row(
                &format!("{label}{}", timing.name),
                &[timing.median("seconds")],
                Goal::None,
            );
        }
        anyhow::Ok(())
    };
    if options.wants("groups") {
        list(
            "",
            &[1, 2, 4, 8].map(|groups| job(&farside, 8, groups, &reading)),
        )?;
    }
    for step in (0..4).filter(|_| options.wants("weak")) {
        let (scale, pes) = ((10 + step).to_string(), 1 << step);
        let words = ["--rmat", &scale, "--out", &out];
        list(
            &format!("scale {scale}, "),
            &[job(&farside, pes, pes, &words)],
        )?;
    }
    Ok(table.finish())
}
