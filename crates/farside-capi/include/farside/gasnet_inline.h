/* Puts and gets within a host, as loads and stores. The table is part of the ABI, but not of the
 * interface. Whatever this code declines, mistakes included, goes to the library. */
#ifndef FARSIDE_GASNET_INLINE_H
#define FARSIDE_GASNET_INLINE_H

FARSIDE_BEGIN_C

struct farside_gasnet_entry {
    uintptr_t farside_start;
    /* A word that starts fewer bytes than this into the segment lies in it. 0 on another host. */
    uintptr_t farside_word_limit;
    /* What turns an address on the node into one in this process. */
    uintptr_t farside_offset;
    uintptr_t farside_size;
};

/* Copy relocation fixes this structure's size in every program. */
struct farside_gasnet_table {
    /* 0 while the library must see every call. */
    uintptr_t farside_nodes;
    const struct farside_gasnet_entry *farside_entries;
    /* This node's number plus one, or 0 likewise. */
    uintptr_t farside_successor;
    uintptr_t farside_reserve[5];
};

extern struct farside_gasnet_table farside_gasnet_table;

FARSIDE_END_C

#if FARSIDE_OPTIMIZING && !defined FARSIDE_NO_INLINE

#define FARSIDE_GASNET_INLINE static __inline__ __attribute__((__always_inline__, __artificial__))

/* Whether `bytes`, a small constant, at `address` on `node` are mapped here. Sets `view` if so. */
FARSIDE_GASNET_INLINE int farside_gasnet_view(gasnet_node_t farside_node, const void *farside_address,
                                              size_t farside_bytes, void **farside_view) {
    const uintptr_t farside_at = FARSIDE_REINTERPRET(uintptr_t, farside_address);
    const struct farside_gasnet_entry *farside_entry;
    uintptr_t farside_into;
    if (!__builtin_constant_p(farside_bytes) || farside_bytes - 1 >= 256 ||
        __builtin_expect(farside_node >= farside_gasnet_table.farside_nodes, 0))
        return 0;
    farside_entry = farside_gasnet_table.farside_entries + farside_node;
    farside_into = farside_at - farside_entry->farside_start;
    if (__builtin_expect(farside_into >= farside_entry->farside_word_limit, 0) ||
        (farside_bytes > 8 && farside_bytes > farside_entry->farside_size - farside_into))
        return 0;
    *farside_view = FARSIDE_REINTERPRET(void *, farside_at + farside_entry->farside_offset);
    return 1;
}

#define FARSIDE_GASNET_ORDER() __atomic_thread_fence(__ATOMIC_ACQ_REL)

/* A short source is passed on by value, so that the client's variable can stay in a register. */
#define FARSIDE_GASNET_PUT(Result, name, by_value, done)                                           \
    FARSIDE_GASNET_INLINE Result farside_inline_##name(gasnet_node_t farside_node, void *farside_dest, \
                                                       const void *farside_source, size_t farside_bytes) { \
        void *farside_view;                                                                        \
        gasnet_register_value_t farside_value = 0;                                                 \
        if (farside_gasnet_view(farside_node, farside_dest, farside_bytes, &farside_view)) {       \
            __builtin_memmove(farside_view, farside_source, farside_bytes);                        \
            done;                                                                                  \
        }                                                                                          \
        if (!__builtin_constant_p(farside_bytes) || farside_bytes - 1 >= sizeof farside_value) {   \
            FARSIDE_GASNET_##Result(name(farside_node, farside_dest, farside_source, farside_bytes)); \
        }                                                                                          \
        __builtin_memcpy(&farside_value, farside_source, farside_bytes);                           \
        FARSIDE_GASNET_##Result(by_value(farside_node, farside_dest, farside_value, farside_bytes)); \
    }

#define FARSIDE_GASNET_PUT_VALUE(Result, name, done)                                               \
    FARSIDE_GASNET_INLINE Result farside_inline_##name(gasnet_node_t farside_node, void *farside_dest, \
                                                       gasnet_register_value_t farside_value,      \
                                                       size_t farside_bytes) {                     \
        void *farside_view;                                                                        \
        if (farside_bytes <= sizeof farside_value &&                                               \
            farside_gasnet_view(farside_node, farside_dest, farside_bytes, &farside_view)) {       \
            __builtin_memcpy(farside_view, &farside_value, farside_bytes);                         \
            done;                                                                                  \
        }                                                                                          \
        FARSIDE_GASNET_##Result(name(farside_node, farside_dest, farside_value, farside_bytes));   \
    }

