// Draws from rocRAND's generators. Integers must equal those of the implementations here, which follow the published
// algorithms and take from rocRAND only how it seeds them and lays out its streams. Arguments pick generators.
#include <math.h>
#include <stdint.h>

#include "check.h"

// HIP defines this only for C++.
typedef uint16_t __half;
#include <rocrand/rocrand.h>

// rocRAND runs this many engines side by side. A few more numbers than that make some of them take a second step.
enum { ENGINES = 512 * 256, COUNT = ENGINES + 1024 };
static const uint64_t SEED = 0x12345678abcdull;

// Salmon, Moraes, Dror and Shaw, 2011.
static void philox(uint32_t* out) {
    for (uint32_t counter = 0; counter < COUNT / 4; counter++) {
        uint32_t x[4] = {counter}, k0 = (uint32_t)SEED, k1 = SEED >> 32;
        for (int round = 0; round < 10; round++, k0 += 0x9e3779b9, k1 += 0xbb67ae85) {
            uint64_t a = 0xd2511f53ull * x[0], b = 0xcd9e8d57ull * x[2];
            memcpy(x, (uint32_t[]){b >> 32 ^ x[1] ^ k0, b, a >> 32 ^ x[3] ^ k1, a}, sizeof x);
        }
        memcpy(out + 4 * counter, x, sizeof x);
    }
}

// Marsaglia, 2003. A step is linear over GF(2), so a jump is the image of each of the 160 bits.
typedef struct { uint32_t x[5]; } Bits;

static Bits xorshift(Bits s) {
    uint32_t t = s.x[0] ^ s.x[0] >> 2;
    return (Bits){{s.x[1], s.x[2], s.x[3], s.x[4], s.x[4] ^ s.x[4] << 4 ^ t ^ t << 1}};
}

static Bits jump_bits(const Bits* images, Bits s) {
    Bits sum = {0};
    for (int bit = 0; bit < 160; bit++)
        for (int i = 0; i < 5; i++) sum.x[i] ^= images[bit].x[i] & -(s.x[bit / 32] >> bit % 32 & 1);
    return sum;
}

static void xorwow(uint32_t* out) {
    Bits jump[160] = {0}, squared[160];
    for (int bit = 0; bit < 160; bit++) jump[bit].x[bit / 32] = 1u << bit % 32, jump[bit] = xorshift(jump[bit]);
    for (int power = 0; power < 67; power++, memcpy(jump, squared, sizeof jump))
        for (int bit = 0; bit < 160; bit++) squared[bit] = jump_bits(jump, jump[bit]);
    uint32_t a = 1228688033u * ((uint32_t)SEED ^ 0x2c7f967f), b = 2073658381u * (uint32_t)(SEED >> 32 ^ 0xa03697cb);
    Bits start = {{123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a}};
    for (int engine = 0; engine < ENGINES; engine++, start = jump_bits(jump, start)) {
        Bits s = start;
        uint32_t weyl = 6615241 + a + b;
        for (int i = engine; i < COUNT; i += ENGINES) s = xorshift(s), out[i] = s.x[4] + (weyl += 362437);
    }
}

// L'Ecuyer, 1999. A component's state is the first column of a matrix.
typedef struct { uint64_t m[3][3]; } Matrix;

static Matrix times(Matrix a, Matrix b, uint64_t modulus) {
    Matrix product = {0};
    for (int i = 0; i < 27; i++) {
        uint64_t* sum = &product.m[i / 9][i / 3 % 3];
        *sum = (*sum + a.m[i / 9][i % 3] * b.m[i % 3][i / 3 % 3]) % modulus;
    }
    return product;
}

static void mrg32k3a(uint32_t* out) {
    const uint64_t m[2] = {4294967087, 4294944443}, mix[2] = {(uint32_t)SEED ^ 0x55555555, SEED >> 32 ^ 0xaaaaaaaa};
    const Matrix step[2] = {{{{0, 1, 0}, {0, 0, 1}, {m[0] - 810728, 1403580, 0}}},
                            {{{0, 1, 0}, {0, 0, 1}, {m[1] - 1370589, 0, 527612}}}};
    Matrix jump[2], start[2] = {0};
    for (int c = 0; c < 2; c++) {
        jump[c] = step[c];
        for (int power = 0; power < 76; power++) jump[c] = times(jump[c], jump[c], m[c]);
        for (int i = 0; i < 3; i++) start[c].m[i][0] = mix[(c + i) % 2] * (SEED % m[c]) % m[c];
    }
    for (int engine = 0; engine < ENGINES; engine++) {
        Matrix s[2] = {start[0], start[1]};
        for (int i = engine; i < COUNT; i += ENGINES) {
            for (int c = 0; c < 2; c++) s[c] = times(step[c], s[c], m[c]);
            // The number is from 1 to m[0], and is stretched over 32 bits.
            out[i] = (s[0].m[2][0] + m[0] - 1 - s[1].m[2][0]) % m[0] * (4294967295.0 / (m[0] - 1));
        }
        for (int c = 0; c < 2; c++) start[c] = times(jump[c], start[c], m[c]);
    }
}

