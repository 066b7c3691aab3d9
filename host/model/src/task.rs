//! What an instance is told when it is opened.

use std::sync::Arc;

use crate::{Clock, Field, Log, MemoryBudget, PluginMetrics, Store};

#[derive(Clone)]
pub struct Task {
    pub topology: String,
    pub component: String,
    pub index: usize,
    pub count: usize,
    pub inputs: Vec<TaskInput>,
    pub subscribers: Vec<Subscriber>,
    /// The fields of its state's key.
    pub key: Vec<Field>,
    pub clock: Arc<dyn Clock>,
    pub log: Arc<Log>,
    pub metrics: Arc<PluginMetrics>,
    /// What its instance's memory and buffers are charged to.
    pub memory: Arc<MemoryBudget>,
    /// Has no limit: it only measures what the task's instances of plugins take.
    pub plugin_memory: Arc<MemoryBudget>,
    /// For reading any state as of its last commit.
    pub store: Arc<dyn Store>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskInput {
    pub component: String,
    pub stream: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscriber {
    pub stream: usize,
    pub component: String,
    /// On a direct stream, the target that means this subscriber's task 0.
    pub first_target: usize,
    pub tasks: usize,
}
