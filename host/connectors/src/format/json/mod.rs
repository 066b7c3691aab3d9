//! JSON objects into columns. The parser only marks where each declared field's value lies in the record; that text
//! then goes straight into its column.

mod habits;
mod nesting;
mod refusal;
mod scan;
mod shape;
mod value;

pub use self::{
    nesting::Nesting,
    refusal::Refusal,
    shape::{Finds, Shape},
    value::push_value,
};
