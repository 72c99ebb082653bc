//! Describes puts, gets, atomics and waits.

use super::addresses::{own, symmetric};
use super::buffers::Buffer;
use super::recorder::Recorder;
use crate::observe::{Blocks, Call, Event, Fetched, Site};
use crate::rma::{Completion, Elements};
use farside_proto::check::{Action, Extent, PRIVATE, Transfer, TransferKind};
use farside_sys::word::Operation;

/// One side of a transfer. A negative stride is a mistake that the operation itself reports.
pub(super) fn extent(start: u64, blocks: Blocks, stride: isize) -> Option<Extent> {
    let Elements { count, width } = blocks.block;
    let extent = Extent {
        start,
        block: count.checked_mul(width)? as u64,
        stride: usize::try_from(stride).ok()?.checked_mul(width)? as u64,
        count: blocks.count as u64,
    };
    extent.normalized()
}

/// A put, a get or an atomic, in common terms.
struct Parts {
    kind: TransferKind,
    pe: u32,
    blocks: Blocks,
    /// Each with its stride.
    remote: (usize, isize),
    local: Option<(usize, isize)>,
    is_deferred: bool,
    signal: Option<usize>,
}

impl Parts {
    fn of(event: &Event) -> Option<Self> {
        Some(match *event {
            Event::Put {
                dest,
                source,
                blocks,
                signal,
                pe,
                completion,
            } => Self {
                kind: TransferKind::Put,
                pe,
                blocks,
                remote: (dest, blocks.strides.dest),
                local: Some((source as usize, blocks.strides.source)),
                is_deferred: completion == Completion::ByQuiet,
                signal: signal.map(|signal| signal.address),
            },
            Event::Get {
                dest,
                source,
                blocks,
                pe,
                completion,
            } => Self {
                kind: TransferKind::Get,
                pe,
                blocks,
                remote: (source, blocks.strides.source),
                local: Some((dest as usize, blocks.strides.dest)),
                is_deferred: completion == Completion::ByQuiet,
                signal: None,
            },
            Event::Atomic {
                operation,
                word,
                width,
                pe,
                fetched,
            } => {
                let local = match fetched {
                    Fetched::Later(buffer) => Some((buffer as usize, 1)),
                    _ => None,
                };
                Self {
                    kind: TransferKind::Atomic {
                        writes: operation != Operation::Fetch,
                        fetches: fetched != Fetched::Never,
                    },
                    pe,
                    blocks: Blocks::one(Elements { count: 1, width }),
                    remote: (word, 1),
                    local,
                    is_deferred: local.is_some(),
                    signal: None,
                }
            }
            _ => return None,
        })
    }
}

impl Recorder {
    fn extents(&self, parts: &Parts) -> [Option<Extent>; 2] {
        let (address, stride) = parts.remote;
        let remote = symmetric(self.runtime, address).map(|start| (start, stride));
        let local = parts
            .local
            .map(|(address, stride)| (own(self.runtime, address), stride));
        [remote, local]
            .map(|side| side.and_then(|(start, stride)| extent(start, parts.blocks, stride)))
    }

    pub(super) fn transfer(&mut self, call: Call, event: &Event) {
        let Some(parts) = Parts::of(event) else {
            return;
        };
        let Parts {
            kind,
            pe,
            is_deferred,
            ..
        } = parts;
        let [remote, local] = self.extents(&parts);
        let matters = |it: &Extent| it.start < PRIVATE || is_deferred || !self.buffers.is_empty();
        let local = local.filter(matters);
        let writes = matches!(
            kind,
            TransferKind::Put | TransferKind::Atomic { writes: true, .. }
        );
        let transfer = Transfer {
            kind,
            context: call.context as u64,
            pe,
            remote,
            local,
            is_deferred,
            signal: parts.signal.and_then(|word| symmetric(self.runtime, word)),
            ticket: writes.then(|| self.ticket(pe)),
        };
        self.step(call.site, Action::Transfer(transfer));
    }

    pub(super) fn transferred(&mut self, call: Call, event: &Event) {
        let Some(parts) = Parts::of(event) else {
            return;
        };
        let [remote, local] = self.extents(&parts);
        let pe = parts.pe;
        if let Some(((address, _), extent)) = parts.local.zip(local).filter(|_| parts.is_deferred) {
            // A destination's checksum is that of its data, so this has to come now.
            if parts.kind != TransferKind::Put && self.runtime.quiet_pes(&[pe]).is_err() {
                return;
            }
            self.buffers.watch(Buffer {
                addresses: address..address + extent.block as usize,
                extent,
                site: call.site.number,
                context: call.context,
                pe,
            });
        }
        if let TransferKind::Atomic {
            writes,
            fetches: true,
        } = parts.kind
        {
            let awaits = !writes && pe == self.runtime.identity();
            self.look(call.site, pe, Vec::from_iter(remote), awaits);
        }
    }

    /// Has the bounds of a wait's or test's variables checked, once however long it polls.
    pub(super) fn watch(&mut self, site: &Site, address: usize, bytes: usize) {
        let Some(start) = symmetric(self.runtime, address).filter(|_| bytes > 0) else {
            return;
        };
        let extent = Extent::bytes(start, bytes as u64);
        if self.watched.insert(site.number, extent) != Some(extent) {
            self.step(site, Action::Watch { extent });
        }
    }

    /// A wait or test has succeeded on these variables, each with its width.
    pub(super) fn awaited(
        &mut self,
        site: &Site,
        variables: impl IntoIterator<Item = (usize, usize)>,
    ) {
        let mut words: Vec<Extent> = Vec::new();
        for (address, width) in variables {
            match (symmetric(self.runtime, address), words.last_mut()) {
                (Some(start), Some(last)) if last.span().end == start => {
                    *last = Extent::bytes(last.start, last.block + width as u64);
                }
                (start, _) => words.extend(start.map(|start| Extent::bytes(start, width as u64))),
            }
        }
        self.look(site, self.runtime.identity(), words, true);
    }

    fn look(&mut self, site: &Site, pe: u32, words: Vec<Extent>, awaits: bool) {
        if !words.is_empty() {
            // Fortran's locks are made of atomics and waits, and those announce no data.
            let awaits = awaits && !site.routine.ends_with("_lock");
            let ticket = self.ticket(pe);
            self.step(
                site,
                Action::Look {
                    ticket,
                    words,
                    awaits,
                },
            );
        }
    }
}
