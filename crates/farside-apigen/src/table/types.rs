//! The type lists of the specification, in pieces that its tables share.

use crate::model::Type;

const fn alias(name: &'static str, c: &'static str, builtin: &'static str) -> Type {
    Type {
        name,
        c,
        builtin,
        bytes: None,
        part: None,
    }
}

const fn builtin(name: &'static str, c: &'static str) -> Type {
    alias(name, c, c)
}

const fn untyped(name: &'static str, bytes: usize) -> Type {
    Type {
        bytes: Some(bytes),
        ..builtin(name, "void")
    }
}

const fn complex(name: &'static str, c: &'static str, part: &'static str) -> Type {
    Type {
        part: Some(part),
        ..builtin(name, c)
    }
}

const FLOAT: Type = builtin("float", "float");
const DOUBLE: Type = builtin("double", "double");
const CHAR: Type = builtin("char", "char");
const SCHAR: Type = builtin("schar", "signed char");
const SHORT: Type = builtin("short", "short");
const INT: Type = builtin("int", "int");
pub const LONG: Type = builtin("long", "long");
const LONGLONG: Type = builtin("longlong", "long long");
const UCHAR: Type = builtin("uchar", "unsigned char");
const USHORT: Type = builtin("ushort", "unsigned short");
const UINT: Type = builtin("uint", "unsigned int");
const ULONG: Type = builtin("ulong", "unsigned long");
const ULONGLONG: Type = builtin("ulonglong", "unsigned long long");
const INT8: Type = alias("int8", "int8_t", SCHAR.c);
const INT16: Type = alias("int16", "int16_t", SHORT.c);
const INT32: Type = alias("int32", "int32_t", INT.c);
const INT64: Type = alias("int64", "int64_t", LONG.c);
const UINT8: Type = alias("uint8", "uint8_t", UCHAR.c);
const UINT16: Type = alias("uint16", "uint16_t", USHORT.c);
const UINT32: Type = alias("uint32", "uint32_t", UINT.c);
pub const UINT64: Type = alias("uint64", "uint64_t", ULONG.c);
const SIZE: Type = alias("size", "size_t", ULONG.c);
const PTRDIFF: Type = alias("ptrdiff", "ptrdiff_t", LONG.c);

pub const NONE: &[Type] = &[untyped("", 0)];
pub const MEM: &[Type] = &[untyped("mem", 1)];
pub const SIZES: &[Type] = &[
    untyped("8", 1),
    untyped("16", 2),
    untyped("32", 4),
    untyped("64", 8),
    untyped("128", 16),
];
pub const ACTIVE_SET_SIZES: &[Type] = &[untyped("32", 4), untyped("64", 8)];

pub const REALS: &[Type] = &[FLOAT, DOUBLE, builtin("longdouble", "long double")];
pub const COMPLEXES: &[Type] = &[
    complex("complexf", "farside_complex_float", FLOAT.c),
    complex("complexd", "farside_complex_double", DOUBLE.c),
];
pub const INTEGERS: &[Type] = &[
    CHAR, SCHAR, SHORT, INT, LONG, LONGLONG, UCHAR, USHORT, UINT, ULONG, ULONGLONG, INT8, INT16,
    INT32, INT64, UINT8, UINT16, UINT32, UINT64, SIZE, PTRDIFF,
];
/// The standard RMA types.
pub const RMA: &[&[Type]] = &[REALS, INTEGERS];

pub const STANDARD_AMO: &[Type] = &[
    INT, LONG, LONGLONG, UINT, ULONG, ULONGLONG, INT32, INT64, UINT32, UINT64, SIZE, PTRDIFF,
];
/// What the extended AMO types add to the standard ones.
pub const AMO_REALS: &[Type] = &[FLOAT, DOUBLE];
pub const BITWISE_AMO: &[Type] = &[UINT, ULONG, ULONGLONG, INT32, INT64, UINT32, UINT64];
/// What the point-to-point synchronization types add to the standard AMO types.
pub const SHORTS: &[Type] = &[SHORT, USHORT];

pub const BITWISE_REDUCTION: &[Type] = &[
    UCHAR, USHORT, UINT, ULONG, ULONGLONG, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32,
    UINT64, SIZE,
];
pub const ACTIVE_SET_INTEGERS: &[Type] = &[SHORT, INT, LONG, LONGLONG];
