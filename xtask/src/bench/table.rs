//! Figures beside their goals.

use super::timings::Timings;

/// What a row's last figure must be. A figure that is missing meets no goal.
#[derive(Clone, Copy)]
pub enum Goal {
    None,
    AtLeast(f64),
    AtMost(f64),
}

/// Prints each row as it comes.
pub struct Table {
    missed: Vec<String>,
}

impl Table {
    pub fn new(title: &str, columns: &[&str]) -> Self {
        let heads: String = columns.iter().map(|name| format!(" {name:>13}")).collect();
        println!("{title:<34}{heads}");
        Self { missed: Vec::new() }
    }

    pub fn row(&mut self, name: &str, figures: &[Option<f64>], goal: Goal) {
        let cell = |figure: &Option<f64>| match figure {
            Some(small) if *small < 100.0 => format!(" {small:>13.2}"),
            Some(large) => format!(" {large:>13.0}"),
            None => format!(" {:>13}", "-"),
        };
        let last = figures.last().copied().flatten();
        let (note, met) = match goal {
            Goal::None => (String::new(), true),
            Goal::AtLeast(least) => (format!("  goal >= {least}"), last >= Some(least)),
            Goal::AtMost(most) => (
                format!("  goal <= {most}"),
                last.is_some_and(|figure| figure <= most),
            ),
        };
        let cells: String = figures.iter().map(cell).collect();
        println!("{name:<34}{cells}{note}");
        if !met {
            self.missed.push(name.into());
        }
    }

    /// A table for [`Self::speed_up`].
    pub fn comparing(title: &str, timings: &[Timings]) -> Self {
        let names = timings.iter().map(|timings| timings.name.as_str());
        Self::new(title, &names.chain(["speed-up"]).collect::<Vec<_>>())
    }

    /// Everyone's median time for `row`, and the best of the others over that of the first.
    pub fn speed_up(&mut self, row: &str, timings: &[Timings], goal: Goal) {
        let mut figures: Vec<_> = timings.iter().map(|timings| timings.median(row)).collect();
        let best_rival = figures[1..].iter().flatten().copied().reduce(f64::min);
        figures.push(best_rival.zip(figures[0]).map(|(rival, own)| rival / own));
        self.row(row, &figures, goal);
    }

    /// Prints the verdict, and says whether every goal was met.
    pub fn finish(self) -> bool {
        match &self.missed[..] {
            [] => println!("every goal met"),
            missed => println!("missed: {}", missed.join(", ")),
        }
        self.missed.is_empty()
    }
}
