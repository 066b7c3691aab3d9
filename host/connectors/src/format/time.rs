//! Timestamps from text or numbers, as microseconds since 1970. Neither a unit nor a zone is ever guessed.

use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::strtime::{self, BrokenDownTime},
    tz::{Offset, TimeZone},
};

use super::number;
use crate::config::Config;

const MAX_PATTERN_BYTES: usize = 100;
/// From the last day of February in the year 0.
const DAYS_TO_1970: i64 = 719_469;

#[derive(Clone, Default)]
pub struct TimeRule {
    /// A number counts in ten to this power of microseconds.
    power: Option<i32>,
    pattern: Option<Pattern>,
    zone: Option<TimeZone>,
}

#[derive(Clone)]
struct Pattern {
    text: String,
    has_offset: bool,
}

impl Pattern {
    /// Takes only one that can read back the date that it writes.
    fn parse(text: &str) -> Option<Self> {
        (text.len() <= MAX_PATTERN_BYTES).then_some(())?;
        let sample = Timestamp::from_second(1_700_000_000).ok()?.to_zoned_datetime(TimeZone::fixed(Offset::UTC));
        let read = strtime::parse(text, strtime::format(text, &sample).ok()?).ok()?;
        let has_offset = read.to_timestamp().is_ok();
        let is_half_a_clock = ["%I", "%l"].iter().any(|it| text.contains(it)) && read.meridiem().is_none();
        ((has_offset || read.to_datetime().is_ok()) && !is_half_a_clock)
            .then(|| Self { text: text.to_owned(), has_offset })
    }
}

impl TimeRule {
    /// What is not set comes from `outer`, but a unit or a pattern of its own replaces both of those.
    pub fn configure(config: &mut Config<'_>, outer: &Self) -> Self {
        let power = config.choice("time-unit", &[("s", 6), ("ms", 3), ("us", 0), ("ns", -3)]);
        let expected = "a strftime pattern with a whole date, such as `%d/%m/%Y %H:%M:%S`, with no `%Z`, \
                        and with `%p` if it has `%I`";
        let pattern = config.scalar("time-pattern", expected, Pattern::parse);
        let zone = config.scalar("time-zone", "a zone such as `UTC`, `Asia/Tokyo` or `+09:00`", zone);
        let zone = zone.or_else(|| outer.zone.clone());
        match (power, pattern) {
            (None, None) => Self { zone, ..outer.clone() },
            (power, pattern) => Self { power, pattern, zone },
        }
    }

    pub fn lacks_zone(&self) -> bool {
        self.zone.is_none() && self.pattern.as_ref().is_some_and(|pattern| !pattern.has_offset)
    }

    #[inline]
    pub fn read(&self, text: &str) -> Result<i64, &'static str> {
        let plain = self.power.and_then(|power| plain_epoch(text, power));
        let plain = plain.or_else(|| plain_utc(text.as_bytes()).filter(|_| self.pattern.is_none()));
        plain.map_or_else(|| self.read_any(text.trim()), Ok)
    }

    #[inline(never)]
    fn read_any(&self, text: &str) -> Result<i64, &'static str> {
        match (self.power, &self.pattern) {
            (Some(power), _) if number::is_decimal(text) => epoch(text, power),
            (_, Some(pattern)) => self.patterned(pattern, text).map(micros),
            _ if number::is_decimal(text) => {
                Err("is a timestamp of unknown unit; set `time-unit` to `s`, `ms`, `us` or `ns`")
            }
            _ => self.standard(text).map(micros),
        }
    }

    fn standard(&self, text: &str) -> Result<Timestamp, &'static str> {
        match text.parse::<Timestamp>() {
            Ok(time) => Ok(time),
            Err(_) if text.starts_with("9999-12-3") => Err("is after the last timestamp, 9999-12-30T22:00:00Z"),
            Err(_) => match text.parse().ok().filter(|_| !text.contains('[')) {
                Some(local) => self.place(local),
                None => Err("is not an RFC 3339 timestamp, such as 2024-03-01T12:00:00Z; \
                             for another form set `time-pattern`, such as `%d/%m/%Y %H:%M`"),
            },
        }
    }

    fn patterned(&self, pattern: &Pattern, text: &str) -> Result<Timestamp, &'static str> {
        const MISFIT: &str = "does not fit `time-pattern`, or is not on the calendar";
        let read = BrokenDownTime::parse(&pattern.text, text).map_err(|_| MISFIT)?;
        if read.year().is_some_and(|year| year < 1000) {
            return Err("has a year before 1000; for years of two digits, put `%y` in `time-pattern`");
        }
        match pattern.has_offset {
            true => read.to_timestamp().map_err(|_| MISFIT),
            false => self.place(read.to_datetime().map_err(|_| MISFIT)?),
        }
    }

    fn place(&self, local: DateTime) -> Result<Timestamp, &'static str> {
        let zone = self.zone.as_ref().ok_or("does not say its time zone; set `time-zone`, such as `UTC`")?;
        zone.to_ambiguous_timestamp(local).unambiguous().map_err(|_| {
            "comes twice or never in `time-zone`, as the clocks changed then; write it with its offset, \
             or set `time-zone` to an offset such as `+01:00`"
        })
    }
}