#define FARSIDE_GASNET_GET(Result, name, done)                                                     \
    FARSIDE_GASNET_INLINE Result farside_inline_##name(void *farside_dest, gasnet_node_t farside_node, \
                                                       const void *farside_source, size_t farside_bytes) { \
        void *farside_view;                                                                        \
        if (farside_gasnet_view(farside_node, farside_source, farside_bytes, &farside_view)) {     \
            FARSIDE_GASNET_ORDER();                                                                \
            __builtin_memmove(farside_dest, farside_view, farside_bytes);                          \
            done;                                                                                  \
        }                                                                                          \
        FARSIDE_GASNET_##Result(name(farside_dest, farside_node, farside_source, farside_bytes));  \
    }

#define FARSIDE_GASNET_void(call) call; return
#define FARSIDE_GASNET_gasnet_handle_t(call) return call
#define FARSIDE_GASNET_BLOCKING FARSIDE_GASNET_ORDER(); return
#define FARSIDE_GASNET_EXPLICIT FARSIDE_GASNET_ORDER(); return GASNET_INVALID_HANDLE

FARSIDE_GASNET_PUT(void, gasnet_put, gasnet_put_val, FARSIDE_GASNET_BLOCKING)
FARSIDE_GASNET_PUT(gasnet_handle_t, gasnet_put_nb, gasnet_put_nb_val, FARSIDE_GASNET_EXPLICIT)
FARSIDE_GASNET_PUT(void, gasnet_put_nbi, gasnet_put_nbi_val, return)
FARSIDE_GASNET_PUT_VALUE(void, gasnet_put_val, FARSIDE_GASNET_BLOCKING)
FARSIDE_GASNET_PUT_VALUE(gasnet_handle_t, gasnet_put_nb_val, FARSIDE_GASNET_EXPLICIT)
FARSIDE_GASNET_PUT_VALUE(void, gasnet_put_nbi_val, return)
FARSIDE_GASNET_GET(void, gasnet_get, FARSIDE_GASNET_BLOCKING)
FARSIDE_GASNET_GET(gasnet_handle_t, gasnet_get_nb, FARSIDE_GASNET_EXPLICIT)
FARSIDE_GASNET_GET(void, gasnet_get_nbi, return)

FARSIDE_GASNET_INLINE gasnet_register_value_t farside_inline_gasnet_get_val(
    gasnet_node_t farside_node, const void *farside_source, size_t farside_bytes) {
    void *farside_view;
    gasnet_register_value_t farside_value = 0;
    if (farside_bytes > sizeof farside_value ||
        !farside_gasnet_view(farside_node, farside_source, farside_bytes, &farside_view))
        return gasnet_get_val(farside_node, farside_source, farside_bytes);
    FARSIDE_GASNET_ORDER();
    __builtin_memcpy(&farside_value, farside_view, farside_bytes);
    FARSIDE_GASNET_ORDER();
    return farside_value;
}

FARSIDE_GASNET_INLINE gasnet_node_t farside_inline_gasnet_mynode(void) {
    const uintptr_t farside_successor = farside_gasnet_table.farside_successor;
    return __builtin_expect(farside_successor != 0, 1)
               ? FARSIDE_CAST(gasnet_node_t, farside_successor - 1)
               : gasnet_mynode();
}

#define gasnet_put(...) farside_inline_gasnet_put(__VA_ARGS__)
#define gasnet_put_nb(...) farside_inline_gasnet_put_nb(__VA_ARGS__)
#define gasnet_put_nbi(...) farside_inline_gasnet_put_nbi(__VA_ARGS__)
#define gasnet_put_val(...) farside_inline_gasnet_put_val(__VA_ARGS__)
#define gasnet_put_nb_val(...) farside_inline_gasnet_put_nb_val(__VA_ARGS__)
#define gasnet_put_nbi_val(...) farside_inline_gasnet_put_nbi_val(__VA_ARGS__)
#define gasnet_get(...) farside_inline_gasnet_get(__VA_ARGS__)
#define gasnet_get_nb(...) farside_inline_gasnet_get_nb(__VA_ARGS__)
#define gasnet_get_nbi(...) farside_inline_gasnet_get_nbi(__VA_ARGS__)
#define gasnet_get_val(...) farside_inline_gasnet_get_val(__VA_ARGS__)
#define gasnet_mynode() farside_inline_gasnet_mynode()

#endif
#endif
