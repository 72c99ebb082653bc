//! Repeated measurements and their medians.

use super::Options;
use anyhow::Result;
use std::collections::HashMap;

/// Something to measure. One run prints a line `ROW NUMBER` for each row; other lines are ignored.
pub struct Contender<'a> {
    name: String,
    run: Box<dyn Fn() -> Result<String> + 'a>,
}

impl<'a> Contender<'a> {
    pub fn new(name: &str, run: impl Fn() -> Result<String> + 'a) -> Self {
        Self {
            name: name.into(),
            run: Box::new(run),
        }
    }
}

#[derive(Default)]
pub struct Timings {
    pub name: String,
    samples: HashMap<String, Vec<f64>>,
}

impl Timings {
    fn record(&mut self, output: &str) {
        for (row, number) in output.lines().filter_map(|line| line.split_once(' ')) {
            if let Ok(number) = number.trim().parse() {
                self.samples.entry(row.into()).or_default().push(number);
            }
        }
    }

    /// Drops all but each row's shortest time.
    pub fn keep_best(&mut self) {
        for samples in self.samples.values_mut() {
            samples.sort_by(f64::total_cmp);
            samples.truncate(1);
        }
    }

    pub fn median(&self, row: &str) -> Option<f64> {
        let mut sorted = self.samples.get(row)?.clone();
        sorted.sort_by(f64::total_cmp);
        Some(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]))
    }
}

/// Runs the contenders in turn, round after round: on a virtual machine the latency between two
/// cores can change eightfold from one second to the next.
pub fn interleave(contenders: &[Contender], options: &Options) -> Result<Vec<Timings>> {
    let empty = |contender: &Contender| Timings {
        name: contender.name.clone(),
        ..Timings::default()
    };
    let mut all: Vec<_> = contenders.iter().map(empty).collect();
    for _ in 0..options.rounds {
        for (contender, timings) in contenders.iter().zip(&mut all) {
            timings.record(&(contender.run)()?);
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn medians_come_from_the_lines_that_are_figures() {
        let mut timings = Timings::default();
        timings.record("put 9\nget 1\nput is slow\nput 1.5\nget 4\nput 2\n");
        let medians = ["put", "get", "lock"].map(|row| timings.median(row));
        assert_eq!(medians, [Some(2.0), Some(2.5), None]);
        timings.keep_best();
        assert_eq!(timings.median("put"), Some(1.5));
    }
}
