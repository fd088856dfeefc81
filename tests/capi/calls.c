// The C library's options and refusals, from several threads with small stacks. It runs in tests/fixtures.
// An argument sets the option `threads`.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdna2ptx.h>

typedef struct { char bytes[1 << 16]; size_t size; } File;
static File library, bundle, unknown;
static uint32_t threads_to_use;

static void load(File* file, const char* path) {
    FILE* stream = fopen(path, "rb");
    assert(stream);
    file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
    assert(feof(stream) && !fclose(stream));
}

static void refused(const Rdna2ptxTranslation* t, const char* reason) {
    assert(t->error && strstr(t->error, reason) && !t->ptx && !t->kernel_count);
    rdna2ptx_free(t);
}

static void gives(const Rdna2ptxTranslation* t, size_t objects, size_t kernels, size_t failures, const char* text) {
    assert(!t->error && strlen(t->ptx) == t->ptx_size && strstr(t->ptx, text));
    assert(t->object_count == objects && t->kernel_count == kernels && t->failure_count == failures);
    rdna2ptx_free(t);
}

#define TRANSLATE(file, ...) rdna2ptx_translate(file.bytes, file.size, &(Rdna2ptxOptions){__VA_ARGS__})

static void* work(void* result) {
    gives(rdna2ptx_translate(bundle.bytes, bundle.size, NULL), 1, 2, 0, "sm_90");
    gives(TRANSLATE(bundle, .arch = "gfx1010", .threads = threads_to_use), 1, 2, 0, "gfx1010");
    gives(TRANSLATE(bundle, .kernel = "_Z3addi", .block = {96}), 1, 1, 0, ".reqntid 96, 1, 1");
    gives(TRANSLATE(bundle, .disjoint = true), 1, 2, 0, "\"disjoint\":true");
    gives(TRANSLATE(bundle, .observers = 2), 1, 2, 0, "\"observers\":\"none\"");
    gives(TRANSLATE(library, .object = 1, .no_opt = true), 2, 1, 0, ".entry second");
    gives(TRANSLATE(library, .kernel = "second", .sm = 75), 2, 1, 0, "sm_75");
    gives(TRANSLATE(unknown, .keep_going = true), 1, 1, 1, ".entry good");
    refused(TRANSLATE(unknown, 0), "\"bad\", offset");
    refused(TRANSLATE(library, .object = 2), "the file has 2");
    refused(TRANSLATE(library, .kernel = "third"), "no kernel");
    refused(TRANSLATE(bundle, .arch = "\xff"), "no code for");
    refused(TRANSLATE(bundle, .sm = 1), "sm_1");
    refused(rdna2ptx_translate(bundle.bytes, 100, NULL), "truncated");
    refused(rdna2ptx_translate(NULL, 1, NULL), "null");
    refused(rdna2ptx_translate(bundle.bytes, -1, NULL), "size");
    refused(rdna2ptx_translate_shader("", 0, NULL, NULL), "null");
    refused(rdna2ptx_translate_shader("", 0, &(Rdna2ptxShader){.arch = "gfx1030"}, NULL), "32 or 64");
    rdna2ptx_free(NULL);
    return result;
}

int main(int argc, char** argv) {
    threads_to_use = argc > 1 ? atoi(argv[1]) : 0;
    load(&library, "host.so"), load(&bundle, "ccob3.bundle"), load(&unknown, "unknown.co");
    pthread_t threads[3];
    pthread_attr_t small;
    assert(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10));
    for (int i = 0; i < 3; i++) assert(!pthread_create(&threads[i], &small, work, NULL));
    for (int i = 0; i < 3; i++) assert(!pthread_join(threads[i], NULL));
    printf("%s\n", rdna2ptx_version());
}
