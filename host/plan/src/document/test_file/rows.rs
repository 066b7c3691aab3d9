//! Rows as a test lists them: each a mapping by field, or a list of all the fields in order.

use arashi_model::{Batch, Column, Field, Type};
use serde_json::Value as Json;

use super::{ExpectedRows, MAX_ENTRIES, cases::CaseReader};
use crate::{
    document::{
        config::plain_json,
        reader::{Item, items},
        tree::{Value, Yaml},
    },
    report::{Checked, Span, all},
    wording::bracketed,
};

/// Where a row is, and what it gives for each field.
type Row<'a> = (Span, Vec<Option<&'a Yaml>>);

impl CaseReader<'_> {
    pub fn whole_rows(&mut self, item: Item, fields: &[Field]) -> Checked<Batch> {
        let rows = self.rows(item, fields)?;
        let columns = all(fields.iter().enumerate().map(|(index, field)| self.column(&rows, index, field)))?;
        Ok(Batch::new(rows.len(), columns))
    }

    /// Has the fields that any row gives. With no rows it has them all, so that a surplus is shown whole.
    pub fn expected_rows(&mut self, item: Item, fields: &[Field]) -> Checked<ExpectedRows> {
        let rows = self.rows(item, fields)?;
        let is_given = |index: usize| rows.is_empty() || rows.iter().any(|(_, cells)| cells[index].is_some());
        let given = fields.iter().enumerate().filter(|(index, _)| is_given(*index));
        let given = Vec::from_iter(given.map(|(index, field)| (index, Field { nullable: true, ..field.clone() })));
        let columns = all(given.iter().map(|(index, field)| self.column(&rows, *index, field)))?;
        let fields = given.into_iter().map(|(_, field)| field).collect();
        Ok(ExpectedRows { line: item.key.span.line, fields, batch: Batch::new(rows.len(), columns) })
    }

    fn rows<'y>(&mut self, item: Item<'y>, fields: &[Field]) -> Checked<Vec<Row<'y>>> {
        let rows = self.reader.list(item, MAX_ENTRIES)?;
        all(rows.into_iter().map(|row| Ok((row.yaml.span, self.cells(row, fields)?))))
    }

    fn cells<'y>(&mut self, row: Item<'y>, fields: &[Field]) -> Checked<Vec<Option<&'y Yaml>>> {
        let names = fields.iter().map(|field| field.name.as_str());
        match row.yaml.value.as_ref()? {
            Value::Mapping(entries) => {
                all(items(entries).map(|cell| self.find(cell.key, "the row", "field", names.clone())))?;
                Ok(names.map(|name| entries.get(name).map(|(_, cell)| cell)).collect())
            }
            Value::List(cells) if cells.len() == fields.len() => Ok(cells.iter().map(Some).collect()),
            Value::Scalar(_) if fields.len() == 1 => Ok(vec![Some(row.yaml)]),
            _ => {
                let message = format!("a row must be a mapping by field, or a list of {}", bracketed(names));
                Err(self.reader.problems.add(row.yaml.span, message, "quote text that has a comma or a colon"))
            }
        }
    }

    fn column(&mut self, rows: &[Row], index: usize, field: &Field) -> Checked<Column> {
        let mut column = Column::new(field.ty);
        all(rows.iter().map(|(span, cells)| self.cell(&mut column, field, cells[index], *span)))?;
        Ok(column)
    }

    /// `row` is where a missing value is reported.
    pub fn cell(&mut self, column: &mut Column, field: &Field, cell: Option<&Yaml>, row: Span) -> Checked<()> {
        let Some(cell) = cell.filter(|cell| !cell.is_null() || field.ty == Type::Json || field.nullable) else {
            let message = format!("the row needs a value for `{}`, which cannot be null", field.name);
            return if field.nullable { self.push_at(column, field, None, row) } else { self.refuse(row, message) };
        };
        let json = match &cell.value {
            // The field's type is known, so `7` needs no quotes to be text.
            Ok(Value::Scalar(scalar)) if field.ty == Type::Text && !cell.is_null() => Json::from(&*scalar.text),
            _ => plain_json(cell)?,
        };
        self.push_at(column, field, Some(&json.to_string()), cell.span)
    }

    fn push_at(&mut self, column: &mut Column, field: &Field, json: Option<&str>, span: Span) -> Checked<()> {
        (self.push)(column, field, json).or_else(|message| self.refuse(span, message))
    }

    fn refuse(&mut self, span: Span, message: String) -> Checked<()> {
        Err(self.reader.problems.add_plain(span, message))
    }
}
