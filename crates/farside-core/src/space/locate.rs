//! Which addresses are symmetric, and what is wrong with the others.

use super::{Place, Region, Space};
use crate::error::{Error, Result};
use farside_sys::address::Owner;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Space {
    /// Checks that `bytes` at `address` are symmetric. `argument` names them in an error.
    #[inline(always)]
    pub fn locate(
        &self,
        argument: &'static str,
        address: usize,
        bytes: usize,
        access: Access,
    ) -> Result<Place> {
        match self.locate_ordinary(address, bytes) {
            Some(place) => Ok(place),
            None => self.locate_elsewhere(argument, address, bytes, access),
        }
    }

    /// Finds `bytes` at `address` in the world's heap or the writable globals.
    #[inline(always)]
    pub fn locate_ordinary(&self, address: usize, bytes: usize) -> Option<Place> {
        let (offset, top) = (address.wrapping_sub(self.heap.start()), self.heap_top());
        if offset < top && bytes <= top - offset {
            return Some(Place {
                region: Region::Heap,
                offset,
            });
        }
        let holds =
            |segment: &Range<usize>| segment.contains(&address) && bytes <= segment.end - address;
        self.globals.iter().any(holds).then(|| Place {
            region: Region::Globals,
            offset: address - self.globals[0].start,
        })
    }

    /// Likewise for a word on which atomic operations act.
    #[inline(always)]
    pub fn locate_word(
        &self,
        argument: &'static str,
        address: usize,
        width: usize,
        access: Access,
    ) -> Result<Place> {
        let place = self.locate(argument, address, width, access)?;
        if address & (width - 1) != 0 {
            return Err(Error::Misaligned {
                argument,
                address,
                width,
            }
            .into());
        }
        Ok(place)
    }

    #[cold]
    fn locate_elsewhere(
        &self,
        argument: &'static str,
        address: usize,
        bytes: usize,
        access: Access,
    ) -> Result<Place> {
        let Some((region, range)) = self.region_of(address) else {
            return Err(Box::new(match self.heap().contains(&address) {
                true => Error::Unallocated { argument, address },
                false => Error::NotSymmetric {
                    argument,
                    address,
                    owner: Owner::of(address),
                },
            }));
        };
        let room = range.end - address;
        let region = match region {
            Region::Constants if access == Access::Write => {
                return Err(Error::ReadOnly { argument, address }.into());
            }
            Region::Constants if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address - self.constants[0].start,
                });
            }
            Region::Scratch if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address,
                });
            }
            Region::Heap if bytes <= room => {
                return Ok(Place {
                    region,
                    offset: address - self.heap.start(),
                });
            }
            Region::Scratch => "its block",
            Region::Constants => "the executable's constants",
            Region::Globals => "the executable's global variables",
            Region::Heap => "the allocated part of the symmetric heap",
        };
        Err(Error::Overrun {
            argument,
            address,
            bytes,
            room,
            region,
        }
        .into())
    }

    fn region_of(&self, address: usize) -> Option<(Region, Range<usize>)> {
        let heap = (
            Region::Heap,
            self.heap.start()..self.heap.start() + self.heap_top(),
        );
        let globals = self
            .globals
            .iter()
            .map(|range| (Region::Globals, range.clone()));
        let constants = self
            .constants
            .iter()
            .map(|range| (Region::Constants, range.clone()));
        [heap, (Region::Heap, self.team_pages())]
            .into_iter()
            .chain(globals)
            .chain(constants)
            .find(|(_, range)| range.contains(&address))
            .or_else(|| Some((Region::Scratch, self.scratch.around(address)?)))
    }

    /// Like `locate` for one byte, without the cost of explaining a refusal.
    pub fn find(&self, address: usize) -> Option<Place> {
        self.region_of(address)?;
        self.locate("", address, 1, Access::Read).ok()
    }

    /// The PE whose heap or globals are mapped at `address`, whether or not a block is there.
    pub fn owner(&self, address: usize) -> Option<(u32, Place)> {
        let first_global = self.globals.first().map_or(0, |segment| segment.start);
        let within = |pe: u32| {
            let mapped = self.peers[pe as usize].mapped;
            let [heap, global] = mapped.map(|base| address.wrapping_sub(base));
            let is_global = |it: &Range<usize>| it.contains(&first_global.wrapping_add(global));
            let (region, offset) = match mapped[0] {
                0 => return None,
                _ if heap < self.heap().len() => (Region::Heap, heap),
                _ if self.globals.iter().any(is_global) => (Region::Globals, global),
                _ => return None,
            };
            Some((pe, Place { region, offset }))
        };
        within(self.pe).or_else(|| {
            self.windows().find(|window| window.contains(&address))?;
            (0..self.peers.len() as u32).find_map(within)
        })
    }
}
