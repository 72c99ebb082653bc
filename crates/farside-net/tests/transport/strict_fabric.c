/* A strict stand-in for libfabric, for endpoints in one process.
 *
 * Each of its providers demands what the hardware provider of that name does, and aborts on any
 * breach. Operations finish late and out of order, and are sometimes refused for a while.
 * A registration that pins memory must be of modest size, and end before its mapping does. */
#define _GNU_SOURCE
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(rule) ((rule) ? (void)0 : (fprintf(stderr, "strict fabric: broken: %s\n", #rule), abort()))
#define PINNED (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)

enum { NODES = 4096, QUEUE = 24, RECEIVES = 48, INJECT = 64, MAX_MESSAGE = 1 << 20, MAX_DELAY = 12 };
enum { SCRIBBLE = 0xC5, PIN_LIMIT = 256 << 20, FIRST_HANDLE = 1000 };
/* A lossy provider loses the last few of every so many operations. A censor loses packets of one length. */
enum { LOSS_PERIOD = 41, LOSS_RUN = 3, CENSORED_LEN = 124 };

static const struct profile {
    const char *name;
    uint64_t mode;
    int mr_mode, has_wait_fd;
    size_t key_size;
    enum { RELIABLE, LOSSY, CENSOR } manner;
} profiles[] = {
    {"verbs;ofi_rxm", 0, PINNED, 1, 4, 0},
    {"efa", FI_CONTEXT2, PINNED | FI_MR_LOCAL, 0, 4, 0},
    {"cxi", 0, FI_MR_ENDPOINT | FI_MR_ALLOCATED, 1, 2, 0},
    {"psm3", FI_CONTEXT, 0, 1, 8, 0},
    {"everything", FI_CONTEXT2, PINNED | FI_MR_LOCAL | FI_MR_ENDPOINT, 1, 8, 0},
    {"lossy", 0, 0, 1, 8, LOSSY},
    {"censor", 0, 0, 1, 8, CENSOR},
};

struct region {
    struct fid_mr mr;
    struct region *next;
    char *start;
    size_t len;
    uint64_t access, key;
    int bound, enabled, users;
};

struct operation {
    uint64_t kind, address, key;
    char *bytes, copy[INJECT];
    size_t len;
    struct region *local;
    struct node *peer;
    void *context;
    int delay, done;
};

/* All the objects of one PE. It is never freed, so that peers may point at it. */
struct node {
    struct fid_fabric fabric;
    struct fid_domain domain;
    struct fid_av av;
    struct fid_cq cq;
    struct fid_ep ep;
    const struct profile *profile;
    struct region *regions;
    struct operation sends[QUEUE], receives[RECEIVES];
    size_t pinned;
    int number, children, bindings, enabled, fd, operations;
    void *failed;
    unsigned seed;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct node *nodes[NODES];
static int node_count;

static void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&mutex); }
#define LOCKED(fid) \
    __attribute__((cleanup(unlock))) int guard = pthread_mutex_lock(&mutex); \
    struct node *node = (fid)->context

/* The provider owns an operation's context until the completion. */
static size_t scratch_len(const struct node *node) {
    if (node->profile->mode & FI_CONTEXT2) return sizeof(struct fi_context2);
    return node->profile->mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

static int covers(const struct region *region, const char *bytes, size_t len, uint64_t access) {
    return region->enabled && (region->access & access) && bytes >= region->start &&
           bytes + len <= region->start + region->len;
}

static ssize_t post(struct node *node, struct operation op, void *descriptor, fi_addr_t peer) {
    struct operation *queue = op.kind == FI_RECV ? node->receives : node->sends, *slot = NULL;
    REQUIRE(node->enabled && op.len <= MAX_MESSAGE);
    if (op.kind != FI_RECV) {
        REQUIRE(peer - FIRST_HANDLE < (fi_addr_t)node_count);
        op.peer = nodes[peer - FIRST_HANDLE];
        if (rand_r(&node->seed) % 8 == 0) return -FI_EAGAIN;
    }
    for (int i = 0; i < (op.kind == FI_RECV ? RECEIVES : QUEUE); i++) {
        if (!queue[i].kind) slot = &queue[i];
        else REQUIRE(!op.context || queue[i].context != op.context);
    }
    if (!slot) return -FI_EAGAIN;
    if (op.context && node->profile->mr_mode & FI_MR_LOCAL) {
        for (op.local = node->regions; op.local && op.local != descriptor;) op.local = op.local->next;
        REQUIRE(op.local && covers(op.local, op.bytes, op.len, op.kind));
        op.local->users++;
    }
    op.delay = rand_r(&node->seed) % MAX_DELAY;
    *slot = op;
    if (op.context) memset(op.context, SCRIBBLE, scratch_len(node));
    else slot->bytes = memcpy(slot->copy, op.bytes, op.len);
    if (op.kind != FI_RECV) eventfd_write(node->fd, 1);
    return 0;
}

static ssize_t msg_recv(struct fid_ep *ep, void *bytes, size_t len, void *descriptor, fi_addr_t from, void *context) {
    LOCKED(&ep->fid);
    REQUIRE(context && from == FI_ADDR_UNSPEC);
    return post(node, (struct operation){FI_RECV, .bytes = bytes, .len = len, .context = context}, descriptor, 0);
}

static ssize_t msg_send(struct fid_ep *ep, const void *bytes, size_t len, void *descriptor, fi_addr_t to, void *context) {
    LOCKED(&ep->fid);
    REQUIRE(context || len <= INJECT);
    return post(node, (struct operation){FI_SEND, .bytes = (char *)bytes, .len = len, .context = context}, descriptor, to);
}

static ssize_t msg_inject(struct fid_ep *ep, const void *bytes, size_t len, fi_addr_t to) {
    return msg_send(ep, bytes, len, NULL, to, NULL);
}

static ssize_t rma(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t kind) {
    LOCKED(&ep->fid);
    REQUIRE(msg->context && msg->iov_count == 1 && msg->rma_iov_count == 1);
    REQUIRE(msg->msg_iov->iov_len == msg->rma_iov->len);
    struct operation op = {kind, msg->rma_iov->addr, msg->rma_iov->key, msg->msg_iov->iov_base,
                           .len = msg->rma_iov->len, .context = msg->context};
    return post(node, op, msg->desc ? *msg->desc : NULL, msg->addr);
}

static ssize_t rma_read(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    REQUIRE(flags & FI_COMPLETION);
    return rma(ep, msg, FI_READ);
}

static ssize_t rma_write(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags) {
    REQUIRE(flags & FI_DELIVERY_COMPLETE);
    return rma(ep, msg, FI_WRITE);
}

static int loses(struct node *node, const struct operation *op) {
    if (node->profile->manner == CENSOR) return op->len == CENSORED_LEN;
    return node->profile->manner == LOSSY && node->operations++ % LOSS_PERIOD >= LOSS_PERIOD - LOSS_RUN;
}

/* A lost send is reported as a success. */
static int perform_send(struct node *node, struct operation *op) {
    if (!op->peer->enabled) return 1;
    for (struct operation *to = op->peer->receives; to < op->peer->receives + RECEIVES; to++) {
        if (!to->kind || to->done) continue;
        if (loses(node, op)) return 1;
        REQUIRE(op->len <= to->len);
        memcpy(to->bytes, op->bytes, to->len = op->len);
        to->done = 1;
        eventfd_write(op->peer->fd, 1);
        return 1;
    }
    return 0;
}

static struct region *find_region(const struct operation *op) {
    struct region *region = op->peer->regions;
    while (region && region->key != op->key) region = region->next;
    return region;
}

static void perform_rma(struct operation *op) {
    struct region *region = find_region(op);
    REQUIRE(region);
    char *far = op->peer->profile->mr_mode & FI_MR_VIRT_ADDR ? (char *)op->address : region->start + op->address;
    REQUIRE(covers(region, far, op->len, op->kind == FI_WRITE ? FI_REMOTE_WRITE : FI_REMOTE_READ));
    if (op->kind == FI_WRITE) memcpy(far, op->bytes, op->len);
    else memcpy(op->bytes, far, op->len);
}

static ssize_t cq_read(struct fid_cq *cq, void *entries, size_t room) {
    LOCKED(&cq->fid);
    size_t count = 0;
    for (int i = 0; i < QUEUE + RECEIVES && count < room && !node->failed; i++) {
        struct operation *op = i < QUEUE ? &node->sends[i] : &node->receives[i - QUEUE];
        if (!op->kind || (op->kind == FI_RECV && !op->done)) continue;
        if (op->delay > 0 && op->delay--) continue;
        if (op->kind == FI_SEND && !perform_send(node, op)) continue;
        if (op->kind & (FI_READ | FI_WRITE)) {
            /* Registrations that are bound to an endpoint end just before it does. */
            if (!op->peer->enabled || (op->peer->profile->mr_mode & FI_MR_ENDPOINT && !find_region(op)) || loses(node, op))
                node->failed = op->context;
            else perform_rma(op);
        }
        if (op->local) op->local->users--;
        if (op->context && !node->failed) {
            for (size_t b = 0; b < scratch_len(node); b++) REQUIRE(((unsigned char *)op->context)[b] == SCRIBBLE);
            ((struct fi_cq_msg_entry *)entries)[count++] = (struct fi_cq_msg_entry){op->context, op->kind, op->len};
        }
        op->kind = 0;
    }
    return count ? (ssize_t)count : node->failed ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t cq_readerr(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags) {
    LOCKED(&cq->fid);
    REQUIRE(node->failed && !flags);
    entry->op_context = node->failed;
    entry->err = FI_ECANCELED;
    node->failed = NULL;
    return 1;
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count) {
    LOCKED(&fabric->fid);
    REQUIRE(node->profile->has_wait_fd && count == 1 && *fids == &node->cq.fid);
    if (node->failed) return -FI_EAGAIN;
    for (int i = 0; i < QUEUE; i++)
        if (node->sends[i].kind) return -FI_EAGAIN;
    for (int i = 0; i < RECEIVES; i++)
        if (node->receives[i].kind && node->receives[i].done) return -FI_EAGAIN;
    eventfd_read(node->fd, &(eventfd_t){0});
    return 0;
}

static void close_region(struct node *node, struct region *region) {
    REQUIRE(!region->users || region->bound);
    struct region **link = &node->regions;
    while (*link != region) link = &(*link)->next;
    *link = region->next;
    if (node->profile->mr_mode & FI_MR_ALLOCATED) {
        node->pinned -= region->len;
        /* A registration that outlives its mapping would reach the old pages. */
        size_t skew = (uintptr_t)region->start % getpagesize();
        REQUIRE(msync(region->start - skew, region->len + skew, MS_ASYNC) == 0);
    }
    if (!region->users) free(region);
}

static int any_close(struct fid *fid) {
    LOCKED(fid);
    if (fid->fclass == FI_CLASS_MR) {
        close_region(node, (struct region *)fid);
    } else if (fid->fclass == FI_CLASS_EP) {
        for (struct region *region = node->regions; region; region = region->next) {
            REQUIRE(!region->bound);
            region->users = 0;
        }
        node->enabled = 0;
    } else {
        REQUIRE(!node->enabled);
        if (fid->fclass == FI_CLASS_DOMAIN) REQUIRE(node->children == 2);
        if (fid->fclass == FI_CLASS_FABRIC) close(node->fd);
    }
    node->children--;
    return 0;
}

static int any_bind(struct fid *fid, struct fid *other, uint64_t flags) {
    LOCKED(fid);
    if (fid->fclass == FI_CLASS_MR) {
        REQUIRE(node->profile->mr_mode & FI_MR_ENDPOINT && other == &node->ep.fid);
        ((struct region *)fid)->bound = 1;
    } else {
        REQUIRE(other == &node->av.fid || (other == &node->cq.fid && flags == (FI_SEND | FI_RECV)));
        node->bindings++;
    }
    return 0;
}

static int any_control(struct fid *fid, int command, void *argument) {
    LOCKED(fid);
    if (command == FI_GETWAIT) {
        REQUIRE(node->profile->has_wait_fd);
        *(int *)argument = node->fd;
    } else if (fid->fclass == FI_CLASS_MR) {
        struct region *region = (struct region *)fid;
        REQUIRE(command == FI_ENABLE && region->bound);
        region->enabled = 1;
        region->mr.key = region->key;
    } else {
        REQUIRE(command == FI_ENABLE && node->bindings == 2);
        node->enabled = 1;
    }
    return 0;
}

static struct fid new_fid(struct node *node, size_t class) {
    static struct fi_ops ops = {.close = any_close, .bind = any_bind, .control = any_control};
    node->children++;
    return (struct fid){class, node, &ops};
}

static int mr_reg(struct fid *fid, const void *start, size_t len, uint64_t access, uint64_t offset, uint64_t key,
                  uint64_t flags, struct fid_mr **mr, void *context) {
    LOCKED(fid);
    const struct profile *profile = node->profile;
    REQUIRE(len && !offset && !flags && !context);
    if (profile->mr_mode & FI_MR_PROV_KEY) key = rand_r(&node->seed);
    REQUIRE(profile->key_size == 8 || key >> 8 * profile->key_size == 0);
    for (struct region *other = node->regions; other; other = other->next)
        if (other->key == key) return -FI_ENOKEY;
    if (profile->mr_mode & FI_MR_ALLOCATED) {
        REQUIRE(len <= PIN_LIMIT);
        if (node->pinned + len > PIN_LIMIT) return -FI_ENOMEM;
        node->pinned += len;
    }
    int enabled = !(profile->mr_mode & FI_MR_ENDPOINT);
    struct region *region = malloc(sizeof *region);
    *region = (struct region){{new_fid(node, FI_CLASS_MR), region, enabled ? key : FI_KEY_NOTAVAIL},
                              node->regions, (char *)start, len, access, key, .enabled = enabled};
    node->regions = region;
    *mr = &region->mr;
    return 0;
}

static int cm_getname(fid_t fid, void *address, size_t *len) {
    LOCKED(fid);
    REQUIRE(*len >= sizeof node->number);
    memcpy(address, &node->number, *len = sizeof node->number);
    return 0;
}

static int av_insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *handle, uint64_t flags, void *context) {
    REQUIRE(av && count == 1 && !flags && !context);
    *handle = FIRST_HANDLE + *(const int *)address;
    return 1;
}

static int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av, void *context) {
    static struct fi_ops_av ops = {.insert = av_insert};
    LOCKED(&domain->fid);
    REQUIRE(attr->count && !context);
    *(*av = &node->av) = (struct fid_av){new_fid(node, FI_CLASS_AV), &ops};
    return 0;
}

static int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) {
    static struct fi_ops_cq ops = {.read = cq_read, .readerr = cq_readerr};
    LOCKED(&domain->fid);
    REQUIRE(attr->format == FI_CQ_FORMAT_MSG && !context);
    if (attr->wait_obj != FI_WAIT_NONE && !node->profile->has_wait_fd) return -FI_ENOSYS;
    *(*cq = &node->cq) = (struct fid_cq){new_fid(node, FI_CLASS_CQ), &ops};
    return 0;
}

static int ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
    static struct fi_ops_cm cm = {.getname = cm_getname};
    static struct fi_ops_msg msg = {.recv = msg_recv, .send = msg_send, .inject = msg_inject};
    static struct fi_ops_rma rma_ops = {.readmsg = rma_read, .writemsg = rma_write};
    LOCKED(&domain->fid);
    REQUIRE(info && !context);
    *(*ep = &node->ep) = (struct fid_ep){new_fid(node, FI_CLASS_EP), .cm = &cm, .msg = &msg, .rma = &rma_ops};
    return 0;
}

