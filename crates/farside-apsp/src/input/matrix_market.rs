//! Matrix Market files, in which the entry at row i and column j is an edge from i - 1 to j - 1.

use super::lines::{Lines, quote};
use super::numbers::{weight, whole};
use super::{Edge, MOST_VERTICES, Outline};
use anyhow::{Result, bail, ensure};

#[derive(Clone, Copy)]
struct Format {
    /// Every entry is given, column by column, and a zero means no edge.
    is_dense: bool,
    has_weights: bool,
    is_symmetric: bool,
}

pub fn is_banner(line: &str) -> bool {
    let word = line
        .trim_start_matches(['%', ' '])
        .get(.."MatrixMarket".len());
    line.starts_with('%') && word.is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
}

fn banner(line: &str) -> Result<Format> {
    let lower = line.to_ascii_lowercase();
    let words: Vec<_> = lower.split_whitespace().collect();
    let (true, [.., "matrix", layout, field, symmetry]) = (is_banner(line), &words[..]) else {
        bail!("expected a banner such as \"%%MatrixMarket matrix coordinate real general\"");
    };
    let choose = |word: &str, yes: &[&str], no: &[&str]| {
        let known = [yes, no].concat();
        ensure!(
            known.contains(&word),
            "a graph's matrix can't be {}, only {}",
            quote(word),
            known.join(" or ")
        );
        Ok(yes.contains(&word))
    };
    let format = Format {
        is_dense: choose(layout, &["array"], &["coordinate"])?,
        has_weights: choose(
            field,
            &["real", "double", "integer", "unsigned-integer"],
            &["pattern"],
        )?,
        is_symmetric: choose(symmetry, &["symmetric"], &["general"])?,
    };
    ensure!(
        format.has_weights || !format.is_dense,
        "an array can't be a pattern"
    );
    Ok(format)
}

fn fields(line: &str, count: usize) -> Result<Vec<&str>> {
    let words = line
        .split_whitespace()
        .take_while(|word| !word.starts_with('%'));
    let fields: Vec<_> = words.collect();
    ensure!(
        fields.len() == count,
        "expected {count} fields, but found {}",
        fields.len()
    );
    Ok(fields)
}

/// The numbers of vertices and of entries.
fn sizes(line: &str, format: Format) -> Result<(usize, u64)> {
    let fields = fields(line, 3 - usize::from(format.is_dense))?;
    let (rows, columns) = (whole("size", fields[0])?, whole("size", fields[1])?);
    ensure!(rows == columns, "a graph's matrix must be square");
    ensure!(rows >= 1.0, "the matrix has no rows");
    ensure!(
        rows <= MOST_VERTICES as f64,
        "the matrix is too large: a graph may have {MOST_VERTICES} vertices"
    );
    let entries = match (format.is_dense, format.is_symmetric) {
        (false, _) => whole("number of entries", fields[2])?,
        (true, false) => rows * rows,
        (true, true) => rows * (rows + 1.0) / 2.0,
    };
    Ok((rows as usize, entries as u64))
}

fn entry(line: &str, format: Format, vertices: usize) -> Result<Edge> {
    let fields = fields(line, 2 + usize::from(format.has_weights))?;
    let index = |field| {
        let index = whole("index", field)?;
        ensure!(
            (1.0..=vertices as f64).contains(&index),
            "the index {} is not from 1 to {vertices}",
            quote(field)
        );
        Ok(index as u32 - 1)
    };
    Ok(Edge {
        from: index(fields[0])?,
        to: index(fields[1])?,
        weight: fields.get(2).map_or(Ok(1.0), |field| weight(field))?,
    })
}

fn advance_past_comments(lines: &mut Lines) -> Result<bool> {
    while lines.advance()? && lines.text().starts_with(['%', '#']) {}
    Ok(!lines.text().is_empty())
}

/// `lines` is at its first line.
pub fn parse(lines: &mut Lines, take: &mut dyn FnMut(Edge)) -> Result<Outline> {
    let format = lines.parse(banner)?;
    ensure!(
        advance_past_comments(lines)?,
        "it ends before the matrix's size"
    );
    let (vertices, promised) = lines.parse(|line| sizes(line, format))?;
    let (mut entries, mut row, mut column) = (0, 0, 0);
    while advance_past_comments(lines)? {
        entries += 1;
        let edge = lines.parse(|line| {
            ensure!(
                entries <= promised,
                "the matrix should have only {promised} entries"
            );
            if !format.is_dense {
                return entry(line, format, vertices);
            }
            let (from, to, weight) = (row, column, weight(fields(line, 1)?[0])?);
            row += 1;
            if row as usize == vertices {
                column += 1;
                row = if format.is_symmetric { column } else { 0 };
            }
            Ok(Edge { from, to, weight })
        })?;
        if format.is_dense && edge.weight == 0.0 {
            continue;
        }
        take(edge);
        if format.is_symmetric && edge.from != edge.to {
            let (from, to) = (edge.to, edge.from);
            take(Edge { from, to, ..edge });
        }
    }
    ensure!(
        entries == promised,
        "it ends after {entries} of its {promised} entries"
    );
    Ok(Outline {
        vertices,
        warning: None,
    })
}
