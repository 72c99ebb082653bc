//! The Fortran interface of OpenSHMEM 1.4, as C sees it: every argument is a pointer.

use super::{named, single};
use crate::model::{Family, Spelling, Type};

/// What the module calls beyond the C interface.
pub const MODULE_SYMBOLS: [&str; 2] = ["farside_reject_", "farside_pcontrol_"];

const fn number(name: &'static str, c: &'static str) -> Type {
    Type {
        name,
        c,
        builtin: c,
        bytes: None,
        part: None,
    }
}

const fn sized(name: &'static str, bytes: usize) -> Type {
    Type {
        bytes: Some(bytes),
        ..number(name, "void")
    }
}

const INTEGERS: &[Type] = &[number("int4", "int32_t"), number("int8", "int64_t")];
const DEFAULT_INTEGER: &[Type] = &[number("", "int32_t")];
const REALS: &[Type] = &[number("real4", "float"), number("real8", "double")];
const QUAD: &[Type] = &[number("real16", "real16")];
const COMPLEXES: &[Type] = &[
    number("comp4", "farside_complex_float"),
    number("comp8", "farside_complex_double"),
];

/// Unlike in C, 4 and 8 count bytes. The larger numbers count bits.
const IN_BYTES: &[Type] = &[sized("4", 4), sized("8", 8)];
const IN_BITS: &[Type] = &[sized("32", 4), sized("64", 8)];
const WIDEST: &[Type] = &[sized("128", 16)];
const MEM: &[Type] = &[sized("mem", 1)];
const CHARACTER: &[Type] = &[sized("character", 1)];
const DEFAULT_KINDS: &[Type] = &[
    sized("complex", 8),
    sized("double", 8),
    sized("integer", 4),
    sized("logical", 4),
    sized("real", 4),
];

const SET_PARAMETERS: &str = "int *PE_start, int *logPE_stride, int *PE_size";
const SET: &str =
    "farside_active_set(ROUTINE, *PE_start, *logPE_stride, *PE_size, pSync, sizeof(int))";

