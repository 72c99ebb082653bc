//! The searches from all sources, from wherever the spools show them to have got.

use crate::files::Files;
use crate::graph::Part;
use crate::progress::Progress;
use crate::row::{Printer, Summary};
use crate::search::{Exchange, Search};
use crate::spool::{HEAD, Head, Spool, TABLES};
use anyhow::{Context, Result};
use farside::op::{Max, Min};
use farside::{SymVar, Team, World};
use std::io::Write;
use std::ops::Range;

/// Groups are runs of PEs whose sizes differ by at most one, so most lie within a node.
#[derive(Clone, Copy)]
pub struct Layout {
    pub pes: usize,
    pub groups: usize,
}

impl Layout {
    pub fn members(self, group: usize) -> Range<usize> {
        group * self.pes / self.groups..(group + 1) * self.pes / self.groups
    }

    pub fn group_of(self, pe: usize) -> usize {
        ((pe + 1) * self.groups - 1) / self.pes
    }
}

pub struct Work<'a> {
    pub world: &'a World,
    pub layout: Layout,
    pub group: &'a Team,
    pub graph: &'a Part,
    pub files: &'a Files,
    pub exchange: Exchange,
    /// On PE 0, how many of the remaining sources have been taken.
    pub queue: SymVar<usize>,
}

/// For each source, 1 plus a group all of whose members have their pieces of its row, or else 0.
type Holders = Vec<u32>;

impl Work<'_> {
    /// Collective. Finds the missing rows, and gives who holds each row and a summary of them all.
    pub fn search(&self) -> Result<(Holders, Summary)> {
        let path = self.files.spool(self.world.my_pe());
        let failure = || format!("cannot write {}", path.display());
        let mut spool = Spool::resume(&path).with_context(failure)?;
        // The reductions in there keep everyone from the queue until it is reset.
        self.queue.store(0);
        let holders = self.holders(&spool)?;
        let missing = Vec::from_iter((0..holders.len()).filter(|&source| holders[source] == 0));

        let mut search = Search::new(self.graph, self.group, &self.exchange);
        let (printer, mut record) = (Printer::new(), Vec::new());
        let mut progress = Progress::new(self.world.my_pe() == 0);
        let earlier = holders.len() - missing.len();
        progress.show(earlier, 0, holders.len());
        while let ticket = self.take_ticket()?
            && let Some(&source) = missing.get(ticket)
        {
            progress.show(earlier, ticket, holders.len());
            search.find_distances(source)?;
            let mut lens = [0; TABLES];
            record.resize(HEAD, 0);
            if self.files.tables[0].is_some() {
                printer.distances(&mut record, &search.distances);
                lens[0] = (record.len() - HEAD) as u64;
            }
            if self.files.tables[1].is_some() {
                search.find_predecessors(source)?;
                printer.predecessors(&mut record, &search.predecessors);
                lens[1] = (record.len() - HEAD) as u64 - lens[0];
            }
            let (source, summary) = (source as u64, Summary::of(&search.distances));
            let head = Head {
                source,
                lens,
                summary,
            };
            spool.append(head, &mut record).with_context(failure)?;
        }

        let holders = self.holders(&spool)?;
        let mut unclaimed = holders.clone();
        // A crash can leave a piece here twice, or one of a row that another group then finished.
        let counted = spool
            .pieces
            .iter()
            .map(|piece| piece.head)
            .filter(|head| std::mem::take(&mut unclaimed[head.source as usize]) == self.mark());
        let summary = counted
            .map(|head| head.summary)
            .fold(Summary::default(), Summary::join);
        // Closing it lets other nodes see all of it.
        drop(spool);
        Ok((holders, self.world.reduce_value(summary, Summary::join)?))
    }

    fn mark(&self) -> u32 {
        1 + self.layout.group_of(self.world.my_pe()) as u32
    }

    /// Collective.
    fn holders(&self, spool: &Spool) -> farside::Result<Holders> {
        let mut holders = vec![0; self.graph.vertices];
        for piece in &spool.pieces {
            holders[piece.head.source as usize] = self.mark();
        }
        self.group.reduce_slice(&mut holders, Min)?;
        self.world.reduce_slice(&mut holders, Max)?;
        Ok(holders)
    }

    /// Collective over the group.
    fn take_ticket(&self) -> farside::Result<usize> {
        let is_leader = self.group.my_pe() == 0;
        let ticket = is_leader.then(|| self.queue.fetch_add(1, 0)).transpose()?;
        self.group.broadcast_value(ticket.unwrap_or(0), 0)
    }

    /// Joins the pieces into the tables that were asked for.
    pub fn write_tables(&self, holders: &[u32]) -> Result<()> {
        for (table, output) in self.files.tables.iter().enumerate() {
            if let Some(output) = output {
                let fill = |sink: &mut dyn Write| self.write_table(table, holders, sink);
                self.files.write(output, &format!("table-{table}"), fill)?;
            }
        }
        Ok(())
    }

    fn write_table(&self, table: usize, holders: &[u32], sink: &mut dyn Write) -> Result<()> {
        const UNSHARED: &str = "is the scratch folder on a file system that all nodes share?";
        let open = |pe| {
            let mut spool = Spool::open(&self.files.spool(pe))?;
            spool.pieces.sort_by_key(|piece| piece.head.source);
            Ok(spool)
        };
        let spools: std::io::Result<Vec<_>> = (0..self.layout.pes).map(open).collect();
        let (spools, mut row) = (spools.context(UNSHARED)?, Vec::new());
        for (source, &holder) in (0..).zip(holders) {
            row.clear();
            for spool in &spools[self.layout.members(holder as usize - 1)] {
                let index = spool
                    .pieces
                    .binary_search_by_key(&source, |piece| piece.head.source);
                spool.read(
                    &spool.pieces[index.ok().context(UNSHARED)?],
                    table,
                    &mut row,
                )?;
            }
            row.pop();
            row.push(b'\n');
            sink.write_all(&row)?;
        }
        Ok(())
    }
}

#[test]
fn every_pe_is_a_member_of_its_group() {
    for (pes, groups) in (1..20).flat_map(|pes| (1..=pes).map(move |groups| (pes, groups))) {
        let layout = Layout { pes, groups };
        assert!((0..pes).all(|pe| layout.members(layout.group_of(pe)).contains(&pe)));
        assert!((0..groups).all(|group| !layout.members(group).is_empty()));
    }
}
