/* Prints its configuration. It is C and C++. */
#include <gasnet_coll.h>
#include <gasnet_vis.h>

int main(int argc, char **argv) {
    if (gasnet_init(&argc, &argv) != GASNET_OK || gasnet_attach(NULL, 0, GASNET_PAGESIZE, 0) != GASNET_OK)
        return 1;
    gasnet_nodeinfo_t info[8];
    gasnet_getNodeInfo(info, 8);
    const char *const greeting = gasnet_getenv("GREETING");
    if (gasnet_mynode() == 0)
        printf("%u nodes on %u hosts, %s, %s, %s\n", gasnet_nodes(), info[gasnet_nodes() - 1].host + 1,
               GASNET_CONFIG_STRING, greeting ? greeting : "-", argv[argc - 1]);
    GASNET_BLOCKUNTIL(gasnet_coll_barrier(GASNET_TEAM_ALL, 0, 0) == GASNET_OK);
    gasnet_exit(0);
}
