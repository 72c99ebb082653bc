//! The page: fixed markup, style and script, around the job's figures as JSON.

use crate::Report;
use crate::rows::Matrix;
use crate::sites::Site;
use crate::timeline::{ACTIVITIES, PROFILED, activity};
use crate::traffic::Flows;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::{self, Write};

const MARKUP: &str = include_str!("../page/page.html");
const STYLE: &str = include_str!("../page/page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("../page/common.js"),
    include_str!("../page/timeline.js"),
    include_str!("../page/heat-map.js"),
    include_str!("../page/tables.js"),
    include_str!("../page/main.js"),
];

/// Numbers in which -N stands for N more of the one before.
#[derive(Serialize)]
pub struct Runs(pub Vec<i64>);

impl FromIterator<u64> for Runs {
    fn from_iter<T: IntoIterator<Item = u64>>(numbers: T) -> Self {
        let (mut runs, mut previous) = (Vec::new(), None);
        for number in numbers {
            match runs.last_mut() {
                Some(more @ ..0) if previous == Some(number) => *more -= 1,
                _ if previous == Some(number) => runs.push(-1),
                _ => runs.push(number.try_into().unwrap_or(i64::MAX)),
            }
            previous = Some(number);
        }
        Self(runs)
    }
}

/// The large parts stay out of `Value`, which takes 32 bytes a number.
#[derive(Serialize)]
struct Figures {
    #[serde(flatten)]
    small: Value,
    /// In percent, for each activity and then for the time profiled.
    timeline: Vec<Runs>,
    /// Bytes, and then messages.
    direct: [Runs; 2],
    collective: [Runs; 2],
    waited: Runs,
}

impl Report {
    pub fn write_page(&self, file: impl Write) -> io::Result<()> {
        let mut file = io::BufWriter::new(file);
        let (head, body) = MARKUP
            .split_once("<!-- style -->")
            .expect("the markup has the mark");
        write!(file, "{head}<style>\n{STYLE}</style>{body}")?;
        file.write_all(br#"<script type="application/json" id="figures">"#)?;
        // Only strings hold a "<", and without one nothing can end the element or open a comment.
        let figures = serde_json::to_string(&self.figures())?.replace('<', "\\u003c");
        write!(
            file,
            "{figures}</script>\n<script>\n{}</script>\n",
            SCRIPTS.join("\n")
        )?;
        file.flush()
    }

    fn figures(&self) -> Figures {
        let profile = &self.profile;
        let timeline = &profile.timeline;
        let cells = |matrix: &Matrix| matrix.cells.iter().copied().collect();
        let flows = |flows: &Flows| [cells(&flows.bytes), cells(&flows.messages)];
        let percent = |share: f64| (100.0 * share).round().min(100.0) as u64;
        let sizes = profile.traffic.sizes.iter().map(|(&(kind, class), [bytes, messages])| {
            json!({"kind": kind, "class": class, "bytes": bytes, "messages": messages})
        });
        let incidents = profile.incidents.iter().map(|it| {
            let mut rows = Vec::from_iter(it.pes.iter().map(|&pe| profile.rows.of(pe)));
            rows.dedup();
            json!({"isCrash": it.is_crash, "at": it.at, "rows": rows, "text": it.text})
        });
        let sites = profile.sites.slowest_first();
        let small = json!({
            "command": profile.command,
            "status": self.status,
            "pes": profile.rows.pes,
            "pesPerRow": profile.rows.each,
            "end": timeline.end,
            "binWidth": timeline.width,
            "bins": timeline.len(),
            "activities": ACTIVITIES,
            "profiled": timeline.total(PROFILED),
            "crashes": profile.crashes,
            "recoveries": profile.recoveries,
            "incidents": Vec::from_iter(incidents),
            "sizes": Vec::from_iter(sizes),
            "lines": Vec::from_iter(sites.iter().map(|site| self.entry(&[site]))),
            "routines": self.routines(sites),
        });
        Figures {
            small,
            timeline: (0..=PROFILED)
                .map(|layer| timeline.shares(layer).map(percent).collect())
                .collect(),
            direct: flows(&profile.traffic.direct),
            collective: flows(&profile.traffic.collective),
            waited: cells(&profile.blame.waited),
        }
    }

    fn routines(&self, mut sites: Vec<&Site>) -> Vec<Value> {
        sites.sort_by_key(|site| &site.routine);
        let routines = sites.chunk_by(|a, b| a.routine == b.routine);
        routines.map(|sites| self.entry(sites)).collect()
    }

    /// A row of the table, for sites of one routine.
    fn entry(&self, sites: &[&Site]) -> Value {
        let rows = self.profile.rows;
        let sum = |of: &dyn Fn(&Site) -> u64| crate::rows::total(sites.iter().map(|site| of(site)));
        let per_pe = |row| {
            (
                sum(&|site| site.time_by_row[row]) / u64::from(rows.size_of(row)),
                row,
            )
        };
        let (most, row) = (0..rows.count()).map(per_pe).max().unwrap_or_default();
        json!({
            "routine": sites[0].routine,
            "line": sites[0].line,
            "lines": sites.len(),
            "activity": activity(sites[0].kind),
            "calls": sum(&|site| site.calls),
            "time": sum(&|site| site.time),
            "bytes": sum(&|site| site.bytes),
            "most": most,
            "mostRow": row,
        })
    }
}
