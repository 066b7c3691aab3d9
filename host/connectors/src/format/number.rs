//! Decimal numbers as integers, digit by digit, because a float would round the large ones.

#[derive(Debug, PartialEq, Eq)]
pub struct Scaled {
    pub floor: i64,
    /// Whether it had no fraction to lose.
    pub exact: bool,
}

/// Whether it is digits, with a sign, a fraction and an exponent if any.
pub fn is_decimal(text: &str) -> bool {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    !whole.is_empty() && !exponent.is_empty() && [whole, fraction, exponent].into_iter().all(is_digits)
}

/// Reads a number that [`is_decimal`].
#[inline]
pub fn int(decimal: &str) -> Result<i64, &'static str> {
    short_int(decimal).ok_or(()).or_else(|()| match scale(decimal, 0) {
        Some(scaled) if scaled.exact => Ok(scaled.floor),
        Some(_) => Err("is not a whole number; declare it as `float`"),
        None => Err("does not fit the 64 bits of an int; declare it as `float`, or as `json` to keep every digit"),
    })
}

/// Reads up to 18 plain digits, which cannot overflow.
#[inline]
pub fn short_int(text: &str) -> Option<i64> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |unsigned| (-1, unsigned));
    (1..=18).contains(&unsigned.len()).then_some(())?;
    let (eights, rest) = unsigned.as_bytes().as_chunks();
    let sum = eights.iter().try_fold(0, |sum, &digits| Some(sum * 100_000_000 + eight_digits(digits)?))?;
    let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    Some(sign * rest.iter().try_fold(sum, add)?)
}

/// Joins neighbours within one word: into pairs, then fours, then all eight.
#[inline]
fn eight_digits(digits: [u8; 8]) -> Option<i64> {
    const EACH: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(digits) ^ (EACH * u64::from(b'0'));
    // A byte over 9 has, or gains, a bit in its upper half.
    ((word | word.wrapping_add(EACH * 6)) & (EACH * 0xF0) == 0).then_some(())?;
    let pairs = (word * 10 + (word >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(((fours * 10_000 + (fours >> 32)) & 0xFFFF_FFFF) as i64)
}

/// Reads up to 15 plain digits. They and their power of ten are both exact as floats, so the quotient rounds rightly.
#[inline]
pub fn short_float(text: &str) -> Option<f64> {
    const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, unsigned) = text.strip_prefix('-').map_or((1.0, text), |unsigned| (-1.0, unsigned));
    (1..=POWERS.len()).contains(&unsigned.len()).then_some(())?;
    let (mut digits, mut decimals) = (0, None);
    for (at, byte) in unsigned.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if at > 0 && decimals.is_none() => decimals = Some(unsigned.len() - 1 - at),
            _ => return None,
        }
    }
    Some(sign * digits as f64 / POWERS[decimals.unwrap_or(0)])
}

/// Multiplies a number that [`is_decimal`] by ten to the `power`. Gives `None` if that overflows.
pub fn scale(json: &str, power: i32) -> Option<Scaled> {
    let (negative, unsigned) = json.strip_prefix('-').map_or((false, json), |unsigned| (true, unsigned));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i32::MIN } else { i32::MAX });
    let mut before_point = whole.len() as i64 + i64::from(exponent) + i64::from(power);

    let (mut magnitude, mut exact) = (0_u64, true);
    for digit in whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0') {
        match before_point > 0 {
            true => magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?,
            false => exact &= digit == 0,
        }
        before_point -= 1;
    }
    if magnitude > 0 && before_point > 0 {
        magnitude = magnitude.checked_mul(10_u64.checked_pow(before_point.try_into().ok()?)?)?;
    }
    let floor = if negative { -i128::from(magnitude) - i128::from(!exact) } else { i128::from(magnitude) };
    Some(Scaled { floor: floor.try_into().ok()?, exact })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_ints_are_those_of_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let mut text = (random.i64(..) >> random.u32(4..64)).to_string();
            if random.bool() {
                let at = random.usize(..text.len());
                text.replace_range(at..=at, ["/", ":", ".", "e", "é", "0", "-"][random.usize(..7)]);
            }
            assert_eq!(
                short_int(&text),
                text.parse().ok().filter(|_| text.trim_start_matches('-').len() <= 18),
                "{text}"
            );
        }
    }

    #[test]
    fn short_floats_are_those_of_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let (whole, width) = (random.u32(..) >> random.u32(8..32), random.usize(1..8));
            let text = format!(
                "{}{whole}.{:0width$}",
                ["", "-"][random.usize(..2)],
                random.u32(..) % 10_u32.pow(width as u32)
            );
            assert!(
                short_float(&text).is_none_or(|it| it.to_bits() == text.parse::<f64>().unwrap().to_bits()),
                "{text}"
            );
        }
        assert_eq!((short_float("-12.5"), short_float("1e3")), (Some(-12.5), None));
    }

    #[test]
    fn scales_without_rounding() {
        for (json, power, expected) in [
            ("9007199254740993.0", 0, Some((9_007_199_254_740_993, true))),
            ("-9223372036854775808", 0, Some((i64::MIN, true))),
            ("9223372036854775808", 0, None),
            ("1.5E+3", 0, Some((1500, true))),
            ("1700000000.123456", 6, Some((1_700_000_000_123_456, true))),
            ("1700000000123456789", -3, Some((1_700_000_000_123_456, false))),
            ("-1", -3, Some((-1, false))),
            ("-0.0", 0, Some((0, true))),
            ("0e99999999999", 0, Some((0, true))),
            ("1e99999999999", 0, None),
            ("1e-99999999999", 0, Some((0, false))),
        ] {
            assert_eq!(scale(json, power), expected.map(|(floor, exact)| Scaled { floor, exact }), "{json}");
        }
    }
}
