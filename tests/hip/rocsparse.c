// Runs rocSPARSE's routines against dense loops on the host. -DDOUBLE picks f64, and arguments pick routines.
#include <math.h>
#include <stdint.h>

#include "check.h"
#include <rocsparse/rocsparse.h>

#ifdef DOUBLE
typedef double Real;
#define TYPED(name) rocsparse_d##name
#define EPSILON 0x1p-52
#else
typedef float Real;
#define TYPED(name) rocsparse_s##name
#define EPSILON 0x1p-23
#endif

// The routines that take a sparse matrix take these in a row.
#define CSR(a) descr, (a).values, (a).starts, (a).columns
#define PLAIN rocsparse_operation_none
#define TRANSPOSED rocsparse_operation_transpose

static rocsparse_handle handle;
static rocsparse_mat_descr descr;
static const Real ALPHA = 1.5, BETA = -0.5;

// A square matrix: dense on the host, where 0 stands for no entry, and compressed on the device.
typedef struct {
    int n, count;
    double* dense;
    int *starts, *rows, *columns;
    Real* values;
} Matrix;

static double uniform(void) {
    static uint64_t state = 1;
    return ((state = state * 6364136223846793005 + 1442695040888963407) >> 40) * 0x1p-24;
}

static double* numbers(int count) {
    double* all = malloc(count * sizeof(double));
    for (int i = 0; i < count; i++) all[i] = (Real)(2 * uniform() - 1);
    return all;
}

static Real* upload(const double* numbers, int count) {
    Real* narrow = malloc(count * sizeof(Real));
    for (int i = 0; i < count; i++) narrow[i] = numbers[i];
    return on_device(narrow, count * sizeof(Real));
}

static Matrix compress(double* dense, int n) {
    int *starts = calloc(n + 1, 4), *rows = malloc(4 * n * n), *columns = malloc(4 * n * n), count = 0;
    double* values = malloc(8 * n * n);
    for (int i = 0; i < n; starts[++i] = count)
        for (int j = 0; j < n; j++)
            if (dense[i * n + j] != 0) rows[count] = i, columns[count] = j, values[count++] = dense[i * n + j];
    return (Matrix){n, count, dense, on_device(starts, 4 * n + 4), on_device(rows, 4 * count),
                    on_device(columns, 4 * count), upload(values, count)};
}

// Entries are positive, so no product cancels, and the diagonal dominates. A few rows are far longer than `per_row`.
static Matrix random_matrix(int n, double per_row) {
    double* dense = calloc(n * n, sizeof(double));
    for (int i = 0; i < n; i++) {
        double length = i % 197 == 100 ? 0.9 * n : 2 * per_row * uniform(), sum = 1;
        for (int j = 0; j < n; j++)
            if (uniform() * n < length) sum += dense[i * n + j] = (Real)(0.5 + uniform());
        dense[i * n + i] = (Real)(2 * sum);
    }
    return compress(dense, n);
}

// `sizes` holds the sum of each result's terms' magnitudes, which bounds its rounding. Without it, results do.
static void compare(const char* what, const Real* device, const double* expected, const double* sizes, int count) {
    Real* got = on_host(device, count * sizeof(Real));
    for (int i = 0; i < count; i++) {
        int close = fabs(got[i] - expected[i]) <= 64 * EPSILON * fabs((sizes ? sizes : expected)[i]);
        if (!close) fprintf(stderr, "%s: element %d is %.17g, not %.17g\n", what, i, got[i], expected[i]);
        REQUIRE(close);
    }
}

static void compare_matrices(const char* what, Matrix got, Matrix expected) {
    int n = got.n, count = got.count;
    REQUIRE(count == expected.count);
    REQUIRE(!memcmp(on_host(got.starts, 4 * n + 4), on_host(expected.starts, 4 * n + 4), 4 * n + 4));
    REQUIRE(!memcmp(on_host(got.columns, 4 * count), on_host(expected.columns, 4 * count), 4 * count));
    double *values = malloc(8 * count), *next = values;
    for (int i = 0; i < n * n; i++)
        if (expected.dense[i] != 0) *next++ = expected.dense[i];
    compare(what, got.values, values, NULL, count);
}

// Checks y = ALPHA a x + BETA y, for `width` columns of x and y.
static void compare_product(const char* what, const Real* got, Matrix a, int transposed, double* x, double* y,
    int width) {
    int n = a.n;
    double *sums = malloc(8 * n * width), *sizes = malloc(8 * n * width);
    for (int at = 0; at < n * width; at++) {
        sizes[at] = fabs(sums[at] = BETA * y[at]);
        for (int i = at % n, j = 0; j < n; j++) {
            double term = ALPHA * a.dense[transposed ? j * n + i : i * n + j] * x[at - i + j];
            sums[at] += term, sizes[at] += fabs(term);
        }
    }
    compare(what, got, sums, sizes, n * width);
}

