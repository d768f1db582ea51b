// Directives on vectors, which C++ frees through its own library. waste.c explains the comments.
#include <cstdio>
#include <vector>

template <typename Number> static Number look_up(const std::vector<Number> &table, int index)
{
    const Number *values = table.data();
    const std::size_t count = table.size();
    Number result = 0;
    // expect: twice 4
#pragma omp target map(to : values [0:count]) map(from : result)
    result = values[index];
    return result;
}

int main()
{
    // Both versions of the template count as the one line that they are.
    const std::vector<int> whole(100, 2);
    const std::vector<double> real(100, 3);
    double total = 0;
    for (int step = 0; step < 3; step++) {
        total += look_up(whole, step) + look_up(real, step);
    }
    for (int step = 0; step < 4; step++) {
        std::vector<double> fresh(8, total);
        double *values = fresh.data();
#pragma omp target map(tofrom : values [0:8]) // four arrays
        for (int i = 0; i < 8; i++) {
            values[i]++;
        }
        total = fresh[0];
    }
    std::printf("%.0f\n", total);
}
