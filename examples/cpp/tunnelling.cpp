/*
 * Quantum tunnelling: how much of an electron's wave packet gets through a barrier in a chain of
 * atoms? It integrates Schrödinger's equation on a device, and checks the answer against
 * scattering theory. Energies are in units of the hopping energy, and lengths are in atoms.
 *
 * usage: tunnelling [HEIGHT [WIDTH]]
 *
 * The wave is in tracked arrays, so no step places a copy. The potential is an ordinary vector,
 * mapped for the whole run. Each picture of the wave is made in device-only memory, and a queue
 * brings it to pinned memory while the next steps run.
 */
#include <devmem.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace
{

using amplitude = std::complex<double>;
using wave = devmem::array<amplitude>;

constexpr std::size_t atoms = 1024, barrier_start = atoms / 2, columns = 64;
constexpr double packet_centre = 362, packet_spread = 20, wave_number = 1;
/* The steps are stable while time_step * (2 + height) is below 1. */
constexpr double time_step = 0.2, max_height = 2.5, max_width = 8;
constexpr int pictures = 10, steps_per_picture = 120;

/* The Hamiltonian times the wave, at an atom that has two neighbours. */
#pragma omp declare target
amplitude hamiltonian(const amplitude *psi, const double *potential, std::size_t atom)
{
    return potential[atom] * psi[atom] - psi[atom - 1] - psi[atom + 1];
}
#pragma omp end declare target

/* Subtracts i * time * H * slope from the wave. */
void advance(wave &psi, const wave &slope, const std::vector<double> &potential, double time)
{
    const auto [changed, given] = devmem::access_all(
        devmem::default_device(), devmem::for_read_write(psi), devmem::for_read(slope));
    amplitude *out = changed.data();
    const amplitude *in = given.data();
    const double *v = potential.data();
#pragma omp target teams distribute parallel for is_device_ptr(out, in)
    for (std::size_t atom = 1; atom < atoms - 1; atom++) {
        const amplitude energy = hamiltonian(in, v, atom);
        out[atom] += time * amplitude(energy.imag(), -energy.real());
    }
}

/* Puts the probability of each stretch of the chain in one column of the picture. */
void draw(devmem::device_array<double> &picture, const wave &psi)
{
    const auto given = psi.read(picture.device());
    const amplitude *in = given.data();
    double *out = picture.data();
#pragma omp target teams distribute parallel for is_device_ptr(out, in)
    for (std::size_t column = 0; column < columns; column++) {
        out[column] = 0;
        for (std::size_t i = 0; i < atoms / columns; i++) {
            const amplitude value = in[column * (atoms / columns) + i];
            out[column] += value.real() * value.real() + value.imag() * value.imag();
        }
    }
}

void print(const devmem::pinned_vector<double> &picture)
{
    for (std::size_t column = 0; column < columns; column++) {
        if (column * (atoms / columns) == barrier_start) {
            std::putchar('|');
        }
        std::putchar(" .:-=+*#"[std::min(std::lround(12 * std::sqrt(picture[column])), 7L)]);
    }
    std::putchar('\n');
}

wave make_packet()
{
    wave psi(atoms, devmem::options::uninitialized);
    const auto values = psi.write(devmem::host);
    const double peak = 1 / std::sqrt(packet_spread * std::sqrt(2 * M_PI));
    for (std::size_t atom = 0; atom < atoms; atom++) {
        const double x = static_cast<double>(atom) - packet_centre, z = x / (2 * packet_spread);
        values[atom] = std::polar(peak * std::exp(-z * z), wave_number * x);
    }
    return psi;
}

double simulate(double height, std::size_t width)
{
    std::vector<double> potential(atoms);
    std::fill_n(potential.begin() + barrier_start, width, height);
    const devmem::mapped on_device(potential, DEVMEM_TO);

    /* Leapfrog needs the wave at two times. The midpoint rule gives the second. */
    wave earlier = make_packet(), middle = earlier.clone(), now = earlier.clone();
    advance(middle, earlier, potential, time_step / 2);
    advance(now, middle, potential, time_step);

    devmem::device_array<double> picture(columns, devmem::options::uninitialized);
    devmem::pinned_vector<double> picture_on_host(columns);
    /* It is declared after what it copies, so that it ends first. */
    devmem::queue queue;
    for (int shown = 0; shown < pictures; shown++) {
        draw(picture, now);
        queue.download(picture_on_host, picture);
        for (int step = 0; step < steps_per_picture; step++) {
            advance(earlier, now, potential, 2 * time_step);
            std::swap(earlier, now);
        }
        queue.wait();
        print(picture_on_host);
    }

    /* Only the atoms beyond the barrier come back. */
    const std::size_t beyond = barrier_start + width;
    double transmitted = 0;
    for (const amplitude &value : now.read(devmem::host, beyond, atoms - beyond)) {
        transmitted += std::norm(value);
    }
    return transmitted;
}

/* Follows each plane wave back through the barrier, and weighs it by its share of the packet. */
double theory(double height, std::size_t width)
{
    double transmitted = 0, total = 0;
    for (int sample = -200; sample <= 200; sample++) {
        const double z = sample / 40.0, k = wave_number + z / (2 * packet_spread);
        const amplitude phase = std::polar(1.0, k);
        amplitude right = phase, here = 1;
        for (std::size_t atom = 0; atom <= width; atom++) {
            const double v = atom < width ? height : 0;
            right = std::exchange(here, (v + 2 * std::cos(k)) * here - right);
        }
        const amplitude incoming = (right - here / phase) / (phase - 1.0 / phase);
        const double weight = std::exp(-z * z / 2);
        transmitted += weight / std::norm(incoming);
        total += weight;
    }
    return transmitted / total;
}

/* Gives -1 unless the text is a number from 0 to `most`. */
double parse(const char *text, double most)
{
    char *end = nullptr;
    const double value = std::strtod(text, &end);
    return end != text && !*end && value >= 0 && value <= most ? value : -1;
}

} // namespace

int main(int argc, char **argv)
try {
    const double height = argc > 1 ? parse(argv[1], max_height) : 1;
    const double width = argc > 2 ? parse(argv[2], max_width) : 2;
    if (argc > 3 || height < 0 || width < 0 || width != std::floor(width)) {
        std::fprintf(stderr, "usage: tunnelling [HEIGHT, 0 to %g [WIDTH, 0 to %g whole atoms]]\n",
                     max_height, max_width);
        return 2;
    }
    const double simulated = simulate(height, static_cast<std::size_t>(width));
    const double expected = theory(height, static_cast<std::size_t>(width));
    const devmem_pool_stats stats = devmem::pool_stats();
    std::printf("transmitted: %.4f; theory: %.4f\n", simulated, expected);
    std::printf("%s: %ju bytes went up, and %ju came back\n",
                devmem_device_name(devmem::default_device()), std::uintmax_t{stats.bytes_to_device},
                std::uintmax_t{stats.bytes_from_device});
    return std::abs(simulated - expected) < 2e-3 ? 0 : 1;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "tunnelling: %s\n", failure.what());
    return 1;
}
