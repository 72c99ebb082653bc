//! Time by routine and source line.

use crate::rows::{Rows, grow};
use farside_proto::profile::{Kind, Work};
use std::collections::HashMap;

/// More than any program has.
const MOST_SITES: u32 = 1 << 20;

/// A routine and a line that calls it, over all PEs.
pub struct Site {
    pub routine: String,
    pub line: Option<String>,
    /// That of its last call.
    pub kind: Kind,
    pub calls: u64,
    pub time: u64,
    pub bytes: u64,
    pub time_by_row: Vec<u64>,
}

impl Site {
    /// Each of the work's messages goes to `copies` PEs.
    pub fn add(&mut self, row: usize, work: &Work, copies: u64) {
        self.kind = work.kind;
        grow(&mut self.calls, work.calls.into());
        grow(&mut self.time, work.busy);
        grow(&mut self.bytes, work.bytes.saturating_mul(copies));
        grow(&mut self.time_by_row[row], work.busy);
    }
}

pub struct Sites {
    rows: Rows,
    all: Vec<Site>,
    by_name: HashMap<(String, Option<String>), u32>,
    /// By PE and then by its own number for the site.
    indices: Vec<Vec<Option<u32>>>,
}

impl Sites {
    pub fn new(rows: Rows) -> Self {
        Self {
            rows,
            all: Vec::new(),
            by_name: HashMap::new(),
            indices: vec![Vec::new(); rows.pes as usize],
        }
    }

    pub fn introduce(&mut self, pe: u32, number: u32, routine: String, line: Option<String>) {
        if number >= MOST_SITES {
            return;
        }
        let entry = self.by_name.entry((routine, line));
        let index = *entry.or_insert_with_key(|(routine, line)| {
            self.all.push(Site {
                routine: routine.clone(),
                line: line.clone(),
                kind: Kind::Put,
                calls: 0,
                time: 0,
                bytes: 0,
                time_by_row: vec![0; self.rows.count()],
            });
            self.all.len() as u32 - 1
        });
        let indices = &mut self.indices[pe as usize];
        indices.resize(indices.len().max(number as usize + 1), None);
        indices[number as usize] = Some(index);
    }

    pub fn find(&mut self, pe: u32, number: u32) -> Option<&mut Site> {
        let index = (*self.indices[pe as usize].get(number as usize)?)?;
        Some(&mut self.all[index as usize])
    }

    /// A replacement has its own numbers.
    pub fn forget(&mut self, pe: u32) {
        self.indices[pe as usize].clear();
    }

    pub fn slowest_first(&self) -> Vec<&Site> {
        let mut sites = Vec::from_iter(&self.all);
        sites.sort_by_key(|site| std::cmp::Reverse(site.time));
        sites
    }
}
