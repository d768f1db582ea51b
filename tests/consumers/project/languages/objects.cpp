// A kernel whose constructors and destructors are real calls unless they are inlined.
#include <complex>

#pragma omp declare target
extern "C" int omp_is_initial_device();

class Point
{
  public:
    explicit Point(double real);
    ~Point();
    std::complex<double> squared() const
    {
        return value * value;
    }

  private:
    std::complex<double> value;
};

Point::Point(double real) : value(real, 1)
{
}

Point::~Point()
{
    value = 0;
}
#pragma omp end declare target

int main()
{
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(tofrom : sum)
    for (int i = 0; i < 4; i++) {
        const Point point(i);
        sum += omp_is_initial_device() ? 0 : point.squared().real();
    }
    return sum == 10 ? 0 : 1;
}
