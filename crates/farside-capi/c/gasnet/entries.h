/* The entry points behind gasnet.h, gasnet_vis.h and gasnet_coll.h. */
#ifndef FARSIDE_GASNET_ENTRIES_H
#define FARSIDE_GASNET_ENTRIES_H

#include "../wrapper.h"

#define GASNET_PAR
#include <gasnet_coll.h>
#include <gasnet_vis.h>

enum category { SHORT, MEDIUM, LONG };

struct parts {
    enum category category;
    uint32_t count;
    const void *source;
    size_t bytes;
    void *dest;
    const gasnet_handlerarg_t *arguments;
};

enum style { BLOCKING, EXPLICIT, IMPLICIT };

struct call {
    enum { BROADCAST, SCATTER, GATHER, GATHER_ALL, EXCHANGE, REDUCE } kind;
    gasnet_image_t root;
    const void *dest, *source;
    bool dest_is_list, source_is_list;
    int flags;
    size_t bytes, count, layout;
    int function, argument;
};

#pragma GCC visibility push(hidden)

int farside_gasnet_init(const char *routine, struct farside_gasnet_table *table);
int farside_gasnet_attach(const char *routine, gasnet_handlerentry_t *table, int count,
                          uintptr_t bytes, size_t page, bool everything);
gasnet_node_t farside_gasnet_mynode(const char *routine);
gasnet_node_t farside_gasnet_nodes(const char *routine);
uintptr_t farside_gasnet_largest_segment(const char *routine);
int farside_gasnet_segments(const char *routine, gasnet_seginfo_t *table, int count);
int farside_gasnet_node_info(const char *routine, gasnet_nodeinfo_t *table, int count);
void farside_gasnet_set_polite(const char *routine, bool polite);
bool farside_gasnet_is_ending(void);
int farside_gasnet_farewell(int status);
void farside_gasnet_on_loss(const char *routine, gasnetx_loss_callback_t callback, void *context);
bool farside_gasnet_is_lost(const char *routine, gasnet_node_t node);
int farside_gasnet_take_error(void);

int farside_gasnet_request_short(const char *routine, gasnet_node_t node, gasnet_handler_t index,
                                 const gasnet_handlerarg_t *arguments, size_t count);
int farside_gasnet_request(const char *routine, gasnet_node_t node, gasnet_handler_t index,
                           const struct parts *parts);
int farside_gasnet_reply(const char *routine, gasnet_token_t token, gasnet_handler_t index,
                         const struct parts *parts);
int farside_gasnet_source(const char *routine, gasnet_token_t token, gasnet_node_t *node);
int farside_gasnet_poll(const char *routine);
bool farside_gasnet_block(const char *routine, struct farside_gasnet_patience *patience);

void farside_gasnet_lock(const char *routine, gasnet_hsl_t *lock);
int farside_gasnet_trylock(const char *routine, gasnet_hsl_t *lock);
void farside_gasnet_unlock(const char *routine, gasnet_hsl_t *lock);
void farside_gasnet_destroy_lock(const char *routine, gasnet_hsl_t *lock);
void farside_gasnet_hold(const char *routine, bool holds);
void *farside_gasnet_thread_info(void);

gasnet_handle_t farside_gasnet_put(const char *routine, gasnet_node_t node, void *dest,
                                   const void *source, size_t bytes, enum style style, bool is_bulk);
gasnet_handle_t farside_gasnet_get(const char *routine, void *dest, gasnet_node_t node,
                                   const void *source, size_t bytes, enum style style);
gasnet_handle_t farside_gasnet_memset(const char *routine, gasnet_node_t node, void *dest,
                                      uint8_t value, size_t bytes, enum style style);
gasnet_handle_t farside_gasnet_vectors(const char *routine, enum style style, bool is_get,
                                       gasnet_node_t node, size_t remote_count,
                                       const gasnet_memvec_t *remote, size_t local_count,
                                       const gasnet_memvec_t *local);
gasnet_handle_t farside_gasnet_indexed(const char *routine, enum style style, bool is_get,
                                       gasnet_node_t node, size_t remote_count, void *const *remote,
                                       size_t remote_size, size_t local_count, void *const *local,
                                       size_t local_size);
gasnet_handle_t farside_gasnet_strided(const char *routine, enum style style, bool is_get,
                                       gasnet_node_t node, const void *remote,
                                       const size_t *remote_strides, const void *local,
                                       const size_t *local_strides, const size_t *counts,
                                       size_t levels);
int farside_gasnet_sync(const char *routine, gasnet_handle_t *handles, size_t count, bool needs_all,
                        bool blocks);
int farside_gasnet_sync_implicit(const char *routine, bool puts, bool gets, bool blocks);
void farside_gasnet_begin_region(const char *routine);
gasnet_handle_t farside_gasnet_end_region(const char *routine);
_Noreturn void farside_gasnet_refuse_value(const char *routine, size_t bytes);

void farside_gasnet_notify(const char *routine, gasnet_team_handle_t team, int id, int flags);
int farside_gasnet_finish_barrier(const char *routine, gasnet_team_handle_t team, int id, int flags,
                                  bool blocks);
bool farside_gasnet_barrier_result(const char *routine, gasnet_team_handle_t team, int *id);
void farside_gasnet_coll_init(const char *routine, const gasnet_image_t *images, gasnet_image_t image,
                              const gasnet_coll_fn_entry_t *functions, size_t count);
gasnet_coll_handle_t farside_gasnet_collective(const char *routine, gasnet_team_handle_t team,
                                               const struct call *call, bool blocks);
int farside_gasnet_coll_sync(const char *routine, gasnet_coll_handle_t *handles, size_t count,
                             bool needs_all, bool blocks);
gasnet_team_handle_t farside_gasnet_split(const char *routine, gasnet_team_handle_t parent,
                                          gasnet_node_t colour, gasnet_node_t key);
void farside_gasnet_free_team(const char *routine, gasnet_team_handle_t team);
gasnet_node_t farside_gasnet_team_size(const char *routine, gasnet_team_handle_t team);
gasnet_node_t farside_gasnet_rank_to_node(const char *routine, gasnet_team_handle_t team,
                                          gasnet_node_t rank);
gasnet_node_t farside_gasnet_node_to_rank(const char *routine, gasnet_team_handle_t team,
                                          gasnet_node_t node);

/* In job.c. */
int farside_gasnet_start(const char *routine);
_Noreturn void farside_gasnet_exit(const char *routine, int status);
const char *farside_gasnet_error_text(int error, bool describes);

#pragma GCC visibility pop

static inline int barrier(const char *routine, gasnet_team_handle_t team, int id, int flags) {
    farside_gasnet_notify(routine, team, id, flags);
    return farside_gasnet_finish_barrier(routine, team, id, flags, true);
}

#endif
