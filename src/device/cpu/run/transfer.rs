//! Takes an access whose addresses have been checked, and moves its data between registers and memory.

use super::ordering::Watch;
use crate::device::cpu::host::update_atomically;
use crate::device::cpu::program::{Access, Transfer};
use crate::device::cpu::registers::{Mask, Reg, Registers, Row, extend, lanes};
use crate::ptx::syntax::Space;

/// A little-endian number of up to 8 bytes.
#[inline(always)]
pub fn get(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Stores the low bytes of `value`, and tells whether that changed them.
#[inline(always)]
pub fn put(bytes: &mut [u8], value: u64) -> bool {
    bytes
        .iter_mut()
        .zip(value.to_le_bytes())
        .fold(false, |changed, (old, new)| changed | (std::mem::replace(old, new) != new))
}

#[inline(always)]
fn each_lane(mask: Mask, mut f: impl FnMut(usize)) {
    if mask == Mask::MAX {
        for lane in 0..32 {
            f(lane);
        }
    } else {
        lanes(mask).for_each(f);
    }
}

/// Where in one region each lane's access falls.
pub struct Target<'a> {
    pub space: Space,
    pub bytes: &'a mut [u8],
    pub offsets: &'a Row,
    /// What to add to the offset, for each lane before this one. A multiple of 4.
    pub stride: usize,
    pub watch: Option<Watch<'a>>,
}

impl Target<'_> {
    /// Tells whether memory changed. Fails with a lane in which a write and an `ld.global.nc` meet.
    pub fn transfer(mut self, access: &Access, registers: &mut Registers, mask: Mask) -> Result<bool, usize> {
        let (size, mut changed) = (access.ty.bytes() as usize, false);
        let whole_words = size >= 4
            && self.watch.is_none()
            && access.order.is_none()
            && !matches!(access.transfer, Transfer::Atomic(..));
        for (element, register) in access.data.iter().enumerate() {
            if whole_words && register.ty.bits() == access.ty.bits() {
                for word in 0..size / 4 {
                    let (reg, skip) = (register.reg.word(word as u32), element * size / 4 + word);
                    changed |= self.word(matches!(access.transfer, Transfer::Store), registers, reg, skip, mask);
                }
            } else {
                changed |= self.element(access, element, registers, mask)?;
            }
        }
        Ok(changed)
    }

    /// The common case: one row, to or from the word `skip` words after each lane's address.
    fn word(&mut self, store: bool, registers: &mut Registers, reg: Reg, skip: usize, mask: Mask) -> bool {
        let (words, offsets, stride) = (&mut self.bytes.as_chunks_mut().0[skip..], self.offsets, self.stride / 4);
        let at = |lane: usize| offsets[lane] as usize / 4 + lane * stride;
        let mut difference = 0;
        if store {
            let row = registers.row(reg);
            each_lane(mask, |lane| {
                difference |=
                    row[lane] ^ u32::from_le_bytes(std::mem::replace(&mut words[at(lane)], row[lane].to_le_bytes()));
            });
        } else {
            let row = registers.row_mut(reg);
            each_lane(mask, |lane| row[lane] = u32::from_le_bytes(words[at(lane)]));
        }
        difference != 0
    }

    fn element(
        &mut self,
        access: &Access,
        element: usize,
        registers: &mut Registers,
        mask: Mask,
    ) -> Result<bool, usize> {
        let (size, register) = (access.ty.bytes() as usize, access.data[element]);
        let writes = matches!(access.transfer, Transfer::Store | Transfer::Atomic(..));
        let [b, c] = match &access.transfer {
            Transfer::Store => [registers.values(register), [0; 32]],
            Transfer::Atomic(_, operands) => operands[element].map(|operand| registers.values(operand)),
            _ => [[0; 32]; 2],
        };
        let (mut loaded, mut changed) = ([0; 32], false);
        for lane in lanes(mask) {
            let at = self.offsets[lane] as usize + element * size + lane * self.stride;
            let mut value = get(&self.bytes[at..][..size]);
            let newest = value;
            if let Some(watch) = &mut self.watch {
                let scope = access.order.map(|order| order.scope);
                match (&access.transfer, scope) {
                    (Transfer::Store, _) => {}
                    (Transfer::LoadReadOnly, _) => watch.read_only(at, size).then_some(()).ok_or(lane)?,
                    (_, Some(scope)) => value = watch.read_strong(value, at, size, lane, writes.then_some(scope)),
                    (_, None) => value = watch.stale(value, at, size, lane),
                }
                if writes {
                    let is_atomic = !matches!(access.transfer, Transfer::Store);
                    watch.write(self.bytes, at, size, lane, scope, is_atomic).then_some(()).ok_or(lane)?;
                }
            }
            let stale = (value != newest).then_some(value);
            let cell = &mut self.bytes[at..][..size];
            let (value, differs) = match &access.transfer {
                Transfer::Store if access.order.is_none() => (value, put(cell, b[lane])),
                Transfer::Store => update_atomically(cell, |_| b[lane]),
                Transfer::Atomic(update, _) => update_atomically(cell, |old| {
                    update(extend(stale.unwrap_or(old), access.ty), b[lane], c[lane], self.space)
                }),
                _ if access.order.is_some() => update_atomically(cell, |old| old),
                _ => (value, false),
            };
            (loaded[lane], changed) = (extend(stale.unwrap_or(value), access.ty), changed | differs);
        }
        if !matches!(access.transfer, Transfer::Store) {
            registers.set_values(register, &loaded, mask);
        }
        Ok(changed)
    }
}
