//! The tree of keys that lead to the declared fields, and the one pass over a record that finds them.

use std::{borrow::Cow, ops::Range};

use arashi_model::Column;
use foldhash::HashMap;

use super::{Refusal, habits::Habits, push_value, scan, value::unescape};
use crate::format::Declared;

pub struct Shape {
    /// Each with the slot of its value.
    fields: Vec<(Declared, usize)>,
    root: Branch,
    slots: usize,
}

/// The wanted members of one object or array.
#[derive(Default)]
struct Branch {
    /// The first slot of its members, which no other branch shares.
    id: usize,
    members: Vec<Member>,
    by_key: HashMap<String, usize>,
    by_folded_key: HashMap<String, usize>,
    /// A bit for the length of each folded key, which spares most unwanted keys a look-up.
    lengths: u64,
}

struct Member {
    /// Its own, and then those of all that is wanted inside it.
    slots: Range<usize>,
    branch: Option<Box<Branch>>,
}

/// What the current record has in each slot.
#[derive(Default)]
pub struct Finds {
    slots: Vec<Find>,
    folded_key: String,
    habits: Habits<Wanted>,
}

#[derive(Clone, Copy, Default)]
struct Find {
    start: u32,
    end: u32,
    by: Match,
    has_escapes: bool,
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy)]
enum Flaw {
    Twice,
    InScalar,
}

/// The member that a key stands for, if any.
type Wanted = Option<(usize, Match)>;

/// How well a key matches.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Match {
    #[default]
    Missing,
    /// Without this, `Amount` would be passed over and a nullable `amount` read as null, in silence.
    Folded,
    Exact,
}

impl Shape {
    pub fn new(fields: Vec<Declared>) -> Self {
        let paths: Vec<_> = fields.iter().map(Declared::steps).collect();
        let (mut slots, mut field_slots) = (0, vec![0; fields.len()]);
        let root = Branch::new(paths.iter().map(Vec::as_slice).enumerate().collect(), &mut slots, &mut field_slots);
        Self { fields: fields.into_iter().zip(field_slots).collect(), root, slots }
    }

    /// May leave part of a row in the columns if it fails.
    #[inline]
    pub fn push(&self, json: &str, is_alone: bool, finds: &mut Finds, columns: &mut [Column]) -> Result<bool, Refusal> {
        // Files that were joined with `cat` keep their byte order marks.
        let json = json.strip_prefix('\u{FEFF}').unwrap_or(json);
        let bytes = json.as_bytes();
        let Some(inside) = scan::token(bytes, 0, b'{') else {
            return if json.trim_start().is_empty() { Ok(false) } else { Err(Refusal::Syntax) };
        };
        finds.slots.clear();
        finds.slots.resize(self.slots, Find::default());
        let end = self.root.object(json, inside, 1, finds);
        end.filter(|&end| scan::spaces(bytes, end) == bytes.len()).ok_or(Refusal::Syntax)?;
        if is_alone && finds.slots.iter().all(|find| find.by == Match::Missing) && json.contains('[') {
            return Err(Refusal::Wrapper);
        }
        for ((declared, slot), column) in self.fields.iter().zip(columns) {
            let find = finds.slots[*slot];
            let value = (find.by != Match::Missing).then(|| &json[find.start as usize..find.end as usize]);
            match find.flaw {
                None => push_value(column, declared, value, find.has_escapes),
                Some(Flaw::Twice) => Err(format!("{} is in the record twice", declared.title())),
                Some(Flaw::InScalar) => Err(format!("{} leads into a value that has no members", declared.title())),
            }
            .map_err(Refusal::Field)?;
        }
        Ok(true)
    }
}

impl Branch {
    /// `paths` has each field's number, and its steps from here.
    fn new(paths: Vec<(usize, &[&str])>, slots: &mut usize, field_slots: &mut [usize]) -> Self {
        let (mut branch, mut groups) = (Self { id: *slots, ..Self::default() }, Vec::<(&str, Vec<_>)>::new());
        for (field, steps) in paths {
            let index = *branch.by_key.entry(steps[0].to_owned()).or_insert(groups.len());
            if index == groups.len() {
                groups.push((steps[0], Vec::new()));
            }
            groups[index].1.push((field, &steps[1..]));
        }
        for (index, (key, mut paths)) in groups.into_iter().enumerate() {
            let slot = *slots;
            *slots += 1;
            paths.extract_if(.., |(_, steps)| steps.is_empty()).for_each(|(field, _)| field_slots[field] = slot);
            let inner = (!paths.is_empty()).then(|| Box::new(Self::new(paths, slots, field_slots)));
            branch.members.push(Member { slots: slot..*slots, branch: inner });
            branch.by_folded_key.insert(key.trim_ascii().to_ascii_lowercase(), index);
            branch.lengths |= length_bit(key);
        }
        branch
    }