static int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
    static struct fi_ops_domain ops = {.av_open = av_open, .cq_open = cq_open, .endpoint = ep_open};
    static struct fi_ops_mr mr = {.reg = mr_reg};
    LOCKED(&fabric->fid);
    REQUIRE(info && !context);
    *(*domain = &node->domain) = (struct fid_domain){new_fid(node, FI_CLASS_DOMAIN), &ops, &mr};
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
    static struct fi_ops_fabric ops = {.domain = domain_open, .trywait = fabric_trywait};
    LOCKED(&(struct fid){.context = calloc(1, sizeof(struct node))});
    REQUIRE(node_count < NODES && !context);
    for (node->profile = profiles; strcmp(node->profile->name, attr->prov_name);) node->profile++;
    node->seed = node->number = node_count;
    node->fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    nodes[node_count++] = node;
    *(*fabric = &node->fabric) = (struct fid_fabric){new_fid(node, FI_CLASS_FABRIC), &ops, 0};
    return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *original) {
    struct {
        struct fi_info info;
        struct fi_tx_attr tx;
        struct fi_rx_attr rx;
        struct fi_ep_attr ep;
        struct fi_domain_attr domain;
        struct fi_fabric_attr fabric;
    } *all = calloc(1, sizeof *all);
    REQUIRE(!original);
    all->info = (struct fi_info){.tx_attr = &all->tx, .rx_attr = &all->rx, .ep_attr = &all->ep,
                                 .domain_attr = &all->domain, .fabric_attr = &all->fabric};
    return &all->info;
}

