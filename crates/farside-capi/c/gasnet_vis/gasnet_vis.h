/* The routines of gasnet_vis.h call their entry points directly. */
#include "../gasnet/entries.h"
