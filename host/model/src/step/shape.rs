//! What a step emits, keeps and asks of the engine.

use super::{
    Aggregate, Join, LATE_STREAM, Measure, NamedState, Plugin, Step, WindowContent, WindowSpec, aggregate::type_names,
    pick_fields, stored_type,
};
use crate::{DEFAULT_STREAM, Features, Field, StateSchema, Stream, Type, key};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    pub streams: Vec<Stream>,
    /// Under their topology-wide names: a bolt's own come first. A name with `#` is not for users to read.
    pub states: Vec<StateSchema>,
    pub features: Features,
}

impl Shape {
    fn emitting(fields: Vec<Field>) -> Self {
        Self { streams: vec![Stream::new(DEFAULT_STREAM, fields)], ..Self::default() }
    }

    fn by_epochs(mut self, whole_epochs: bool) -> Self {
        self.features.whole_epochs = whole_epochs;
        self
    }

    fn of_bolt<E>(node: &str, bolt: &Plugin<E>) -> Self {
        let description = &bolt.description;
        let named = |state: &StateSchema| StateSchema { name: format!("{node}/{}", state.name), ..state.clone() };
        Self {
            streams: description.streams.clone(),
            states: description.states.iter().map(named).collect(),
            features: description.features,
        }
    }
}

impl<E> Step<E> {
    /// `node` is the name of its node, and `inputs` has the columns of each input: at least one.
    pub fn shape(&self, node: &str, inputs: &[&[Field]]) -> Shape {
        let input = inputs[0];
        match self {
            Self::Pass => Shape::emitting(merged(inputs)),
            Self::Each { bolt, keep } => {
                let mut shape = Shape::of_bolt(node, bolt);
                for stream in &mut shape.streams {
                    stream.fields.splice(..0, pick_fields(input, keep));
                }
                shape
            }
            Self::Filter { bolt } => {
                Shape { streams: Shape::emitting(input.to_vec()).streams, ..Shape::of_bolt(node, bolt) }
            }
            Self::FilterNull { fields } => {
                let mut output = input.to_vec();
                fields.iter().for_each(|&column| output[column].nullable = false);
                Shape::emitting(output)
            }
            Self::Distinct { .. } => Shape::emitting(input.to_vec()).by_epochs(true),
            Self::Combine(aggregate) => {
                let accumulator = Field::nullable("#accumulator", aggregate.accumulator());
                Shape::emitting([aggregate.key_fields(), vec![accumulator]].concat())
            }
            Self::Aggregate { aggregate, .. } => Shape::emitting(keyed_results(aggregate)).by_epochs(true),
            Self::PersistentAggregate { aggregate, state, emits, .. } => Shape {
                states: persistent_states(aggregate, state),
                ..Shape::emitting(keyed_results(aggregate)).by_epochs(*emits)
            },
            Self::Store { state, sub_key, values } => {
                let schema = StateSchema {
                    sub_key: sub_key.map(|column| input[column].ty),
                    ..named(state, stored_type(&pick_fields(input, values)))
                };
                Shape { states: vec![schema], ..Shape::emitting(input.to_vec()) }
            }
            Self::StateQuery { sub_key, value, .. } => {
                let value = Field { nullable: sub_key.is_none(), ..value.clone() };
                Shape::emitting([input, sub_key.as_slice(), &[value]].concat())
            }
            Self::StateScan { key, sub_key, value, .. } => {
                Shape::emitting([input, key, sub_key.as_slice(), std::slice::from_ref(value)].concat())
            }
            Self::Join(join) => Shape::emitting(join.fields(inputs)).by_epochs(true),
            Self::Window { window, content } => windowed(node, *window, content, inputs),
        }
    }
}

/// The first input's names; a field is nullable if it is in any input.
fn merged(inputs: &[&[Field]]) -> Vec<Field> {
    let is_nullable = |column: usize| inputs.iter().any(|input| input[column].nullable);
    inputs[0]
        .iter()
        .enumerate()
        .map(|(column, field)| Field { nullable: is_nullable(column), ..field.clone() })
        .collect()
}

