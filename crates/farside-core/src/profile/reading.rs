//! What each event means to the profiler.

use super::log::Log;
use crate::observe::{Blocks, Collective, Event, Gathering};
use crate::rma::Elements;
use crate::runtime::Runtime;
use crate::space::Access;
use farside_proto::digest::digest;
use farside_proto::members::Members;
use farside_proto::profile::{Call, Cue, Kind, Route, Topic, Work};
use farside_sys::word::Operation;

pub(super) fn kind(event: &Event) -> Kind {
    match event {
        Event::Put { .. } => Kind::Put,
        Event::Get { .. } => Kind::Get,
        Event::Atomic { .. } => Kind::Atomic,
        Event::Send { .. } => Kind::Send,
        Event::Wait { .. } | Event::Watch { .. } | Event::Receive { .. } => Kind::Wait,
        Event::Lock { .. } | Event::Unlock { .. } => Kind::Lock,
        Event::Collective(..) | Event::Start { .. } | Event::Finish { .. } => Kind::Collective,
        _ => Kind::Completion,
    }
}

/// Whether the process may now end without running its exit handlers.
pub(super) fn may_be_last(event: &Event) -> bool {
    matches!(event, Event::Collective(_, Collective::FullBarrier))
}

fn bytes_of(elements: Elements) -> usize {
    elements.count.saturating_mul(elements.width)
}

/// For an operation that has succeeded, and so had valid arguments.
pub(super) fn add_traffic(work: &mut Work, event: &Event, me: u32, log: &mut Log) {
    let total = |blocks: Blocks| bytes_of(blocks.block).saturating_mul(blocks.count);
    let traffic = match *event {
        Event::Put { blocks, pe, .. } => Some((Route::To(pe), total(blocks))),
        Event::Get { blocks, pe, .. } => Some((Route::From(pe), total(blocks))),
        Event::Atomic { width, pe, .. } => Some((Route::To(pe), width)),
        Event::Send { pe, bytes, .. } => Some((pe.map_or(Route::Nowhere, Route::To), bytes)),
        Event::Collective(gathering, collective) => {
            collective_traffic(work, gathering.roll, collective, me, log)
        }
        _ => None,
    };
    if let Some((route, bytes)) = traffic {
        (work.route, work.messages, work.bytes) = (route, 1, bytes as u64);
    }
}

/// What this PE's data is meant for, whatever way the library takes.
fn collective_traffic(
    work: &Work,
    roll: &Members,
    collective: Collective,
    me: u32,
    log: &mut Log,
) -> Option<(Route, usize)> {
    let bytes = match collective {
        Collective::Broadcast { elements, root, .. } => {
            let is_root = roll.rank_of(me).is_some_and(|rank| rank == root as u32);
            is_root.then(|| bytes_of(elements))?
        }
        Collective::Collect { elements, .. }
        | Collective::Fcollect { elements, .. }
        | Collective::Alltoall { elements, .. } => bytes_of(elements),
        Collective::Reduce { count, how, .. } => count.saturating_mul(how.width as usize),
        Collective::Alltoallv { source, width, .. } => {
            let slices = roll.iter().zip(source.counts);
            for (pe, &count) in slices.filter(|&(pe, &count)| pe != me && count > 0) {
                log.merge(Work {
                    calls: 0,
                    busy: 0,
                    route: Route::To(pe),
                    messages: 1,
                    bytes: count.saturating_mul(width) as u64,
                    ..*work
                });
            }
            return None;
        }
        _ => return None,
    };
    Some((log.route_to(roll), bytes))
}

/// `meeting` names a collective, and `result` is what the operation gave.
pub(super) fn add_cues(
    call: &mut Call,
    event: &Event,
    runtime: &Runtime,
    meeting: Option<u64>,
    result: u64,
) {
    let me = runtime.process.pe;
    let place = |address| {
        let place = runtime.space.locate("", address, 1, Access::Read);
        place.ok().map(|place| place.encode())
    };
    let memory = |pe, address, len: usize| {
        let first = (len > 0).then(|| place(address))??;
        let (topic, len) = (Topic::Memory(pe), len as u64);
        Some(Cue { topic, first, len })
    };
    let lock = |address| place(address).map(|place| Cue::whole(Topic::Lock(place)));
    let request = |gathering: Gathering, number: u64| {
        let name = digest((gathering.roll, gathering.channel, runtime.era(), number));
        Some(Cue::whole(Topic::Meeting(name)))
    };
    match *event {
        Event::Put {
            dest,
            blocks,
            signal,
            pe,
            ..
        } => {
            let signal = signal.and_then(|signal| memory(pe, signal.address, size_of::<u64>()));
            call.gives = [memory(pe, dest, bytes_of(blocks.block)), signal];
        }
        Event::Atomic {
            operation: Operation::Fetch,
            ..
        } => {}
        Event::Atomic {
            word, width, pe, ..
        } => call.gives[0] = memory(pe, word, width),
        Event::Wait {
            variable,
            width,
            blocks: true,
            ..
        } => call.awaits = memory(me, variable, width),
        Event::Watch {
            watch,
            blocks: true,
            ..
        } => {
            call.awaits = memory(me, watch.variables, watch.count * watch.integer.width);
        }
        Event::Lock {
            lock: address,
            blocks: true,
            ..
        } => call.awaits = lock(address),
        Event::Unlock { lock: address, .. } => call.gives[0] = lock(address),
        Event::Collective(..) => {
            call.awaits = meeting.map(|name| Cue::whole(Topic::Meeting(name)));
            call.gives[0] = call.awaits;
        }
        Event::Start { gathering, .. } => call.gives[0] = request(gathering, result),
        Event::Finish {
            gathering, number, ..
        } => call.awaits = request(gathering, number),
        Event::Send { pe, .. } => call.gives[0] = pe.map(|pe| Cue::whole(Topic::Message(pe))),
        Event::Receive { blocks: true, .. } => call.awaits = Some(Cue::whole(Topic::Message(me))),
        _ => {}
    }
}
