/* Knows nothing of Farside, and loads the plugin that its argument names, as an interpreter does. */
#include <dlfcn.h>
#include <stdio.h>

long global;

int main(int argc, char **argv) {
    global = 5;
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    void (*run)(long *, long) = plugin ? (void (*)(long *, long))dlsym(plugin, "run_plugin") : NULL;
    if (!run) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    run(&global, 5);
    return dlclose(plugin);
}
