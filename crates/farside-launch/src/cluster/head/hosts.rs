//! Which host each node is on, and where a lost one goes.

use crate::layout::Site;

pub struct Hosts {
    /// The nodes' first hosts, and then the spare ones.
    hosts: Vec<Record>,
    /// By node: its host's index, unless it is lost or about to be.
    host_of: Vec<Option<usize>>,
}

struct Record {
    /// With the PEs that it held at first.
    site: Site,
    /// It has lost a node, so its others may be about to follow.
    is_suspect: bool,
}

/// Where a node is restarted.
pub struct Refuge {
    pub site: Site,
    /// The PEs of other nodes that are there already.
    pub residents: u32,
}

impl Hosts {
    pub fn new(sites: &[Site], spares: Vec<Site>) -> Self {
        let record = |site| Record {
            site,
            is_suspect: false,
        };
        Self {
            hosts: sites.iter().cloned().chain(spares).map(record).collect(),
            host_of: (0..sites.len()).map(Some).collect(),
        }
    }

    pub fn lose(&mut self, node: usize) {
        if let Some(host) = self.host_of[node].take() {
            self.hosts[host].is_suspect = true;
        }
    }

    /// Gives a lost node a spare host, or else the surviving host with the fewest PEs for its slots.
    pub fn settle(&mut self, node: usize) -> Option<Refuge> {
        let mut loads = vec![0; self.hosts.len()];
        for (node, host) in self.host_of.iter().enumerate() {
            if let Some(host) = *host {
                loads[host] += self.hosts[node].site.pes.len() as u32;
            }
        }
        let rank = |&host: &usize| {
            let Record { site, is_suspect } = &self.hosts[host];
            let crowding = (u64::from(loads[host]) << 32) / u64::from(site.host.slots.max(1));
            (*is_suspect, crowding)
        };
        let is_usable = |&host: &usize| loads[host] > 0 || !self.hosts[host].is_suspect;
        let host = (0..self.hosts.len()).filter(is_usable).min_by_key(rank)?;
        self.host_of[node] = Some(host);
        Some(Refuge {
            site: Site {
                pes: self.hosts[node].site.pes.clone(),
                ..self.hosts[host].site.clone()
            },
            residents: loads[host],
        })
    }

    /// Gives up the nodes that `--kill node:number` means: all those on that host or, once the host
    /// is gone, the node that began there. Also gives their host's name, if anything was left.
    pub fn doom(&mut self, number: usize) -> Option<(String, Vec<usize>)> {
        let is_there = |node: &usize| self.host_of[*node] == Some(number);
        let (mut host, mut nodes) = (
            number,
            Vec::from_iter((0..self.host_of.len()).filter(is_there)),
        );
        if nodes.is_empty() && self.hosts[number].is_suspect {
            (host, nodes) = ((*self.host_of.get(number)?)?, vec![number]);
        }
        self.hosts[host].is_suspect = true;
        nodes.iter().for_each(|&node| self.lose(node));
        Some((self.hosts[host].site.host.name.clone(), nodes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosts::Host;
    use crate::layout::Route;

    /// Hosts a, b and c with 2, 3 and 1 PEs, and the spare host s.
    fn hosts() -> Hosts {
        let site = |(name, pes)| Site {
            host: Host::new(name, 1),
            route: Route::RemoteShell,
            pes,
        };
        let sites = [("a", 0..2), ("b", 2..5), ("c", 5..6)].map(site);
        Hosts::new(&sites, vec![site(("s", 0..0))])
    }

    fn moves(hosts: &mut Hosts, node: usize) -> Option<(String, u32)> {
        hosts.lose(node);
        let refuge = hosts.settle(node)?;
        Some((refuge.site.host.name, refuge.residents))
    }

    #[test]
    fn a_node_goes_to_a_spare_then_to_the_least_loaded_and_last_to_a_suspect() {
        let mut hosts = hosts();
        assert_eq!(moves(&mut hosts, 1), Some(("s".into(), 0)));
        assert_eq!(moves(&mut hosts, 1), Some(("c".into(), 1)));
        assert_eq!(moves(&mut hosts, 1), Some(("a".into(), 2)));
        assert_eq!(moves(&mut hosts, 1), Some(("c".into(), 1)));
        (0..3).for_each(|node| hosts.lose(node));
        assert!(hosts.settle(0).is_none());
    }

    #[test]
    fn a_kill_takes_a_host_or_else_follows_its_node() {
        let mut hosts = hosts();
        assert_eq!(hosts.doom(3), Some(("s".into(), vec![])));
        assert_eq!(hosts.doom(3), None);
        assert_eq!(moves(&mut hosts, 1), Some(("c".into(), 1)));
        assert_eq!(hosts.doom(1), Some(("c".into(), vec![1])));
        assert_eq!(hosts.doom(1), None);
        assert_eq!(moves(&mut hosts, 1), Some(("a".into(), 2)));
        assert_eq!(hosts.doom(0), Some(("a".into(), vec![0, 1])));
    }
}
