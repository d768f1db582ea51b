/*
 * The kernel that offload-flags links with every compiler, so it is valid in each dialect of C and
 * C++. It calls libm and a function of its own (instrumentation), has a local array (stack
 * protector), and indexes that with signed arithmetic (sanitizers).
 */
#include <math.h>

/* The script reads these names from the preprocessor's output. */
#if defined(__INTEL_LLVM_COMPILER)
int devmem_compiler_is_intel;
#elif defined(__clang__) && __clang_major__ >= 19
int devmem_compiler_is_clang;
#elif !defined(__clang__) && !defined(__NVCOMPILER) && !defined(__INTEL_COMPILER) && __GNUC__ >= 12
int devmem_compiler_is_gcc;
#endif
#ifdef __cplusplus
int devmem_language_is_cxx;
#endif

#pragma omp declare target
static double term(int i)
{
    return exp(sin((double)i));
}
#pragma omp end declare target

int main(int argc, char **argv)
{
    double sum = 0;
    int i;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (i = 0; i < argc; i++) {
        volatile double terms[16];
        terms[(i * argc) % 16] = term(i);
        sum += terms[(i * argc) % 16];
    }
    return sum < 0 && argv;
}
