//! The memory that the program has named, and where a rollback puts each region's data.

use super::Share;
use crate::runtime::Runtime;
use crate::space::{self, Access, Place};
use farside_proto::allocator::Block;
use farside_proto::checkpoint::format::{Contents, Home, Region};
use farside_sys::address::{self, Owner};
use std::collections::BTreeMap;
use std::ptr::copy_nonoverlapping;
use std::thread::ThreadId;

const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Copy)]
struct Named {
    address: usize,
    bytes: usize,
    /// The thread that named private memory, and how deep its stack was then.
    caller: Option<(ThreadId, usize)>,
    /// A replacement named it while it caught up, when an allocation may give scratch space.
    is_provisional: bool,
}

pub(super) struct Regions {
    named: BTreeMap<String, Named>,
    /// Private data that a rollback had no place for. The next naming gets it.
    unclaimed: BTreeMap<String, Vec<u8>>,
}

/// Where one saved region goes.
enum Move {
    /// To where its name points.
    Stay,
    /// To where it was saved from, and the name with it.
    Return(usize),
    /// As `Return`, unless the rollback leaves the blocks around both places as they are.
    Depends(usize),
    Wait,
}

pub(super) struct Plan {
    moves: Vec<Move>,
    /// The heap's block, before the rollback, around each address that matters.
    blocks: BTreeMap<usize, Option<Block>>,
    /// Names of memory in stack frames that have since been left.
    expired: Vec<String>,
}

#[inline(always)]
pub(super) fn stack_position() -> usize {
    let marker = 0u8;
    std::hint::black_box(&raw const marker) as usize
}

impl Named {
    fn symmetric(address: usize, bytes: usize) -> Self {
        Self {
            address,
            bytes,
            caller: None,
            is_provisional: false,
        }
    }

    /// Whether it is in a frame that this thread, whose stack now ends at `frame`, has left.
    fn has_expired(&self, frame: usize) -> bool {
        self.caller.is_some_and(|(thread, depth)| {
            thread == std::thread::current().id() && (depth..frame).contains(&self.address)
        })
    }

    /// Checks the memory as far as possible, and says what kind it is.
    fn home(&self, runtime: &Runtime, name: &str) -> Share<Home> {
        let Self { address, bytes, .. } = *self;
        let wrong = |what: &str| Err(format!("{name:?} ({bytes} bytes at {address:#x}) {what}"));
        let Some(end) = address.checked_add(bytes) else {
            return wrong("is larger than any memory; is the size negative?");
        };
        let heap = runtime.space.heap();
        if heap.contains(&address) {
            // A region may cover neighbouring blocks.
            return match [address, end - 1].map(|it| runtime.block_around(it)) {
                [Some(_), Some(_)] => Ok(Home::Heap {
                    offset: (address - heap.start) as u64,
                }),
                [Some(_), None] => wrong("runs past the end of its symmetric block"),
                [None, _] => wrong(
                    "is in symmetric memory that was freed or reallocated: \
                     protect it again, with 0 bytes if it is gone",
                ),
            };
        }
        match runtime.space.find(address).map(|place| place.region) {
            Some(space::Region::Constants) => wrong("is read-only"),
            Some(_) => match runtime.space.locate("", address, bytes, Access::Write) {
                Ok(place) => Ok(Home::Globals {
                    offset: place.offset as u64,
                }),
                Err(_) => wrong("runs past the end of the global variables"),
            },
            None if address::is_mapped(address..end) => Ok(Home::Private),
            None => match Owner::of(address) {
                owner @ (Owner::Null | Owner::Unmapped) => wrong(&format!("is {owner}")),
                _ => wrong("runs into memory that is not mapped"),
            },
        }
    }
}

fn resized(name: &str, saved: u64, now: usize) -> String {
    format!("{name:?} has {saved} bytes in the checkpoint, and {now} here")
}

fn unnamed(name: &str) -> String {
    format!("the checkpoint holds {name:?}, which is not protected here")
}

impl Regions {
    pub const fn new() -> Self {
        Self {
            named: BTreeMap::new(),
            unclaimed: BTreeMap::new(),
        }
    }

