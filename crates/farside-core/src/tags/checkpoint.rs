//! Local checkpoints. Each is in its PE's node's file, and across nodes also in that of its
//! keeper, a PE of the next node. The senders trim their logs only once both copies are whole.

use super::engine::{Desk, explain};
use super::is_logging;
use super::prologue::{Prologue, Record};
use super::rounds::Counts;
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::team;
use crate::wait::Blocker;
use farside_proto::checkpoint::format::{Home, Region};
use farside_proto::tags::{Durable, Packet};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::SystemTime;

/// The program's side of a checkpoint. The regions' data follows it.
#[derive(Serialize, Deserialize)]
struct Program {
    layout: Vec<u8>,
    regions: Vec<Region>,
    counts: Counts,
    channels: u64,
    subscribed: VecDeque<u64>,
}

#[derive(Default)]
pub(super) struct Keeping {
    /// The checkpoints that this incarnation has made, and that its keeper has confirmed.
    made: u64,
    confirmed: u64,
    is_recalling: bool,
    /// What a replacement has yet to restore.
    pending: Option<(Program, Vec<u8>)>,
}

impl Desk {
    /// The PE in the same place on the next node.
    fn keeper(&self) -> Option<u32> {
        let process = self.runtime.process;
        let cluster = process.cluster.as_ref()?;
        let next = (cluster.this_node + 1) % cluster.names.len() as u32;
        let pes = (0..).zip(&cluster.node_of).filter(|&(_, &it)| it == next);
        let (pe, _) = pes.cycle().nth(process.index as usize)?;
        (next != cluster.this_node).then_some(pe)
    }

    fn deposited(&self, pe: u32) -> Result<Vec<u8>> {
        let copy = self.runtime.process.node.deposited(pe);
        copy.map_err(Error::system("read a local checkpoint"))
    }

    fn deposit(&self, pe: u32, parts: &[&[u8]]) -> Result<()> {
        let outcome = self.runtime.process.node.deposit(pe, parts);
        outcome.map_err(Error::system("save a local checkpoint"))
    }

    /// Gives `pe` the last checkpoint or asks for it, if that is the keeper.
    pub fn resume_keeping(&mut self, pe: u32) -> Result<()> {
        if self.keeper() != Some(pe) {
            return Ok(());
        }
        if self.keeping.is_recalling {
            self.exchange.post(pe, Packet::Recall);
        } else if let copy = self.deposited(self.runtime.process.pe)?
            && !copy.is_empty()
        {
            let packet = Packet::Keep(self.keeping.made);
            self.exchange.post_with(pe, packet, copy);
        }
        Ok(())
    }