fn zone(name: &str) -> Option<TimeZone> {
    let offset = || ["%:z", "%z"].iter().find_map(|it| strtime::parse(it, name).ok()?.offset());
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).or_else(|| offset().map(TimeZone::fixed))
}

fn micros(time: Timestamp) -> i64 {
    time.as_second() * 1_000_000 + i64::from(time.subsec_nanosecond().div_euclid(1000))
}

fn epoch(text: &str, power: i32) -> Result<i64, &'static str> {
    number::scale(text, power)
        .map(|scaled| scaled.floor)
        .filter(|&micros| Timestamp::from_microsecond(micros).is_ok())
        .ok_or("is outside the years -9999 to 9999; check `time-unit`")
}

#[inline]
fn plain_epoch(text: &str, power: i32) -> Option<i64> {
    let micros = number::short_int(text)?.checked_mul(10_i64.pow(power.try_into().ok()?))?;
    Timestamp::from_microsecond(micros).is_ok().then_some(micros)
}

/// The form that nearly all timestamps have, `2024-03-01T12:00:00.5Z`, several times as fast as the full grammar.
#[inline]
fn plain_utc(text: &[u8]) -> Option<i64> {
    let (start, rest) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _] = start else { return None };
    let digits = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
    };
    let fraction = match rest {
        [b'Z'] => 0,
        [b'.', fraction @ .., b'Z'] if (1..=6).contains(&fraction.len()) => {
            digits(fraction)? * [100_000, 10_000, 1000, 100, 10, 1][fraction.len() - 1]
        }
        _ => return None,
    };
    let (year, month, day) = (digits(&start[..4])?, digits(&start[5..7])?, digits(&start[8..10])?);
    let (hour, minute, second) = (digits(&start[11..13])?, digits(&start[14..16])?, digits(&start[17..])?);
    // The first and last years, leap seconds and leap days are left to the full grammar.
    let last_day = *[31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get((month as usize).checked_sub(1)?)?;
    ((1..9999).contains(&year) && (1..=last_day).contains(&day) && hour < 24 && minute < 60 && second < 60)
        .then_some(())?;
    // In years that begin in March, the leap day comes last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - DAYS_TO_1970;
    Some((((days * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000 + fraction)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cut_agrees_with_the_full_grammar() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let [year, month, day, hour, minute, second] = [10_000, 14, 33, 25, 61, 62].map(|end| random.u32(..end));
            let fraction = ["", ".5", ".000120", ".", ".1234567"][random.usize(..5)];
            let text = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}Z");
            if let Some(found) = plain_utc(text.as_bytes()) {
                assert_eq!(found, micros(text.parse().unwrap()), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 10_000);
    }
}
