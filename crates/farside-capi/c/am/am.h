/* The entry points behind the active messages of shmemx.h. */
#include "../wrapper.h"

#include <farside/x/am.h>

#pragma GCC visibility push(hidden)
void farside_am_register(const char *routine, int id, shmemx_am_handler_t handler, void *context);
void farside_am_request(const char *routine, int id, const void *payload, size_t bytes, int pe);
void farside_am_reply(const char *routine, shmemx_am_token_t token, int id, const void *payload,
                      size_t bytes);
int farside_am_source(const char *routine, shmemx_am_token_t token);
bool farside_am_poll(const char *routine);
void farside_am_quiet(const char *routine);
void farside_am_start_progress_thread(const char *routine);
#pragma GCC visibility pop
