// Cases that need a compiler's stack and calling convention. They take and give what kernel.inc describes.

typedef unsigned u32;
#define DEVICE __attribute__((device))
#define OUTLINED DEVICE __attribute__((noinline)) static
#define CASE(name, ...)                                                                                  \
    DEVICE __attribute__((always_inline)) static u32 name##_body(u32 *memory, u32 t, u32 n) __VA_ARGS__  \
    extern "C" __attribute__((global)) void name(u32 *memory, u32 *out, u32 n) {                         \
        u32 t = __builtin_amdgcn_workitem_id_x();                                                        \
        out[1024 * __builtin_amdgcn_workgroup_id_x() + t] = name##_body(memory, t, n);                   \
    }

CASE(private_array, {
    u32 array[40];
    for (u32 i = 0; i < 8 * n; i++) array[i] = t * i;
    return array[t % 40];
})

OUTLINED u32 bump(u32 *p, u32 x) { return *p += x; }
CASE(flat_pointers, {
    __attribute__((shared)) u32 lds[128];
    u32 own = 1000;
    lds[t] = 2000;
    bump(t % 3 == 0 ? &own : t % 3 == 1 ? &lds[t] : &memory[512 + t], t);
    return own + 2 * lds[t] + 3 * memory[512 + t];
})

OUTLINED u32 fibonacci(u32 x) { return x < 2 ? x : fibonacci(x - 1) + fibonacci(x - 2); }
CASE(recursion, { return fibonacci(t % 7); })

OUTLINED u32 sum_on_stack(u32 *outer, u32 depth) {
    u32 own = *outer + depth;
    return depth ? sum_on_stack(&own, depth - 1) + own : own;
}
CASE(recursion_with_pointers, { return sum_on_stack(&t, t % 3); })

OUTLINED u32 twice(u32 x) { return 2 * x; }
OUTLINED u32 square(u32 x) { return x * x; }
DEVICE u32 (*functions[])(u32) = {twice, square};
CASE(divergent_function_pointers, { return functions[t % 2](t); })

OUTLINED u32 forward(u32 x) { return square(x + 1); }
CASE(tail_call, { return forward(t); })

DEVICE __attribute__((noinline)) u32 dispatch(u32 x) { return functions[1](x + 1); }
CASE(indirect_tail_call, { return dispatch(t); })

DEVICE const u32 primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
CASE(constant_table, { return primes[t % 8]; })

DEVICE u32 launches[128];
CASE(variable, { return ++launches[t]; })

// The first workgroup to come hands a word to the others.
CASE(release_and_acquire, {
    if (__atomic_fetch_add(&memory[640 + t], 1, __ATOMIC_RELAXED) == 0) {
        memory[768 + t] = t + n;
        __scoped_atomic_store_n(&memory[896 + t], 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    }
    __builtin_amdgcn_wave_barrier();
    while (!__scoped_atomic_load_n(&memory[896 + t], __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
    return memory[768 + t];
})

// A load may not pass the write before it, or two threads could each miss the other's.
#define IN_SEQUENCE __ATOMIC_SEQ_CST, __MEMORY_SCOPE_DEVICE
CASE(store_then_load, {
    __scoped_atomic_store_n(&memory[640 + t], 1, IN_SEQUENCE);
    return t + __scoped_atomic_load_n(&memory[768 + t], IN_SEQUENCE);
})
CASE(swap_then_load, {
    u32 old = __scoped_atomic_exchange_n(&memory[640 + t], 1, IN_SEQUENCE);
    return old + t + __scoped_atomic_load_n(&memory[768 + t], IN_SEQUENCE);
})

// Like printf and assert, it posts a packet in the host call buffer and waits for the host's answer.
OUTLINED u32 call_host(u32 x) {
    u32 *packet = ((u32 *const __attribute__((address_space(4))) *)__builtin_amdgcn_implicitarg_ptr())[10];
    __atomic_store_n(packet + 6, x + 1, __ATOMIC_RELEASE);
    while (__atomic_load_n(packet + 6, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
    return packet[7];
}
CASE(host_call_not_reached, { return t < 8 * n ? t + 1 : call_host(t); })

// On gfx12 it reads the register that holds y and z as if it held y alone.
extern "C" __attribute__((global)) void row_of_grid(u32 *sum) {
    __atomic_fetch_add(sum, __builtin_amdgcn_workgroup_id_y(), __ATOMIC_RELAXED);
}

struct Large {
    u32 words[2000];
};
extern "C" __attribute__((global)) void large_arguments(Large large, u32 *out) {
    u32 t = __builtin_amdgcn_workitem_id_x();
    out[t] = large.words[1999 - t];
}
