#include <devmem.h>

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define VERSION(major, minor, patch) DOTTED(major, minor, patch)

const char *devmem_version(void)
{
    return VERSION(DEVMEM_VERSION_MAJOR, DEVMEM_VERSION_MINOR, DEVMEM_VERSION_PATCH);
}
