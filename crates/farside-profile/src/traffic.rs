//! Who sends how much to whom, and in what sizes.

use crate::rows::{Matrix, Rows, grow};
use farside_proto::profile::{Kind, Route, Work, size_class};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// From the row's PEs to the column's.
pub struct Flows {
    pub bytes: Matrix,
    pub messages: Matrix,
}

impl Flows {
    fn new(rows: Rows) -> Self {
        let (bytes, messages) = (Matrix::new(rows), Matrix::new(rows));
        Self { bytes, messages }
    }

    fn add(&mut self, from: usize, to: usize, [bytes, messages]: [u64; 2]) {
        self.bytes.add(from, to, bytes);
        self.messages.add(from, to, messages);
    }
}

struct Team {
    pes: Vec<Range<u32>>,
    size: u64,
}

pub struct Traffic {
    rows: Rows,
    pub direct: Flows,
    /// It is whole only once settled.
    pub collective: Flows,
    /// The bytes and messages of each kind and size class.
    pub sizes: BTreeMap<(Kind, usize), [u64; 2]>,
    teams: Vec<Team>,
    team_by_pes: HashMap<Vec<Range<u32>>, usize>,
    /// By PE and its own number for the team.
    team_indices: Vec<BTreeMap<u32, usize>>,
    /// By row and team: the bytes and messages for each other member.
    to_teams: BTreeMap<(usize, usize), [u64; 2]>,
}

impl Traffic {
    pub fn new(rows: Rows) -> Self {
        Self {
            rows,
            direct: Flows::new(rows),
            collective: Flows::new(rows),
            sizes: BTreeMap::new(),
            teams: Vec::new(),
            team_by_pes: HashMap::new(),
            team_indices: vec![BTreeMap::new(); rows.pes as usize],
            to_teams: BTreeMap::new(),
        }
    }

    pub fn introduce(&mut self, pe: u32, number: u32, pes: Vec<Range<u32>>) {
        let is_in_job = |run: &Range<u32>| run.start < run.end && run.end <= self.rows.pes;
        let is_ascending = pes.is_sorted_by(|a, b| a.end <= b.start);
        if !(is_ascending && pes.iter().all(is_in_job) && pes.iter().any(|run| run.contains(&pe))) {
            return;
        }
        let index = *self.team_by_pes.entry(pes).or_insert_with_key(|pes| {
            let (pes, size) = (pes.clone(), pes.iter().map(|run| run.len() as u64).sum());
            self.teams.push(Team { pes, size });
            self.teams.len() - 1
        });
        self.team_indices[pe as usize].insert(number, index);
    }

    pub fn forget(&mut self, pe: u32) {
        self.team_indices[pe as usize].clear();
    }

    /// Says how many PEs each of the work's messages goes to.
    pub fn add(&mut self, pe: u32, work: &Work) -> u64 {
        let (rows, amounts) = (self.rows, [work.bytes, work.messages.into()]);
        let Some(size) = work.bytes.checked_div(work.messages.into()) else {
            return 0;
        };
        let flows = match work.kind {
            Kind::Collective => &mut self.collective,
            _ => &mut self.direct,
        };
        let mut copies = 1;
        match work.route {
            Route::To(to) if to < rows.pes => flows.add(rows.of(pe), rows.of(to), amounts),
            Route::From(from) if from < rows.pes => flows.add(rows.of(from), rows.of(pe), amounts),
            Route::Team(number) => {
                if let Some(&team) = self.team_indices[pe as usize].get(&number) {
                    copies = self.teams[team].size - 1;
                    add_times(
                        self.to_teams.entry((rows.of(pe), team)).or_default(),
                        amounts,
                        1,
                    );
                }
            }
            _ => {}
        }
        if copies > 0 {
            let sums = self.sizes.entry((work.kind, size_class(size))).or_default();
            add_times(sums, amounts, copies);
        }
        copies
    }

    /// Deals out what was sent to teams. Doing that for each call would take a time in proportion
    /// to the square of the PEs.
    pub fn settle(&mut self) {
        for ((from, team), amounts) in std::mem::take(&mut self.to_teams) {
            let mut members = BTreeMap::<usize, u64>::new();
            for mut run in self.teams[team].pes.iter().cloned() {
                while !run.is_empty() {
                    let row = self.rows.of(run.start);
                    let end = run.end.min((row as u32 + 1) * self.rows.each);
                    *members.entry(row).or_default() += u64::from(end - run.start);
                    run.start = end;
                }
            }
            for (to, count) in members {
                let others = count - u64::from(to == from);
                self.collective
                    .add(from, to, amounts.map(|it| it.saturating_mul(others)));
            }
        }
    }

    /// The bytes and messages of the whole job.
    pub fn totals(&self) -> [u64; 2] {
        let mut totals = [0; 2];
        self.sizes
            .values()
            .for_each(|&sums| add_times(&mut totals, sums, 1));
        totals
    }
}

fn add_times(sums: &mut [u64; 2], amounts: [u64; 2], times: u64) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        grow(sum, amount.saturating_mul(times));
    }
}
