/* The heat solver, made crash-proof by the four calls that RESILIENT switches on in heat.c.
 *
 *   oshrun -n 4 --kill 2@0.5 heat_resilient.c 1024 1024 5000
 */
#define RESILIENT
#include "heat.c"
