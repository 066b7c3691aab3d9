//! What an aggregating step computes, and the types that follow from it.

use super::{Plugin, pick_fields, stored_type};
use crate::{Description, Field, Type};

/// The most rows that `top` keeps for a group.
pub const MAX_TOP: usize = 10_000;

/// One pass over the tuples. A group's rows are the cross product of its aggregations' rows.
#[derive(Clone, Debug)]
pub struct Aggregate<E> {
    /// The columns of the tuples, before any combiner. `key` and the functions count in these.
    pub input: Vec<Field>,
    pub key: Vec<usize>,
    /// At least one.
    pub aggregations: Vec<Aggregation<E>>,
}

#[derive(Clone, Debug)]
pub struct Aggregation<E> {
    pub function: Function<E>,
    /// Replace the names of its first result fields.
    pub names: Vec<String>,
}

/// Built-in functions skip the rows where their column is null.
#[derive(Clone, Debug)]
pub enum Function<E> {
    Count(Option<usize>),
    Sum(usize),
    Min(usize),
    Max(usize),
    Average(usize),
    MinBy(Ranking),
    MaxBy(Ranking),
    /// From 1 to [`MAX_TOP`] rows, the greatest first.
    Top(usize, Ranking),
    Plugin(Plugin<E>),
}

/// Orders rows by the column `by`, and gives their `fields`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ranking {
    pub by: usize,
    pub fields: Vec<usize>,
}

impl<E> Function<E> {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Count(_) => "count",
            Self::Sum(_) => "sum",
            Self::Min(_) => "min",
            Self::Max(_) => "max",
            Self::Average(_) => "average",
            Self::MinBy(_) => "min-by",
            Self::MaxBy(_) => "max-by",
            Self::Top(..) => "top",
            Self::Plugin(_) => "plugin",
        }
    }

    /// Says what is wrong, if it cannot work on these columns.
    pub fn check(&self, input: &[Field]) -> Result<(), String> {
        let refuse = |column: usize, wanted: &str| {
            let Field { name, ty, .. } = &input[column];
            Err(format!("`{}` needs {wanted}, but `{name}` is {ty}", self.name()))
        };
        match *self {
            Self::Sum(column) | Self::Average(column) if !matches!(input[column].ty, Type::Int | Type::Float) => {
                refuse(column, "an int or a float")
            }
            Self::Top(n, _) if !(1..=MAX_TOP).contains(&n) => Err(format!("`top` keeps from 1 to {MAX_TOP} rows")),
            Self::Min(by)
            | Self::Max(by)
            | Self::MinBy(Ranking { by, .. })
            | Self::MaxBy(Ranking { by, .. })
            | Self::Top(_, Ranking { by, .. })
                if input[by].ty == Type::Json =>
            {
                refuse(by, "a field whose values have an order")
            }
            _ => Ok(()),
        }
    }

    /// Its result fields, under their default names.
    pub fn results(&self, input: &[Field]) -> Vec<Field> {
        match self {
            Self::Count(_) => vec![Field::new("count", Type::Int)],
            Self::Sum(column) => vec![Field::new("sum", input[*column].ty)],
            Self::Min(column) | Self::Max(column) => vec![Field::nullable(self.name(), input[*column].ty)],
            Self::Average(_) => vec![Field::nullable("average", Type::Float)],
            Self::MinBy(ranking) | Self::MaxBy(ranking) => {
                ranking.fields.iter().map(|&column| Field { nullable: true, ..input[column].clone() }).collect()
            }
            Self::Top(_, ranking) => pick_fields(input, &ranking.fields),
            Self::Plugin(plugin) => plugin.description.streams.first().map_or(Vec::new(), |only| only.fields.clone()),
        }
    }

    pub fn sums_ints(&self, input: &[Field]) -> bool {
        matches!(*self, Self::Sum(column) if input[column].ty == Type::Int)
    }

    /// The type of its result, if that is all it needs to keep.
    fn plain_accumulator(&self, input: &[Field]) -> Option<Type> {
        match *self {
            Self::Count(_) => Some(Type::Int),
            Self::Sum(column) | Self::Min(column) | Self::Max(column) => Some(input[column].ty),
            _ => None,
        }
    }

    pub fn accumulator(&self, input: &[Field]) -> Type {
        self.plain_accumulator(input).unwrap_or(Type::Bytes)
    }

    /// Differs between functions that cannot go on from each other's accumulators.
    fn layout(&self, input: &[Field]) -> String {
        let operand = match self {
            Self::Average(by) => input[*by].ty.name(),
            Self::MinBy(ranking) | Self::MaxBy(ranking) | Self::Top(_, ranking) => input[ranking.by].ty.name(),
            Self::Plugin(plugin) => &plugin.name,
            _ => "",
        };
        format!("{} {operand} {};", self.name(), type_names(&self.results(input)))
    }
}

