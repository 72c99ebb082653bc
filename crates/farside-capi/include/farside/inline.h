/* Gives routines an inline form that leaves their names free for a profiling tool to define.
 *
 * An inline form that cannot finish calls farside_library_NAME, which is the routine's own symbol
 * under another C name. So the linker sees the reference, and a tool sees the call. */
#ifndef FARSIDE_INLINE_H
#define FARSIDE_INLINE_H

#include "direct.h"

#if defined __clang__ && defined __cplusplus
/* Clang lets C++ redefine no function, so the inline form is an overload that calls prefer. */
#define FARSIDE_INLINE(name, declarator)                                                           \
    extern "C" __typeof__(name) farside_library_##name __asm__(#name);                             \
    inline __attribute__((__always_inline__)) declarator __attribute__((__enable_if__(1, "")))
#else
#ifdef __clang__
/* Clang never inlines a function that calls its own symbol. LLVM's "use this name as it is" mark
 * makes the two differ until the object file is written. */
#define FARSIDE_SYMBOL(name) "\001" #name
#else
#define FARSIDE_SYMBOL(name) #name
#endif
#define FARSIDE_INLINE(name, declarator)                                                           \
    extern __typeof__(name) farside_library_##name __asm__(FARSIDE_SYMBOL(name));                  \
    extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) declarator
#endif

#if defined __clang__ && defined __cplusplus
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
extern "C++" {
#include "inline_routines.h"
}
#pragma clang diagnostic pop
#else
FARSIDE_BEGIN_C
#include "inline_routines.h"
FARSIDE_END_C
#endif

#endif
