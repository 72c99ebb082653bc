//! Starting a job, asking about it, and hearing of its losses.

use super::messages::{ClientHandler, register};
use super::{Status, array_mut};
use crate::boundary::Routine;
use farside_core::active::numbers;
use farside_core::gasnet::{self, Mode, Segment, Table};
use farside_core::{Error, ending, lifecycle, recovery};
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);

#[repr(C)]
pub struct HandlerEntry {
    index: u8,
    function: Option<ClientHandler>,
}

#[repr(C)]
pub struct NodeInfo {
    host: u32,
    supernode: u32,
    offset: usize,
}

/// The specification has these calls return a code, which says too little by itself.
fn refuse(routine: &str, status: Status, cause: &str) -> Status {
    farside_core::ending::say(format_args!("{routine}: {cause}"));
    status
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_init(routine: Routine, table: &'static Table) -> Status {
    if IS_INITIALIZED.swap(true, Relaxed) {
        return refuse("gasnet_init", Status::NotInit, "it has been called already");
    }
    gasnet::register_table(table);
    routine.check(gasnet::expect_farewells());
    routine.check(lifecycle::initialize());
    Status::Ok
}

/// Gives the status with which to end the job, once the other nodes have had time to get here.
#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_farewell(status: c_int) -> c_int {
    match IS_INITIALIZED.load(Relaxed) {
        true => gasnet::bid_farewell(status as u8).into(),
        false => status,
    }
}

/// Gives each entry an index: its own, or the highest that is free.
fn assign(entries: &[HandlerEntry]) -> Result<Vec<u8>, String> {
    let (first, last) = (numbers::GASNET.start as u8, (numbers::GASNET.end - 1) as u8);
    let mut is_taken = [false; 256];
    for (position, &HandlerEntry { index, function }) in entries.iter().enumerate() {
        if function.is_none() {
            return Err(format!("table[{position}].fnptr is a null pointer"));
        }
        if (1..first).contains(&index) {
            return Err(format!(
                "table[{position}].index is {index}, but clients have {first} to {last}"
            ));
        }
        if index != 0 && std::mem::replace(&mut is_taken[usize::from(index)], true) {
            return Err(format!("the table has two handlers with index {index}"));
        }
    }
    let mut free = (first..=last)
        .rev()
        .filter(|&index| !is_taken[usize::from(index)]);
    let indexes = entries.iter().map(|entry| {
        if entry.index == 0 {
            free.next()
        } else {
            Some(entry.index)
        }
    });
    let too_many = || format!("the table has more than {} handlers", numbers::GASNET.len());
    indexes.collect::<Option<_>>().ok_or_else(too_many)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_attach(
    routine: Routine,
    table: *mut HandlerEntry,
    count: c_int,
    bytes: usize,
    page: usize,
    everything: bool,
) -> Status {
    let refuse = |status, cause: &str| refuse("gasnet_attach", status, cause);
    if !IS_INITIALIZED.load(Relaxed) {
        return refuse(Status::NotInit, "called before gasnet_init");
    }
    if gasnet::is_attached() {
        return refuse(Status::NotInit, "it has been called already");
    }
    if !everything && !bytes.is_multiple_of(page) {
        return refuse(
            Status::BadArg,
            &format!("segsize is {bytes}, which is not a multiple of GASNET_PAGESIZE ({page})"),
        );
    }
    // SAFETY: the crate's contract.
    let entries =
        unsafe { array_mut("table", table, count as usize) }.map_err(|error| error.to_string());
    let (entries, indexes) =
        match entries.and_then(|entries| assign(entries).map(|indexes| (entries, indexes))) {
            Ok(assigned) => assigned,
            Err(cause) => return refuse(Status::BadArg, &cause),
        };
    let register_all = || {
        entries
            .iter_mut()
            .zip(indexes)
            .try_for_each(|(entry, index)| {
                entry.index = index;
                entry
                    .function
                    .map_or(Ok(()), |function| register(index, function))
            })
    };
    let mode = if everything {
        Mode::Everything
    } else {
        Mode::Fast
    };
    match lifecycle::active().and_then(|runtime| gasnet::attach(runtime, mode, bytes, register_all))
    {
        Ok(()) => Status::Ok,
        Err(error) => {
            routine.note_failure(error);
            Status::Resource
        }
    }
}

fn initialized(routine: Routine) -> &'static farside_core::Runtime {
    lifecycle::created()
        .unwrap_or_else(|| routine.fail(&Error::Argument("called before gasnet_init".into())))
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_mynode(routine: Routine) -> u32 {
    initialized(routine).my_pe()
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_nodes(routine: Routine) -> u32 {
    initialized(routine).n_pes()
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_largest_segment(routine: Routine) -> usize {
    initialized(routine).largest_segment()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_segments(
    routine: Routine,
    table: *mut Segment,
    count: c_int,
) -> Status {
    if !gasnet::is_attached() {
        return refuse(
            "gasnet_getSegmentInfo",
            Status::NotInit,
            "called before gasnet_attach",
        );
    }
    routine.attached(Status::Resource, |gasnet| {
        // SAFETY: the crate's contract.
        let table = unsafe { array_mut("seginfo_table", table, count as usize)? };
        for (entry, pe) in table.iter_mut().zip(gasnet.runtime().world().roll().iter()) {
            *entry = gasnet.segment(pe);
        }
        Ok(Status::Ok)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_node_info(
    routine: Routine,
    table: *mut NodeInfo,
    count: c_int,
) -> Status {
    let runtime = initialized(routine);
    // SAFETY: the crate's contract.
    let table = routine.check(unsafe { array_mut("nodeinfo_table", table, count as usize) });
    for (entry, pe) in table.iter_mut().zip(runtime.world().roll().iter()) {
        let (host, gasnet) = (runtime.machine_of(pe), gasnet::attached().ok());
        let offset = gasnet.and_then(|gasnet| gasnet.offset_of(pe)).unwrap_or(0);
        *entry = NodeInfo {
            host,
            supernode: host,
            offset,
        };
    }
    Status::Ok
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_set_polite(routine: Routine, polite: bool) {
    initialized(routine).set_polite(polite);
}

/// Whether this thread is running exit handlers because the job has been ended.
#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_is_ending() -> bool {
    ending::is_cleaning_up()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn farside_gasnet_on_loss(
    routine: Routine,
    callback: Option<unsafe extern "C" fn(u32, *mut c_void)>,
    context: usize,
) {
    let handler = callback.map(|callback| -> recovery::Handler {
        Box::new(move |nodes| {
            // SAFETY: the client gave a function of this type.
            nodes
                .iter()
                .for_each(|&node| unsafe { callback(node, context as *mut c_void) });
            recovery::break_waits();
        })
    });
    routine.check(recovery::set_handler(handler));
}

#[unsafe(no_mangle)]
pub extern "C" fn farside_gasnet_is_lost(routine: Routine, node: u32) -> bool {
    let runtime = initialized(routine);
    runtime.has_crashed(routine.check(runtime.check_pe(node as c_int)))
}
