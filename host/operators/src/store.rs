//! Writes rows into a named state.

use arashi_model::{
    Batch, Call, Column, Effects, Event, Fault, Field, MapWrites, Operator, Task, Type, ValueWrites, json, key,
    step::pick_fields,
};
use async_trait::async_trait;

use crate::{grouping, rows};

pub struct Store {
    sub_key: Option<(usize, String)>,
    values: Vec<usize>,
    fields: Vec<Field>,
}

impl Store {
    pub fn new(sub_key: Option<usize>, values: Vec<usize>, task: &Task) -> Self {
        let input = &task.inputs[0].fields;
        let sub_key = sub_key.map(|column| (column, input[column].name.clone()));
        Self { sub_key, fields: pick_fields(input, &values), values }
    }
}

#[async_trait]
impl Operator for Store {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (Event::Tuples(tuples), Some(keyed)) = (call.event, call.keyed) else {
            return Ok(Effects::consumed(call.items()));
        };
        let (mut rows, mut failures) = (grouping::all_rows(tuples.batch.rows), Vec::new());
        if let Some((column, name)) = &self.sub_key {
            let nulls = rows.extract_if(.., |row| tuples.batch.columns[*column].is_null(*row as usize));
            let fault = Fault::invalid(format!("the sub-key `{name}` is null; put a `filter-null` before this step"));
            failures.extend(nulls.map(|row| (row, fault.clone())));
        }
        let batch = grouping::subset(tuples.batch, &rows);
        let keys = rows.iter().map(|&row| keyed.keys.indices[row as usize]).collect();
        let values = stored(&self.fields, &batch.project(&self.values));
        let mut effects = Effects { failures, ..rows::keeping(tuples.batch, rows) };
        match self.sub_key {
            None => effects.writes.values.push(ValueWrites { state: 0, keys, values }),
            Some((column, _)) => {
                let sub_keys = Column::clone(&key::encode(&batch, &[column]));
                effects.writes.maps.push(MapWrites { state: 0, cleared: Vec::new(), keys, sub_keys, values });
            }
        }
        Ok(effects)
    }
}

/// Each row as one value of the type [`arashi_model::step::stored_type`].
pub fn stored(fields: &[Field], batch: &Batch) -> Column {
    if let [only] = &batch.columns[..] {
        return Column::clone(only);
    }
    let (mut objects, mut object) = (Column::new(Type::Json), Vec::new());
    for row in 0..batch.rows {
        object.clear();
        json::write_object(&mut object, fields, batch, row);
        objects.push_cell(Some(&object));
    }
    objects
}
