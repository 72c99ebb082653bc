/* The entry points for tagged messages. */
#ifndef FARSIDE_TAGS_H
#define FARSIDE_TAGS_H

#include "../wrapper.h"

#include <farside/x/tags.h>

typedef const shmemx_tag_t *farside_tag;

void farside_send(const char *routine, farside_tag tag, const void *buffer, size_t bytes, int pe);
void farside_recv(const char *routine, farside_tag tag, void *buffer, size_t bytes, int pe);
void farside_publish(const char *routine, farside_tag tag, const void *buffer, size_t bytes);
void farside_send_part(const char *routine, farside_tag tag, farside_tag published, size_t offset,
                       size_t bytes, size_t stride, size_t count, int pe);
void farside_subscribe(const char *routine, farside_tag tag, void *buffer, size_t bytes);
void farside_wait_delivery(const char *routine, farside_tag tag);
void farside_delivery_fence(const char *routine, farside_tag tag_or_null);
void farside_retire(const char *routine, farside_tag tag);
size_t farside_stored_bytes(const char *routine);
int farside_checkpoint_local(const char *routine);
int farside_restore_local(const char *routine);

static inline shmemx_tag_t make_tag(const char *routine, const char *name, long i, long j, long k) {
    shmemx_tag_t tag = {{0}, {i, j, k}};
    REQUIRE(routine, name);
    for (size_t at = 0; name[at]; at++) {
        if (at + 1 == sizeof tag.name)
            farside_reject(routine, "name is longer than 39 bytes");
        tag.name[at] = name[at];
    }
    return tag;
}

#endif
