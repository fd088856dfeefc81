//! Loads, stores and atomics. The lanes that fall in one region of memory are checked together, and then
//! [`super::transfer`] moves their data.

use super::ordering::{History, WarpId};
use super::transfer::Target;
use super::warp::Warp;
use super::{Machine, Violation};
use crate::device::cpu::memory::{Heap, LOCAL_START, Owner, PARAM_START, PARAM_STRIDE, SHARED_START, space_of, window};
use crate::device::cpu::program::{Access, Order, Transfer};
use crate::device::cpu::registers::{Lane, Mask, Row, ballot, first, per_lane};
use crate::ptx::syntax::Space;

/// A block's shared memory.
#[derive(Default)]
pub struct Shared {
    pub bytes: Vec<u8>,
    pub history: History,
}

/// A stretch of addresses within a space.
struct Region<'a> {
    space: Space,
    start: u64,
    length: usize,
    bytes: &'a mut [u8],
    /// How far apart the lanes' own copies are. Only local memory has them.
    stride: usize,
}

impl<'a> Region<'a> {
    fn whole(space: Space, start: u64, bytes: &'a mut [u8]) -> Self {
        Self { space, start, length: bytes.len(), bytes, stride: 0 }
    }

    /// The allocation at `address`, if an access to the `named` space may reach it.
    fn allocation(heap: &'a mut Heap, address: u64, named: Option<Space>) -> Option<Self> {
        let found = heap.near(address)?;
        let space = if found.owner == Owner::Module(Space::Const) { Space::Const } else { Space::Global };
        // Offsets have 32 bits, so a huge allocation is entered part of the way in.
        let skipped = (address - found.start) & !(u64::from(u32::MAX) >> 1);
        let region = Self::whole(space, found.start + skipped, found.bytes.get_mut(skipped as usize..)?);
        named.is_none_or(|named| named == space).then_some(region)
    }
}

/// Each lane's address, as the words of its base register and a common offset.
pub struct Addresses {
    low: Row,
    /// Absent where addresses have 32 bits.
    high: Option<Row>,
    offset: u64,
}

impl Addresses {
    pub fn of(&self, lane: usize) -> u64 {
        match &self.high {
            Some(high) => u64::from_words(self.low[lane], high[lane]).wrapping_add(self.offset),
            None => self.low[lane].wrapping_add(self.offset as u32).into(),
        }
    }

    /// Each lane's distance from `start`, and the lanes in which that is below `limit`.
    fn within(&self, start: u64, limit: u32) -> (Row, Mask) {
        let origin = start.wrapping_sub(self.offset);
        let (low, origin_low, origin_high) = (&self.low, origin as u32, (origin >> 32) as u32);
        let offsets = per_lane(|lane| low[lane].wrapping_sub(origin_low));
        let inside = match &self.high {
            Some(high) => ballot(|lane| {
                (offsets[lane] < limit) & (high[lane] == origin_high.wrapping_add((low[lane] < origin_low).into()))
            }),
            None => ballot(|lane| offsets[lane] < limit),
        };
        (offsets, inside)
    }
}

impl Warp {
    pub fn id(&self) -> WarpId {
        WarpId { block: self.block, warp: self.index }
    }

    pub fn order(&self, order: Order, mask: Mask, machine: &mut Machine<'_>) {
        if let Some(schedule) = &mut machine.schedule {
            schedule.ordering.fence(self.id(), mask, order);
        }
    }

    #[inline]
    pub fn get_addresses(&self, access: &Access) -> Addresses {
        let high = (access.base.ty.bits() == 64).then(|| *self.registers.row(access.base.reg.high()));
        Addresses { low: *self.registers.row(access.base.reg), high, offset: access.offset }
    }

    /// `local_end` is how much of a thread's local memory its frames have.
    pub fn access(
        &mut self,
        access: &Access,
        active: Mask,
        local_end: u32,
        machine: &mut Machine<'_>,
        shared: &mut Shared,
    ) -> Result<(), Violation> {
        let (total, id, addresses) = (access.get_size(), self.id(), self.get_addresses(access));
        let refuse = |lanes: Mask, problem: &str| {
            let kind = match access.transfer {
                Transfer::Load | Transfer::LoadReadOnly => "load",
                Transfer::Store => "store",
                Transfer::Atomic(..) => "atomic",
            };
            Violation(lanes, format!("the {kind} of {total} bytes at {:#x} {problem}", addresses.of(first(lanes))))
        };
        let misaligned =
            active & ballot(|lane| addresses.low[lane].wrapping_add(access.offset as u32) & (total - 1) != 0);
        if misaligned != 0 {
            return Err(refuse(misaligned, "is misaligned"));
        }
        if let Some(order) = access.order.filter(|order| order.release) {
            self.order(Order { acquire: false, ..order }, active, machine);
        }

        let mut rest = active;
        while rest != 0 {
            let address = addresses.of(first(rest));
            let space = access.space.unwrap_or_else(|| space_of(address));
            let shift = if access.space.is_none() { window(space) } else { 0 };
            let region = match (space, address - shift) {
                (Space::Shared, _) => Some(Region::whole(space, SHARED_START.into(), &mut shared.bytes)),
                (Space::Param, inside @ PARAM_START..) => {
                    let param = machine.params.get_mut(((inside - PARAM_START) / PARAM_STRIDE) as usize);
                    param.map(|bytes| Region::whole(space, inside - inside % PARAM_STRIDE, bytes))
                }
                // A function's parameters are in its frame.
                (Space::Local | Space::Param, _) => {
                    let (stride, length) = (self.local.len() / 32, local_end as usize);
                    Some(Region { stride, length, ..Region::whole(Space::Local, LOCAL_START.into(), &mut self.local) })
                }
                _ => Region::allocation(&mut machine.heap, address, access.space),
            };
            let Some(Region { space, start, length, bytes, stride }) = region else {
                return Err(refuse(rest, "is out of range: no such memory is there"));
            };
            let places = u32::try_from((length + 1).saturating_sub(total as usize)).unwrap_or(u32::MAX);
            let (offsets, inside) = addresses.within(start + shift, places);
            if inside >> first(rest) & 1 == 0 {
                let name = format!("{space:?}").to_lowercase();
                return Err(refuse(
                    rest,
                    &format!("is out of range of the {length} {name} bytes at {:#x}", start + shift),
                ));
            }
            let (here, common) = (rest & inside, matches!(space, Space::Global | Space::Shared));
            match access.transfer {
                Transfer::Atomic(..) if !common => return Err(refuse(here, "is not in global or shared memory")),
                Transfer::Store if !common && space != Space::Local => return Err(refuse(here, "is read-only")),
                _ => {}
            }
            let watch = machine.schedule.as_mut().filter(|_| common).map(|schedule| {
                schedule.ordering.watch(id, start, (space == Space::Shared).then_some(&mut shared.history))
            });
            let target = Target { space, bytes, offsets: &offsets, stride, watch };
            let changed = target.transfer(access, &mut self.registers, here).map_err(|lane| {
                refuse(1 << lane, "touches bytes that this launch both writes and reads with `ld.global.nc`")
            })?;
            machine.changes += u64::from(changed);
            rest &= !here;
        }

        if let Some(order) = access.order {
            self.polled = self.polled.wrapping_add(addresses.of(first(active)));
            if order.acquire {
                self.order(Order { release: false, ..order }, active, machine);
            }
        }
        Ok(())
    }
}
