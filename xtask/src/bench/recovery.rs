//! The time from a kill to a working job, beside MPI's ULFM.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::Result;
use std::cell::Cell;
use std::fmt::Write;

pub const SECTION: Section = Section {
    name: "recovery",
    about: "From a kill to a working job at 4 PEs, beside ULFM",
    measure,
};

/// The `NAME=NUMBER` words of a job's output, as rows with `suffix` after their names.
fn rows(output: &str, suffix: &str) -> String {
    let figures = output
        .split_whitespace()
        .filter_map(|word| word.split_once('='));
    figures.fold(String::new(), |mut rows, (name, number)| {
        let _ = writeln!(rows, "{name}{suffix} {number}");
        rows
    })
}

fn contender<'a>(
    implementation: &'a Implementation,
    (source, flags): (&str, &[&str]),
    modes: &'a [&str],
) -> Result<Contender<'a>> {
    let (program, seed) = (implementation.compile(source, flags)?, Cell::new(0));
    Ok(Contender::new(&implementation.name, move || {
        seed.set(seed.get() + 1);
        let mut all = String::new();
        for mode in modes {
            all += &rows(
                &implementation.launch(4, &program, &[mode, &seed.get().to_string()])?,
                "",
            );
        }
        for pes in [2, 4] {
            all += &rows(
                &implementation.launch(pes, &program, &["latency"])?,
                &format!("_{pes}"),
            );
        }
        Ok(all)
    }))
}

fn measure(options: &Options) -> Result<bool> {
    let (farside, ulfm) = (
        Implementation::farside(&[]),
        Implementation::peer("ulfm", options)?,
    );
    let contenders = [
        contender(
            &farside,
            ("bench/recovery.c", &[]),
            &["shrink", "respawn", "resilient"],
        )?,
        contender(
            &ulfm,
            ("bench/ulfm_recovery.c", &["-lmpi"]),
            &["shrink", "respawn"],
        )?,
    ];
    let timings = interleave(&contenders, options)?;
    let mut table = Table::comparing("recovery, 4 PEs", &timings);
    table.speed_up("notice_ms", &timings, Goal::None);
    table.speed_up("shrunk_ms", &timings, Goal::AtLeast(3.0));
    table.speed_up("full_ms", &timings, Goal::AtLeast(20.0));
    table.speed_up("resumed_ms", &timings, Goal::None);
    table.speed_up("agree_us_4", &timings, Goal::None);
    let recovers_fast = table.finish();

    let mut table = Table::new("microseconds", &["barrier", "tolerant", "ratio"]);
    for pes in [2, 4] {
        let [plain, tolerant] =
            ["barrier", "agree"].map(|row| timings[0].median(&format!("{row}_us_{pes}")));
        let ratio = tolerant
            .zip(plain)
            .map(|(tolerant, plain)| tolerant / plain);
        table.row(
            &format!("{pes} PEs"),
            &[plain, tolerant, ratio],
            Goal::AtMost(2.0),
        );
    }
    Ok(table.finish() && recovers_fast)
}
