/* GASNet's collectives and teams. The buffers may be anywhere in memory.
 *
 * Every image of a team calls its collectives in the same order. An image is a node, or a thread
 * that has called gasnet_coll_init with a list of how many each node has. Each collective has a
 * non-blocking form, ending in _nb, and a form M that takes a list with a buffer for each image. */
#ifndef FARSIDE_GASNET_COLL_H
#define FARSIDE_GASNET_COLL_H

#include "gasnet.h"

FARSIDE_BEGIN_C

typedef uint32_t gasnet_image_t;
typedef struct farside_gasnet_team *gasnet_team_handle_t;
typedef struct farside_gasnet_collective *gasnet_coll_handle_t;

#define GASNET_TEAM_ALL FARSIDE_REINTERPRET(gasnet_team_handle_t, 1)
#define GASNET_COLL_INVALID_HANDLE FARSIDE_NULL(gasnet_coll_handle_t)

/* A call's flags have one of each of these three groups. ALLSYNC adds a barrier before the data
 * moves, or after. Otherwise an image's buffers are used only between its call and its sync. */
#define GASNET_COLL_IN_NOSYNC 01
#define GASNET_COLL_IN_MYSYNC 02
#define GASNET_COLL_IN_ALLSYNC 04

#define GASNET_COLL_OUT_NOSYNC 010
#define GASNET_COLL_OUT_MYSYNC 020
#define GASNET_COLL_OUT_ALLSYNC 040

/* A list has an entry for each image of the team, or for each of this node. */
#define GASNET_COLL_SINGLE 0100
#define GASNET_COLL_LOCAL 0200

/* Hints, which Farside has no use for. */
#define GASNET_COLL_AGGREGATE 0400
#define GASNET_COLL_DST_IN_SEGMENT 01000
#define GASNET_COLL_SRC_IN_SEGMENT 02000

/* Takes the results and their count, the left operands and their count, the right operands, the
 * size of an element, the entry's flags and the call's func_arg. It combines the operands element
 * by element, and is called on one of the client's threads, outside any handler. */
typedef void (*gasnet_coll_reduce_fn_t)(void *, size_t, const void *, size_t, const void *, size_t,
                                        int, int);

/* The flags of an entry. Operands always keep the order of the images. */
#define GASNET_COLL_AMSAFE 1
#define GASNET_COLL_NONCOMM 2

typedef struct {
    gasnet_coll_reduce_fn_t fnptr;
    unsigned int flags;
} gasnet_coll_fn_entry_t;

/* A position in the table that gasnet_coll_init was given. */
typedef int gasnet_coll_fn_handle_t;

FARSIDE_END_C

#include "farside/x/gasnet_coll_routines.h"

#endif
