//! Values and tuples, and the columns that carry them across the sandbox wall.

mod batch;
mod column;
mod row;
mod schema;
mod timestamp;
mod tuple;
mod value;

pub use self::{
    batch::{Batch, Column},
    column::{BatchBuilder, Buffers, ColumnBuilder},
    row::Row,
    schema::{Field, Type, field},
    timestamp::Timestamp,
    tuple::{Input, Tuple},
    value::{FieldValue, Json, read_field},
};
