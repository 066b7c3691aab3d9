//! Makes a plugin's calls in real time, while the thread of virtual time stands still.

use std::{panic::resume_unwind, sync::Arc, thread};

use arashi_model::{
    Call, Effects, Fault, Operator, OperatorFactory, Polled, Positions, Source, SourceFactory, Task, Verdict,
};
use async_trait::async_trait;
use tokio::runtime::Handle;

#[derive(Clone)]
pub struct RealTime(Handle);

struct InRealTime<T>(RealTime, T);

impl RealTime {
    pub fn new(runtime: Handle) -> Self {
        Self(runtime)
    }

    /// Blocks the caller's thread, which is the point.
    pub fn run<F: Future<Output: Send> + Send>(&self, work: F) -> F::Output {
        thread::scope(|scope| scope.spawn(|| self.0.block_on(work)).join()).unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub fn operator(&self, factory: Arc<dyn OperatorFactory>) -> Arc<dyn OperatorFactory> {
        Arc::new(InRealTime(self.clone(), factory))
    }

    pub fn source(&self, factory: Arc<dyn SourceFactory>) -> Arc<dyn SourceFactory> {
        Arc::new(InRealTime(self.clone(), factory))
    }
}

#[async_trait]
impl OperatorFactory for InRealTime<Arc<dyn OperatorFactory>> {
    async fn open(&self, task: &Task, position: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(InRealTime(self.0.clone(), self.0.run(self.1.open(task, position))?)))
    }
}

#[async_trait]
impl Operator for InRealTime<Box<dyn Operator>> {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        self.0.run(self.1.call(call))
    }

    fn least_items(&self) -> usize {
        self.1.least_items()
    }

    fn take_restarts(&mut self) -> Vec<String> {
        self.1.take_restarts()
    }
}

#[async_trait]
impl SourceFactory for InRealTime<Arc<dyn SourceFactory>> {
    async fn open(&self, task: &Task, positions: &Positions) -> Result<Box<dyn Source>, Fault> {
        Ok(Box::new(InRealTime(self.0.clone(), self.0.run(self.1.open(task, positions))?)))
    }
}

#[async_trait]
impl Source for InRealTime<Box<dyn Source>> {
    fn partitions(&self) -> Vec<String> {
        self.1.partitions()
    }

    async fn poll(&mut self, max_rows: usize) -> Result<Polled, Fault> {
        self.0.run(self.1.poll(max_rows))
    }

    async fn settle(&mut self, verdicts: Vec<Verdict>) -> Result<(), Fault> {
        self.0.run(self.1.settle(verdicts))
    }
}
