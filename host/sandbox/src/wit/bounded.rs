//! Bounds what a call returns by the size of the memory that it comes from.
//!
//! Every list in a result may point at the same bytes, so a tiny instance could make the host
//! allocate far more than its tenant is charged for. Wasmtime's own limit is set before the call,
//! when nobody knows how far the memory will grow. This lowers it as the result is read.

use wasmtime::{
    Result,
    component::{
        __internal::{CanonicalAbiInfo, InstanceType, InterfaceType, LiftContext},
        ComponentType, Lift,
    },
};

/// The most that one result, or the arguments of one import, may copy out of a plugin.
pub const MAX_TRANSFER_BYTES: usize = 128 << 20;

pub struct Bounded<T>(pub T);

fn lower_limit(cx: &mut LiftContext<'_>) -> Result<()> {
    // Twice, because the host's pointers and lengths are wider.
    cx.consume_fuel(MAX_TRANSFER_BYTES.saturating_sub(cx.memory().len().saturating_mul(2)))
}

#[expect(unsafe_code, reason = "wasmtime has no other hook between a call's end and the copying of its result")]
// SAFETY: the layout and the type check are `T`'s.
unsafe impl<T: ComponentType> ComponentType for Bounded<T> {
    type Lower = T::Lower;
    const ABI: CanonicalAbiInfo = T::ABI;
    const MAY_REQUIRE_REALLOC: bool = T::MAY_REQUIRE_REALLOC;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> Result<()> {
        T::typecheck(ty, types)
    }
}

#[expect(unsafe_code, reason = "as above")]
// SAFETY: `T` does all of the reading.
unsafe impl<T: Lift> Lift for Bounded<T> {
    fn linear_lift_from_flat(cx: &mut LiftContext<'_>, ty: InterfaceType, source: &Self::Lower) -> Result<Self> {
        lower_limit(cx)?;
        T::linear_lift_from_flat(cx, ty, source).map(Self)
    }

    fn linear_lift_from_memory(cx: &mut LiftContext<'_>, ty: InterfaceType, bytes: &[u8]) -> Result<Self> {
        lower_limit(cx)?;
        T::linear_lift_from_memory(cx, ty, bytes).map(Self)
    }
}
