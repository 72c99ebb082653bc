//! What a PE tells the others at start-up: its address, and all that they must agree on.

use farside_proto::flow::Limits;
use farside_proto::wire::VERSION;

/// What differs when each fingerprint does.
const DIFFERENCES: [&str; 4] = [
    "its address is in the wrong place, or it counts the job's PEs differently",
    "it runs a different executable",
    "it uses a different libfabric provider",
    "its network settings differ",
];

/// The facts on which PEs must agree.
pub(crate) struct Terms<'a> {
    pub pes: usize,
    pub globals: &'a [crate::Region],
    pub provider: &'a str,
    pub limits: Limits,
    pub pins: bool,
}

impl Terms<'_> {
    fn fingerprints(&self, pe: usize) -> [[u8; 4]; 4] {
        let Limits { packet, window, .. } = self.limits;
        [
            fingerprint([pe, self.pes]),
            fingerprint(self.globals.iter().map(|region| region.len)),
            fingerprint(self.provider.bytes().map(usize::from)),
            fingerprint([packet, window, self.pins.into()]),
        ]
    }

    /// The nonce tells this endpoint's packets from those of any other in the same place.
    pub fn card(&self, pe: usize, nonce: u64, address: &[u8]) -> Vec<u8> {
        [
            &[VERSION],
            self.fingerprints(pe).as_flattened(),
            &nonce.to_le_bytes(),
            address,
        ]
        .concat()
    }

    /// Checks the card of `pe`, and returns its nonce and address.
    pub fn accept<'c>(&self, pe: usize, card: &'c [u8]) -> Result<(u64, &'c [u8]), &'static str> {
        let Some((&VERSION, mut rest)) = card.split_first() else {
            return Err("it runs a different version of Farside");
        };
        for (ours, difference) in self.fingerprints(pe).iter().zip(DIFFERENCES) {
            if rest
                .split_off(..ours.len())
                .ok_or("its address is cut short")?
                != ours
            {
                return Err(difference);
            }
        }
        let (nonce, address) = rest.split_first_chunk().ok_or("its address is cut short")?;
        Ok((u64::from_le_bytes(*nonce), address))
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every build.
fn fingerprint(numbers: impl IntoIterator<Item = usize>) -> [u8; 4] {
    let bytes = numbers
        .into_iter()
        .flat_map(|number| (number as u64).to_le_bytes());
    let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.fold(0x811c_9dc5, mix).to_le_bytes()
}
