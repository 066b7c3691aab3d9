//! Makes the host the source of randomness for `getrandom`, and so for `rand`, `uuid` and most other crates.

#![allow(unsafe_code, reason = "`getrandom` finds its source by a symbol's name, and hands it a raw pointer")]

use crate::fill_random;

/// Versions 0.3 and 0.4 both call this.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(start: *mut u8, length: usize) -> Result<(), getrandom::Error> {
    // SAFETY: The caller owns `length` bytes at `start`. They may be uninitialised, so they are zeroed first.
    fill_random(unsafe {
        start.write_bytes(0, length);
        std::slice::from_raw_parts_mut(start, length)
    });
    Ok(())
}

fn fill_for_v02(bytes: &mut [u8]) -> Result<(), getrandom_v02::Error> {
    fill_random(bytes);
    Ok(())
}

getrandom_v02::register_custom_getrandom!(fill_for_v02);
