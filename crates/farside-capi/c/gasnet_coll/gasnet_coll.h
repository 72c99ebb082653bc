/* The step from the routines of gasnet_coll.h to their entry points. */
#include "../gasnet/entries.h"

#define CALL(...) (&(const struct call){__VA_ARGS__})
