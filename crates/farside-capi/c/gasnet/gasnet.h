/* The step from the routines of gasnet.h to their entry points. */
#include "entries.h"

#include <stdarg.h>

/* The array starts with a spare element, since C has no empty ones. */
#define ARGUMENTS(...) ((const gasnet_handlerarg_t[]){__VA_ARGS__} + 1)
#define PARTS(category, count, source, bytes, dest, arguments)                                     \
    (&(const struct parts){category, count, source, bytes, dest, arguments})

/* Makes `call` with the caller's variable arguments in the array `collected`. */
#define COLLECTING(routine, count, call)                                                           \
    ({                                                                                             \
        gasnet_handlerarg_t collected[gasnet_AMMaxArgs()];                                         \
        if ((size_t)count > gasnet_AMMaxArgs())                                                    \
            farside_reject(routine, "an active message has 0 to 16 arguments");                    \
        va_list list;                                                                              \
        va_start(list, count);                                                                     \
        for (int i = 0; i < count; i++)                                                            \
            collected[i] = va_arg(list, gasnet_handlerarg_t);                                      \
        va_end(list);                                                                              \
        call;                                                                                      \
    })

static inline int set_waitmode(const char *routine, int mode) {
    if (mode != GASNET_WAIT_SPIN && mode != GASNET_WAIT_BLOCK && mode != GASNET_WAIT_SPINBLOCK)
        return GASNET_ERR_BAD_ARG;
    farside_gasnet_set_polite(routine, mode == GASNET_WAIT_BLOCK);
    return GASNET_OK;
}

static inline void init_lock(const char *routine, gasnet_hsl_t *hsl) {
    ANSWER(routine, hsl, (gasnet_hsl_t)GASNET_HSL_INITIALIZER);
}

/* Values. The machine is little-endian, so a value's low bytes come first. */

static inline size_t value_size(const char *routine, size_t bytes) {
    if (bytes - 1 >= sizeof(gasnet_register_value_t))
        farside_gasnet_refuse_value(routine, bytes);
    return bytes;
}

static inline gasnet_register_value_t get_value(const char *routine, gasnet_node_t node,
                                                const void *source, size_t bytes) {
    gasnet_register_value_t value = 0;
    farside_gasnet_get(routine, &value, node, source, value_size(routine, bytes), BLOCKING);
    return value;
}

struct farside_gasnet_value {
    gasnet_register_value_t value;
    gasnet_handle_t handle;
};

static inline gasnet_valget_handle_t start_get_value(const char *routine, gasnet_node_t node,
                                                     const void *source, size_t bytes) {
    const gasnet_valget_handle_t get = calloc(1, sizeof *get);
    if (!get)
        farside_reject(routine, "there is no memory left for the handle");
    get->handle =
        farside_gasnet_get(routine, &get->value, node, source, value_size(routine, bytes), EXPLICIT);
    return get;
}

static inline gasnet_register_value_t finish_get_value(const char *routine,
                                                       gasnet_valget_handle_t handle) {
    REQUIRE(routine, handle);
    farside_gasnet_sync(routine, &handle->handle, 1, true, true);
    const gasnet_register_value_t value = handle->value;
    free(handle);
    return value;
}
