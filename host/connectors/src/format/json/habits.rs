//! The keys that each object had in the last record. The next mostly has the same, in the same order, and comparing
//! bytes is much quicker than reading a key and looking it up.

use wide::u8x16;

/// A longer key is always looked up, and so are those after this many.
const MAX_KEY_BYTES: usize = 32;
const MAX_KEYS: usize = 4096;

/// Each key has a `T`, which is what looking it up gave.
pub struct Habits<T> {
    objects: Vec<Vec<Habit<T>>>,
    keys: usize,
}

/// A key as it was spelled, from its opening quote through its colon.
#[derive(Clone, Copy)]
struct Habit<T> {
    bytes: [u8; MAX_KEY_BYTES],
    length: usize,
    meaning: T,
}

impl<T> Default for Habits<T> {
    fn default() -> Self {
        Self { objects: Vec::new(), keys: 0 }
    }
}

impl<T: Copy> Habits<T> {
    /// The length and meaning of an object's `nth` key, if `json` starts with the one that it had last time.
    #[inline(always)]
    pub fn recall(&self, object: usize, nth: usize, json: &[u8]) -> Option<(usize, T)> {
        let habit = self.objects.get(object)?.get(nth)?;
        let is_same = match json.first_chunk::<16>().zip(habit.bytes.first_chunk()) {
            Some((&found, &known)) if habit.length <= 16 => {
                u8x16::new(found).cmp_eq(u8x16::new(known)).move_mask().trailing_ones() as usize >= habit.length
            }
            _ => json.starts_with(habit.bytes.get(..habit.length)?),
        };
        is_same.then_some((habit.length, habit.meaning))
    }

    pub fn learn(&mut self, object: usize, nth: usize, spelling: &[u8], meaning: T) {
        let mut habit = Habit { bytes: [0; MAX_KEY_BYTES], length: spelling.len(), meaning };
        if let Some(bytes) = habit.bytes.get_mut(..spelling.len()) {
            bytes.copy_from_slice(spelling);
        }
        if self.objects.len() <= object {
            self.objects.resize(object + 1, Vec::new());
        }
        match &mut self.objects[object] {
            habits if nth < habits.len() => habits[nth] = habit,
            habits if self.keys < MAX_KEYS => {
                habits.push(habit);
                self.keys += 1;
            }
            _ => {}
        }
    }
}
