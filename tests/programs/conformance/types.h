/* The specification's tables of types, as X(TYPENAME, TYPE). They are independent of the table from
 * which the library is generated, so that a type missing there fails to compile here. */
#ifndef TYPES_H
#define TYPES_H

#define OLD_AMO_TYPES(X) X(int, int) X(long, long) X(longlong, long long)
#define FLOAT_AMO_TYPES(X) X(float, float) X(double, double)
#define BITWISE_AMO_TYPES(X) \
    X(uint, unsigned) X(ulong, unsigned long) X(ulonglong, unsigned long long) \
    X(int32, int32_t) X(int64, int64_t) X(uint32, uint32_t) X(uint64, uint64_t)
#define STANDARD_AMO_TYPES(X) \
    OLD_AMO_TYPES(X) BITWISE_AMO_TYPES(X) X(size, size_t) X(ptrdiff, ptrdiff_t)
#define EXTENDED_AMO_TYPES(X) STANDARD_AMO_TYPES(X) FLOAT_AMO_TYPES(X)

#define SHORT_TYPES(X) X(short, short) X(ushort, unsigned short)
#define OLD_INTEGER_TYPES(X) X(short, short) OLD_AMO_TYPES(X)
#define REAL_TYPES(X) FLOAT_AMO_TYPES(X) X(longdouble, long double)
#define COMPLEX_TYPES(X) X(complexf, float _Complex) X(complexd, double _Complex)

#define BITWISE_REDUCE_TYPES(X) \
    BITWISE_AMO_TYPES(X) X(uchar, unsigned char) X(ushort, unsigned short) X(size, size_t) \
    X(int8, int8_t) X(int16, int16_t) X(uint8, uint8_t) X(uint16, uint16_t)
#define INTEGER_TYPES(X) \
    BITWISE_REDUCE_TYPES(X) OLD_INTEGER_TYPES(X) X(char, char) X(schar, signed char) \
    X(ptrdiff, ptrdiff_t)
#define RMA_TYPES(X) INTEGER_TYPES(X) REAL_TYPES(X)

#define RMA_SIZES(X) X(8) X(16) X(32) X(64) X(128)

#endif
