// The kernel that offload-flags links with g++. It has a constructor, a destructor, a function that
// returns a class, and the library's checks of an index.
#include <complex>
#if __cplusplus >= 201103L
#include <array>
#endif

class Accumulator
{
  public:
    explicit Accumulator(double *total) : total(total), value(1, 0)
    {
    }
    ~Accumulator()
    {
        *total += std::abs(value);
    }
    void multiply(const std::complex<double> &factor)
    {
        value = value * factor;
    }

  private:
    double *total;
    std::complex<double> value;
};

int main(int argc, char **)
{
    double sum = 0;
#pragma omp target map(tofrom : sum)
    {
#if __cplusplus >= 201103L
        const std::array<double, 2> parts = {{1, 2}};
#else
        const double parts[2] = {1, 2};
#endif
        Accumulator accumulator(&sum);
        accumulator.multiply(std::complex<double>(parts[static_cast<unsigned>(argc)], sum));
    }
    return sum < 0;
}
