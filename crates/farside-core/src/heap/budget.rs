//! How large the symmetric heap may grow, and what to blame when it can't.

use crate::process::Process;
use bytemuck::{Pod, Zeroable};
use farside_proto::size::Bytes;
use farside_sys::limits;
use farside_sys::mapping::{HUGE_PAGE, Mapping, page_size};
use std::sync::atomic::Ordering::Relaxed;

/// Valgrind tracks every reserved byte, so the node's heaps get no more than this under it.
const VALGRIND_ADDRESS_SPACE: u64 = 16 << 30;

/// The limits on one PE's heap, in bytes. PEs take the least of each, so they refuse alike.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable, serde::Serialize, serde::Deserialize,
)]
#[repr(C)]
pub(crate) struct Budget {
    /// A PE's share of the machine's memory, and of its control group's.
    machine: u64,
    cgroup: u64,
    /// `SHMEM_SYMMETRIC_SIZE`.
    setting: u64,
    address_space: u64,
}

impl Budget {
    /// `neighbours` counts the node's PEs, this one included, and `sharers` the machine's.
    pub fn measure(neighbours: usize, sharers: u32, setting: Option<u64>) -> Self {
        // The programs and the system need some memory too.
        let share = |total: u64| total / 16 * 15 / u64::from(sharers);
        let mut budget = Self {
            machine: share(limits::machine_memory()),
            cgroup: limits::cgroup_memory().map_or(u64::MAX, share),
            setting: setting
                .and_then(|size| size.checked_next_multiple_of(page_size() as u64))
                .unwrap_or(u64::MAX),
            address_space: u64::MAX,
        };
        // A PE maps its own heap a second time, and leaves the program half of what is allowed.
        let mappings = neighbours + usize::from(neighbours > 1);
        let allowed = limits::address_space_left().map(|left| left / 2);
        let allowed = allowed
            .into_iter()
            .chain(limits::under_valgrind().then_some(VALGRIND_ADDRESS_SPACE))
            .min();
        budget.address_space = allowed.map_or(u64::MAX, |total| total / mappings as u64);
        while budget.span() > HUGE_PAGE && Mapping::reserve(budget.span() * mappings).is_err() {
            budget.address_space = budget.span() as u64 / 2;
        }
        budget
    }

    /// For a replacement, until it learns the job's budget: one that takes the address space of the
    /// node's other heaps. On a new node the first to ask decides that, and takes all it can.
    pub fn of_node(process: &Process, setting: Option<u64>) -> Self {
        let (shared, seats) = (&process.header().heap_span, process.node.seats().len());
        let span = match shared.load(Relaxed) {
            0 => {
                let mine = Self::measure(seats, 1, setting).span() as u64;
                shared
                    .compare_exchange(0, mine, Relaxed, Relaxed)
                    .err()
                    .unwrap_or(mine)
            }
            span => span,
        };
        Self {
            machine: span,
            cgroup: span,
            setting: span,
            address_space: span,
        }
    }

    pub fn least(self, other: Self) -> Self {
        Self {
            machine: self.machine.min(other.machine),
            cgroup: self.cgroup.min(other.cgroup),
            setting: self.setting.min(other.setting),
            address_space: self.address_space.min(other.address_space),
        }
    }

    fn memory(&self) -> u64 {
        self.machine.min(self.cgroup)
    }

    /// The range of offsets. Twice the memory leaves room for gaps between blocks.
    pub fn capacity(&self) -> usize {
        (2 * self.memory())
            .min(self.setting)
            .min(self.address_space) as usize
    }

    /// The address space that each heap takes.
    pub fn span(&self) -> usize {
        self.team_zone().end
    }

    /// The offsets of teams' blocks, in whatever address space the world's leave.
    pub fn team_zone(&self) -> std::ops::Range<usize> {
        let start = self.capacity().max(1).next_multiple_of(HUGE_PAGE);
        let room = self.address_space.saturating_sub(start as u64) as usize;
        let len = (self.memory().min(self.setting) as usize).next_multiple_of(HUGE_PAGE);
        start..start + len.min(room / HUGE_PAGE * HUGE_PAGE)
    }

    /// The strictest alignment that a block can have, and that the heap's start must have.
    pub fn alignment(&self) -> usize {
        (1 << self.team_zone().start.ilog2()).min(1 << 30)
    }

    pub fn affords(&self, in_use: usize) -> bool {
        in_use as u64 <= self.memory()
    }

    /// The lowest limit, and its name.
    pub fn tightest(&self) -> (u64, &'static str) {
        let limits = [
            (self.setting, "SHMEM_SYMMETRIC_SIZE"),
            (
                self.address_space,
                "the available address space (see ulimit -v)",
            ),
            (
                self.cgroup,
                "the control group's memory limit, shared among the node's PEs,",
            ),
            (self.machine, "the machine's memory, shared among its PEs,"),
        ];
        limits
            .into_iter()
            .min_by_key(|&(limit, _)| limit)
            .unwrap_or(limits[0])
    }

    /// Says why an allocation failed.
    pub fn explain(&self, in_use: usize, wanted: u128, alignment: usize) -> String {
        let (limit, name) = self.tightest();
        let (used, allowed) = (Bytes(in_use as u128), Bytes(limit.into()));
        let text = format!("{name} limits each PE's heap to {allowed}, of which {used} are in use");
        match in_use as u128 + wanted <= limit.into() {
            true => {
                format!("{text}, and no free range of that size is aligned to {alignment} bytes")
            }
            false => text,
        }
    }
}
