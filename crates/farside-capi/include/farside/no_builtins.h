/* `oshcc --check` puts this before every file that gcc compiles.
 *
 * gcc expands these built-in functions after it has added the hooks, so that nobody would see their
 * accesses. No flag stops that, and glibc's and libstdc++'s headers use them. So each becomes a call
 * of the C library's routine, under a name that gcc knows nothing about. */
#if !defined FARSIDE_NO_BUILTINS_H && !defined __ASSEMBLER__
#define FARSIDE_NO_BUILTINS_H
#pragma GCC system_header

#ifdef __cplusplus
#define FARSIDE_LINKAGE extern "C"
#else
#define FARSIDE_LINKAGE extern
#endif

#define FARSIDE_CALLED(Result, name, ...)                                                          \
    FARSIDE_LINKAGE Result farside_called_##name(__VA_ARGS__) __asm__(#name)                       \
        __attribute__((__nothrow__));                                                              \
    FARSIDE_LINKAGE Result farside_called_##name##_chk(__VA_ARGS__, __SIZE_TYPE__)                 \
        __asm__("__" #name "_chk") __attribute__((__nothrow__));

FARSIDE_CALLED(void *, memcpy, void *, const void *, __SIZE_TYPE__)
FARSIDE_CALLED(void *, memmove, void *, const void *, __SIZE_TYPE__)
FARSIDE_CALLED(void *, mempcpy, void *, const void *, __SIZE_TYPE__)
FARSIDE_CALLED(void *, memset, void *, int, __SIZE_TYPE__)
FARSIDE_CALLED(char *, strcpy, char *, const char *)
FARSIDE_CALLED(char *, stpcpy, char *, const char *)
FARSIDE_CALLED(char *, strcat, char *, const char *)
FARSIDE_CALLED(char *, strncpy, char *, const char *, __SIZE_TYPE__)
FARSIDE_CALLED(char *, stpncpy, char *, const char *, __SIZE_TYPE__)
FARSIDE_CALLED(char *, strncat, char *, const char *, __SIZE_TYPE__)

FARSIDE_LINKAGE int farside_called_sprintf_chk(char *, int, __SIZE_TYPE__, const char *, ...)
    __asm__("__sprintf_chk") __attribute__((__nothrow__));
FARSIDE_LINKAGE int farside_called_snprintf_chk(char *, __SIZE_TYPE__, int, __SIZE_TYPE__,
                                                const char *, ...)
    __asm__("__snprintf_chk") __attribute__((__nothrow__));

#define __builtin_memcpy(...) farside_called_memcpy(__VA_ARGS__)
#define __builtin___memcpy_chk(...) farside_called_memcpy_chk(__VA_ARGS__)
#define __builtin_memmove(...) farside_called_memmove(__VA_ARGS__)
#define __builtin___memmove_chk(...) farside_called_memmove_chk(__VA_ARGS__)
#define __builtin_mempcpy(...) farside_called_mempcpy(__VA_ARGS__)
#define __builtin___mempcpy_chk(...) farside_called_mempcpy_chk(__VA_ARGS__)
#define __builtin_memset(...) farside_called_memset(__VA_ARGS__)
#define __builtin___memset_chk(...) farside_called_memset_chk(__VA_ARGS__)
#define __builtin_strcpy(...) farside_called_strcpy(__VA_ARGS__)
#define __builtin___strcpy_chk(...) farside_called_strcpy_chk(__VA_ARGS__)
#define __builtin_stpcpy(...) farside_called_stpcpy(__VA_ARGS__)
#define __builtin___stpcpy_chk(...) farside_called_stpcpy_chk(__VA_ARGS__)
#define __builtin_strcat(...) farside_called_strcat(__VA_ARGS__)
#define __builtin___strcat_chk(...) farside_called_strcat_chk(__VA_ARGS__)
#define __builtin_strncpy(...) farside_called_strncpy(__VA_ARGS__)
#define __builtin___strncpy_chk(...) farside_called_strncpy_chk(__VA_ARGS__)
#define __builtin_stpncpy(...) farside_called_stpncpy(__VA_ARGS__)
#define __builtin___stpncpy_chk(...) farside_called_stpncpy_chk(__VA_ARGS__)
#define __builtin_strncat(...) farside_called_strncat(__VA_ARGS__)
#define __builtin___strncat_chk(...) farside_called_strncat_chk(__VA_ARGS__)
#define __builtin___sprintf_chk(...) farside_called_sprintf_chk(__VA_ARGS__)
#define __builtin___snprintf_chk(...) farside_called_snprintf_chk(__VA_ARGS__)

#endif
