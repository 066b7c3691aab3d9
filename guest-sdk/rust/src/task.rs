//! Who an instance is.

use crate::{Field, wit::types};

/// One of the parallel copies of a component.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Task {
    /// The topology's name.
    pub topology: String,
    /// The component's name in the topology.
    pub component: String,
    /// From 0 to `count - 1`.
    pub index: usize,
    /// The component's parallelism.
    pub count: usize,
    /// The streams that the component reads.
    pub inputs: Vec<Subscription>,
    /// The fields of the key that its state and timers belong to.
    pub key: Vec<Field>,
}

/// One stream that a component reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subscription {
    /// The component that emits it.
    pub component: String,
    /// The stream's name.
    pub stream: String,
    /// The fields that arrive.
    pub fields: Vec<Field>,
}

impl Task {
    pub(crate) fn from_wit(task: types::Task) -> Self {
        let types::Task { topology, component, index, count, inputs, key, .. } = task;
        let input = |types::Input { component, stream, fields }| Subscription {
            component,
            stream,
            fields: Field::from_wit(fields),
        };
        let inputs = inputs.into_iter().map(input).collect();
        Self { topology, component, index: index as usize, count: count as usize, inputs, key: Field::from_wit(key) }
    }

    /// The fields of one input, or none if the host names no such input, as for a function in a pipeline.
    pub(crate) fn fields_of(&self, input: u32) -> &[Field] {
        self.inputs.get(input as usize).map_or(&[], |input| &input.fields)
    }
}
