//! Atomic memory operations, and the signal updates that are atomics by another name.

use super::typed;
use super::types::{AMO_REALS, BITWISE_AMO, LONG, STANDARD_AMO, UINT64};
use crate::model::{Family, Spelling, Type};

const EXTENDED: &[&[Type]] = &[AMO_REALS, STANDARD_AMO];
const STANDARD: &[&[Type]] = &[STANDARD_AMO];
const BITWISE: &[&[Type]] = &[BITWISE_AMO];

/// What an atomic does, apart from how it delivers the old value.
struct Operation {
    /// The suffix of its `enum farside_atomic` and of its `FARSIDE_APPLY_` macro.
    code: &'static str,
    parameters: &'static str,
    /// The address, the operand and the expected value.
    arguments: &'static str,
}

const fn with_operand(code: &'static str) -> Operation {
    Operation {
        code,
        parameters: "T *dest, T value, int pe",
        arguments: "dest, value, 0",
    }
}

const FETCH: Operation = Operation {
    code: "FETCH",
    parameters: "const T *source, int pe",
    arguments: "source, 0, 0",
};
const COMPARE_SWAP: Operation = Operation {
    code: "COMPARE_SWAP",
    parameters: "T *dest, T cond, T value, int pe",
    arguments: "dest, value, cond",
};
const INC: Operation = Operation {
    code: "ADD",
    parameters: "T *dest, int pe",
    arguments: "dest, 1, 0",
};
const SWAP: Operation = with_operand("SWAP");
const SET: Operation = with_operand("SET");
const ADD: Operation = with_operand("ADD");

impl Operation {
    fn fetching(&self) -> Family {
        self.family("T", "", "FETCHING", "")
    }

    fn nonblocking(&self) -> Family {
        self.family("void", "T *fetch, ", "FETCHING_NBI", ", fetch")
    }

    fn updating(&self) -> Family {
        self.family("void", "", "UPDATING", "")
    }

    fn family(&self, returns: &'static str, first: &str, delivery: &str, last: &str) -> Family {
        let Self {
            code,
            parameters,
            arguments,
        } = self;
        let rest = format!("T, CTX, {arguments}, pe{last}");
        Family::new(
            returns,
            &format!("{first}{parameters}"),
            format!("{delivery}(ROUTINE, FARSIDE_{code}, {rest})"),
        )
        .direct(format!(
            "FARSIDE_TRY_{delivery}(FARSIDE_APPLY_{code}, {rest})"
        ))
    }
}

fn atomic(operation: &str, types: &[&[Type]]) -> Spelling {
    typed(&format!("atomic_{operation}"), types).contexts()
}

fn signal(name: &str) -> Spelling {
    Spelling::each(name, &[&[UINT64]]).generic(name).contexts()
}

/// The names without `atomic_` are from before OpenSHMEM 1.4. The standard gives them fewer types,
/// but Sandia OpenSHMEM has them for all, and programs rely on that.
pub fn families() -> Vec<Family> {
    let mut families = vec![
        FETCH
            .fetching()
            .spelled(atomic("fetch", EXTENDED))
            .spelled(typed("fetch", EXTENDED)),
        FETCH.nonblocking().spelled(atomic("fetch_nbi", EXTENDED)),
        SET.updating()
            .spelled(atomic("set", EXTENDED))
            .spelled(typed("set", EXTENDED))
            .spelled(signal("shmem_signal_set")),
        SWAP.fetching()
            .spelled(atomic("swap", EXTENDED))
            .spelled(typed("swap", EXTENDED))
            .spelled(Spelling::each("shmem_swap", &[&[LONG]])),
        SWAP.nonblocking().spelled(atomic("swap_nbi", EXTENDED)),
        COMPARE_SWAP
            .fetching()
            .spelled(atomic("compare_swap", STANDARD))
            .spelled(typed("cswap", STANDARD)),
        COMPARE_SWAP
            .nonblocking()
            .spelled(atomic("compare_swap_nbi", STANDARD)),
        INC.fetching()
            .spelled(atomic("fetch_inc", STANDARD))
            .spelled(typed("finc", STANDARD)),
        INC.nonblocking().spelled(atomic("fetch_inc_nbi", STANDARD)),
        INC.updating()
            .spelled(atomic("inc", STANDARD))
            .spelled(typed("inc", STANDARD)),
        ADD.fetching()
            .spelled(atomic("fetch_add", STANDARD))
            .spelled(typed("fadd", STANDARD)),
        ADD.nonblocking().spelled(atomic("fetch_add_nbi", STANDARD)),
        ADD.updating()
            .spelled(atomic("add", STANDARD))
            .spelled(typed("add", STANDARD))
            .spelled(signal("shmem_signal_add")),
    ];
    for (name, code) in [("and", "AND"), ("or", "OR"), ("xor", "XOR")] {
        let operation = with_operand(code);
        families.extend([
            operation
                .fetching()
                .spelled(atomic(&format!("fetch_{name}"), BITWISE)),
            operation
                .nonblocking()
                .spelled(atomic(&format!("fetch_{name}_nbi"), BITWISE)),
            operation.updating().spelled(atomic(name, BITWISE)),
        ]);
    }
    families
}
