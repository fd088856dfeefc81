// Indirect calls, calls that never return, and indexed arguments. The cases take and give what kernel.inc describes.

typedef unsigned u32;
typedef u32 (*Operation)(u32 *memory, u32 x);
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global)) void
#define NOINLINE DEVICE __attribute__((noinline)) static
#define THREAD __builtin_amdgcn_workitem_id_x()
#define CASE(name, ...)                                                                                 \
    DEVICE __attribute__((always_inline)) static u32 name##_body(u32 *memory, u32 t, u32 n) __VA_ARGS__ \
    KERNEL name(u32 *memory, u32 *out, u32 n) { out[THREAD] = name##_body(memory, THREAD, n); }
#define REPEAT_4(...) __VA_ARGS__ __VA_ARGS__ __VA_ARGS__ __VA_ARGS__
#define REPEAT_16(...) REPEAT_4(REPEAT_4(__VA_ARGS__))

// The compiler is told that the call never returns, so it emits nothing after it. It returns all the same.
NOINLINE void mark(u32 *memory) { *memory = 7; __asm__ volatile(""); }
#define CALL_WITHOUT_RETURN(memory) (mark(memory), __builtin_unreachable())

// Every function whose address is taken is a target of every indirect call, so these variants need objects of their own.
#ifdef SYNCHRONIZING
NOINLINE u32 count_calls(u32 *memory, u32) { return __atomic_fetch_add(&memory[768 + THREAD], 1, __ATOMIC_RELAXED); }
DEVICE Operation counter = count_calls;
CASE(atomic_in_callee, {
    u32 sum = t;
    REPEAT_16(sum += counter(memory, 0);)
    return sum;
})
#endif

template <u32 I> NOINLINE u32 affine(u32 *, u32 x) { return x * (2 * I + 3) + I; }
#define AFFINE_4(i) affine<i>, affine<i + 1>, affine<i + 2>, affine<i + 3>
DEVICE Operation table[] = {AFFINE_4(0), AFFINE_4(4), AFFINE_4(8), AFFINE_4(12)};

CASE(call_chain, {
    REPEAT_16(t = table[(t >> 3) % 16](memory, t + n);)
    REPEAT_4(t = table[(t >> 3) % 16](memory, t + n);)
    return t;
})

#ifndef LEAVES_ONLY
// Each of these needs one part of the wave's state: the stack, MODE, global memory, the hidden arguments, or a call.
NOINLINE u32 use_stack(u32 *, u32 x) {
    u32 array[8];
    for (u32 i = 0; i < 8; i++) array[(i + x) % 8] = x + 3 * i;
    return array[x / 8 % 8];
}
NOINLINE u32 divide(u32 *, u32 x) { return 3000.0f / (x % 64 + 1); }
NOINLINE u32 store_word(u32 *memory, u32 x) { return memory[512 + THREAD] = x; }
NOINLINE u32 load_neighbor(u32 *memory, u32) { return memory[512 + (THREAD ^ 1)]; }
NOINLINE u32 add_group_size(u32 *, u32 x) { return x + __builtin_amdgcn_workgroup_size_x(); }
NOINLINE u32 call_twice(u32 *memory, u32 x) { return table[x % 2](memory, table[2](memory, x)); }
NOINLINE u32 flip_bits(u32 *, u32 x) { return x ^ 0x5eed5eed; }
DEVICE Operation stateful[] = {use_stack, divide, store_word, load_neighbor, add_group_size, call_twice, flip_bits};

CASE(callees_use_wave_state, {
    u32 sum = 0;
    REPEAT_4(sum += stateful[t % 2](memory, t + sum); sum += stateful[4 + t % 2](memory, sum);)
    return sum;
})

CASE(lanes_communicate_through_callees, {
    REPEAT_4(stateful[n - 3](memory, t + 1); __builtin_amdgcn_wave_barrier();
             t = stateful[n - 2](memory, 0); __builtin_amdgcn_wave_barrier();)
    return t;
})

// The callees cannot assume the kernel's first MODE.
NOINLINE u32 round_to_float(u32 *, u32 x) { return __builtin_bit_cast(u32, (float)x); }
DEVICE Operation rounding = round_to_float;
CASE(rounding_mode_reaches_callee, {
    const u32 ROUNDING_OF_F32 = 1 | 1 << 11, TOWARD_ZERO = 3;
    __builtin_amdgcn_s_setreg(ROUNDING_OF_F32, TOWARD_ZERO);
    return rounding(memory, 0x1ffffff);
})

CASE(calls_under_a_divergent_branch, {
    u32 x = t;
    if (t % 3 == 0) { REPEAT_16(x = table[t % 2](memory, x);) }
    return x;
})

struct Shape {
    DEVICE virtual u32 get_area(u32) const { return 0; }
};
struct Square : Shape {
    u32 side;
    DEVICE Square(u32 side) : side(side) {}
    DEVICE u32 get_area(u32 scale) const override { return scale * side * side; }
};
struct Pair : Shape {
    const Shape *part;
    DEVICE Pair(const Shape *part) : part(part) {}
    DEVICE u32 get_area(u32 scale) const override { return 1 + part->get_area(2 * scale); }
};
CASE(virtual_calls, {
    Square square(t);
    Pair pair(&square), nested(&pair);
    const Shape *shapes[] = {&square, &pair, &nested};
    return shapes[t % 3]->get_area(n);
})

// No data names these two. The second is also called by the kernel that stores it.
NOINLINE u32 add_100(u32 *, u32 x) { return x + 100; }
NOINLINE u32 add_200(u32 *, u32 x) { return x + 200; }
KERNEL store_pointer(Operation *slot) { slot[0] = add_100; }
KERNEL call_and_store_pointer(Operation *slot) { slot[add_200(nullptr, THREAD) - 199] = add_200; }
KERNEL call_pointers(Operation *slot) { *(u32 *)slot = slot[0](nullptr, slot[1](nullptr, 21)); }

// The compiler makes the address once, and keeps it for all the calls.
CASE(repeated_direct_calls, {
    for (u32 i = 0; i < n; i++) t = add_100(memory, add_100(memory, t));
    return t;
})

NOINLINE void fail(u32 *memory) { CALL_WITHOUT_RETURN(memory); }
CASE(call_without_return_not_reached, {
    if (n != 5) fail(memory);
    return t;
})
KERNEL ends_in_nested_call(u32 *memory, u32 *, u32) { fail(memory); }

struct Tables {
    unsigned long long wide[40];
    unsigned char bytes[64];
    short halves[64];
};
struct Words {
    u32 words[64];
};
KERNEL indexed_arguments(u32 *out, Tables tables, u32 n, Words words) {
    u32 uniform = tables.wide[tables.bytes[n]] >> 16, sum = 0;
    for (u32 i = 0; i < n; i++) sum += words.words[2 * i];
    out[THREAD] = uniform + sum + tables.halves[THREAD] + words.words[tables.bytes[THREAD]];
}


// The pattern of PyTorch's multi_tensor_apply. The compiler moves parts of the addresses through vector registers.
struct TensorTable {
    float *tensors[2][110];
    int sizes[110];
    unsigned char block_to_tensor[320];
    int block_to_chunk[320];
};
KERNEL scale_tensors(TensorTable table, float scale) {
    int block = __builtin_amdgcn_workgroup_id_x();
    int tensor = table.block_to_tensor[block], i = table.block_to_chunk[block] * 256 + THREAD;
    if (i < table.sizes[tensor]) table.tensors[1][tensor][i] = scale * table.tensors[0][tensor][i];
}
#endif

// This is the last code of the object.
KERNEL ends_in_call(u32 *memory, u32 *, u32) { CALL_WITHOUT_RETURN(memory); }
