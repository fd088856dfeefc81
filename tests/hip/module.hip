// A module for spellings.hip to load. Its variable is managed, so the runtime must find memory for it.
__attribute__((managed)) int tally[3] = {40, 0, 0};

extern "C" __attribute__((global)) void count(int amount) {
    __atomic_fetch_add(&tally[0], amount, __ATOMIC_RELAXED);
    tally[1] = __builtin_amdgcn_workgroup_size_x();
}
