/* Messages and published values that are known by name, and recovery of one PE alone.
 *
 * shmemx_tag(name, i, j, k)
 *     Makes a tag, whose name has at most 39 bytes.
 *
 * shmemx_send(tag, buffer, bytes, pe), shmemx_recv(tag, buffer, bytes, pe)
 *     A message is known by its tag, sender and receiver, and is sent once. The send does not wait
 *     for the receive, and its buffer is free on return. Both give the same size.
 *
 * shmemx_publish(tag, buffer, bytes), shmemx_retire(tag)
 *     Stores a value, once, for any PE to subscribe to until it is retired.
 *
 * shmemx_send_part(tag, published, offset, bytes, pe)
 * shmemx_send_strided(tag, published, offset, bytes, stride, count, pe)
 *     Send part of a value that this PE has published, with no second copy. The strided form sends
 *     count runs of so many bytes, whose starts are stride bytes apart.
 *
 * shmemx_subscribe(tag, buffer, bytes), shmemx_wait_delivery(tag)
 *     The first does not block, and the second returns when the buffer holds the value.
 *
 * shmemx_delivery_fence(), shmemx_delivery_fence_tag(tag)
 *     Wait until this PE's subscriptions have arrived and its publications can be found.
 *
 * shmemx_stored_bytes()
 *     Gives the size of all that this PE holds for others: published, logged or not yet sent.
 *
 * shmemx_checkpoint_local(), shmemx_restore_local()
 *     Under oshrun --recover local, save this PE's protected memory with no coordination, and give
 *     it to a replacement. The second returns 1 if there is nothing to restore. */
#ifndef FARSIDE_X_TAGS_H
#define FARSIDE_X_TAGS_H

#include "../../shmem.h"

typedef struct {
    char name[40];
    long index[3];
} shmemx_tag_t;

#include "tags_routines.h"

#endif
