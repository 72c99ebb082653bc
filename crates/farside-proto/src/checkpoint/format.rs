//! One PE's part of a checkpoint, which is the same in memory and on disk, except that a file ends
//! in a checksum. `docs/checkpoints.md` specifies it.

use super::Id;
use crc32c::crc32c;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;
/// The start of a part, which keeps its form in every version.
pub const PREAMBLE_BYTES: usize = 24;
/// The checksum at the end of a file.
pub const TRAILER_BYTES: u64 = 4;

const MAGIC: [u8; 8] = *b"FARSCKPT";
/// Each region starts on a cache line of its own.
const ALIGNMENT: u64 = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is not part of a checkpoint")]
    Magic,
    #[error("is cut short")]
    Short,
    #[error("is longer than its header says")]
    Long,
    #[error("has a damaged header")]
    Header,
    #[error("fails its checksum")]
    Checksum,
    /// The only flaw that is not damage.
    #[error("has format version {0}, and this Farside reads version {VERSION}")]
    Version(u32),
}

/// Where a region was when it was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Home {
    Private,
    Globals { offset: u64 },
    Heap { offset: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub name: String,
    pub bytes: u64,
    pub home: Home,
}

/// What all parts of a checkpoint have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// Random for each run that has a directory.
    pub run: u64,
    pub id: Id,
    /// The job's size as the program saw it.
    pub pes: u32,
    /// How many of those were dead, and so have no part.
    pub blanks: u32,
    /// How many resilient runs the program had begun.
    pub phase: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub label: Label,
    /// The PE's number as the program saw it.
    pub number: u32,
    /// Its number at launch.
    pub identity: u32,
    /// Seconds since 1970.
    pub time: u64,
    pub regions: Vec<Region>,
    /// The runtime's records, which mean nothing to another run.
    pub layout: Vec<u8>,
}

/// A manifest, and where its data lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contents {
    pub manifest: Manifest,
    offsets: Vec<u64>,
    bytes: u64,
}

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let (words, _) = bytes.as_chunks();
    std::array::from_fn(|index| u32::from_le_bytes(words[index]))
}

/// The length of the header, preamble included, of the part that starts with these bytes.
pub fn header_bytes(start: &[u8]) -> Result<usize, Flaw> {
    let preamble = start.get(..PREAMBLE_BYTES).ok_or(Flaw::Short)?;
    let [version, len, _, checksum] = words(preamble.strip_prefix(&MAGIC).ok_or(Flaw::Magic)?);
    if crc32c(&preamble[..PREAMBLE_BYTES - 4]) != checksum {
        return Err(Flaw::Header);
    }
    if version != VERSION {
        return Err(Flaw::Version(version));
    }
    Ok(PREAMBLE_BYTES + len as usize)
}

fn frame(manifest: &[u8]) -> Option<Vec<u8>> {
    let mut header = MAGIC.to_vec();
    for word in [VERSION, manifest.len().try_into().ok()?, crc32c(manifest)] {
        header.extend(word.to_le_bytes());
    }
    header.extend(crc32c(&header).to_le_bytes());
    header.extend(manifest);
    Some(header)
}

impl Contents {
    /// Lays a part out, and gives its header too, unless the sizes overflow.
    pub fn plan(manifest: Manifest) -> Option<(Self, Vec<u8>)> {
        let header = frame(&postcard::to_stdvec(&manifest).ok()?)?;
        Some((Self::after(header.len(), manifest)?, header))
    }

    /// Reads the header of the part that starts with these bytes.
    pub fn parse(start: &[u8]) -> Result<Self, Flaw> {
        let len = header_bytes(start)?;
        let encoded = start.get(PREAMBLE_BYTES..len).ok_or(Flaw::Short)?;
        let [_, _, checksum] = words(&start[MAGIC.len()..]);
        (crc32c(encoded) == checksum)
            .then(|| postcard::from_bytes::<Manifest>(encoded).ok())
            .flatten()
            .filter(|manifest| manifest.number < manifest.label.pes)
            .and_then(|manifest| Self::after(len, manifest))
            .ok_or(Flaw::Header)
    }

    fn after(header_bytes: usize, manifest: Manifest) -> Option<Self> {
        let (mut offsets, mut bytes) = (Vec::new(), header_bytes as u64);
        for region in &manifest.regions {
            let offset = bytes.checked_next_multiple_of(ALIGNMENT)?;
            offsets.push(offset);
            bytes = offset.checked_add(region.bytes)?;
        }
        bytes.checked_add(TRAILER_BYTES)?;
        Some(Self {
            manifest,
            offsets,
            bytes,
        })
    }

    /// The length of the whole part, without a file's trailer.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Each region, with the offset of its data.
    pub fn regions(&self) -> impl Iterator<Item = (&Region, u64)> {
        let offsets = self.offsets.iter().copied();
        self.manifest.regions.iter().zip(offsets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    fn sample(sizes: &[u64]) -> Manifest {
        let region = |(index, &bytes)| Region {
            name: format!("région {index}"),
            bytes,
            home: Home::Heap { offset: bytes },
        };
        Manifest {
            label: Label {
                run: 7,
                id: Id::new(1, 2),
                pes: 4,
                blanks: 0,
                phase: 1,
            },
            number: 3,
            identity: 5,
            time: 1,
            regions: sizes.iter().enumerate().map(region).collect(),
            layout: vec![1, 2, 3],
        }
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let (contents, header) = Contents::plan(sample(&[1, 100])).unwrap();
        assert_eq!(Contents::parse(&header), Ok(contents));
        for bit in 0..header.len() * 8 {
            let mut damaged = header.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let flaw = Contents::parse(&damaged).unwrap_err();
            assert!(matches!(flaw, Flaw::Magic | Flaw::Header), "{flaw}");
            assert_eq!(Contents::parse(&header[..bit / 8]), Err(Flaw::Short));
        }
    }

    #[test]
    fn sizes_that_overflow_are_refused() {
        let manifest = sample(&[u64::MAX / 2, u64::MAX / 2]);
        let header = frame(&postcard::to_stdvec(&manifest).unwrap()).unwrap();
        assert_eq!(Contents::parse(&header), Err(Flaw::Header));
        assert_eq!(Contents::plan(manifest), None);
    }

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// The checksums are made right, so that the mutations reach the decoder.
        #[test]
        fn whatever_parses_lies_within_the_part(
            sizes in prop::collection::vec(prop_oneof![0..200u64, any::<u64>()], 0..4),
            edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        ) {
            let mut encoded = postcard::to_stdvec(&sample(&sizes)).unwrap();
            for (index, byte) in edits {
                *index.get_mut(&mut encoded) = byte;
            }
            let header = frame(&encoded).unwrap();
            if let Ok(contents) = Contents::parse(&header) {
                let mut end = header.len() as u64;
                for (region, offset) in contents.regions() {
                    prop_assert!(offset >= end);
                    end = offset + region.bytes;
                }
                prop_assert_eq!(end, contents.bytes());
            }
        }
    }
}