    pub fn on_keeping_packet(&mut self, pe: u32, packet: Packet, data: Vec<u8>) -> Result<()> {
        match packet {
            Packet::Keep(number) => {
                self.deposit(pe, &[&data])?;
                self.exchange.post(pe, Packet::Kept(number));
            }
            Packet::Kept(number) => self.keeping.confirmed = number,
            Packet::Recall => {
                let copy = self.deposited(pe)?;
                self.exchange.post_with(pe, Packet::Recalled, copy);
            }
            _ if std::mem::take(&mut self.keeping.is_recalling) => {
                self.deposit(self.runtime.process.pe, &[&data])?;
                self.adopt(data)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts a replacement's protocol from a checkpoint, which may be empty.
    fn adopt(&mut self, mut copy: Vec<u8>) -> Result<()> {
        if copy.is_empty() {
            return self.exchange.restore(None).map_err(explain);
        }
        let ((durable, record, program), data): ((Durable, Record, Program), _) =
            postcard::take_from_bytes(&copy).map_err(Error::damaged)?;
        let start = copy.len() - data.len();
        copy.drain(..start);
        self.prologue = Prologue::Repeating(record);
        self.keeping.pending = Some((program, copy));
        self.exchange.restore(Some(durable)).map_err(explain)
    }
}

impl Runtime {
    /// For a replacement, in its initialization.
    pub(super) fn fetch_checkpoint(&'static self) -> Result<()> {
        self.with_engine(|engine| {
            let (copy, keeper) = (engine.deposited(self.process.pe)?, engine.keeper());
            engine.keeping.is_recalling = copy.is_empty() && keeper.is_some();
            if !engine.keeping.is_recalling {
                engine.adopt(copy)?;
            }
            keeper.map_or(Ok(()), |keeper| engine.resume_keeping(keeper))?;
            engine.dispatch()
        })?;
        self.await_engine(
            None,
            || Blocker::Launcher,
            |it| Ok(!it.keeping.is_recalling),
        )
    }

    pub(super) fn check_resumed(&'static self) -> Result<()> {
        match self.with_engine(|engine| Ok(engine.prologue.is_repeating()))? {
            true => Error::argument(
                "this PE replaces one that crashed, and has not called shmemx_restore_local",
            ),
            false => Ok(()),
        }
    }

    /// Waits for this PE's subscriptions, and saves its protected memory. Without local recovery
    /// nothing could use that, and it only checks the memory.
    pub fn checkpoint_local(&'static self) -> Result<()> {
        self.await_deliveries(None, false)?;
        let (regions, addresses): (Vec<_>, Vec<_>) = self.protected()?.into_iter().unzip();
        if !is_logging() {
            return Ok(());
        }
        self.check_resumed()?;
        self.drain_lanes()?;
        let layout = self.save_layout();
        // SAFETY: the regions have just been checked.
        let data = (regions.iter().zip(addresses)).map(|(region, address)| unsafe {
            std::slice::from_raw_parts(address as *const u8, region.bytes as usize)
        });
        let data = Vec::from_iter(data);
        let (promise, keeper) = self.with_engine(|engine| {
            // What the others have saved need not be saved here.
            engine.progress(None)?;
            let desk = &mut engine.desk;
            let program = Program {
                layout,
                regions,
                counts: desk.counts.clone(),
                channels: team::SERIAL.load(Relaxed),
                subscribed: desk.subscribed.clone(),
            };
            let (durable, promise) = desk.exchange.checkpoint();
            let head = postcard::to_stdvec(&(durable, desk.prologue.end(), program));
            let head = head.map_err(Error::damaged)?;
            desk.deposit(self.process.pe, &[&[&head[..]], &data[..]].concat())?;
            desk.keeping.made += 1;
            let keeper = desk.keeper();
            keeper.map_or(Ok(()), |keeper| desk.resume_keeping(keeper))?;
            engine.dispatch().map(|()| (promise, keeper))
        })?;
        if keeper.is_some() {
            let is_kept = |it: &mut super::Engine| Ok(it.keeping.confirmed == it.keeping.made);
            self.await_engine(keeper, || Blocker::Launcher, is_kept)?;
        }
        self.with_engine(|engine| {
            engine.exchange.on_saved(promise);
            engine.dispatch()
        })?;
        if self.process.is_replacement() {
            // The launcher forgives deaths when the largest count of any PE grows, as a clock does.
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            (self.process.seat().checkpoints).store(now.as_micros() as u64, Release);
            self.process.tell_supervisor()?;
        }
        Ok(())
    }

    /// Gives a replacement its last local checkpoint, or false if there is nothing to restore.
    pub fn restore_local(&'static self) -> Result<bool> {
        if !is_logging() {
            return Ok(false);
        }
        self.await_deliveries(None, false)?;
        self.drain_lanes()?;
        let Some((program, data)) = self.with_engine(|it| Ok(it.keeping.pending.take()))? else {
            return self.with_engine(|engine| {
                engine.prologue.end();
                Ok(false)
            });
        };
        let named = self.protected()?;
        let places = program.regions.iter().map(|saved| {
            let Region { name, bytes, home } = saved;
            match (named.iter().find(|(it, _)| it.name == *name), home) {
                (Some((now, address)), _) if now.bytes == *bytes => Ok(*address),
                (_, Home::Heap { offset }) => Ok(self.space.heap().start + *offset as usize),
                (_, Home::Globals { offset }) => {
                    Ok(self.space.globals()[0].start + *offset as usize)
                }
                (Some((now, _)), _) => Error::argument(format!(
                    "{name:?} has {bytes} bytes in the checkpoint, and {} here",
                    now.bytes
                )),
                (None, _) => Error::argument(format!(
                    "the checkpoint holds {name:?}, which is not protected here"
                )),
            }
        });
        let places = match places.collect::<Result<Vec<_>>>() {
            Ok(places) => places,
            Err(error) => {
                return self.with_engine(|engine| {
                    engine.keeping.pending = Some((program, data));
                    Err(error)
                });
            }
        };
        self.restore_own_layout(&program.layout)?;
        let mut rest = &data[..];
        for (region, address) in program.regions.iter().zip(places) {
            let (saved, after) = rest.split_at(region.bytes as usize);
            // SAFETY: the memory is protected with this size, or is where this data was saved from.
            unsafe {
                self.protect(&region.name, address, saved.len())?;
                std::ptr::copy_nonoverlapping(saved.as_ptr(), address as *mut u8, saved.len());
            }
            rest = after;
        }
        self.with_engine(|engine| {
            engine.prologue.end();
            (engine.counts, engine.subscribed) = (program.counts, program.subscribed);
            team::SERIAL.store(program.channels, Relaxed);
            Ok(true)
        })
    }
}