pub fn families() -> Vec<Family> {
    [
        setup(),
        memory(),
        transfers(),
        atomics(),
        synchronization(),
        exchanges(),
        reductions(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn setup() -> Vec<Family> {
    vec![
        single("void", "shmem_init", "", "farside_init(ROUTINE)"),
        single(
            "void",
            "start_pes",
            "int *npes",
            "farside_start_pes(ROUTINE)",
        ),
        single("void", "shmem_finalize", "", "farside_finalize(ROUTINE)"),
        single(
            "void",
            "shmem_global_exit",
            "int *status",
            "farside_global_exit(ROUTINE, *status)",
        ),
        single("int32_t", "shmem_my_pe", "", "farside_my_pe(ROUTINE)").spelled(named("my_pe")),
        single("int32_t", "shmem_n_pes", "", "farside_n_pes(ROUTINE)").spelled(named("num_pes")),
        single(
            "logical",
            "shmem_pe_accessible",
            "int *pe",
            "farside_pe_accessible(ROUTINE, *pe)",
        ),
        single(
            "logical",
            "shmem_addr_accessible",
            "void *addr, int *pe",
            "farside_addr_accessible(ROUTINE, addr, *pe)",
        ),
        single(
            "void *",
            "shmem_ptr",
            "void *dest, int *pe",
            "farside_ptr(ROUTINE, WORLD, dest, *pe)",
        ),
        single(
            "void",
            "shmem_info_get_version",
            "int *major, int *minor",
            "get_version(ROUTINE, major, minor)",
        ),
        single(
            "void",
            "shmem_info_get_name",
            "char *name, size_t length",
            "get_padded_name(name, length)",
        ),
        single("void", "shmem_clear_cache_inv", "", "do_nothing()")
            .spelled(named("shmem_set_cache_inv"))
            .spelled(named("shmem_udcflush")),
        single(
            "void",
            "shmem_set_cache_line_inv",
            "void *dest",
            "do_nothing()",
        )
        .spelled(named("shmem_udcflush_line")),
    ]
}

fn memory() -> Vec<Family> {
    vec![
        single(
            "void",
            "shpalloc",
            "void **addr, int *length, int *errcode, int *abort",
            "*errcode = farside_fortran_allocate(ROUTINE, addr, *length, *abort)",
        ),
        single(
            "void",
            "shpclmove",
            "void **addr, int *length, int *status, int *abort",
            "*status = farside_fortran_resize(ROUTINE, addr, *length, *abort)",
        ),
        single(
            "void",
            "shpdeallc",
            "void **addr, int *errcode, int *abort",
            "*errcode = farside_fortran_free(ROUTINE, *addr, *abort)",
        ),
    ]
}

fn transfers() -> Vec<Family> {
    let mut families = Vec::new();
    for (verb, attempt) in [("put", "FARSIDE_TRY_PUT"), ("get", "FARSIDE_TRY_GET")] {
        for suffix in ["", "_nbi"] {
            let arguments = "dest, source, COUNT(ROUTINE, nelems), WIDTH, *pe";
            families.push(
                Family::new(
                    "void",
                    "void *dest, void *source, int *nelems, int *pe",
                    format!("farside_{verb}{suffix}(ROUTINE, HANDLE(CTX), {arguments})"),
                )
                .direct(format!("{attempt}(CTX, {arguments})"))
                .spelled(Spelling::each(
                    format!("shmem_{{}}_{verb}{suffix}"),
                    &[CHARACTER, DEFAULT_KINDS],
                ))
                .spelled(Spelling::each(
                    format!("shmem_{verb}{{}}{suffix}"),
                    &[IN_BYTES, IN_BITS, WIDEST, MEM],
                )),
            );
        }
        families.push(
            Family::new(
                "void",
                "void *dest, void *source, int *dst, int *sst, int *nelems, int *pe",
                format!(
                    "farside_{verb}_strided(ROUTINE, HANDLE(CTX), dest, source, *dst, *sst, 1, \
                     COUNT(ROUTINE, nelems), WIDTH, *pe)"
                ),
            )
            .spelled(Spelling::each(
                format!("shmem_{{}}_i{verb}"),
                &[DEFAULT_KINDS],
            ))
            .spelled(Spelling::each(
                format!("shmem_i{verb}{{}}"),
                &[IN_BYTES, IN_BITS, WIDEST],
            )),
        );
    }
    families
}

fn atomics() -> Vec<Family> {
    let atomic =
        |returns, name: &str, code: &str, operands: &str, values: &str, types: &[&[Type]]| {
            let delivery = if returns == "T" {
                "FETCHING"
            } else {
                "UPDATING"
            };
            let rest = format!("T, CTX, dest, {values}, *pe");
            Family::new(
                returns,
                &format!("T *dest, {operands}int *pe"),
                format!("{delivery}(ROUTINE, FARSIDE_{code}, {rest})"),
            )
            .direct(format!(
                "FARSIDE_TRY_{delivery}(FARSIDE_APPLY_{code}, {rest})"
            ))
            .spelled(Spelling::each(format!("shmem_{{}}_{name}"), types))
        };
    let (value, both) = ("T *value, ", &[INTEGERS, REALS]);
    vec![
        atomic("T", "fetch", "FETCH", "", "0, 0", both),
        atomic("void", "set", "SET", value, "*value, 0", both),
        atomic("T", "swap", "SWAP", value, "*value, 0", both)
            .spelled(Spelling::each("shmem_swap", &[DEFAULT_INTEGER])),
        atomic(
            "T",
            "cswap",
            "COMPARE_SWAP",
            "T *cond, T *value, ",
            "*value, *cond",
            &[INTEGERS],
        ),
        atomic("T", "fadd", "ADD", value, "*value, 0", &[INTEGERS]),
        atomic("void", "add", "ADD", value, "*value, 0", &[INTEGERS]),
        atomic("T", "finc", "ADD", "", "1, 0", &[INTEGERS]),
        atomic("void", "inc", "ADD", "", "1, 0", &[INTEGERS]),
    ]
}

fn synchronization() -> Vec<Family> {
    let wait = |name: &str, parameter: &str, comparison: &str| {
        Family::new(
            "void",
            &format!("T *ivar, {parameter}T *cmp_value"),
            format!("farside_wait(ROUTINE, ivar, WIDTH, true, {comparison}, *cmp_value)"),
        )
        .spelled(Spelling::each(format!("shmem_{{}}_{name}"), &[INTEGERS]))
        .spelled(Spelling::each(format!("shmem_{name}"), &[DEFAULT_INTEGER]))
    };
    let lock = |returns, verb: &str| {
        let body = format!("farside_fortran_{verb}_lock(ROUTINE, lock)");
        single(returns, &format!("shmem_{verb}_lock"), "void *lock", &body)
    };
    vec![
        wait("wait", "", "SHMEM_CMP_NE"),
        wait("wait_until", "int *cmp, ", "*cmp"),
        lock("void", "set"),
        lock("int32_t", "test"),
        lock("void", "clear"),
        single(
            "void",
            "shmem_fence",
            "",
            "farside_fence(ROUTINE, HANDLE(CTX))",
        ),
        single(
            "void",
            "shmem_quiet",
            "",
            "farside_quiet(ROUTINE, HANDLE(CTX))",
        ),
        single(
            "void",
            "shmem_barrier_all",
            "",
            "farside_barrier(ROUTINE, WORLD)",
        ),
        single(
            "void",
            "shmem_barrier",
            &format!("{SET_PARAMETERS}, void *pSync"),
            &format!("farside_barrier(ROUTINE, {SET})"),
        ),
    ]
}

fn exchanges() -> Vec<Family> {
    const COUNT: &str = "COUNT(ROUTINE, nelems), WIDTH";
    let exchange =
        |name: &str, parameters: &str, entry: &str, arguments: &str, types: &[&[Type]]| {
            Family::new(
                "void",
                &format!("void *dest, void *source, {parameters}, {SET_PARAMETERS}, void *pSync"),
                format!("farside_{entry}(ROUTINE, {SET}, dest, source, {arguments})"),
            )
            .spelled(Spelling::each(format!("shmem_{name}{{}}"), types))
        };
    let (count, all) = ("int *nelems", &[IN_BYTES, IN_BITS]);
    vec![
        exchange(
            "broadcast",
            "int *nelems, int *PE_root",
            "broadcast",
            &format!("{COUNT}, *PE_root, false"),
            all,
        ),
        exchange("collect", count, "collect", COUNT, all),
        exchange("fcollect", count, "fcollect", COUNT, all),
        exchange(
            "alltoall",
            count,
            "alltoall",
            &format!("1, 1, {COUNT}"),
            &[IN_BITS],
        ),
        exchange(
            "alltoalls",
            "int *dst, int *sst, int *nelems",
            "alltoall",
            &format!("*dst, *sst, {COUNT}"),
            &[IN_BITS],
        ),
    ]
}

fn reductions() -> Vec<Family> {
    const BITWISE: &[&[Type]] = &[INTEGERS];
    const ORDERED: &[&[Type]] = &[INTEGERS, REALS, QUAD];
    const ARITHMETIC: &[&[Type]] = &[INTEGERS, REALS, QUAD, COMPLEXES];
    [
        ("and", BITWISE),
        ("or", BITWISE),
        ("xor", BITWISE),
        ("max", ORDERED),
        ("min", ORDERED),
        ("sum", ARITHMETIC),
        ("prod", ARITHMETIC),
    ]
    .map(|(operator, types)| {
        Family::new(
            "void",
            &format!("T *dest, T *source, int *nreduce, {SET_PARAMETERS}, T *pWrk, void *pSync"),
            format!(
                "farside_reduce(ROUTINE, {SET}, dest, source, COUNT(ROUTINE, nreduce), \
                 FORTRAN_REDUCTION(T, FARSIDE_REDUCE_{}))",
                operator.to_uppercase()
            ),
        )
        .spelled(Spelling::each(
            format!("shmem_{{}}_{operator}_to_all"),
            types,
        ))
    })
    .into()
}
