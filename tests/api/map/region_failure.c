/* A region whose array overlaps a mapping, for region_failure.sh. */
#include <devmem/region.h>

int main(void)
{
    static struct {
        double values[4];
    } holder;
    DEVMEM_OR_EXIT(devmem_map(holder.values + 1, sizeof(double), 0, DEVMEM_TO));
#ifdef WITH_ARRAY_AS_POINTER
    DEVMEM_REGION(0, DEVMEM_MEMBER(holder.values, 4))
#endif
        DEVMEM_REGION(0, DEVMEM_ARRAY(holder.values, 4, DEVMEM_TO)) {
            puts("the region has run");
        }
    return 0;
}
