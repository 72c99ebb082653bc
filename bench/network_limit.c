/* What a round trip over TCP on loopback costs with no runtime: the floor for the same-named rows of
 * shmem_bench.c. Prints "NAME NANOSECONDS", the median of five batches.
 *
 *   cc -O2 network_limit.c -o network_limit -lfabric && ./network_limit sockets|libfabric
 *
 * Either way both sides spin until a message begins, and a socket blocks for the rest of a long one.
 * libfabric gets the least that the task needs: one posted receive, and no descriptor to sleep on. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "limit.h"

enum { BATCHES = 5, ROUNDS = 2000, SMALL = 8, LARGE = 4096, BULK = 8 << 20, BULK_ROUNDS = 16 };

static int me, connection, poller;
static char outgoing[BULK], incoming[BULK];

#define MUST(call) must((call) >= 0, #call)
static void must(int worked, const char *call) {
    if (worked) return;
    fprintf(stderr, "network_limit: %s failed\n", call);
    exit(1);
}

static void fork_and_connect(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1, ends[2];
    MUST(bind(listener, (struct sockaddr *)&address, length));
    MUST(getsockname(listener, (struct sockaddr *)&address, &length));
    MUST(listen(listener, 1));
    MUST(ends[0] = socket(AF_INET, SOCK_STREAM, 0));
    MUST(connect(ends[0], (struct sockaddr *)&address, length));
    MUST(ends[1] = accept(listener, NULL, NULL));
    pid_t child;
    MUST(child = fork());
    me = child == 0;
    if (me == 1) prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[!me]);
    connection = ends[me];
    MUST(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    bind_to_nth_cpu(me);
}

/* With more than one peer, a process must ask which socket to read. */
static void open_sockets(void) {
    MUST(poller = epoll_create1(0));
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, connection, &(struct epoll_event){.events = EPOLLIN}));
}
static void send_on_socket(size_t bytes) { MUST(send(connection, outgoing, bytes, 0)); }
static void receive_on_socket(size_t bytes) {
    while (epoll_wait(poller, &(struct epoll_event){0}, 1, 0) < 1) {}
    must(recv(connection, incoming, bytes, MSG_WAITALL) == (ssize_t)bytes, "recv");
}

static struct fid_ep *endpoint;
static struct fid_cq *queue;
static fi_addr_t peer;
static size_t most_injected;
static int has_received;

static void open_libfabric(void) {
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *addresses;
    must(hints != NULL, "fi_allocinfo");
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    /* The provider that Farside takes. It has been called tcp since libfabric 1.18. */
    hints->fabric_attr->prov_name = strdup(fi_version() < FI_VERSION(1, 18) ? "net" : "tcp");
    MUST(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    most_injected = info->tx_attr->inject_size;
    MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
    MUST(fi_domain(fabric, info, &domain, NULL));
    MUST(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &queue, NULL));
    MUST(fi_av_open(domain, &(struct fi_av_attr){.count = 1}, &addresses, NULL));
    MUST(fi_endpoint(domain, info, &endpoint, NULL));
    MUST(fi_ep_bind(endpoint, &addresses->fid, 0));
    MUST(fi_ep_bind(endpoint, &queue->fid, FI_SEND | FI_RECV));
    MUST(fi_enable(endpoint));
    struct sockaddr_storage address = {0};
    MUST(fi_getname(&endpoint->fid, &address, &(size_t){sizeof address}));
    MUST(send(connection, &address, sizeof address, 0));
    MUST(recv(connection, &address, sizeof address, MSG_WAITALL));
    must(fi_av_insert(addresses, &address, 1, &peer, 0, NULL) == 1, "fi_av_insert");
}
static void poll_libfabric(void) {
    struct fi_cq_entry entries[2];
    ssize_t count = fi_cq_read(queue, entries, 2);
    must(count >= 0 || count == -FI_EAGAIN, "fi_cq_read");
    while (count-- > 0) has_received |= entries[count].op_context == incoming;
}
static void send_on_libfabric(size_t bytes) {
    ssize_t status;
    while ((status = bytes <= most_injected
                         ? fi_inject(endpoint, outgoing, bytes, peer)
                         : fi_send(endpoint, outgoing, bytes, NULL, peer, NULL)) == -FI_EAGAIN)
        poll_libfabric();
    must(status == 0, "fi_send");
}
static void receive_on_libfabric(size_t bytes) {
    MUST(fi_recv(endpoint, incoming, bytes, NULL, FI_ADDR_UNSPEC, incoming));
    while (!has_received) poll_libfabric();
    has_received = 0;
}

/* As Farside does, for every socket, whoever made it. */
static void replace_bbr(void) {
    for (int fd = 0; fd < 256; fd++) {
        char name[16];
        if (getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name}) == 0 &&
            strncmp(name, "bbr", 3) == 0)
            MUST(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", 4));
    }
}

static void (*send_bytes)(size_t), (*receive_bytes)(size_t);

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double round_trip(size_t bytes, int rounds) {
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int i = 0; i < rounds; i++)
            if (me == 0) {
                send_bytes(bytes);
                receive_bytes(SMALL);
            } else {
                receive_bytes(bytes);
                send_bytes(SMALL);
            }
        times[batch] = (now() - start) / rounds;
    }
    qsort(times, BATCHES, sizeof *times, by_value);
    return times[BATCHES / 2];
}

int main(int argc, char **argv) {
    int is_bare = argc == 2 && strcmp(argv[1], "sockets") == 0;
    if (!is_bare && (argc != 2 || strcmp(argv[1], "libfabric") != 0))
        return fputs("usage: network_limit sockets|libfabric\n", stderr), 2;
    fork_and_connect();
    /* A side that has failed would leave the other spinning. */
    alarm(60);
    (is_bare ? open_sockets : open_libfabric)();
    send_bytes = is_bare ? send_on_socket : send_on_libfabric;
    receive_bytes = is_bare ? receive_on_socket : receive_on_libfabric;
    /* Pages that were never written would all be one. */
    memset(outgoing, 1, BULK);
    round_trip(SMALL, 1); /* libfabric connects on first use. */
    replace_bbr();
    double small = round_trip(SMALL, ROUNDS), large = round_trip(LARGE, ROUNDS);
    double bulk = round_trip(BULK, BULK_ROUNDS);
    if (me == 1) return recv(connection, incoming, 1, 0) < 0;
    printf("put8_quiet %.0f\nget8 %.0f\nfetch_add %.0f\nput_4k %.0f\n", small, small, small, large);
    printf("put_8m %.0f\nget_8m %.0f\n", bulk, bulk);
    close(connection);
    wait(NULL);
    return 0;
}
