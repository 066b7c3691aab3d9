//! Finds fields by name, and matches them to what a plugin reads.

use std::collections::{HashMap, HashSet};

use arashi_model::{Field, step::Plugin};

use super::Planner;
use crate::{
    Described,
    document::{Fields, MAX_FIELDS},
    report::{At, Checked, Span, all},
    wording::{counted, listed, nearest},
};

const MAX_FIELD_NAME_BYTES: usize = 255;

/// Some fields, and what messages call their stream.
#[derive(Clone, Copy)]
pub struct Offered<'a> {
    pub by: &'a str,
    pub fields: &'a [Field],
}

impl<'a> Offered<'a> {
    fn positions(self) -> HashMap<&'a str, usize> {
        self.names().zip(0..).collect()
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        self.fields.iter().map(|field| field.name.as_str())
    }
}

impl Planner<'_> {
    pub(super) fn columns(&mut self, offered: Offered, names: &[At<String>]) -> Checked<Vec<usize>> {
        let positions = offered.positions();
        all(names.iter().map(|name| {
            positions.get(name.as_str()).copied().ok_or_else(|| {
                let message = format!("{} has no field `{name}`", offered.by);
                self.problems.unknown(name.as_deref(), message, "its fields", offered.names())
            })
        }))
    }

    pub(super) fn column(&mut self, offered: Offered, name: &At<String>) -> Checked<usize> {
        Ok(self.columns(offered, std::slice::from_ref(name))?[0])
    }

    /// Gives a plugin the `listed` fields in order or, with no list, those that have its own names.
    pub(super) fn bind(
        &mut self,
        described: &Described,
        offered: Offered,
        listed: Option<&Fields>,
        span: Span,
    ) -> Checked<Plugin<Described>> {
        let picks = match (&described.description.reads, listed) {
            (None, None) => (0..offered.fields.len()).map(Some).collect(),
            (None, Some(names)) => {
                let columns = self.columns(offered, names)?;
                let mut seen = HashSet::new();
                if let Some(again) = names.iter().find(|name| !seen.insert(&name.value)) {
                    return Err(self.problems.add_plain(again.span, format!("`fields` has `{again}` twice")));
                }
                columns.into_iter().map(Some).collect()
            }
            (Some(reads), Some(names)) => self.by_position(described, reads, offered, names)?,
            (Some(reads), None) => self.by_name(described, reads, offered, span)?,
        };
        Ok(described.with_picks(picks))
    }

    fn by_position(
        &mut self,
        described: &Described,
        reads: &[Field],
        offered: Offered,
        names: &Fields,
    ) -> Checked<Vec<Option<usize>>> {
        let columns = self.columns(offered, names)?;
        if reads.get(names.len()..).is_none_or(|rest| rest.iter().any(|read| !read.nullable)) {
            let (export, count) = (&described.export, counted(reads.len(), "field"));
            let message = format!("`{export}` reads {count}, but `fields` has {}", names.len());
            return Err(self.problems.add(names.span, message, format!("it reads {}", listed(reads))));
        }
        all(reads.iter().enumerate().map(|(index, read)| {
            let Some(&column) = columns.get(index) else { return Ok(None) };
            self.check_fit(described, read, &offered.fields[column], names[index].span).map(|()| Some(column))
        }))
    }

    fn by_name(
        &mut self,
        described: &Described,
        reads: &[Field],
        offered: Offered,
        span: Span,
    ) -> Checked<Vec<Option<usize>>> {
        let (positions, export) = (offered.positions(), &described.export);
        let mut absent = Vec::new();
        let picks = all(reads.iter().map(|read| match positions.get(read.name.as_str()) {
            Some(&column) => self.check_fit(described, read, &offered.fields[column], span).map(|()| Some(column)),
            None if read.nullable => {
                absent.push(&read.name);
                Ok(None)
            }
            None => {
                self.may_go_on()?;
                let message = format!("`{export}` reads `{read}`, but {} has no such field", offered.by);
                let help = match nearest(&read.name, &offered.names().collect::<Vec<_>>()) {
                    Some(meant) if reads.len() == 1 => format!("did you mean `fields: [{meant}]`?"),
                    _ => format!("say what it reads with `fields: [...]`, out of {}", listed(offered.fields)),
                };
                Err(self.problems.add(span, message, help))
            }
        }))?;
        if !absent.is_empty() {
            let (absent, line) = (listed(absent), span.line);
            self.note(format!("line {line}: `{export}` always gets null for {absent}, which {} lacks", offered.by));
        }
        Ok(picks)
    }

    fn check_fit(&mut self, described: &Described, read: &Field, given: &Field, span: Span) -> Checked<()> {
        let help = if read.ty != given.ty {
            "the types must be the same; choose another field with `fields`, or convert this one in a bolt"
        } else if given.nullable && !read.nullable {
            "it may be null: drop such tuples with a `filter-null` step, or let the plugin take an optional value"
        } else {
            return Ok(());
        };
        Err(self.problems.add(span, format!("`{}` reads `{read}`, but is given `{given}`", described.export), help))
    }

    /// Applies `as` to the first of some new fields.
    pub(super) fn rename(&mut self, fields: &mut [Field], names: Option<&Fields>) -> Checked<()> {
        let Some(names) = names else { return Ok(()) };
        if names.len() > fields.len() {
            let message = format!("`as` has {}, for {}", counted(names.len(), "name"), counted(fields.len(), "field"));
            return Err(self.problems.add(names.span, message, format!("it can rename {}", listed(&*fields))));
        }
        fields.iter_mut().zip(names.iter()).for_each(|(field, name)| field.name.clone_from(name));
        Ok(())
    }

    /// Checks that these can be the fields of one stream.
    pub(super) fn check_fields(&mut self, fields: &[Field], span: Span) -> Checked<()> {
        let mut seen = HashSet::new();
        if fields.len() > MAX_FIELDS {
            let message = format!("this gives {} fields, and the limit is {MAX_FIELDS}", fields.len());
            Err(self.problems.add(span, message, "drop some with `project`"))
        } else if fields.iter().any(|field| field.name.len() > MAX_FIELD_NAME_BYTES) {
            Err(self.problems.add_plain(span, format!("a field's name can have at most {MAX_FIELD_NAME_BYTES} bytes")))
        } else if let Some(again) = fields.iter().find(|field| !seen.insert(&field.name)) {
            let help = "name a new field with `as`, or first `rename` or `project` away the old one";
            Err(self.problems.add(span, format!("this gives two fields named `{}`", again.name), help))
        } else {
            Ok(())
        }
    }
}

pub fn same_types(one: &[Field], other: &[Field]) -> bool {
    one.iter().map(|field| field.ty).eq(other.iter().map(|field| field.ty))
}

/// Whether two keys have the same columns, in any order.
pub fn same_key(one: &[usize], other: &[usize]) -> bool {
    one.iter().collect::<HashSet<_>>() == other.iter().collect()
}
