use super::*;
use std::collections::BTreeSet;

/// Two NUMA domains of four cores. Core `c` has the hardware threads `c` and `c + 8`.
fn server() -> Topology {
    let core = |core| Core {
        numa_domain: core / 4,
        cpus: vec![core, core + 8],
    };
    let cores = (0..8).map(core).collect();
    Topology { cores }
}

fn layout(pes: usize, cpus_per_pe: Option<u32>, bind_to: Option<BindTo>) -> String {
    let text = |binding| match binding {
        Binding::Unbound => "*".into(),
        Binding::Cpus(cpus) => format_list(&cpus),
    };
    let bindings = bind(&server(), pes, cpus_per_pe, bind_to);
    Vec::from_iter(bindings.into_iter().map(text)).join(" ")
}

#[test]
fn few_pes_get_equal_shares_of_whole_cores() {
    assert_eq!(layout(1, None, None), "0-15");
    assert_eq!(layout(2, None, None), "0-3,8-11 4-7,12-15");
    assert_eq!(layout(6, None, None), "0,8 1,9 2,10 4,12 5,13 6,14");
    assert_eq!(layout(2, Some(2), None), "0-1,8-9 2-3,10-11");
}

#[test]
fn siblings_are_used_only_when_the_cores_run_out() {
    assert_eq!(layout(10, None, None), "0 8 1 9 2 3 4 5 6 7");
    assert_eq!(
        layout(4, Some(4), None),
        "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15"
    );
}

#[test]
fn pes_that_do_not_fit_are_bound_only_on_request() {
    assert_eq!(layout(2, Some(9), None), "* *");
    assert_eq!(layout(2, None, Some(BindTo::None)), "* *");
    assert_eq!(layout(17, None, None), ["*"; 17].join(" "));
    assert!(layout(18, None, Some(BindTo::Core)).ends_with("7 15 0 8"));
    assert_eq!(layout(2, Some(u32::MAX), Some(BindTo::Core)), "0-15 0-15");
}

#[test]
fn numa_binding_widens_each_share() {
    let (first, second) = ("0-3,8-11", "4-7,12-15");
    assert_eq!(
        layout(4, None, Some(BindTo::Numa)),
        [first, first, second, second].join(" ")
    );
}

#[test]
fn pes_that_fit_never_share_a_cpu() {
    for (pes, width) in (1..=16).flat_map(|pes| (1..=16 / pes).map(move |width| (pes, width))) {
        let mut taken = BTreeSet::new();
        let bindings = bind(&server(), pes, Some(width as u32), None);
        assert_eq!(bindings.len(), pes);
        for binding in bindings {
            let Binding::Cpus(cpus) = binding else {
                panic!("{pes} PEs of {width} CPUs fit");
            };
            assert!(cpus.len() >= width && cpus.into_iter().all(|cpu| taken.insert(cpu)));
        }
    }
}
