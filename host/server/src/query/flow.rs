//! Takes one request through a query's steps. It is one epoch on one task, so each step runs to its
//! end before the next starts, and groupings have nothing to decide.

use std::sync::Arc;

use arashi_model::{
    Batch, Call, Charge, Column, Committed, Effects, Event, Fault, FaultKind, Field, Input, Log, MemoryBudget, Node,
    Operator, OperatorFactory, PluginMetrics, Stream, Task, TaskInput, Tuples, Type, Value,
};
use arashi_plan::Recipe;

use super::{QueryError, Surroundings};
use crate::{Plugins, assemble};

/// All that the steps of one request may emit between them.
pub(super) const MAX_WORKING_BYTES: usize = 32 << 20;
/// Charged for each row on top of its values, because a row may have none.
const ROW_BYTES: usize = 4;
/// The most rows in a call that may be split, as a step that stops early is handed the rest again.
const CALL_ROWS: usize = 4096;
const EPOCH: u64 = 1;

/// One instance of each step.
pub(super) struct Instances(Vec<Box<dyn Operator>>);

pub(super) struct Flow {
    /// Every node after the one that holds the arguments, each after all that it reads.
    steps: Vec<Step>,
    answer: Input,
}

struct Step {
    node: Node<Arc<dyn OperatorFactory>>,
    task: Task,
}

impl Flow {
    pub fn new(
        nodes: Vec<Node<Recipe>>,
        answer: Input,
        plugins: &Plugins,
        surroundings: &Surroundings,
        metrics: &Arc<PluginMetrics>,
    ) -> Result<Self, Fault> {
        let step = |node: &Node<Recipe>| {
            let factory = assemble::operator(node, plugins)?;
            Ok(Step { task: task(node, &nodes, surroundings, metrics), node: node.clone().with_body(factory) })
        };
        Ok(Self { steps: nodes[1..].iter().map(step).collect::<Result<_, Fault>>()?, answer })
    }

    pub fn answer_fields(&self) -> &[Field] {
        &self.answer.fields
    }

    pub async fn open(&self) -> Result<Instances, QueryError> {
        let mut operators = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            operators.push(step.node.body.open(&step.task, None).await.map_err(|fault| step.failed(fault))?);
        }
        Ok(Instances(operators))
    }

    /// After an error the instances must not be used again.
    pub async fn run(
        &self,
        instances: &mut Instances,
        arguments: &str,
        committed: &Arc<dyn Committed>,
        now: i64,
        memory: &Arc<MemoryBudget>,
    ) -> Result<Batch, QueryError> {
        let mut request = Request { committed, now, bytes: 0, charge: Charge::new(memory.clone()) };
        // By node, then by stream.
        let mut emitted = vec![vec![Batch::new(1, [Column::from_values(Type::Text, [Value::Text(arguments)])])]];
        for (step, operator) in self.steps.iter().zip(&mut instances.0) {
            let inputs: Vec<_> = step.node.inputs.iter().map(|input| pick(input, &emitted)).collect();
            emitted.push(request.run(step, operator.as_mut(), &inputs).await?);
        }
        Ok(pick(&self.answer, &emitted))
    }
}

impl Step {
    fn failed(&self, fault: Fault) -> QueryError {
        match fault.kind {
            FaultKind::Unavailable => QueryError::Unavailable(format!("{}: {fault}", self.node.name)),
            _ => QueryError::Failed { step: self.node.name.clone(), fault },
        }
    }
}

struct Request<'a> {
    committed: &'a Arc<dyn Committed>,
    now: i64,
    /// What its steps have emitted so far.
    bytes: usize,
    charge: Charge,
}

