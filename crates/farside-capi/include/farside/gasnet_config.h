/* The configuration that a GASNet client has chosen. One library serves them all. */
#ifndef FARSIDE_GASNET_CONFIG_H
#define FARSIDE_GASNET_CONFIG_H

#if defined GASNET_SEQ + defined GASNET_PARSYNC + defined GASNET_PAR != 1
#error "define exactly one of GASNET_SEQ, GASNET_PARSYNC and GASNET_PAR, as with -DGASNET_SEQ"
#elif defined GASNET_SEQ
#undef GASNET_SEQ
#define GASNET_SEQ 1
#define FARSIDE_GASNET_THREADS "SEQ"
#elif defined GASNET_PARSYNC
#undef GASNET_PARSYNC
#define GASNET_PARSYNC 1
#define FARSIDE_GASNET_THREADS "PARSYNC"
#else
#undef GASNET_PAR
#define GASNET_PAR 1
#define FARSIDE_GASNET_THREADS "PAR"
#endif

#if defined GASNET_SEGMENT_FAST + defined GASNET_SEGMENT_LARGE + defined GASNET_SEGMENT_EVERYTHING > 1
#error "define at most one of GASNET_SEGMENT_FAST, _LARGE and _EVERYTHING"
#elif defined GASNET_SEGMENT_EVERYTHING
#undef GASNET_SEGMENT_EVERYTHING
#define GASNET_SEGMENT_EVERYTHING 1
#define FARSIDE_GASNET_SEGMENT "EVERYTHING"
#elif defined GASNET_SEGMENT_LARGE
#undef GASNET_SEGMENT_LARGE
#define GASNET_SEGMENT_LARGE 1
#define FARSIDE_GASNET_SEGMENT "LARGE"
#else
#undef GASNET_SEGMENT_FAST
#define GASNET_SEGMENT_FAST 1
#define FARSIDE_GASNET_SEGMENT "FAST"
#endif

/* The conduits differ only in name: each uses shared memory on a host, and libfabric beyond it. */
#ifdef GASNET_CONDUIT_SMP
#define GASNET_CONDUIT_NAME SMP
#define GASNET_CONDUIT_NAME_STR "SMP"
#else
#undef GASNET_CONDUIT_OFI
#define GASNET_CONDUIT_OFI 1
#define GASNET_CONDUIT_NAME OFI
#define GASNET_CONDUIT_NAME_STR "OFI"
#endif
#define GASNET_CORE_NAME GASNET_CONDUIT_NAME
#define GASNET_CORE_VERSION 1.0
#define GASNET_PSHM 1

#define GASNET_SPEC_VERSION_MAJOR 1
#define GASNET_SPEC_VERSION_MINOR 8
#define GASNET_VERSION GASNET_SPEC_VERSION_MAJOR
/* The release whose extensions Farside follows, since clients test for those by these numbers. */
#define GASNET_RELEASE_VERSION_MAJOR 1
#define GASNET_RELEASE_VERSION_MINOR 32
#define GASNET_RELEASE_VERSION_PATCH 0

#define GASNET_CONFIG_STRING                                                                       \
    "RELEASE=Farside,SPEC=1.8,CONDUIT=" GASNET_CONDUIT_NAME_STR                                    \
    ",THREADMODEL=" FARSIDE_GASNET_THREADS ",SEGMENT=" FARSIDE_GASNET_SEGMENT ",PTR=64bit"

#define GASNET_MAXNODES 1048576
/* Segments normally have the same address on all nodes, but the system may refuse it. */
#define GASNET_ALIGNED_SEGMENTS 0
#define GASNET_PAGESIZE GASNETT_PAGESIZE

#endif
