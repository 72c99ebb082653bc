/* GASNet, as in specification 1.8, on Farside. A GASNet node is an OpenSHMEM PE, and one program
 * may use both interfaces.
 *
 * Define one of GASNET_SEQ, GASNET_PARSYNC and GASNET_PAR before including this. Define
 * GASNET_SEGMENT_EVERYTHING too if peers are to reach all of a node's memory. */
#ifndef FARSIDE_GASNET_H
#define FARSIDE_GASNET_H

#include "farside/gasnet_config.h"
#include "gasnet_tools.h"

FARSIDE_BEGIN_C

#define GASNET_OK 0
#define GASNET_ERR_NOT_INIT 10001
#define GASNET_ERR_RESOURCE 10002
#define GASNET_ERR_BAD_ARG 10003
#define GASNET_ERR_NOT_READY 10004
#define GASNET_ERR_BARRIER_MISMATCH 10005

typedef uint32_t gasnet_node_t;
typedef uint8_t gasnet_handler_t;
typedef int32_t gasnet_handlerarg_t;
typedef struct farside_gasnet_token *gasnet_token_t;
typedef struct farside_gasnet_handle *gasnet_handle_t;
typedef struct farside_gasnet_value *gasnet_valget_handle_t;
typedef uint64_t gasnet_register_value_t;
typedef void *gasnet_threadinfo_t;

#define SIZEOF_GASNET_REGISTER_VALUE_T 8
#define GASNET_INVALID_HANDLE FARSIDE_NULL(gasnet_handle_t)

#if defined __GNUC__ && !defined __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#endif
typedef struct {
    /* 128 to 255, or 0 to have gasnet_attach choose. */
    gasnet_handler_t index;
    /* C++ and C23 need a cast to this type. */
    void (*fnptr)();
} gasnet_handlerentry_t;
#if defined __GNUC__ && !defined __cplusplus
#pragma GCC diagnostic pop
#endif

typedef struct {
    void *addr;
    uintptr_t size;
} gasnet_seginfo_t;

typedef struct {
    /* Nodes with the same supernode share memory. Each host has one. */
    gasnet_node_t host, supernode;
    /* On this supernode: what turns an address in that node's segment into one in this process. */
    uintptr_t offset;
} gasnet_nodeinfo_t;

typedef struct {
    uintptr_t farside_state[2];
} gasnet_hsl_t;

#define GASNET_HSL_INITIALIZER {{0, 0}}

#define GASNET_BARRIERFLAG_ANONYMOUS 1
#define GASNET_BARRIERFLAG_MISMATCH 2
/* Anonymous, with a promise that every node's call is. */
#define GASNET_BARRIERFLAG_UNNAMED 4
/* For gasnet_coll_barrier: every image takes part, and not one thread of each node. */
#define GASNET_BARRIERFLAG_IMAGES 8

#define GASNET_WAIT_SPIN 0
#define GASNET_WAIT_BLOCK 1
#define GASNET_WAIT_SPINBLOCK 2

/* Resilience, which is Farside's own.
 *
 * A crash ends the job unless every survivor has called gasnetx_register_loss_callback. A thread of
 * the library then calls the callback with each lost node and the context. After that, calls that
 * would wait for other nodes return at once, until a repair: shmemx_ftshrink, shmemx_ftblank or
 * shmemx_ftreplace. A call that fails so, or that names a lost node, returns GASNET_ERR_RESOURCE if
 * it returns a code. gasnetx_take_error returns the same, once, if any call of this thread has. */
typedef void (*gasnetx_loss_callback_t)(gasnet_node_t, void *);

struct farside_gasnet_patience {
    uint64_t farside_state[2];
};

FARSIDE_END_C

#include "farside/x/gasnet_routines.h"

#include "farside/gasnet_inline.h"

#define gasnet_AMMaxArgs() FARSIDE_CAST(size_t, 16)
#define gasnet_AMMaxMedium() FARSIDE_CAST(size_t, 32768)
#define gasnet_AMMaxLongRequest() FARSIDE_CAST(size_t, 0x7fffffff)

#ifdef GASNET_SEGMENT_EVERYTHING
#define gasnet_AMMaxLongReply() gasnet_AMMaxMedium()
#define gasnet_attach gasnetx_attach_everything
#define gasnet_getMaxLocalSegmentSize() UINTPTR_MAX
#define gasnet_getMaxGlobalSegmentSize() UINTPTR_MAX
#else
#define gasnet_AMMaxLongReply() gasnet_AMMaxLongRequest()
#endif

#define GASNET_BLOCKUNTIL(condition)                                                               \
    do {                                                                                           \
        struct farside_gasnet_patience farside_patience = {{0, 0}};                                \
        while (!(condition) && gasnetx_block(&farside_patience))                                   \
            continue;                                                                              \
        __atomic_thread_fence(__ATOMIC_ACQUIRE);                                                   \
    } while (0)

/* The library finds a thread's state faster than a client could pass it. */
#define GASNET_GET_THREADINFO() gasnetx_thread_info()
#define GASNET_POST_THREADINFO(info)                                                               \
    gasnet_threadinfo_t farside_thread_info __attribute__((__unused__)) = (info)
#define GASNET_BEGIN_FUNCTION() GASNET_POST_THREADINFO(FARSIDE_NULL(void *))

#endif
