// rdna2ptx translates AMD RDNA machine code into NVIDIA PTX. Any thread may call any function at any time.

#ifndef RDNA2PTX_H
#define RDNA2PTX_H

// Generated from the Rust beside it: `UPDATE_HEADER=1 cargo test -p rdna2ptx-capi` writes it again.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A parameter of an entry.
typedef struct {
    // Where it starts in the AMD kernel's argument block.
    uint32_t offset;
    // Its size in bytes.
    uint32_t size;
    // Whether it points to global memory.
    bool is_pointer;
} Rdna2ptxParameter;

// How to launch one entry. It takes the AMD kernel's own grid, block and arguments, but for what stands here.
typedef struct {
    // The AMD kernel's name, mangled.
    const char *name;
    // The name to give `cuModuleGetFunction`. It differs only where PTX cannot spell the kernel's.
    const char *entry;
    // The entry's parameters, which are the kernel's explicit arguments.
    const Rdna2ptxParameter *parameters;
    size_t parameter_count;
    // If not zero, the CUDA block to launch in place of the workgroup's shape.
    uint32_t cuda_block[3];
    // The workgroup's size must be a multiple of this. Promising a block lifts the demand.
    uint32_t block_multiple;
    // The most work-items that a workgroup may have.
    uint32_t max_block_size;
    // Dynamic shared memory to ask CUDA for, on top of any dynamic LDS that was not promised.
    uint32_t extra_shared;
} Rdna2ptxKernel;

// The outcome of a translation. It never changes, so threads may share it.
typedef struct {
    // Null on success. Otherwise it says what went wrong, and every other field is zero.
    const char *error;
    // The PTX, terminated, as `cuModuleLoadData` takes it. It holds the code object's constants and variables.
    const char *ptx;
    // Its length, without the terminator.
    size_t ptx_size;
    // The AMD target that was translated.
    const char *arch;
    // How many code objects the file has for that target.
    size_t object_count;
    // The entries of the PTX.
    const Rdna2ptxKernel *kernels;
    size_t kernel_count;
    // Under `keep_going`, why each of the other kernels was left out.
    const char *const *failures;
    size_t failure_count;
} Rdna2ptxTranslation;

// How to translate. A field that is zero has its default, which assumes nothing of the launch.
typedef struct {
    // The AMD target to take from a file, such as "gfx1030". The default is the one that translates best.
    const char *arch;
    // Translate only the kernel of this mangled name, from the first code object that has it.
    const char *kernel;
    // Otherwise, which of the target's code objects to translate. A translation says how many there are.
    size_t object;
    // The NVIDIA target: 86 for sm_86. The default is 90.
    uint32_t sm;
    // Promises the workgroup's shape. Promises buy faster code.
    uint32_t block[3];
    // Promises that every pointer argument is a multiple of this power of two.
    uint32_t align;
    // With `promise_lds`, promises how many bytes of dynamic LDS the launch asks for.
    uint32_t dynamic_lds;
    // See `dynamic_lds`.
    bool promise_lds;
    // Promises that no byte is reached through two pointer arguments, or through one and the code object's data.
    bool disjoint;
    // Give the plain lockstep translation.
    bool no_opt;
    // List the kernels that cannot be translated, and translate the others.
    bool keep_going;
    // A lane's private memory in bytes, for recursion and for bare shaders. The default is 16,384.
    uint32_t scratch;
    // The most threads to use. The default is 1. They have all ended when the call returns.
    uint32_t threads;
    // Promises who else may synchronize with a launch while it runs: 0 for anything, 1 for only other kernels on the
    // same GPU, and 2 for nothing.
    uint32_t observers;
} Rdna2ptxOptions;

// The registers that go with a bare compute shader.
typedef struct {
    // The processor, such as "gfx1013".
    const char *arch;
    // Lanes in a wave: 32 or 64.
    uint32_t wave_size;
    // COMPUTE_PGM_RSRC1.
    uint32_t rsrc1;
    // COMPUTE_PGM_RSRC2.
    uint32_t rsrc2;
    // COMPUTE_PGM_RSRC3.
    uint32_t rsrc3;
    // If not 0, one more parameter comes first: a pointer to the guest's memory. Every global address then means that
    // pointer plus the address's lowest `guest_bits` bits.
    uint32_t guest_bits;
} Rdna2ptxShader;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Translates a file's contents: a code object, an offload bundle, or a host executable or library with HIP code.
//
// The result is never null. Look at its `error`, and give it to `rdna2ptx_free`. It keeps no pointer to the inputs.
//
// # Safety
// `bytes` points to `size` bytes. `options` is valid, or null for the defaults.
const Rdna2ptxTranslation *rdna2ptx_translate(const void *bytes, size_t size, const Rdna2ptxOptions *options);

// Translates a bare compute shader into one kernel, `main`, whose parameters are its user SGPRs, a word each.
//
// The result is as for `rdna2ptx_translate`.
//
// # Safety
// `code` points to `size` bytes, and `shader` is valid. `options` is valid, or null for the defaults.
const Rdna2ptxTranslation *rdna2ptx_translate_shader(const void *code,
                                                     size_t size,
                                                     const Rdna2ptxShader *shader,
                                                     const Rdna2ptxOptions *options);

// Frees a translation, and all that it points to.
//
// # Safety
// `translation` is null, or came from this library and is not used again.
void rdna2ptx_free(const Rdna2ptxTranslation *translation);

// The library's version, such as "0.1.0". It is not to be freed.
const char *rdna2ptx_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RDNA2PTX_H */
