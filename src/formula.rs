//! The methods that the tables' formulas may call, on fields (`i64`) and on constant operands (`i128`).

pub trait Formula: Sized {
    fn bit(self, index: Self) -> Self;
    fn bits(self, first: Self, count: Self) -> Self;
    /// The low `count` bits, sign-extended.
    fn signed(self, count: Self) -> Self;
    fn ones(self) -> Self;
    /// How many bits it takes to write the number.
    fn length(self) -> Self;
    /// The low `count` bits, mirrored.
    fn reversed(self, count: Self) -> Self;
}

macro_rules! formula {
    ($($int:ty),*) => {$(
        impl Formula for $int {
            fn bit(self, index: Self) -> Self {
                self >> index & 1
            }
            fn bits(self, first: Self, count: Self) -> Self {
                self >> first & ((1 << count) - 1)
            }
            fn signed(self, count: Self) -> Self {
                let unused = Self::BITS as Self - count;
                if count == 0 { 0 } else { self << unused >> unused }
            }
            fn ones(self) -> Self {
                self.count_ones().into()
            }
            fn length(self) -> Self {
                (Self::BITS - self.leading_zeros()).into()
            }
            fn reversed(self, count: Self) -> Self {
                self.reverse_bits().bits(Self::BITS as Self - count, count)
            }
        }
    )*};
}

formula!(i64, i128);
