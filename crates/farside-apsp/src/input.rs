//! Where edges come from. Each PE reads them all, and keeps its own.

mod edge_list;
mod lines;
mod matrix_market;
mod numbers;
mod rmat;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use lines::Lines;
pub use rmat::Rmat;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

/// This many have 17 trillion pairs.
pub const MOST_VERTICES: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub weight: f64,
}

pub enum Source {
    /// `name` is what the user called it, and `path` may be a copy.
    File {
        name: PathBuf,
        path: PathBuf,
    },
    Rmat(Rmat),
}

/// What is known once all edges have been read.
#[derive(Debug, Default)]
pub struct Outline {
    pub vertices: usize,
    pub warning: Option<String>,
}

impl Source {
    pub fn file(path: PathBuf) -> Self {
        let name = path.clone();
        Self::File { name, path }
    }

    pub fn read(&self, take: &mut dyn FnMut(Edge)) -> Result<Outline> {
        match self {
            Self::Rmat(rmat) => Ok(rmat.generate(take)),
            Self::File { name, path } => {
                let is_matrix = name
                    .extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case("mtx"));
                let mut read = || parse(BufReader::new(File::open(path)?), is_matrix, take);
                read().with_context(|| name.display().to_string())
            }
        }
    }
}

/// `is_matrix` says that the file's name promises Matrix Market.
fn parse(reader: impl BufRead, is_matrix: bool, take: &mut dyn FnMut(Edge)) -> Result<Outline> {
    let mut lines = Lines::new(reader)?;
    if lines.advance()? && (is_matrix || matrix_market::is_banner(lines.text())) {
        matrix_market::parse(&mut lines, take)
    } else {
        edge_list::parse(&mut lines, take)
    }
}
