/* Classes that own device data, `this`, and lambdas. */
#include "../cases.h"

#include <utility>
#include <vector>

/* NOLINTBEGIN: the faults are deliberate */
constexpr size_t N = 2048;

/* Keeps a range of doubles on the device for as long as it lives. */
class Mapping
{
  public:
    Mapping(double *data, size_t count)
        : data_(data), count_(count){
#pragma omp target enter data map(to : data[:count])
                       } Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;
    ~Mapping()
    {
        [[maybe_unused]] double *data = data_;
#pragma omp target exit data map(from : data[:count_])
    }

  private:
    double *data_;
    size_t count_;
};

/* case vector_member: host-pointer plain */
/* A method's kernel indexes a vector member, which it reaches through `this`. */
static bool vector_member(bool fixed)
{
    struct Solver {
        std::vector<double> u = std::vector<double>(N, 1);
        void damp(bool through_data)
        {
            double *data = u.data();
#pragma omp target teams distribute parallel for map(tofrom : data[:N])
            for (size_t i = 0; i < N; i++) {
                if (through_data) {
                    data[i] /= 2;
                } else {
                    u[i] /= 2; /* here: vector_member */
                }
            }
        }
    } solver;
    solver.damp(fixed);
    return total(solver.u.data(), N) == N / 2;
}

/* case shared_material: host-pointer plain */
/* Each cell of a mapped array points to a material that is on the host. */
static bool shared_material(bool fixed)
{
    struct Material {
        double density;
    };
    struct Cell {
        double volume;
        const Material *material;
    };
    Material *steel = new Material{8};
    std::vector<Cell> mesh(N, Cell{0.5, steel});
    const Cell *cells = mesh.data();
    double mass = 0;
#pragma omp target map(to : cells[:N], steel[:1]) map(tofrom : mass)
    for (size_t i = 0; i < N; i++) {
        const Material *material = fixed ? steel : cells[i].material;
        mass += cells[i].volume * material->density; /* here: shared_material */
    }
    delete steel;
    return mass == 4 * N;
}

template <typename Body> static double sum_on_device(Body body)
{
    double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (size_t i = 0; i < N; i++) {
        sum += body(i);
    }
    return sum;
}

struct View {
    const double *data;
};

/* case captured_view: host-pointer plain */
/* A lambda captures a view by value, and the view holds the host's address of a mapped array. */
static bool captured_view(bool fixed)
{
    std::vector<double> v(N, 2);
    double *data = v.data();
    const Mapping mapping(data, N);
    View view{data};
#pragma omp target data use_device_ptr(data) if (fixed)
    view.data = data;
    return sum_on_device([view](size_t i) {
               return view.data[i] * view.data[i]; /* here: captured_view */
           }) == 4 * N;
}

/* case temporary_guard: unmapped-pointer|use-after-unmap plain */
/* The object that holds the mapping has no name, so it ends before the kernel starts. */
static bool temporary_guard(bool fixed)
{
    std::vector<double> v(N, 1);
    double *data = v.data();
    const auto scale = [](double *x) {
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < N; i++) {
            x[i] *= 3; /* here: temporary_guard */
        }
    };
    if (fixed) {
        const Mapping mapping{data, N};
        scale(data);
    } else {
        Mapping{data, N};
        scale(data);
    }
    return total(data, N) == 3 * N;
}

/* case setter: missing-update plain */
/* An object lives on the device, and a setter changes only the host's copy. */
static bool setter(bool fixed)
{
    struct Spring {
        double stiffness = 1, rest = 1;
        double force(double length)
        {
            double result = 0;
#pragma omp target map(from : result)             /* here: setter */
            result = stiffness * (length - rest); /* here: setter */
            return result;
        }
    } spring;
#pragma omp target enter data map(to : spring)
    spring.stiffness = 5;
#pragma omp target update to(spring) if (fixed)
    const double force = spring.force(3);
#pragma omp target exit data map(delete : spring)
    return force == 10;
}

/* case hidden_close: left-mapped plain */
/* A derived class maps in its constructor, and its clean-up does not override the base's. */
static bool hidden_close(bool fixed)
{
    struct Field {
        double values[N] = {};
        void close()
        {
        }
    };
    struct DeviceField : Field {
        DeviceField()
        {
            [[maybe_unused]] double *data = values;
#pragma omp target enter data map(to : data[:N]) /* here: hidden_close */
        }
        void close()
        {
            [[maybe_unused]] double *data = values;
#pragma omp target exit data map(delete : data[:N])
        }
    };
    static DeviceField field;
    const double *data = field.values;
    double first = 1;
#pragma omp target map(from : first)
    first = data[0];
    if (fixed) {
        field.close();
    } else {
        static_cast<Field &>(field).close();
    }
    return first == 0;
}

/* case swapped: uninitialised-read plain */
/* The planes are swapped before the first step, so it reads the one that was only allocated. */
static bool swapped(bool fixed)
{
    std::vector<double> a(N, 1), b(N, 1);
    double *now = a.data(), *next = b.data();
#pragma omp target enter data map(to : now[:N]) map(alloc : next[:N])
    for (int step = 0; step < 3; step++) {
        if (!fixed || step > 0) {
            std::swap(now, next);
        }
#pragma omp target teams distribute parallel for
        for (size_t i = 0; i < N; i++) {
            next[i] = 2 * now[i]; /* here: swapped */
        }
    }
#pragma omp target exit data map(from : next[:N]) map(delete : now[:N])
    return total(next, N) == 8 * N;
}

/* case async_method: race exact */
/* A method starts a kernel with nowait, and its caller reads the result at once. */
static bool async_method(bool fixed)
{
    struct Table {
        std::vector<double> squares = std::vector<double>(N);
        void start()
        {
            double *data = squares.data();
#pragma omp target teams distribute parallel for map(from : data[:N]) nowait
            for (size_t i = 0; i < N; i++) {
                data[i] = static_cast<double>(i * i);
            }
        }
        void wait()
        {
#pragma omp taskwait
        }
    } table;
    table.start();
    if (fixed) {
        table.wait();
    }
    const double square = table.squares[12]; /* here: async_method */
    table.wait();
    return square == 144;
}

int main(int argc, char **argv)
{
    static const mistake cases[] = {
        CASE(vector_member), CASE(shared_material), CASE(captured_view), CASE(temporary_guard),
        CASE(setter),        CASE(hidden_close),    CASE(swapped),       CASE(async_method),
    };
    return run_mistake(argc, argv, cases, COUNT(cases));
}
/* NOLINTEND */