static rocsparse_mat_info new_info(void) {
    rocsparse_mat_info info;
    OK(rocsparse_create_mat_info(&info));
    return info;
}

static void csrmv(Matrix a) {
    int n = a.n;
    double *x = numbers(n), *y = numbers(n);
    rocsparse_mat_info adaptive = new_info();
    OK(TYPED(csrmv_analysis)(handle, PLAIN, n, n, a.count, CSR(a), adaptive));
    for (int way = 0; way < 3; way++) {
        Real* out = upload(y, n);
        OK(TYPED(csrmv)(handle, way == 2 ? TRANSPOSED : PLAIN, n, n, a.count, &ALPHA, CSR(a),
            way == 1 ? adaptive : NULL, upload(x, n), &BETA, out));
        compare_product("csrmv", out, a, way == 2, x, y, 1);
    }
}

static void coomv(Matrix a) {
    int n = a.n;
    double *x = numbers(n), *y = numbers(n);
    for (int transposed = 0; transposed < 2; transposed++) {
        Real* out = upload(y, n);
        OK(TYPED(coomv)(handle, transposed ? TRANSPOSED : PLAIN, n, n, a.count, &ALPHA, descr, a.values, a.rows,
            a.columns, upload(x, n), &BETA, out));
        compare_product("coomv", out, a, transposed, x, y, 1);
    }
}

static void csrmm(Matrix a) {
    int n = a.n, width = 11;
    double *x = numbers(n * width), *y = numbers(n * width), *by_rows = numbers(n * width);
    for (int at = 0; at < n * width; at++) by_rows[at % n * width + at / n] = x[at];
    for (int turned = 0; turned < 2; turned++) {
        Real* out = upload(y, n * width);
        OK(TYPED(csrmm)(handle, PLAIN, turned ? TRANSPOSED : PLAIN, n, width, n, a.count, &ALPHA, CSR(a),
                        upload(turned ? by_rows : x, n * width), turned ? width : n, &BETA, out, n));
        compare_product("csrmm", out, a, 0, x, y, width);
    }
}

static void make_room(Matrix* a) {
    a->columns = on_device(NULL, 4 * a->count), a->values = on_device(NULL, a->count * sizeof(Real));
}

static void csr2csc(Matrix a) {
    int n = a.n;
    size_t size;
    Matrix t = {n, a.count, .starts = on_device(NULL, 4 * n + 4)};
    make_room(&t);
    OK(rocsparse_csr2csc_buffer_size(handle, n, n, a.count, a.starts, a.columns, rocsparse_action_numeric, &size));
    OK(TYPED(csr2csc)(handle, n, n, a.count, a.values, a.starts, a.columns, t.values, t.columns, t.starts,
                      rocsparse_action_numeric, rocsparse_index_base_zero, on_device(NULL, size)));
    double* dense = malloc(8 * n * n);
    for (int at = 0; at < n * n; at++) dense[at] = a.dense[at % n * n + at / n];
    compare_matrices("csr2csc", t, compress(dense, n));
}

static void csrgemm(Matrix a) {
    int n = a.n;
    size_t size;
    rocsparse_mat_info info = new_info();
    Matrix c = {n, .starts = on_device(NULL, 4 * n + 4)};
#define SHAPE descr, a.count, a.starts, a.columns
#define WHOLE descr, a.count, a.values, a.starts, a.columns
    OK(TYPED(csrgemm_buffer_size)(handle, PLAIN, PLAIN, n, n, n, &ALPHA, SHAPE, SHAPE, NULL, NULL, 0, NULL, NULL,
        info, &size));
    void* buffer = on_device(NULL, size);
    OK(rocsparse_csrgemm_nnz(handle, PLAIN, PLAIN, n, n, n, SHAPE, SHAPE, NULL, 0, NULL, NULL, descr, c.starts,
        &c.count, info, buffer));
    make_room(&c);
    OK(TYPED(csrgemm)(handle, PLAIN, PLAIN, n, n, n, &ALPHA, WHOLE, WHOLE, NULL, NULL, 0, NULL, NULL, NULL, CSR(c),
        info, buffer));
    double* dense = calloc(n * n, 8);
    for (int at = 0; at < n * n; at++)
        for (int j = 0; j < n && a.dense[at] != 0; j++)
            dense[at - at % n + j] += ALPHA * a.dense[at] * a.dense[at % n * n + j];
    compare_matrices("csrgemm", c, compress(dense, n));
}

