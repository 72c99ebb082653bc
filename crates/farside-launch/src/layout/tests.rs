use super::*;
use proptest::prelude::*;

fn shares(list: &str, pes: Option<u32>, per_node: Option<u32>) -> Result<Vec<u32>, String> {
    let hosts = merge(hosts::parse_list(list).unwrap());
    share_out(&hosts, pes, per_node).map_err(|error| error.to_string())
}

#[test]
fn pes_fill_the_slots_in_order() {
    assert_eq!(shares("a:2,b:3", None, None), Ok(vec![2, 3]));
    assert_eq!(shares("a:2,b:3,c", Some(3), None), Ok(vec![2, 1, 0]));
    assert_eq!(shares("a,b,A,c:0", None, None), Ok(vec![2, 1]));
    assert_eq!(shares("localhost,127.0.0.1", None, None), Ok(vec![2]));
}

#[test]
fn pes_beyond_the_slots_are_shared_in_proportion() {
    assert_eq!(shares("a,b,c", Some(8), None), Ok(vec![3, 3, 2]));
    assert_eq!(shares("a:3,b", Some(8), None), Ok(vec![6, 2]));
}

#[test]
fn pes_per_node_replaces_the_slots_and_is_a_limit() {
    assert_eq!(shares("a:8,b", None, Some(2)), Ok(vec![2, 2]));
    assert_eq!(shares("a,b", Some(3), Some(2)), Ok(vec![2, 1]));
    let refusal = "5 PEs at 2 a node need 3 nodes, but the job has only 2";
    assert_eq!(shares("a,b", Some(5), Some(2)), Err(refusal.into()));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_pe_is_placed_within_the_limits_or_the_job_is_refused(
        limits in prop::collection::vec((1..5u32, 0..5u32), 1..5),
        pes in 1..30u32,
    ) {
        let host = |&(slots, extra)| Host { max_slots: Some(slots + extra), ..Host::new("a", slots) };
        let hosts: Vec<Host> = limits.iter().map(host).collect();
        let room: u32 = hosts.iter().flat_map(|host| host.max_slots).sum();
        match share_out(&hosts, Some(pes), None) {
            Ok(counts) => {
                prop_assert_eq!(counts.iter().sum::<u32>(), pes);
                prop_assert!(hosts.iter().zip(counts).all(|(host, count)| Some(count) <= host.max_slots));
            }
            Err(_) => prop_assert!(pes > room),
        }
    }
}
