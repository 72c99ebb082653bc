/* The GASNet tools' names for the platform, and their annotations for the compiler. */
#ifndef FARSIDE_GASNET_PLATFORM_H
#define FARSIDE_GASNET_PLATFORM_H

#include "language.h"

#define PLATFORM_OS_LINUX 1
#define PLATFORM_ARCH_64 1
#define PLATFORM_ARCH_LITTLE_ENDIAN 1

#ifdef __x86_64__
#define PLATFORM_ARCH_X86_64 1
#define GASNETT_SYSTEM_TUPLE "x86_64-unknown-linux-gnu"
#define GASNETT_PAGESHIFT 12
#define gasnett_spinloop_hint() __builtin_ia32_pause()
#else
#define PLATFORM_ARCH_AARCH64 1
#define GASNETT_SYSTEM_TUPLE "aarch64-unknown-linux-gnu"
/* The largest that a kernel may be built for. */
#define GASNETT_PAGESHIFT 16
#define gasnett_spinloop_hint() __asm__ __volatile__("yield")
#endif
#define GASNETT_PAGESIZE (1 << GASNETT_PAGESHIFT)
#define GASNETT_CACHE_LINE_BYTES 64

#ifdef __clang__
#define PLATFORM_COMPILER_CLANG 1
#define PLATFORM_COMPILER_FAMILYNAME CLANG
#else
#define PLATFORM_COMPILER_GNU 1
#define PLATFORM_COMPILER_FAMILYNAME GNU
#endif
#define PLATFORM_COMPILER_VERSION_STR __VERSION__

#define GASNETT_BEGIN_EXTERNC FARSIDE_BEGIN_C
#define GASNETT_END_EXTERNC FARSIDE_END_C
#ifdef __cplusplus
#define GASNETT_EXTERNC extern "C"
#else
#define GASNETT_EXTERNC
#endif

#define GASNETT_INLINE(name) static __inline__ __attribute__((__always_inline__))
#define GASNETT_NEVER_INLINE(name, declarator) __attribute__((__noinline__)) declarator
#define GASNETT_FORMAT_PRINTF(name, format, first, declarator)                                     \
    __attribute__((__format__(__printf__, format, first))) declarator
#define GASNETT_RESTRICT __restrict__
#define GASNETT_NORETURN __attribute__((__noreturn__))
#define GASNETT_MALLOC __attribute__((__malloc__))
#define GASNETT_PURE __attribute__((__pure__))
#define GASNETT_CONST __attribute__((__const__))
#define GASNETT_HOT __attribute__((__hot__))
#define GASNETT_COLD __attribute__((__cold__))
#define GASNETT_DEPRECATED __attribute__((__deprecated__))
#define GASNETT_WARN_UNUSED_RESULT __attribute__((__warn_unused_result__))
#define GASNETT_USED __attribute__((__used__))
/* These are for compilers that use pragmas instead. */
#define GASNETT_NORETURNP(name)
#define GASNETT_MALLOCP(name)
#define GASNETT_PUREP(name)
#define GASNETT_CONSTP(name)

#define GASNETT_CURRENT_FUNCTION __func__
#define GASNETT_IDENT(name, text) GASNETT_USED static const char name[] = text
#define GASNETT_PREDICT_TRUE(condition) __builtin_expect(!!(condition), 1)
#define GASNETT_PREDICT_FALSE(condition) __builtin_expect(!!(condition), 0)
#define gasnett_constant_p(value) __builtin_constant_p(value)
#define gasnett_unreachable() __builtin_unreachable()

#ifndef if_pt
#define if_pt(condition) if (GASNETT_PREDICT_TRUE(condition))
#define if_pf(condition) if (GASNETT_PREDICT_FALSE(condition))
#endif

#endif
