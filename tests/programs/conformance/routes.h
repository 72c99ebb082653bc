/* The ways to call a routine that has a form with a context. */
#ifndef ROUTES_H
#define ROUTES_H

#include "check.h"

static struct route {
    const char *name;
    bool has_context, reversed;
    shmem_ctx_t ctx;
} routes[4];

/* Calls shmem_NAME or shmem_ctx_NAME. */
#define VIA(route, NAME, ...) \
    ((route)->has_context ? shmem_ctx_##NAME((route)->ctx, __VA_ARGS__) : shmem_##NAME(__VA_ARGS__))

static inline void open_routes(void)
{
    shmem_ctx_t created, on_team;
    CHECK(shmem_ctx_create(0, &created) == 0);
    CHECK(shmem_team_create_ctx(reversed_world(), 0, &on_team) == 0);
    routes[0] = (struct route){"no context", false, false, SHMEM_CTX_DEFAULT};
    routes[1] = (struct route){"default context", true, false, SHMEM_CTX_DEFAULT};
    routes[2] = (struct route){"created context", true, false, created};
    routes[3] = (struct route){"reversed team's context", true, true, on_team};
}

/* The route's number for a PE of the world. */
static inline int number(const struct route *route, int pe)
{
    return route->reversed ? npes - 1 - pe : pe;
}

static inline void quiet(const struct route *route)
{
    route->has_context ? shmem_ctx_quiet(route->ctx) : shmem_quiet();
}

static inline void fence(const struct route *route)
{
    route->has_context ? shmem_ctx_fence(route->ctx) : shmem_fence();
}

#endif
