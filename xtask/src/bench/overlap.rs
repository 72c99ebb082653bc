//! How much of a collective's cost its non-blocking form hides. `bench/overlap.c` has the method.

use super::implementation::Implementation;
use super::table::{Goal, Table};
use super::timings::{Contender, interleave};
use super::{Options, Section};
use anyhow::Result;

pub const SECTION: Section = Section {
    name: "overlap",
    about: "Non-blocking collectives beside blocking ones, while two PEs compute",
    measure,
};

const COLUMNS: [&str; 5] = ["latency", "latency-nb", "floor", "blocking", "overlapped"];

fn measure(options: &Options) -> Result<bool> {
    let mut all_met = true;
    for (place, flags) in [
        ("one node", &[][..]),
        ("two nodes", &["--virtual-nodes", "2"]),
    ] {
        let ours = Implementation::farside(flags);
        let program = ours.compile("bench/overlap.c", &[])?;
        let contender = Contender::new(place, || ours.launch(2, &program, &[]));
        let timings = interleave(&[contender], options)?;
        let title = format!("microseconds, 2 PEs on {place}");
        let mut table = Table::new(&title, &[&COLUMNS[..], &["% hidden"]].concat());
        for row in ["barrier", "sum-8", "sum-1m"] {
            let figures = COLUMNS.map(|column| timings[0].median(&format!("{row}-{column}")));
            let [.., floor, blocking, overlapped] = figures;
            let hidden = || Some(100.0 * (blocking? - overlapped?) / (blocking? - floor?));
            if options.wants(row) {
                table.row(row, &[&figures[..], &[hidden()]].concat(), Goal::None);
            }
        }
        all_met &= table.finish();
    }
    Ok(all_met)
}
