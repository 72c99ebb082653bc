//! Lists of `from to [weight]`.

use super::lines::Lines;
use super::numbers::{number, vertex, weight};
use super::{Edge, Outline};
use anyhow::{Result, bail, ensure};

const FROM: &[&str] = &[
    "from",
    "source",
    "src",
    "start",
    "tail",
    "origin",
    "fromnodeid",
    "u",
];
const TO: &[&str] = &[
    "to",
    "target",
    "dst",
    "dest",
    "destination",
    "end",
    "head",
    "tonodeid",
    "v",
];
const WEIGHT: &[&str] = &["weight", "w", "cost", "length", "distance", "dist"];

const INDEX: &[&str] = &["", "id", "index", "edge", "edge_id"];
/// A spreadsheet's errors, which are no comments.
const ERRORS: &[&str] = &[
    "#N/A", "#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!",
];

/// Which field holds what.
#[derive(Clone, Copy)]
struct Columns {
    from: usize,
    to: usize,
    weight: Option<usize>,
    count: usize,
}

impl Columns {
    const USUAL: Self = Self {
        from: 0,
        to: 1,
        weight: Some(2),
        count: 3,
    };

    /// The columns that a header shows. `is_delimited` says that it is no mere run of words.
    fn named(header: &[&str], is_delimited: bool) -> Result<Option<Self>> {
        let find = |names: &[&str]| {
            let is_named = |field: &&str| names.iter().any(|name| field.eq_ignore_ascii_case(name));
            header.iter().position(is_named)
        };
        // Otherwise the ends are the two columns that are neither an index nor the weight.
        let index = find(INDEX).filter(|&column| column == 0);
        let is_end = |&column: &usize| ![index, find(WEIGHT)].contains(&Some(column));
        let ends = Vec::from_iter((0..header.len()).filter(is_end));
        let is_numbered = |&column: &usize| header[column].ends_with(['1', '2']);
        let (from, to) = match (find(FROM).zip(find(TO)), &ends[..]) {
            (Some(named), _) => named,
            (None, &[from, to, ..]) if is_delimited && index.is_some() => (from, to),
            (None, &[from, to]) if is_delimited || ends.iter().all(is_numbered) => (from, to),
            _ => return Ok(None),
        };
        let count = header.len();
        let weight = match find(WEIGHT) {
            // The usual order, perhaps with a weight under a name of several words.
            None if from < 2 && to < 2 => {
                return Ok(Some(Self {
                    from,
                    to,
                    ..Self::USUAL
                }));
            }
            None if header[from.max(to) + 1..]
                .iter()
                .any(|name| !name.is_empty()) =>
            {
                bail!("no column is called weight")
            }
            weight => weight,
        };
        Ok(Some(Self {
            from,
            to,
            weight,
            count,
        }))
    }

    fn edge(self, fields: &[&str]) -> Result<Edge> {
        let found = fields.len();
        ensure!(
            (self.from.max(self.to) + 1..=self.count).contains(&found),
            "expected \"from to [weight]\", but found {found} field{}",
            if found == 1 { "" } else { "s" }
        );
        let given = self.weight.and_then(|column| fields.get(column));
        Ok(Edge {
            from: vertex(fields[self.from])?,
            to: vertex(fields[self.to])?,
            weight: given.map_or(Ok(1.0), |field| weight(field))?,
        })
    }
}

/// The fields of a line, without its comment, quotes and empty cells at the end.
fn split(line: &str) -> Vec<&str> {
    // NetworkX ends each line with a dictionary of attributes.
    let parts = line.strip_suffix('}').and_then(|line| line.split_once('{'));
    let Some((ends, attributes)) = parts.filter(|(ends, _)| !ends.contains(['#', '%', '/'])) else {
        return split_cells(line);
    };
    let weight = attributes.split(',').find_map(|attribute| {
        let (name, value) = attribute.split_once(':')?;
        let value = value.trim().trim_end_matches(')');
        (name.trim().trim_matches(['"', '\'']) == "weight").then(|| value.rsplit('(').next())?
    });
    split_cells(ends).into_iter().chain(weight).collect()
}

fn split_cells(line: &str) -> Vec<&str> {
    let is_error = |&at: &usize| at > 0 && ERRORS.iter().any(|it| line[at..].starts_with(it));
    let comment = [line.find('#').filter(|at| !is_error(at)), line.find("//")]
        .into_iter()
        .flatten()
        .min();
    // "5%" is a mistake, and not a weight with a comment.
    let percent = line
        .find(" %")
        .or(line.find("\t%"))
        .or(line.starts_with('%').then_some(0));
    let line = &line[..comment
        .into_iter()
        .chain(percent)
        .min()
        .unwrap_or(line.len())];
    // What follows the first field decides, so that a later comma can mark decimals.
    let mut rest = line.chars().skip_while(|&c| !c.is_whitespace() && c != ',');
    let separator = match line.chars().find(|c| ";|".contains(*c)) {
        None => rest.find(|c| !c.is_whitespace()).filter(|&c| c == ','),
        found => found,
    };
    let mut is_quoted = false;
    let separates = |c: char| {
        is_quoted ^= c == '"';
        !is_quoted && separator.map_or(c.is_whitespace(), |separator| c == separator)
    };
    let mut fields: Vec<_> = line
        .split(separates)
        .filter(|field| separator.is_some() || !field.is_empty())
        .map(|field| field.trim().trim_matches(['"', '\'']).trim())
        .collect();
    while fields.pop_if(|field| field.is_empty()).is_some() {}
    fields
}