void fi_freeinfo(struct fi_info *info) {
    if (info->next) fi_freeinfo(info->next);
    free(info->fabric_attr->prov_name);
    free(info);
}

int fi_getinfo(uint32_t version, const char *host, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **list) {
    REQUIRE(version <= fi_version() && !host && !service && !flags);
    REQUIRE(hints->caps == (FI_MSG | FI_RMA) && !(hints->tx_attr->msg_order & ~FI_ORDER_SAS));
    *list = NULL;
    for (const struct profile *p = profiles; p < profiles + sizeof profiles / sizeof *profiles; p++) {
        if (p->mode & ~hints->mode || p->mr_mode & ~hints->domain_attr->mr_mode) continue;
        struct fi_info *info = fi_dupinfo(NULL);
        info->next = *list;
        info->mode = p->mode;
        info->tx_attr->inject_size = INJECT;
        info->rx_attr->size = RECEIVES;
        info->ep_attr->max_msg_size = MAX_MESSAGE;
        *info->domain_attr = (struct fi_domain_attr){.name = "strict0", .mr_mode = p->mr_mode, .mr_key_size = p->key_size};
        info->fabric_attr->prov_name = strdup(p->name);
        *list = info;
    }
    return *list ? 0 : -FI_ENODATA;
}

uint32_t fi_version(void) { return FI_VERSION(1, 17); }
const char *fi_strerror(int number) { return strerror(number); }
