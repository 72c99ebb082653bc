//! What each PE tells all the others at start-up, and the job's nodes that follow from it.

use farside_sys::roster::Cluster;
use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;

/// Changes whenever libraries of different builds could misread each other.
const VERSION: u8 = 1;

/// PEs are on one node when all of this agrees: they can then name each other's sockets and
/// processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    boot: u128,
    network_namespace: u64,
    pid_namespace: u64,
}

impl Site {
    fn here() -> io::Result<Self> {
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let namespace = |path| std::fs::metadata(path).map(|file| file.ino());
        Ok(Self {
            boot: u128::from_str_radix(&boot.trim().replace('-', ""), 16)
                .map_err(io::Error::other)?,
            network_namespace: namespace("/proc/self/ns/net")?,
            pid_namespace: namespace("/proc/self/ns/pid")?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Greeting {
    pub site: Site,
    pub process: u32,
    /// The digest of the executable's layout.
    pub image: u64,
    /// Names the socket on which the PE receives its neighbours, if it is the lowest of its node.
    pub door: [u8; 16],
    /// PE 0's becomes the job's.
    secret: [u8; 16],
    host: String,
}

impl Greeting {
    pub fn mine(image: u64) -> io::Result<Self> {
        let host = rustix::system::uname();
        Ok(Self {
            site: Site::here()?,
            process: std::process::id(),
            image,
            door: random()?,
            secret: random()?,
            host: host.nodename().to_string_lossy().into_owned(),
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let fields: [&[u8]; _] = [
            &[VERSION],
            &self.site.boot.to_le_bytes(),
            &self.site.network_namespace.to_le_bytes(),
            &self.site.pid_namespace.to_le_bytes(),
            &self.process.to_le_bytes(),
            &self.image.to_le_bytes(),
            &self.door,
            &self.secret,
            self.host.as_bytes(),
        ];
        fields.concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let rest = &mut bytes.strip_prefix(&[VERSION])?;
        Some(Self {
            site: Site {
                boot: u128::from_le_bytes(take(rest)?),
                network_namespace: u64::from_le_bytes(take(rest)?),
                pid_namespace: u64::from_le_bytes(take(rest)?),
            },
            process: u32::from_le_bytes(take(rest)?),
            image: u64::from_le_bytes(take(rest)?),
            door: take(rest)?,
            secret: take(rest)?,
            host: String::from_utf8(rest.to_vec()).ok()?,
        })
    }
}

fn random() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    // The kernel never cuts so short a request.
    let flags = rustix::rand::GetRandomFlags::empty();
    rustix::io::retry_on_intr(|| rustix::rand::getrandom(&mut bytes, flags))?;
    Ok(bytes)
}

/// The job's nodes as seen from `site`, in the order of their lowest PEs, unless it is the only
/// one. `greetings` are indexed by PE, and `cpus` counts this machine's.
pub(crate) fn cluster(greetings: &[Greeting], site: Site, cpus: u32) -> Option<Cluster> {
    let (mut numbers, mut names) = (HashMap::new(), Vec::new());
    let mut number = |greeting: &Greeting| {
        *numbers.entry(greeting.site).or_insert_with(|| {
            names.push(greeting.host.clone());
            names.len() as u32 - 1
        })
    };
    let node_of = greetings.iter().map(&mut number).collect();
    let sites = || greetings.iter().map(|greeting| greeting.site);
    let on_this_machine = || sites().filter(|other| other.boot == site.boot);
    let network = |site: Site| (site.boot, site.network_namespace);
    let has_machine_to_itself = on_this_machine().all(|other| other == site);
    (names.len() > 1).then(|| Cluster {
        secret: greetings[0].secret,
        names,
        node_of,
        this_node: numbers[&site],
        loopback: sites().all(|other| network(other) == network(site)),
        machine_pes: on_this_machine().count() as u32,
        machine_cpus: if has_machine_to_itself { 0 } else { cpus },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn at(boot: u128, network_namespace: u64, pid_namespace: u64) -> Greeting {
        Greeting {
            site: Site {
                boot,
                network_namespace,
                pid_namespace,
            },
            host: format!("h{boot}"),
            ..Greeting::mine(1).unwrap()
        }
    }

    #[test]
    fn a_node_is_a_boot_and_two_namespaces() {
        let all =
            [(1, 1, 1), (2, 1, 1), (1, 1, 1), (1, 2, 1), (1, 1, 2)].map(|s| at(s.0, s.1, s.2));
        let seen = cluster(&all, all[3].site, 8).unwrap();
        assert_eq!(seen.node_of, [0, 1, 0, 2, 3]);
        assert_eq!(seen.names, ["h1", "h2", "h1", "h1"]);
        assert_eq!((seen.this_node, seen.secret), (2, all[0].secret));
        assert_eq!((seen.machine_pes, seen.machine_cpus), (4, 8));
        assert!(!seen.loopback);
        let apart = cluster(&all, all[1].site, 8).unwrap();
        assert_eq!((apart.machine_pes, apart.machine_cpus), (1, 0));
        assert_eq!(cluster(&[at(1, 1, 1), at(1, 1, 1)], all[0].site, 8), None);
        let containers = cluster(&[at(1, 1, 1), at(1, 1, 2)], all[0].site, 8);
        assert!(containers.unwrap().loopback);
    }

    #[test]
    fn a_greeting_is_read_as_it_was_written() {
        let greeting = Greeting::mine(7).unwrap();
        assert_eq!(Greeting::decode(&greeting.encode()), Some(greeting));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_are_refused_or_mean_themselves(
            version in 0..3u8,
            rest in prop::collection::vec(0..130u8, 0..100),
        ) {
            let bytes = [vec![version], rest].concat();
            if let Some(greeting) = Greeting::decode(&bytes) {
                prop_assert_eq!(greeting.encode(), bytes);
            }
        }
    }
}