impl Request<'_> {
    /// Gives all that the step emits, by stream.
    async fn run(
        &mut self,
        step: &Step,
        operator: &mut dyn Operator,
        inputs: &[Batch],
    ) -> Result<Vec<Batch>, QueryError> {
        let mut outputs = Vec::new();
        if step.node.features.whole_epochs {
            let epochs = vec![EPOCH; inputs.iter().map(|batch| batch.rows).max().unwrap_or(0)];
            let plain = inputs.iter().enumerate().map(|(input, batch)| Tuples::plain(input, batch));
            let inputs: Vec<_> =
                plain.map(|tuples| Tuples { epochs: &epochs[..tuples.batch.rows], ..tuples }).collect();
            outputs = self.call(step, operator, Event::Epochs(&inputs)).await?.outputs;
        } else {
            for (input, batch) in inputs.iter().enumerate() {
                let (mut done, mut rows) = (0, CALL_ROWS);
                while done < batch.rows {
                    if done > 0 {
                        // Lets the timeout, and other requests, in.
                        tokio::task::yield_now().await;
                    }
                    let next = batch.slice(done..batch.rows.min(done + rows));
                    let effects = self.call(step, operator, Event::Tuples(Tuples::plain(input, &next))).await?;
                    done += effects.consumed;
                    rows = CALL_ROWS.min(effects.consumed * 2);
                    outputs.extend(effects.outputs);
                }
            }
        }
        let gather = |(index, stream)| {
            let parts = outputs.iter().filter(|output| output.stream == index).map(|output| &output.batch);
            concat(stream, &parts.collect::<Vec<_>>())
        };
        Ok(step.node.streams.iter().enumerate().map(gather).collect())
    }

    async fn call(
        &mut self,
        step: &Step,
        operator: &mut dyn Operator,
        event: Event<'_>,
    ) -> Result<Effects, QueryError> {
        let call = Call { epoch: EPOCH, committed: Some(self.committed), ..Call::plain(event, self.now) };
        let mut effects = operator.call(call).await.map_err(|fault| step.failed(fault))?;
        // An answer that leaves out a failed row would be wrong without saying so.
        if let Some((_, fault)) = effects.failures.drain(..).next() {
            return Err(step.failed(fault));
        }
        self.bytes +=
            effects.outputs.iter().map(|output| output.batch.bytes() + output.batch.rows * ROW_BYTES).sum::<usize>();
        if self.bytes > MAX_WORKING_BYTES {
            return Err(QueryError::TooManyRows { step: step.node.name.clone() });
        }
        self.charge.try_set(self.bytes).map_err(|fault| step.failed(fault))?;
        Ok(effects)
    }
}

fn pick(input: &Input, emitted: &[Vec<Batch>]) -> Batch {
    let Batch { rows, columns } = &emitted[input.from][input.stream];
    let column = |(field, pick): (&Field, &Option<usize>)| match pick {
        Some(pick) => columns[*pick].clone(),
        None => Arc::new(Column::nulls(field.ty, *rows)),
    };
    Batch { rows: *rows, columns: input.fields.iter().zip(&input.picks).map(column).collect() }
}

fn concat(stream: &Stream, parts: &[&Batch]) -> Batch {
    match parts {
        [] => Batch::new(0, stream.fields.iter().map(|field| Column::new(field.ty))),
        parts => Batch::concat(parts),
    }
}

fn task(
    node: &Node<Recipe>,
    nodes: &[Node<Recipe>],
    surroundings: &Surroundings,
    metrics: &Arc<PluginMetrics>,
) -> Task {
    let input = |input: &Input| {
        let from = &nodes[input.from];
        let stream = from.streams[input.stream].name.clone();
        TaskInput { component: from.name.clone(), stream, fields: input.fields.clone() }
    };
    let environment = &surroundings.environment;
    Task {
        topology: surroundings.topology.clone(),
        component: node.name.clone(),
        index: 0,
        count: 1,
        inputs: node.inputs.iter().map(input).collect(),
        subscribers: Vec::new(),
        key: Vec::new(),
        clock: environment.clock.clone(),
        log: Arc::new(Log::new(&node.name).to(environment.logs.clone())),
        metrics: metrics.clone(),
        memory: environment.memory.clone(),
        plugin_memory: Arc::default(),
        store: environment.store.clone(),
    }
}
