// steps COUNT: steps.c as a C++ program would have it.
#include <iostream>
#include <string>
#include <vector>

namespace
{

constexpr long length = 300000;

class Field
{
  public:
    Field() : storage_(length), data_(storage_.data())
    {
        const long *data = data_;
#pragma omp target enter data map(to : data [0:length])
        static_cast<void>(data);
    }
    Field(const Field &) = delete;
    Field &operator=(const Field &) = delete;
    ~Field()
    {
        const long *data = data_;
#pragma omp target exit data map(delete : data [0:length])
        static_cast<void>(data);
    }
    long *data() const
    {
        return data_;
    }

  private:
    std::vector<long> storage_;
    long *data_;
};

long advance(long *value)
{
    const Field scratch;
    long *next = scratch.data();
#pragma omp target teams distribute parallel for simd
    for (long index = 0; index < length; index++) {
        next[index] = value[index] + 1;
    }
    long sum = 0;
#pragma omp target teams distribute parallel for simd reduction(+ : sum) map(tofrom : sum)
    for (long index = 0; index < length; index++) {
        value[index] = next[index];
        sum += next[index];
    }
    return sum / length;
}

} // namespace

int main(int argc, char **argv)
{
    const long steps = argc == 2 ? std::stol(argv[1]) : 0;
    const Field field;
    long *value = field.data();
    long total = 0;
    for (long step = 0; step < steps; step++) {
        total += advance(value);
    }
#pragma omp target update from(value [0:1])
    std::cout << total << ' ' << value[0] << '\n';
}