    /// # Safety
    /// The memory must be writable.
    pub unsafe fn name(
        &mut self,
        runtime: &Runtime,
        name: &str,
        address: usize,
        bytes: usize,
    ) -> Share<()> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            let len = name.len();
            return Err(format!("a name has 1 to {MAX_NAME_BYTES} bytes, not {len}"));
        }
        if bytes == 0 {
            self.named.remove(name);
            self.unclaimed.remove(name);
            return Ok(());
        }
        let named = Named {
            address,
            bytes,
            caller: Some((std::thread::current().id(), stack_position())),
            is_provisional: runtime.is_catching_up(),
        };
        // While a replacement catches up, its blocks are those of a later time.
        if !(named.is_provisional && runtime.space.heap().contains(&address)) {
            named.home(runtime, name)?;
        }
        if let Some(data) = self.unclaimed.get(name) {
            if data.len() != bytes {
                return Err(resized(name, data.len() as u64, bytes));
            }
            // SAFETY: the caller vouches for the memory, which has the data's length.
            unsafe { copy_nonoverlapping(data.as_ptr(), address as *mut u8, bytes) };
            self.unclaimed.remove(name);
        }
        self.named.insert(name.to_owned(), named);
        Ok(())
    }

    pub fn check_claimed(&self) -> Share<()> {
        self.unclaimed.keys().next().map_or(Ok(()), |name| {
            Err(format!(
                "{name:?} was never restored: it is private memory, and this process \
                 has not protected it since the rollback"
            ))
        })
    }

    /// In the order of the names.
    pub fn addresses(&self) -> impl Iterator<Item = usize> {
        self.named.values().map(|named| named.address)
    }

    /// The regions for a new checkpoint, in the order of their names.
    pub fn describe(&self, runtime: &Runtime) -> Share<Vec<Region>> {
        self.check_claimed()?;
        let region = |(name, named): (&String, &Named)| {
            Ok(Region {
                name: name.clone(),
                bytes: named.bytes as u64,
                home: named.home(runtime, name)?,
            })
        };
        self.named.iter().map(region).collect()
    }

    /// # Safety
    /// `contents` must come from [`describe`](Self::describe), and `part` have room for them.
    pub unsafe fn save(&self, header: &[u8], contents: &Contents, part: *mut [u8]) {
        let (part, mut end) = (part.cast::<u8>(), header.len());
        // SAFETY: the contents place the header and each region within the part, in this order.
        unsafe {
            copy_nonoverlapping(header.as_ptr(), part, end);
            for (named, (_, offset)) in self.named.values().zip(contents.regions()) {
                let offset = offset as usize;
                part.add(end).write_bytes(0, offset - end);
                copy_nonoverlapping(named.address as *const u8, part.add(offset), named.bytes);
                end = offset + named.bytes;
            }
        }
    }

    /// Whether the memory is what `part` holds.
    ///
    /// # Safety
    /// The regions must have been checked, and `part` hold `contents`.
    pub unsafe fn equal(&self, contents: &Contents, part: *const [u8]) -> bool {
        let is_same = |((name, named), (saved, offset)): ((&String, &Named), (&Region, u64))| {
            // SAFETY: passed on from the caller. No PE writes memory during a checkpoint.
            *name == saved.name
                && unsafe {
                    std::slice::from_raw_parts(named.address as *const u8, named.bytes)
                        == &(&*part)[offset as usize..][..saved.bytes as usize]
                }
        };
        self.named.len() == contents.manifest.regions.len()
            && self.named.iter().zip(contents.regions()).all(is_same)
    }

    /// For a checkpoint of another run, whose names and sizes must be exactly these.
    pub fn plan_resume(&self, runtime: &Runtime, contents: &Contents) -> Share<Plan> {
        let saved = &contents.manifest.regions;
        for Region { name, bytes, .. } in saved {
            let named = self.named.get(name).ok_or_else(|| unnamed(name))?;
            if named.bytes as u64 != *bytes {
                return Err(resized(name, *bytes, named.bytes));
            }
            named.home(runtime, name)?;
        }
        if let Some(name) = self.newcomers(contents).first() {
            return Err(format!(
                "{name:?} is protected here, and not in the checkpoint"
            ));
        }
        Ok(Plan {
            moves: saved.iter().map(|_| Move::Stay).collect(),
            blocks: BTreeMap::new(),
            expired: Vec::new(),
        })
    }

    /// The names that the checkpoint lacks.
    fn newcomers(&self, contents: &Contents) -> Vec<String> {
        let mut names: std::collections::BTreeSet<_> = self.named.keys().collect();
        for region in &contents.manifest.regions {
            names.remove(&region.name);
        }
        names.into_iter().cloned().collect()
    }

    /// For a checkpoint of this run. `frame` is where the caller's stack ends.
    pub fn plan_rollback(
        &self,
        runtime: &Runtime,
        contents: &Contents,
        frame: usize,
    ) -> Share<Plan> {
        let expired = self.named.iter().filter(|(_, it)| it.has_expired(frame));
        let mut plan = Plan {
            moves: Vec::new(),
            blocks: BTreeMap::new(),
            expired: expired.map(|(name, _)| name.clone()).collect(),
        };
        for saved in &contents.manifest.regions {
            let named = self.named.get(&saved.name);
            let step = plan_move(runtime, saved, named.filter(|it| !it.has_expired(frame)))?;
            if let Move::Depends(origin) = step {
                plan.blocks.insert(origin, runtime.block_around(origin));
            }
            plan.moves.push(step);
        }
        for &Named { address, .. } in self.named.values() {
            plan.blocks.insert(address, runtime.block_around(address));
        }
        Ok(plan)
    }

    /// Copies the data back, once the heap's layout has been restored.
    ///
    /// # Safety
    /// `plan` must be for these regions and `contents`, which `part` must hold.
    pub unsafe fn restore(
        &mut self,
        runtime: &Runtime,
        plan: Plan,
        contents: &Contents,
        part: *const [u8],
    ) {
        let has_lasted = |address: usize| {
            let before = plan.blocks.get(&address);
            !runtime.space.heap().contains(&address)
                || before.is_none_or(|it| it.is_some() && *it == runtime.block_around(address))
        };
        self.named
            .retain(|name, named| has_lasted(named.address) && !plan.expired.contains(name));
        self.unclaimed.clear();
        let steps = || {
            let regions = contents.regions().zip(&plan.moves);
            regions.map(|((saved, offset), step)| {
                // SAFETY: the part holds the region, and only this PE writes the part.
                let data = unsafe { &(&*part)[offset as usize..][..saved.bytes as usize] };
                (saved, data, step)
            })
        };
        // A crash finds each PE's names at a different stage of their moves, and the program's
        // saved pointers lead to the old places. The names come second, so that they win a clash.
        for (saved, data, step) in steps().filter(|_| runtime.era() > 0) {
            let named = self.named.get(&saved.name);
            if let Move::Depends(origin) = *step
                && named.is_some_and(|named| named.address != origin)
            {
                // SAFETY: the data came from there, and the layout is as it was then.
                unsafe { copy_nonoverlapping(data.as_ptr(), origin as *mut u8, data.len()) };
            }
        }
        for (saved, data, step) in steps() {
            let origin = match *step {
                Move::Wait => {
                    self.unclaimed.insert(saved.name.clone(), data.to_vec());
                    continue;
                }
                Move::Stay => None,
                Move::Return(origin) => Some(origin),
                Move::Depends(origin) => {
                    (!has_lasted(origin) || !self.named.contains_key(&saved.name)).then_some(origin)
                }
            };
            if let Some(origin) = origin {
                let named = Named::symmetric(origin, data.len());
                self.named.insert(saved.name.clone(), named);
            }
            // Private data whose name has moved into a block that the rollback has freed.
            let Some(named) = self.named.get(&saved.name) else {
                self.unclaimed.insert(saved.name.clone(), data.to_vec());
                continue;
            };
            // SAFETY: the plan has checked the place and its size, or the data came from there.
            unsafe { copy_nonoverlapping(data.as_ptr(), named.address as *mut u8, data.len()) };
        }
        self.named
            .values_mut()
            .for_each(|it| it.is_provisional = false);
    }
}

fn plan_move(runtime: &Runtime, saved: &Region, named: Option<&Named>) -> Share<Move> {
    let own = |region, offset| {
        let offset = offset as usize;
        runtime.space.own(Place { region, offset }) as usize
    };
    let origin = match saved.home {
        Home::Globals { offset } => own(space::Region::Globals, offset),
        Home::Heap { offset } => own(space::Region::Heap, offset),
        Home::Private => {
            return match named {
                None => Ok(Move::Wait),
                Some(named) if named.bytes as u64 != saved.bytes => {
                    Err(resized(&saved.name, saved.bytes, named.bytes))
                }
                Some(named) => named.home(runtime, &saved.name).map(|_| Move::Stay),
            };
        }
    };
    let fits = |named: &Named| match named.home(runtime, &saved.name) {
        Ok(Home::Private) if named.is_provisional => false,
        home => home.is_ok() && named.bytes as u64 == saved.bytes,
    };
    Ok(match named.is_some_and(fits) {
        true => Move::Depends(origin),
        false => Move::Return(origin),
    })
}