// Saito and Matsumoto, 2013. Each of 512 parameter sets gives 256 numbers in turn.
static void mtgp32(uint32_t* out) {
    static const struct {
        int exponent, pick, left, right;
        uint32_t mix[16], temper[16], temper_float[16], mask;
        unsigned char digest[21];
    } sets[] =
#include "mtgp.inc"
        ;
    enum { WORDS = 351, STEPS = 512 };
    for (int set = 0; set < 512; set++) {
        __typeof__(&sets[0]) p = &sets[set];
        uint32_t x[WORDS + STEPS], hidden = p->mix[4] ^ p->mix[8] << 16, fill = hidden + (hidden >> 16);
        memset(x, fill + (fill >> 8), sizeof x);
        x[0] = (uint32_t)(SEED ^ SEED >> 32) + set + 1, x[1] = hidden;
        for (int i = 1; i < WORDS; i++) x[i] ^= 1812433253 * (x[i - 1] ^ x[i - 1] >> 30) + i;
        for (int i = 0; i < STEPS; i++) {
            uint32_t y = (x[i] & p->mask) ^ x[i + 1], t = x[i + p->pick - 1];
            y ^= y << p->left ^ x[i + p->pick] >> p->right;
            x[i + WORDS] = y ^ p->mix[y & 15];
            t ^= t >> 16;
            int at = i / 256 * ENGINES + set * 256 + i % 256;
            if (at < COUNT) out[at] = x[i + WORDS] ^ p->temper[(t ^ t >> 8) & 15];
        }
    }
}

// Sobol's sequence in Gray-code order, with the first polynomials and starting numbers of Joe and Kuo, 2008.
enum { DIMENSIONS = 6 };

static void sobol32(uint32_t* out) {
    static const struct { int degree, taps, m[4]; } table[DIMENSIONS] = {
        {0}, {1, 0, {1}}, {2, 1, {1, 3}}, {3, 1, {1, 3, 1}}, {3, 2, {1, 1, 1}}, {4, 1, {1, 1, 3, 3}}};
    for (int d = 0; d < DIMENSIONS; d++) {
        uint32_t v[32], x = 0;
        for (int i = 0, s = table[d].degree; i < 32; i++) {
            v[i] = s == 0 ? 1u << (31 - i) : i < s ? (uint32_t)table[d].m[i] << (31 - i) : v[i - s] ^ v[i - s] >> s;
            for (int k = 1; k < s && i >= s; k++) v[i] ^= v[i - k] * (table[d].taps >> (s - 1 - k) & 1);
        }
        for (int i = 0; i < COUNT / DIMENSIONS; x ^= v[__builtin_ctz(++i)]) *out++ = x;
    }
}

// The sample's mean, variance, skew and kurtosis are each within five standard errors, or near enough to that.
static void moments(const double* sample, double mean, double variance, double skew, double kurtosis) {
    const double expected[] = {0, 1, skew, kurtosis}, spread[] = {1, 1.5, 5, 13};
    for (int power = 1; power <= 4; power++) {
        double sum = 0;
        for (int i = 0; i < COUNT; i++) sum += pow((sample[i] - mean) / sqrt(variance), power);
        REQUIRE(fabs(sum / COUNT - expected[power - 1]) < 5 * spread[power - 1] / sqrt(COUNT));
    }
}

static void check(const char* name, rocrand_rng_type type, void (*reference)(uint32_t*)) {
    static uint32_t expected[COUNT];
    static double sample[COUNT];
    void* device = on_device(NULL, sizeof sample);
    rocrand_generator generator;
    OK(rocrand_create_generator(&generator, type));
    if (type == ROCRAND_RNG_QUASI_SOBOL32) OK(rocrand_set_quasi_random_generator_dimensions(generator, DIMENSIONS));
    else OK(rocrand_set_seed(generator, SEED));

    OK(rocrand_generate(generator, device, COUNT));
    reference(expected);
    uint32_t* words = on_host(device, sizeof expected);
    for (int i = 0; i < COUNT; i++) {
        if (words[i] != expected[i]) fprintf(stderr, "%s: number %d is %u, not %u\n", name, i, words[i], expected[i]);
        REQUIRE(words[i] == expected[i]);
    }

    OK(rocrand_generate_normal(generator, device, COUNT, 3, 2));
    float* floats = on_host(device, sizeof expected);
    for (int i = 0; i < COUNT; i++) sample[i] = floats[i];
    moments(sample, 3, 4, 0, 3);
    OK(rocrand_generate_normal_double(generator, device, COUNT, -1, 0.5));
    moments(on_host(device, sizeof sample), -1, 0.25, 0, 3);
    for (double lambda = 7.5; lambda < 5000; lambda *= 400) {
        OK(rocrand_generate_poisson(generator, device, COUNT, lambda));
        words = on_host(device, sizeof expected);
        for (int i = 0; i < COUNT; i++) sample[i] = words[i];
        moments(sample, lambda, lambda, 1 / sqrt(lambda), 3 + 1 / lambda);
    }
    OK(rocrand_destroy_generator(generator));
    printf("%s\n", name);
}

int main(int argc, char** argv) {
    (void)argc;
#define CHECK(name, type) if (wanted(argv, #name)) check(#name, ROCRAND_RNG_##type, name)
    CHECK(philox, PSEUDO_PHILOX4_32_10);
    CHECK(xorwow, PSEUDO_XORWOW);
    CHECK(mrg32k3a, PSEUDO_MRG32K3A);
    CHECK(mtgp32, PSEUDO_MTGP32);
    CHECK(sobol32, QUASI_SOBOL32);
}