fn keyed_results<E>(aggregate: &Aggregate<E>) -> Vec<Field> {
    [aggregate.key_fields(), aggregate.results()].concat()
}

fn named(state: &NamedState, ty: Type) -> StateSchema {
    StateSchema { expiry: state.expiry, ..StateSchema::value(&state.name, ty) }
}

const LAYOUT_BIT: u32 = 1 << 31;

/// The version of an aggregate's or a window's state stands for its layout, so that the store
/// refuses what a changed step would misread.
fn version_of(layout: &str) -> u32 {
    key::hash(layout.as_bytes()) as u32 | LAYOUT_BIT
}

/// The version that a user gave a state. An aggregate's or a window's has none.
pub fn own_version(version: u32) -> Option<u32> {
    Some(version).filter(|version| version & LAYOUT_BIT == 0)
}

fn persistent_states<E>(aggregate: &Aggregate<E>, state: &NamedState) -> Vec<StateSchema> {
    let result = StateSchema { version: version_of(&aggregate.layout()), ..named(state, aggregate.stored_type()) };
    if aggregate.accumulator_is_result() {
        return vec![result];
    }
    let accumulator =
        StateSchema { name: format!("{}#accumulator", state.name), ty: aggregate.accumulator(), ..result.clone() };
    vec![result, accumulator]
}

/// A state with `#` in its name is the working memory of an aggregate or a window. Users know it by what comes before.
pub fn known_as(state: &str) -> &str {
    state.split_once('#').map_or(state, |(name, _)| name)
}

impl Join {
    /// The key, then the left's other fields, then the right's.
    pub fn fields(self, inputs: &[&[Field]]) -> Vec<Field> {
        let keeps = self.kind.keeps();
        let key = (0..self.key_fields).map(|column| Field {
            nullable: (0..2).any(|side| keeps[side] && inputs[side][column].nullable),
            ..inputs[0][column].clone()
        });
        let others = |side: usize| {
            let fields = inputs[side][self.key_fields..].iter();
            fields.map(move |field| Field { nullable: field.nullable || keeps[1 - side], ..field.clone() })
        };
        key.chain(others(0)).chain(others(1)).collect()
    }

    /// Fields that can hold a row of either side.
    pub fn either_side(self, inputs: &[&[Field]]) -> Vec<Field> {
        Self { kind: super::JoinKind::Full, ..self }.fields(inputs)
    }
}

fn windowed<E>(node: &str, window: WindowSpec, content: &WindowContent<E>, inputs: &[&[Field]]) -> Shape {
    let bounded = |mut fields: Vec<Field>, key_fields: usize| {
        fields.splice(key_fields..key_fields, window.bounds());
        Shape::emitting(fields)
    };
    let tuple = match content {
        WindowContent::Join(join) => join.either_side(inputs),
        _ => merged(inputs),
    };
    let (mut shape, layout) = match content {
        WindowContent::Bolt(bolt) => (Shape::of_bolt(node, bolt), type_names(&bolt.reads(&tuple))),
        WindowContent::Join(join) => (bounded(join.fields(inputs), join.key_fields), type_names(&tuple)),
        WindowContent::Aggregate(aggregate) => {
            let shape = bounded(keyed_results(aggregate), aggregate.key.len());
            match window.is_incremental(aggregate) {
                true => (shape, aggregate.layout()),
                false => (shape, type_names(&tuple)),
            }
        }
    };
    let version = version_of(&(window.layout() + &layout));
    let hidden = |part: &str, sub_key| StateSchema {
        sub_key,
        version,
        ..StateSchema::value(format!("{node}#window-{part}"), Type::Bytes)
    };
    shape.states.extend([
        hidden("progress", None),
        hidden("panes", Some(Type::Int)),
        hidden("tuples", Some(Type::Bytes)),
    ]);
    if window.measure == Measure::EventTime {
        shape.streams.push(Stream::new(LATE_STREAM, tuple));
    }
    shape.features.timers = true;
    shape.features.flushes_timers = window.measure != Measure::EventTime;
    shape
}
