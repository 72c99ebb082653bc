use super::*;
use farside_sys::numa::parse_list;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs;

fn core(numa_domain: usize, cpus: &[usize]) -> Core {
    let cpus = cpus.to_vec();
    Core { numa_domain, cpus }
}

#[test]
fn cores_are_grouped_by_domain_and_cut_to_the_mask() {
    let system = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = system.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    };
    write("node/online", "0-1");
    write("node/node0/cpulist", "0,2,4,6");
    write("node/node1/cpulist", "1,3,5,7");
    for cpu in 0..8 {
        let siblings = format!("{},{}", cpu % 4, cpu % 4 + 4);
        write(
            &format!("cpu/cpu{cpu}/topology/thread_siblings_list"),
            &siblings,
        );
    }
    let topology = Topology::read(system.path(), [0, 1, 4, 5, 6].into());
    assert_eq!(
        topology.cores,
        [core(0, &[0, 4]), core(0, &[6]), core(1, &[1, 5])]
    );
}

#[test]
fn without_sysfs_each_cpu_is_a_core() {
    let system = tempfile::tempdir().unwrap();
    let topology = Topology::read(system.path(), [2, 3].into());
    assert_eq!(topology.cores, [core(0, &[2]), core(0, &[3])]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn lists_survive_a_round_trip(set in prop::collection::btree_set(0..40usize, 1..30)) {
        let numbers = Vec::from_iter(set);
        prop_assert_eq!(parse_list(&format_list(&numbers)), Some(numbers));
    }

    #[test]
    fn only_lists_are_parsed(text in "[-,0-9a \n]{0,12}") {
        prop_assert!(parse_list(&text).is_none() || !text.contains('a'));
    }
}
