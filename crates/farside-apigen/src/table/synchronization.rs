//! Waiting, testing, ordering and locks.

use super::types::{LONG, SHORTS, STANDARD_AMO};
use super::{named, single, typed};
use crate::model::{Family, Spelling, Type};

const POINT_TO_POINT: &[&[Type]] = &[SHORTS, STANDARD_AMO];

pub fn families() -> Vec<Family> {
    [one_variable(), many_variables(), ordering(), locks()]
        .into_iter()
        .flatten()
        .collect()
}

fn one_variable() -> Vec<Family> {
    vec![
        Family::new(
            "void",
            "T *ivar, int cmp, T cmp_value",
            "farside_wait(ROUTINE, ivar, WIDTH, IS_SIGNED(T), cmp, cmp_value)",
        )
        .direct("FARSIDE_TRY_WAIT(T, ivar, cmp, cmp_value)")
        .takes_volatile()
        .spelled(typed("wait_until", POINT_TO_POINT))
        .spelled(Spelling::each("shmem_wait_until", &[&[LONG]])),
        Family::new(
            "void",
            "T *ivar, T cmp_value",
            "farside_wait(ROUTINE, ivar, WIDTH, IS_SIGNED(T), SHMEM_CMP_NE, cmp_value)",
        )
        .takes_volatile()
        .spelled(typed("wait", POINT_TO_POINT))
        .spelled(Spelling::each("shmem_wait", &[&[LONG]])),
        Family::new(
            "int",
            "T *ivar, int cmp, T cmp_value",
            "farside_test(ROUTINE, ivar, WIDTH, IS_SIGNED(T), cmp, cmp_value)",
        )
        .direct("FARSIDE_TRY_TEST(T, ivar, cmp, cmp_value)")
        .takes_volatile()
        .spelled(typed("test", POINT_TO_POINT)),
        single(
            "uint64_t",
            "shmem_signal_wait_until",
            "uint64_t *sig_addr, int cmp, uint64_t cmp_value",
            "farside_wait(ROUTINE, sig_addr, sizeof *sig_addr, false, cmp, cmp_value)",
        )
        .takes_volatile(),
        single(
            "uint64_t",
            "shmem_signal_fetch",
            "const uint64_t *sig_addr",
            "farside_signal_fetch(ROUTINE, sig_addr)",
        ),
    ]
}

fn many_variables() -> Vec<Family> {
    // The name, the result, the quantifier and whether it blocks.
    let operations = [
        ("wait_until_all", "void", "FARSIDE_ALL", true),
        ("wait_until_any", "size_t", "FARSIDE_ANY", true),
        ("test_all", "int", "FARSIDE_ALL", false),
        ("test_any", "size_t", "FARSIDE_ANY", false),
    ];
    let listing_operations = [
        ("wait_until_some", "size_t", "FARSIDE_SOME", true),
        ("test_some", "size_t", "FARSIDE_SOME", false),
    ];
    let groups = [
        (&operations[..], "", "NULL"),
        (&listing_operations[..], "size_t *indices, ", "indices"),
    ];
    let comparands = [
        ("", "T cmp_value", "&cmp_value, false"),
        ("_vector", "const T *cmp_values", "cmp_values, true"),
    ];
    let mut families = Vec::new();
    for (operations, output, indices) in groups {
        for &(name, returns, quantifier, blocking) in operations {
            families.extend(comparands.map(|(suffix, comparand, values)| {
                Family::new(
                    returns,
                    &format!(
                        "T *ivars, size_t nelems, {output}const int *status, int cmp, {comparand}"
                    ),
                    format!(
                        "farside_watch(ROUTINE, {quantifier}, {blocking}, ivars, nelems, WIDTH, \
                         IS_SIGNED(T), {indices}, status, cmp, {values})"
                    ),
                )
                .takes_volatile()
                .spelled(typed(&format!("{name}{suffix}"), POINT_TO_POINT))
            }));
        }
    }
    families
}

fn ordering() -> Vec<Family> {
    vec![
        Family::new("void", "", "farside_fence(ROUTINE, HANDLE(CTX))")
            .direct("FARSIDE_TRY_FENCE(CTX)")
            .spelled(named("shmem_fence").contexts()),
        Family::new("void", "", "farside_quiet(ROUTINE, HANDLE(CTX))")
            .direct("FARSIDE_TRY_QUIET(CTX)")
            .spelled(named("shmem_quiet").contexts()),
        Family::new(
            "void",
            "const int *target_pes, size_t npes",
            "farside_pe_quiet(ROUTINE, HANDLE(CTX), target_pes, npes)",
        )
        .spelled(named("shmem_pe_quiet").contexts()),
    ]
}

fn locks() -> Vec<Family> {
    [("void", "set"), ("int", "test"), ("void", "clear")]
        .map(|(returns, verb)| {
            Family::new(
                returns,
                "long *lock",
                format!("farside_{verb}_lock(ROUTINE, lock)"),
            )
            .takes_volatile()
            .spelled(named(&format!("shmem_{verb}_lock")))
        })
        .into()
}