/// Whether a line above the first edge is a title or a header, and not a mistyped edge.
fn is_heading(fields: &[&str]) -> bool {
    let is_number = |field: &&str| number(field).is_some();
    let has_weight = fields.len() == 3 && is_number(&fields[2]);
    let has = |test: fn(char) -> bool| fields.iter().any(|field| field.contains(test));
    let is_numeric = fields[0].starts_with(|c: char| c.is_ascii_digit())
        || has(char::is_numeric) && !has(char::is_alphabetic);
    !fields.iter().take(2).any(is_number) && !has_weight && !is_numeric
}

/// The first lines that write their weights in each way.
#[derive(Default)]
struct Habits {
    missing: Option<u64>,
    given: Option<u64>,
    point: Option<u64>,
    comma: Option<u64>,
    /// Two fields, and an empty cell that may be the third.
    gap: Option<u64>,
}

impl Habits {
    fn note(&mut self, weight: Option<&str>, lines: &Lines) -> Result<()> {
        let line = lines.number();
        let has = |mark| weight.is_some_and(|weight| weight.contains(mark));
        for (first, holds) in [
            (&mut self.missing, weight.is_none()),
            (&mut self.given, weight.is_some()),
            (&mut self.gap, weight.is_none() && lines.has_gap()),
            (&mut self.point, has('.')),
            (&mut self.comma, has(',')),
        ] {
            *first = first.or(holds.then_some(line));
        }
        if let (Some(gap), Some(_)) = (self.gap, self.given) {
            bail!("line {gap} has an empty cell where a vertex should be");
        }
        if let (Some(point), Some(comma)) = (self.point, self.comma) {
            bail!(
                "the weight on line {comma} has a comma, so the point on line {point} may mark thousands: use one mark throughout"
            );
        }
        Ok(())
    }

    fn warning(&self) -> Option<String> {
        let (missing, _) = self.missing.zip(self.given)?;
        Some(format!(
            "line {missing} has no weight, though others do: it counts as 1"
        ))
    }
}

/// `lines` is at its first line, or its end.
pub fn parse(lines: &mut Lines, take: &mut dyn FnMut(Edge)) -> Result<Outline> {
    let (mut columns, mut header) = (Columns::USUAL, String::new());
    // The first edge, its line and whether it has just two fields. Then the rest.
    let (mut first, mut later_edges, mut later_largest) = (None, 0u64, 0);
    let mut habits = Habits::default();
    let (mut names, mut heading) = (0, None);
    while !lines.text().is_empty() {
        lines.parse(|line| {
            let mut fields = split(line);
            // Files that were joined repeat their header.
            if fields.is_empty() || line == header {
                return Ok(());
            }
            if first.is_none() && is_heading(&fields) {
                let is_delimited = line.contains([',', ';', '|', '\t']) || lines.has_gap();
                if lines.has_gap() && !line.contains("\t\t") {
                    fields.insert(0, "");
                }
                columns = Columns::named(&fields, is_delimited)?.unwrap_or(columns);
                (names, heading) = (fields.len(), heading.or(Some(lines.number())));
                line.clone_into(&mut header);
                return Ok(());
            }
            // R starts each row with its quoted name, for which the header has no column.
            if fields.len() == names + 1 && line.starts_with('"') && !line.ends_with('"') {
                fields.remove(0);
            }
            let edge = columns.edge(&fields)?;
            let weight = columns.weight.and_then(|column| fields.get(column));
            habits.note(weight.copied(), lines)?;
            if first.is_some() {
                later_edges += 1;
                later_largest = later_largest.max(edge.from).max(edge.to);
            }
            first.get_or_insert((edge, lines.number(), fields.len() == 2));
            take(edge);
            Ok(())
        })?;
        lines.advance()?;
    }
    let Some((edge, line, is_pair)) = first else {
        let hint = heading.map(|line| format!("line {line} and the rest are text, so "));
        bail!(
            "{}it has no edges: expected lines of \"from to [weight]\", with vertices counted from 0",
            hint.unwrap_or_default()
        );
    };
    let looks_like_sizes =
        is_pair && u64::from(edge.to) == later_edges && edge.from > later_largest;
    Ok(Outline {
        vertices: later_largest.max(edge.from).max(edge.to) as usize + 1,
        warning: (looks_like_sizes && later_edges > 1)
            .then(|| {
                format!(
                    "line {line} is read as an edge; if it gives the graph's size, put # before it"
                )
            })
            .or_else(|| habits.warning()),
    })
}
