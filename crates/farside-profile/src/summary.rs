//! The few lines that the launcher prints.

use crate::Report;
use crate::rows::total;
use crate::timeline::PROFILED;
use farside_proto::text::printable;

const LINES: usize = 3;

impl Report {
    /// Whole lines, of which all but the first are indented.
    pub fn summary(&self) -> String {
        let profile = &self.profile;
        let sites = profile.sites.slowest_first();
        let profiled = profile.timeline.total(PROFILED).max(1);
        let share = |time: u64| 100.0 * time as f64 / profiled as f64;
        let [bytes, messages] = profile.traffic.totals();
        let mut text = format!(
            "profile of {} for {}: {:.1}% of the time in {}, {} in {}\n",
            count(profile.rows.pes.into(), "PE", "PEs"),
            duration(profile.timeline.end),
            share(total(sites.iter().map(|site| site.time))),
            count(total(sites.iter().map(|site| site.calls)), "call", "calls"),
            size(bytes),
            count(messages, "message", "messages"),
        );
        for site in sites.iter().take(LINES) {
            let place = site
                .line
                .as_ref()
                .map_or(String::new(), |line| format!(" at {line}"));
            let calls = count(site.calls, "call", "calls");
            let name = printable(&(site.routine.clone() + &place));
            text += &format!("  {:5.1}%  {name}, {calls}\n", share(site.time));
        }
        let waited = &profile.blame.waited;
        let columns = (0..profile.rows.count()).map(|row| (waited.column_total(row), row));
        if let Some((time @ 1.., row)) = columns.max() {
            let (name, all) = (profile.rows.name(row), duration(waited.total()));
            text += &format!("  most waited for: {name}, {} of {all}\n", duration(time));
        }
        if profile.crashes > 0 {
            let crashes = count(profile.crashes, "crash", "crashes");
            text += &format!(
                "  {crashes}, {}\n",
                count(profile.recoveries, "recovery", "recoveries")
            );
        }
        if sites.is_empty() {
            text +=
                "  no call was seen: GASNet's are not profiled, nor any after shmem_pcontrol(0)\n";
        } else if sites.iter().all(|site| site.line.is_none()) {
            text += "  for source lines, compile with -g\n";
        }
        text
    }
}

fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 {
        time @ 1e9.. => format!("{:.2} s", time / 1e9),
        time @ 1e6.. => format!("{:.1} ms", time / 1e6),
        time => format!("{:.1} us", time / 1e3),
    }
}

fn size(bytes: u64) -> String {
    farside_proto::size::Bytes(bytes.into()).to_string()
}
