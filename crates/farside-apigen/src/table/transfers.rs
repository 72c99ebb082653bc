//! Remote memory access, with and without signals.

use super::typed;
use super::types::{MEM, RMA, SIZES};
use crate::model::{Family, Spelling, Type};

pub fn families() -> Vec<Family> {
    let mut families = vec![
        Family::new(
            "void",
            "T *dest, T value, int pe",
            "PUT_ONE(ROUTINE, T, CTX, dest, value, pe)",
        )
        .direct("FARSIDE_TRY_P(T, CTX, dest, value, pe)")
        .spelled(typed("p", RMA).contexts()),
        Family::new(
            "T",
            "const T *source, int pe",
            "GET_ONE(ROUTINE, T, CTX, source, pe)",
        )
        .direct("FARSIDE_TRY_G(T, CTX, source, pe)")
        .spelled(typed("g", RMA).contexts()),
    ];
    for (verb, attempt) in [("put", "FARSIDE_TRY_PUT"), ("get", "FARSIDE_TRY_GET")] {
        families.extend([
            contiguous(verb, "", attempt),
            contiguous(verb, "_nbi", attempt),
            strided(verb, "i", "size_t nelems", "1, nelems"),
            strided(verb, "ib", "size_t bsize, size_t nblocks", "bsize, nblocks"),
        ]);
    }
    families.extend([
        signalling("_signal", true),
        signalling("_signal_nbi", false),
    ]);
    families
}

fn contiguous(verb: &str, suffix: &str, attempt: &str) -> Family {
    let family = Family::new(
        "void",
        "T *dest, const T *source, size_t nelems, int pe",
        format!("farside_{verb}{suffix}(ROUTINE, HANDLE(CTX), dest, source, nelems, WIDTH, pe)"),
    )
    .direct(format!("{attempt}(CTX, dest, source, nelems, WIDTH, pe)"));
    typed_and_sized(family, verb, suffix, &[SIZES, MEM])
}

fn strided(verb: &str, prefix: &str, counts: &str, blocks: &str) -> Family {
    let family = Family::new(
        "void",
        &format!("T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, {counts}, int pe"),
        format!(
            "farside_{verb}_strided(ROUTINE, HANDLE(CTX), dest, source, dst, sst, {blocks}, \
             WIDTH, pe)"
        ),
    );
    typed_and_sized(family, &format!("{prefix}{verb}"), "", &[SIZES])
}

fn signalling(suffix: &str, blocking: bool) -> Family {
    let family = Family::new(
        "void",
        "T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t signal, \
         int sig_op, int pe",
        format!(
            "farside_put_signal(ROUTINE, HANDLE(CTX), dest, source, nelems, WIDTH, sig_addr, \
             signal, sig_op, pe, {blocking})"
        ),
    );
    typed_and_sized(family, "put", suffix, &[SIZES, MEM])
}

fn typed_and_sized(family: Family, verb: &str, suffix: &str, sizes: &[&[Type]]) -> Family {
    family
        .spelled(typed(&format!("{verb}{suffix}"), RMA).contexts())
        .spelled(Spelling::each(format!("shmem_{verb}{{}}{suffix}"), sizes).contexts())
}
