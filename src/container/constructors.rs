//! A code object's `init` kernels and its `.init_array` in; the kernels that run each constructor once out.
//!
//! LLVM emits an `init` kernel that calls every entry of the array. With `-fgpu-allow-device-init`, clang's dynamic
//! initializer is an entry and also an `init` kernel itself. It cannot be called as a function, so it is launched after
//! the first kernel, and removed from the array.

use std::ops::Range;

use super::CodeObject;

/// `array` spans `.init_array`. The relocations are sorted, and `object.constructors` has the `init` kernels.
pub(super) fn order_constructors(object: &mut CodeObject<'_>, array: Range<u64>) {
    let mut callers = std::mem::take(&mut object.constructors);
    let (mut initializers, mut functions) = (Vec::new(), Vec::new());
    for entry in object.relocations.iter().filter(|relocation| array.contains(&relocation.address)) {
        match callers.iter().position(|name| object.kernel(name).is_some_and(|kernel| kernel.address == entry.target)) {
            Some(index) => initializers.push(callers.remove(index)),
            None => functions.push(entry.target),
        }
    }
    if !initializers.is_empty() && functions.is_empty() {
        callers.clear();
    } else if !initializers.is_empty() {
        let entries = object.relocations.iter_mut().filter(|relocation| array.contains(&relocation.address));
        entries.zip(&functions).for_each(|(entry, &function)| entry.target = function);
        // `__init_array_end`. `__fini_array_start` may have the same value, but LLVM references it later.
        if let Some(end) = object.relocations.iter_mut().find(|relocation| relocation.target == array.end) {
            end.target = array.start + 8 * functions.len() as u64;
        }
    }
    object.constructors = [callers, initializers].concat();
    object.constructor = object.constructors.first().cloned();
}