    /// `at` is just inside the object.
    fn object(&self, json: &str, mut at: usize, depth: usize, finds: &mut Finds) -> Option<usize> {
        let bytes = json.as_bytes();
        if let Some(end) = scan::token(bytes, at, b'}') {
            return Some(end);
        }
        for nth in 0.. {
            at = scan::token(bytes, at, b'"')? - 1;
            let (length, wanted) = match finds.habits.recall(self.id, nth, &bytes[at..]) {
                Some(known) => known,
                None => self.read_key(&json[at..], nth, finds)?,
            };
            at = scan::spaces(bytes, at + length);
            at = match wanted {
                Some((index, by)) => self.members[index].value(json, at, depth, by, finds)?,
                None => scan::value(bytes, at, depth)?.0,
            };
            let Some(next) = scan::token(bytes, at, b',') else { break };
            at = next;
        }
        scan::token(bytes, at, b'}')
    }

    /// Passes the key that `json` starts with, and its colon.
    #[inline(never)]
    fn read_key(&self, json: &str, nth: usize, finds: &mut Finds) -> Option<(usize, Wanted)> {
        let (end, has_escapes) = scan::string(json.as_bytes(), 0)?;
        let key = if has_escapes { unescape(&json[..end]) } else { Ok(Cow::Borrowed(&json[1..end - 1])) };
        let length = scan::token(json.as_bytes(), end, b':')?;
        let wanted = key.ok().and_then(|key| self.find(&key, &mut finds.folded_key));
        finds.habits.learn(self.id, nth, &json.as_bytes()[..length], wanted);
        Some((length, wanted))
    }

    fn array(&self, json: &str, mut at: usize, depth: usize, finds: &mut Finds) -> Option<usize> {
        let bytes = json.as_bytes();
        if let Some(end) = scan::token(bytes, at, b']') {
            return Some(end);
        }
        for index in 0_usize.. {
            at = scan::spaces(bytes, at);
            at = match self.by_key.get(&index.to_string()) {
                Some(&member) => self.members[member].value(json, at, depth, Match::Exact, finds)?,
                None => scan::value(bytes, at, depth)?.0,
            };
            let Some(next) = scan::token(bytes, at, b',') else { break };
            at = next;
        }
        scan::token(bytes, at, b']')
    }

    fn find(&self, key: &str, folded: &mut String) -> Wanted {
        if self.lengths & length_bit(key) == 0 {
            return None;
        }
        if let Some(&index) = self.by_key.get(key) {
            return Some((index, Match::Exact));
        }
        folded.clear();
        folded.push_str(key.trim_ascii());
        folded.make_ascii_lowercase();
        self.by_folded_key.get(folded.as_str()).map(|&index| (index, Match::Folded))
    }
}

fn length_bit(key: &str) -> u64 {
    1 << key.trim_ascii().len().min(63)
}

impl Member {
    #[inline(always)]
    fn value(&self, json: &str, at: usize, depth: usize, by: Match, finds: &mut Finds) -> Option<usize> {
        let (bytes, slot) = (json.as_bytes(), self.slots.start);
        let earlier = finds.slots[slot].by;
        if earlier != Match::Missing {
            if earlier == by {
                finds.slots[self.slots.clone()].iter_mut().for_each(|find| find.flaw = Some(Flaw::Twice));
            }
            if earlier >= by {
                return Some(scan::value(bytes, at, depth)?.0);
            }
            finds.slots[self.slots.clone()].fill(Find::default());
        }
        let (end, has_escapes) = match (&self.branch, scan::peek(bytes, at)) {
            (Some(branch), b'{') => (branch.object(json, at + 1, depth + 1, finds)?, false),
            (Some(branch), b'[') => (branch.array(json, at + 1, depth + 1, finds)?, false),
            (branch, first) => {
                if branch.is_some() && first != b'n' {
                    finds.slots[slot + 1..self.slots.end].iter_mut().for_each(|it| it.flaw = Some(Flaw::InScalar));
                }
                scan::value(bytes, at, depth)?
            }
        };
        finds.slots[slot] = Find { start: at as u32, end: end as u32, by, has_escapes, flaw: None };
        Some(end)
    }
}
