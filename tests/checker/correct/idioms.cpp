/* Correct C++ that resembles the mistakes with containers, classes and lambdas. */
#include "../cases.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

/* NOLINTBEGIN: the code is written as applications write it */
constexpr size_t N = 2048;

/* Owns an array that is on the device for the object's whole life. */
class Field
{
  public:
    Field(size_t size, double value) : size_(size), data_(new double[size])
    {
        std::fill_n(data_, size_, value);
#pragma omp target enter data map(to : this[:1])
#pragma omp target enter data map(to : data_[:size_])
    }
    Field(const Field &) = delete;
    Field &operator=(const Field &) = delete;
    ~Field()
    {
#pragma omp target exit data map(release : data_[:size_])
#pragma omp target exit data map(release : this[:1])
        delete[] data_;
    }
    void scale(double factor)
    {
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < size_; i++) {
            data_[i] *= factor;
        }
    }
    double sum()
    {
        double *data = data_;
#pragma omp target update from(data[:size_])
        return std::accumulate(data, data + size_, 0.0);
    }

  private:
    std::vector<int> host_history_ = std::vector<int>(100);
    size_t size_;
    double *data_;
};

/* case owning_class: correct */
/* Objects on the stack and the heap map themselves, with a vector that no kernel uses. */
static bool owning_class()
{
    bool right = true;
    for (int round = 1; round <= 3; round++) {
        Field local(N, round);
        auto owned = std::make_unique<Field>(N / 2, 1);
        local.scale(2);
        owned->scale(round);
        right &= local.sum() == 2.0 * round * N && owned->sum() == 0.5 * round * N;
    }
    return right;
}

/* case implicit_this: correct */
/* A method's kernel uses scalar members and a vector's size, and its elements through data(). */
static bool implicit_this()
{
    struct Solver {
        virtual ~Solver() = default;
        std::vector<double> u = std::vector<double>(N, 1);
        double rate = 3;
        int steps = 0;
        void step()
        {
            double *data = u.data();
#pragma omp target map(tofrom : data[:N])
            {
                for (size_t i = 0; i < u.size(); i++) {
                    data[i] *= rate;
                }
                steps++;
            }
        }
    } solver;
    solver.step();
    solver.rate = 2;
    solver.step();
    return solver.steps == 2 && total(solver.u.data(), N) == 6 * N;
}

template <typename Body> static void for_each_on_device(Body body)
{
#pragma omp target teams distribute parallel for
    for (size_t i = 0; i < N; i++) {
        body(i);
    }
}

/* case lambdas: correct */
/* One lambda captures a device address by value, and another is made inside a kernel. */
static bool lambdas()
{
    std::vector<double> v(N, 1);
    double *data = v.data();
    const std::array<double, 2> line{2, 3};
#pragma omp target data map(tofrom : data[:N])
    {
#pragma omp target data use_device_ptr(data)
        {
            const uintptr_t address = reinterpret_cast<uintptr_t>(data);
            for_each_on_device([=](size_t i) {
                double *x = reinterpret_cast<double *>(address);
                x[i] = line[0] * x[i] + line[1];
            });
        }
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < N; i++) {
            const auto twice = [&] { return 2 * data[i]; };
            data[i] = twice();
        }
    }
    return total(data, N) == 10 * N;
}

static void add_to(double (&array)[16], const double &value, double &sum)
{
#pragma omp target map(tofrom : array, sum) map(to : value)
    for (double &element : array) {
        element += value;
        sum += element;
    }
}

/* case references: correct */
/* References to an array, a scalar and a temporary are mapped. */
static bool references()
{
    double array[16] = {}, sum = 0;
    add_to(array, 1, sum);
    add_to(array, 2, sum);
    return sum == 16 + 48 && total(array, 16) == 48;
}

/* case value_types: correct */
/* Kernels work on std::complex and on padded pairs, with placement new and standard algorithms. */
static bool value_types()
{
    std::vector<std::complex<double>> waves(N, {3, 4});
    std::vector<std::pair<char, double>> tagged(N);
    const std::complex<double> *z = waves.data();
    std::pair<char, double> *out = tagged.data();
#pragma omp target teams distribute parallel for map(to : z[:N]) map(from : out[:N])
    for (size_t i = 0; i < N; i++) {
        const std::array<double, 2> parts{z[i].real(), z[i].imag()};
        const double largest = *std::max_element(parts.begin(), parts.end());
        new (out + i) std::pair<char, double>('z', largest + std::sqrt(std::norm(z[i] + z[i])));
    }
    const auto copy = tagged;
    return std::all_of(copy.begin(), copy.end(),
                       [](auto p) { return p.first == 'z' && p.second == 14; });
}

/* case growing_vector: correct */
/* A vector leaves the device, grows, and is entered again, with spare capacity unmapped. */
static bool growing_vector()
{
    std::vector<int> v;
    for (int round = 0; round < 12; round++) {
        v.insert(v.end(), 37, 0);
        int *data = v.data();
        const size_t size = v.size();
#pragma omp target enter data map(to : data[:size])
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < size; i++) {
            data[i]++;
        }
#pragma omp target exit data map(from : data[:size])
    }
    return std::accumulate(v.begin(), v.end(), 0) == 37 * 78;
}

/* case swapped_vectors: correct */
/* Two mapped vectors are swapped between steps, which moves no elements. */
static bool swapped_vectors()
{
    std::vector<double> now(N, 1), next(N);
    double *a = now.data(), *b = next.data();
#pragma omp target enter data map(to : a[:N]) map(alloc : b[:N])
    for (int step = 0; step < 3; step++) {
#pragma omp target teams distribute parallel for nowait depend(inout : now)
        for (size_t i = 0; i < N; i++) {
            b[i] = a[i] + a[N - 1 - i];
        }
        now.swap(next);
        a = now.data();
        b = next.data();
    }
#pragma omp target exit data map(from : a[:N]) map(delete : b[:N]) depend(in : now)
    return total(now.data(), N) == 8 * N;
}

/* case exception: correct */
/* An exception unwinds past an object that has mapped itself, and its stack is used again. */
static bool exception()
{
    double sum = 0;
    try {
        Field field(N, 1);
        field.scale(2);
        throw field.sum();
    } catch (double thrown) {
        sum = thrown;
    }
    Field again(N, 3);
    again.scale(2);
    return sum == 2 * N && again.sum() == 6 * N;
}

int main(int argc, char **argv)
{
    static const correct cases[] = {
        CASE(owning_class), CASE(implicit_this),  CASE(lambdas),         CASE(references),
        CASE(value_types),  CASE(growing_vector), CASE(swapped_vectors), CASE(exception),
    };
    return run_correct(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
