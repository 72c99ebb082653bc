//! The command line.

use crate::input::{MOST_VERTICES, Rmat, Source};
use anyhow::{Context, Result, bail, ensure};
use lexopt::prelude::*;
use std::path::PathBuf;

const HELP: &str = include_str!("help.txt");

pub struct Options {
    pub source: Source,
    pub groups: usize,
    pub distances: Option<PathBuf>,
    pub predecessors: Option<PathBuf>,
    pub saved_graph: Option<PathBuf>,
    pub scratch: Option<PathBuf>,
}

pub enum Request {
    Search(Box<Options>),
    Print(String),
}

pub fn parse(pes: usize) -> Result<Request> {
    let mut parser = lexopt::Parser::from_env();
    let (mut file, mut scale, mut seed, mut groups) = (None, None, None, pes);
    let [
        mut distances,
        mut predecessors,
        mut saved_graph,
        mut scratch,
    ] = [const { None }; 4];
    while let Some(argument) = parser.next()? {
        match argument {
            Value(path) if file.is_none() => file = Some(PathBuf::from(path)),
            Long("rmat") => scale = Some(parser.value()?.parse().context("--rmat")?),
            Long("seed") => seed = Some(parser.value()?.parse().context("--seed")?),
            Short('g') | Long("groups") => groups = parser.value()?.parse().context("--groups")?,
            Short('o') | Long("out") => distances = Some(parser.value()?.into()),
            Long("predecessors") => predecessors = Some(parser.value()?.into()),
            Long("save-graph") => saved_graph = Some(parser.value()?.into()),
            Long("scratch") => scratch = Some(parser.value()?.into()),
            Short('h') | Long("help") => return Ok(Request::Print(HELP.into())),
            Short('V') | Long("version") => {
                let version = concat!("farside-apsp ", env!("CARGO_PKG_VERSION"), "\n");
                return Ok(Request::Print(version.into()));
            }
            _ => bail!("{}; see --help", argument.unexpected()),
        }
    }
    ensure!(
        (1..=pes).contains(&groups),
        "--groups is {groups}, but must be from 1 to the number of PEs, which is {pes}"
    );
    let source = match (file, scale) {
        (Some(_), None) if seed.is_some() => bail!("--seed needs --rmat"),
        (Some(path), None) => Source::file(path),
        (None, Some(scale)) => {
            let largest = MOST_VERTICES.ilog2();
            ensure!(
                scale <= largest,
                "--rmat is {scale}, but the largest scale is {largest}"
            );
            Source::Rmat(Rmat {
                scale,
                seed: seed.unwrap_or(1),
            })
        }
        (Some(_), Some(_)) => bail!("give a file or --rmat, but not both"),
        (None, None) => bail!("give a graph's file, or --rmat SCALE; see --help"),
    };
    Ok(Request::Search(Box::new(Options {
        source,
        groups,
        distances,
        predecessors,
        saved_graph,
        scratch,
    })))
}
