//! The workgroups of a launch in; the CUDA grids and blocks that run them out.
//!
//! An entry normally reads its shape from special registers. That cannot express a partial workgroup, or a grid past
//! NVIDIA's limits. An entry with a dynamic shape reads it from a last parameter instead, and runs any launch.

/// NVIDIA's limit on the blocks of a grid.
pub(super) const MAX_CUDA_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// The workgroups of a launch. No dimension of `grid` or `block` is 0.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The number of workgroups, including a partial one.
    pub grid: [u32; 3],
    /// The size of a full workgroup.
    pub block: [u32; 3],
    /// The size of the last workgroup if it is partial, or 0.
    pub remainder: [u32; 3],
}

impl Shape {
    /// Whether special registers can express it.
    pub fn is_native(&self) -> bool {
        self.remainder == [0; 3] && self.grid.into_iter().zip(MAX_CUDA_GRID).all(|(size, limit)| size <= limit)
    }

    /// The number of full workgroups.
    pub fn count_full_groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis] - u32::from(self.remainder[axis] != 0))
    }

    /// The block of an entry with a dynamic shape: a warp for each wave.
    pub fn get_flat_block(&self, wave_size: u32) -> [u32; 3] {
        [self.block.iter().product::<u32>().div_ceil(wave_size) * 32, 1, 1]
    }

    /// The CUDA grids of an entry with a dynamic shape, each with that parameter, which `lift::abi` decodes.
    ///
    /// Workgroups may wait for earlier ones, so they stay in ascending order: once an axis is split, each grid has one
    /// row or plane.
    pub fn split(self) -> impl Iterator<Item = ([u32; 3], Vec<u8>)> {
        let split_axis = (0..3).find(|&axis| self.grid[axis] > MAX_CUDA_GRID[axis]).unwrap_or(2);
        let steps = [0, 1, 2].map(|axis| if axis > split_axis { 1 } else { MAX_CUDA_GRID[axis] });
        let starts = move |axis: usize| (0..self.grid[axis]).step_by(steps[axis] as usize);
        let first_groups = starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        first_groups.map(move |first_group| {
            let grid = [0, 1, 2].map(|axis| steps[axis].min(self.grid[axis] - first_group[axis]));
            let fields = [self.block, self.count_full_groups(), self.remainder, first_group];
            (grid, fields.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect())
        })
    }
}
