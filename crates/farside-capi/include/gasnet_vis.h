/* GASNet's vector, indexed and strided transfers. Each comes in a blocking, an explicit-handle and an
 * implicit-handle form. The lists may be reused as soon as the call returns.
 *
 * putv and getv move the bytes of one list of pieces to those of another, in order. puti and geti do
 * the same for pieces of one length on each side. puts and gets move count[0] contiguous bytes,
 * count[1] times at the first strides, all that count[2] times at the second, and so on. */
#ifndef FARSIDE_GASNET_VIS_H
#define FARSIDE_GASNET_VIS_H

#include "gasnet.h"

typedef struct {
    void *addr;
    size_t len;
} gasnet_memvec_t;

#include "farside/x/gasnet_vis_routines.h"

#endif