pub(super) fn type_names(fields: &[Field]) -> String {
    fields.iter().map(|field| field.ty.name()).collect::<Vec<_>>().join(",")
}

impl<E> Aggregation<E> {
    pub fn results(&self, input: &[Field]) -> Vec<Field> {
        let mut fields = self.function.results(input);
        fields.iter_mut().zip(&self.names).for_each(|(field, name)| field.name.clone_from(name));
        fields
    }
}

impl<E> Aggregate<E> {
    pub fn key_fields(&self) -> Vec<Field> {
        pick_fields(&self.input, &self.key)
    }

    pub fn results(&self) -> Vec<Field> {
        self.aggregations.iter().flat_map(|aggregation| aggregation.results(&self.input)).collect()
    }

    /// Whether a [`super::Step::Combine`] can run before the shuffle. A sum of ints does without one:
    /// if a partial sum overflowed the total, every tuple in it would be lost with the one to blame.
    pub fn combines(&self) -> bool {
        self.merges() && !self.aggregations.iter().any(|aggregation| aggregation.function.sums_ints(&self.input))
    }

    /// Whether its accumulators can be merged.
    pub fn merges(&self) -> bool {
        self.aggregations.iter().all(|aggregation| match &aggregation.function {
            Function::Plugin(plugin) => plugin.description.features.combines,
            _ => true,
        })
    }

    /// Whether a group may have more than one row of results.
    pub fn has_many_rows(&self) -> bool {
        self.aggregations.iter().any(|aggregation| match &aggregation.function {
            Function::Plugin(plugin) => plugin.description.features.many_rows,
            function => matches!(function, Function::Top(..)),
        })
    }

    /// The type of the one accumulator that stands for all its aggregations.
    pub fn accumulator(&self) -> Type {
        match &self.aggregations[..] {
            [only] => only.function.accumulator(&self.input),
            _ => Type::Bytes,
        }
    }

    pub fn accumulator_is_result(&self) -> bool {
        matches!(&self.aggregations[..], [only] if only.function.plain_accumulator(&self.input).is_some())
    }

    /// The type of its named state. Many rows are stored as an array of objects.
    pub fn stored_type(&self) -> Type {
        if self.has_many_rows() { Type::Json } else { stored_type(&self.results()) }
    }

    pub(super) fn layout(&self) -> String {
        self.aggregations.iter().map(|aggregation| aggregation.function.layout(&self.input)).collect()
    }

    pub(super) fn try_map<F, X>(
        self,
        load: &mut impl FnMut(E, &Description) -> Result<F, X>,
    ) -> Result<Aggregate<F>, X> {
        let mut aggregations = Vec::new();
        for Aggregation { function, names } in self.aggregations {
            let function = match function {
                Function::Count(column) => Function::Count(column),
                Function::Sum(column) => Function::Sum(column),
                Function::Min(column) => Function::Min(column),
                Function::Max(column) => Function::Max(column),
                Function::Average(column) => Function::Average(column),
                Function::MinBy(ranking) => Function::MinBy(ranking),
                Function::MaxBy(ranking) => Function::MaxBy(ranking),
                Function::Top(n, ranking) => Function::Top(n, ranking),
                Function::Plugin(plugin) => Function::Plugin(plugin.try_map(load)?),
            };
            aggregations.push(Aggregation { function, names });
        }
        Ok(Aggregate { input: self.input, key: self.key, aggregations })
    }
}