// Each row waits for those that it depends on, which other workgroups solve.
static void csrsv(Matrix a) {
    int n = a.n;
    for (int upper = 0; upper < 2; upper++) {
        size_t size;
        rocsparse_mat_info info = new_info();
        double *x = numbers(n), *y = numbers(n), *sizes = numbers(n);
        Real* out = upload(y, n);
        OK(rocsparse_set_mat_fill_mode(descr, upper ? rocsparse_fill_mode_upper : rocsparse_fill_mode_lower));
        OK(TYPED(csrsv_buffer_size)(handle, PLAIN, n, a.count, CSR(a), info, &size));
        void* buffer = on_device(NULL, size);
        OK(TYPED(csrsv_analysis)(handle, PLAIN, n, a.count, CSR(a), info, rocsparse_analysis_policy_force,
                                 rocsparse_solve_policy_auto, buffer));
        OK(TYPED(csrsv_solve)(handle, PLAIN, n, a.count, &ALPHA, CSR(a), info, upload(x, n), out,
            rocsparse_solve_policy_auto, buffer));
        for (int i = upper ? n - 1 : 0; 0 <= i && i < n; i += upper ? -1 : 1) {
            sizes[i] = fabs(y[i] = ALPHA * x[i]);
            for (int j = upper ? i + 1 : 0; j < (upper ? n : i); j++)
                y[i] -= a.dense[i * n + j] * y[j], sizes[i] += a.dense[i * n + j] * sizes[j];
            y[i] /= a.dense[i * n + i], sizes[i] /= a.dense[i * n + i];
        }
        compare("csrsv", out, y, sizes, n);
    }
    OK(rocsparse_set_mat_fill_mode(descr, rocsparse_fill_mode_lower));
}

static void csrilu0(Matrix original) {
    int n = original.n, pivot;
    size_t size;
    rocsparse_mat_info info = new_info();
    // With negative entries off the diagonal, each update adds to their magnitude, and nothing cancels.
    double* lu = malloc(8 * n * n);
    for (int at = 0; at < n * n; at++) lu[at] = at % (n + 1) ? -original.dense[at] : original.dense[at];
    Matrix a = compress(lu, n);
    OK(TYPED(csrilu0_buffer_size)(handle, n, a.count, CSR(a), info, &size));
    void* buffer = on_device(NULL, size);
    OK(TYPED(csrilu0_analysis)(handle, n, a.count, CSR(a), info, rocsparse_analysis_policy_force,
        rocsparse_solve_policy_auto, buffer));
    OK(TYPED(csrilu0)(handle, n, a.count, CSR(a), info, rocsparse_solve_policy_auto, buffer));
    OK(rocsparse_csrilu0_zero_pivot(handle, info, &pivot));
    for (int i = 0; i < n; i++)
        for (int k = 0; k < i; k++) {
            double factor = lu[i * n + k] /= lu[k * n + k];
            for (int j = k + 1; j < n && factor != 0; j++)
                if (lu[i * n + j] != 0) lu[i * n + j] -= factor * lu[k * n + j];
        }
    compare_matrices("csrilu0", a, compress(lu, n));
}

// The least that a program does before it has a product.
static void first(void) {
    Matrix a = random_matrix(100, 5);
    double *x = numbers(100), *y = numbers(100);
    Real* out = upload(y, 100);
    OK(TYPED(csrmv)(handle, PLAIN, 100, 100, a.count, &ALPHA, CSR(a), NULL, upload(x, 100), &BETA, out));
    compare_product("csrmv", out, a, 0, x, y, 1);
}

int main(int argc, char** argv) {
    (void)argc;
    OK(rocsparse_create_handle(&handle));
    OK(rocsparse_create_mat_descr(&descr));
    if (wanted(argv, "first")) first();
    // The library picks its kernels by the lengths of the rows, and its sort by the number of entries.
    const struct { int n; double per_row; } shapes[] = {{90, 1}, {700, 4}, {1300, 12}, {333, 40}, {260, 100}};
#define CHECK(routine) \
    if (wanted(argv, #routine)) { \
        for (int i = 0; i < 5; i++) routine(random_matrix(shapes[i].n, shapes[i].per_row)); \
        printf(#routine "\n"), fflush(stdout); \
    }
    CHECK(csrmv) CHECK(coomv) CHECK(csrmm) CHECK(csr2csc) CHECK(csrgemm) CHECK(csrsv) CHECK(csrilu0)
    OK(hipDeviceSynchronize());
    OK(rocsparse_destroy_handle(handle));
}
