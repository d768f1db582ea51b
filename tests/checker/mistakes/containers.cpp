/* Standard containers and smart pointers, whose elements are not where the object is. */
#include "../cases.h"

#include <array>
#include <memory>
#include <numeric>
#include <vector>

/* NOLINTBEGIN: the faults are deliberate */
constexpr size_t N = 2048;

static double total(const std::vector<double> &v)
{
    return std::accumulate(v.begin(), v.end(), 0.0);
}

/* case whole_vector: host-pointer plain */
/* A vector is named in a map clause, which copies its three pointers and no elements. */
static bool whole_vector(bool fixed)
{
    std::vector<double> v(N, 1);
    if (fixed) {
        double *data = v.data();
#pragma omp target teams distribute parallel for map(tofrom : data[:N])
        for (size_t i = 0; i < N; i++) {
            data[i] *= 2;
        }
    } else {
#pragma omp target teams distribute parallel for map(tofrom : v)
        for (size_t i = 0; i < N; i++) {
            v[i] *= 2; /* here: whole_vector */
        }
    }
    return total(v) == 2 * N;
}

/* case nested_vectors: host-pointer plain */
/* The outer array of a vector of vectors is mapped, and the rows stay on the host. */
static bool nested_vectors(bool fixed)
{
    constexpr size_t ROWS = 4;
    std::vector<std::vector<double>> matrix(ROWS, std::vector<double>(N, 1));
    std::vector<double> *rows = matrix.data();
    double sum = 0;
    for (size_t r = 0; r < ROWS; r++) {
        if (fixed) {
            const double *row = rows[r].data();
#pragma omp target map(to : row[:N]) map(tofrom : sum)
            sum += row[r];
        } else {
#pragma omp target map(to : rows[:ROWS]) map(tofrom : sum)
            sum += rows[r][r]; /* here: nested_vectors */
        }
    }
    return sum == ROWS;
}

/* case unique_array: host-pointer plain */
/* The array is mapped through get(), and the kernel indexes the unique_ptr. */
static bool unique_array(bool fixed)
{
    auto owner = std::make_unique<double[]>(N);
    double *data = owner.get();
#pragma omp target teams distribute parallel for map(from : data[:N]) map(to : owner)
    for (size_t i = 0; i < N; i++) {
        if (fixed) {
            data[i] = 1;
        } else {
            owner[i] = 1; /* here: unique_array */
        }
    }
    return total(data, N) == N;
}

/* case grown_vector: unmapped-pointer plain */
/* A mapped vector grows, which moves its elements, and is not mapped again. */
static bool grown_vector(bool fixed)
{
    std::vector<double> v(N, 1);
    [[maybe_unused]] double *before = v.data();
    double sum = 0;
#pragma omp target enter data map(to : before[:N])
#pragma omp target exit data map(delete : before[:N]) if (fixed)
    v.resize(2 * N, 1);
    double *data = v.data();
#pragma omp target enter data map(to : data[:2 * N]) if (fixed)
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (size_t i = 0; i < 2 * N; i++) {
        sum += data[i]; /* here: grown_vector */
    }
#pragma omp target exit data map(delete : data[:2 * N])
    return sum == 2 * N;
}

/* case old_size: out-of-bounds plain */
/* The length of the map was taken before more particles were added. */
static bool old_size(bool fixed)
{
    std::vector<float> mass(N, 1);
    const size_t before = mass.size();
    mass.insert(mass.end(), 100, 1);
    const size_t count = mass.size(), mapped = fixed ? count : before;
    const float *m = mass.data();
    float sum = 0;
#pragma omp target teams distribute parallel for map(to : m[:mapped]) reduction(+ : sum)
    for (size_t i = 0; i < count; i++) {
        sum += m[i]; /* here: old_size */
    }
    return sum == N + 100;
}

/* case coarse_level: map-overrun plain */
/* A multigrid's coarse vector is mapped with the fine one's size. */
static bool coarse_level(bool fixed)
{
    std::vector<double> fine(N, 1), coarse(N / 2);
    const double *f = fine.data();
    double *c = coarse.data();
    const size_t n = fixed ? coarse.size() : fine.size();
#pragma omp target map(to : f[:N]) map(from : c[:n]) /* here: coarse_level */
    for (size_t i = 0; i < N / 2; i++) {
        c[i] = f[2 * i] + f[2 * i + 1];
    }
    return total(coarse) == N;
}

/* case moments: results-dropped plain */
/* A small std::array of results is mapped `to`, with the inputs. */
static bool moments(bool fixed)
{
    std::vector<double> samples(N, 2);
    const double *x = samples.data();
    std::array<double, 3> sums{};
#pragma omp target data map(tofrom : sums) if (fixed)
#pragma omp target map(to : x[:N], sums) /* here: moments */
    for (size_t i = 0; i < N; i++) {
        sums[0] += 1;           /* here: moments */
        sums[1] += x[i];        /* here: moments */
        sums[2] += x[i] * x[i]; /* here: moments */
    }
    return sums[2] == 4 * N;
}

/* case range_for: stale-host-read exact */
/* A diagnostic loops over the vector while its newest values are on the device. */
static bool range_for(bool fixed)
{
    std::vector<double> v(N, 1);
    double *data = v.data(), energy = 0;
#pragma omp target data map(tofrom : data[:N])
    {
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < N; i++) {
            data[i] += 1;
        }
#pragma omp target update from(data[:N]) if (fixed)
        for (double value : v) {     /* here: range_for */
            energy += value * value; /* here: range_for */
        }
    }
    return energy == 4 * N;
}

int main(int argc, char **argv)
{
    static const mistake cases[] = {
        CASE(whole_vector), CASE(nested_vectors), CASE(unique_array), CASE(grown_vector),
        CASE(old_size),     CASE(coarse_level),   CASE(moments),      CASE(range_for),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
