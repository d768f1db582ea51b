/* Preloaded after libdevmem, and so run before it, this leaves devmem no way in front of libgomp.
 */
#include <omp.h>

__attribute__((constructor)) static void start_openmp(void)
{
    omp_get_num_devices();
}
