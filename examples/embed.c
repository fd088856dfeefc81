// Translates a file and a bare shader through the C library, and prints how to launch each kernel.
//
//   cargo build --release
//   cc examples/embed.c -Isrc/capi target/release/librdna2ptx.a -lm -o embed && ./embed examples/collatz.co
#include <stdio.h>
#include <stdlib.h>

#include <rdna2ptx.h>

// Prints a translation, and frees it. Returns whether it succeeded.
static bool show(const Rdna2ptxTranslation* translation) {
    bool succeeded = !translation->error;
    if (succeeded) printf("%s gave %zu bytes of PTX\n", translation->arch, translation->ptx_size);
    else fprintf(stderr, "error: %s\n", translation->error);
    for (size_t k = 0; k < translation->kernel_count; k++) {
        const Rdna2ptxKernel* kernel = &translation->kernels[k];
        printf("  %s(", kernel->entry);
        for (size_t p = 0; p < kernel->parameter_count; p++) {
            const Rdna2ptxParameter* parameter = &kernel->parameters[p];
            printf("%s%s%u", p ? ", " : "", parameter->is_pointer ? "ptr" : "b", 8 * parameter->size);
        }
        printf(")");
        const uint32_t* block = kernel->cuda_block;
        if (block[0]) printf(", in a CUDA block of %u, %u, %u", block[0], block[1], block[2]);
        printf("\n");
    }
    for (size_t f = 0; f < translation->failure_count; f++) printf("  left out: %s\n", translation->failures[f]);
    rdna2ptx_free(translation);
    return succeeded;
}

int main(int argc, char** argv) {
    FILE* file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || fseek(file, 0, SEEK_END)) return fprintf(stderr, "usage: embed FILE\n"), 2;
    size_t size = ftell(file);
    void* bytes = malloc(size + 1);
    rewind(file);
    size = bytes ? fread(bytes, 1, size, file) : 0;
    fclose(file);
    bool succeeded = show(rdna2ptx_translate(bytes, size, &(Rdna2ptxOptions){.sm = 86, .keep_going = true}));
    free(bytes);

    // Each lane stores its index, through the pointer in its two user SGPRs.
    const uint32_t code[] = {
        0x34020082,             // v_lshlrev_b32 v1, 2, v0
        0xdc708000, 0x00000001, // global_store_dword v1, v0, s[0:1]
        0xbf810000,             // s_endpgm
    };
    Rdna2ptxShader shader = {.arch = "gfx1013", .wave_size = 64, .rsrc2 = 2 << 1};
    succeeded &= show(rdna2ptx_translate_shader(code, sizeof code, &shader, &(Rdna2ptxOptions){.block = {64, 1, 1}}));
    return !succeeded;
}
