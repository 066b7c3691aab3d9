//! One task's deliveries.

use std::sync::Arc;

use arashi_model::{Call, Charge, Effects, Event, Fault, FaultKind, Operator, OperatorFactory, Task, Tuples, shorten};
use async_trait::async_trait;
use redis::Pipeline;

use super::{
    Settings,
    commands::Commands,
    connection::{Connection, fault},
};
use crate::link::within;

/// Redis serves nobody else while a transaction runs.
const MAX_ROWS: usize = 2048;
const MAX_BYTES: usize = 1 << 20;

pub(super) struct Redis(pub(super) Arc<Settings>);

#[async_trait]
impl OperatorFactory for Redis {
    async fn open(&self, task: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        let settings = self.0.clone();
        let commands = task.inputs.iter().map(|input| Commands::new(&settings.layout, &input.fields));
        let commands = commands.collect::<Result<_, _>>().map_err(Fault::fatal)?;
        let connection = Some(within(settings.timeout, &settings.server(), Connection::open(&settings)).await?);
        Ok(Box::new(Writer { settings, commands, connection, charge: Charge::new(task.memory.clone()) }))
    }
}

struct Writer {
    settings: Arc<Settings>,
    /// By input.
    commands: Vec<Commands>,
    connection: Option<Connection>,
    charge: Charge,
}

#[async_trait]
impl Operator for Writer {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let Event::Deliver { tuples, .. } = call.event else { return Ok(Effects::consumed(call.items())) };
        let (limit, server) = (self.settings.timeout, self.settings.server());
        let delivered = within(limit, &server, self.deliver(tuples)).await;
        self.charge.set(0);
        // It has worked before, so even a refused password is likely to be mended on the other side.
        delivered.map_err(|fault| Fault::new(FaultKind::Unavailable, fault.message))
    }
}

impl Writer {
    /// Any fault drops the connection, so the next one finds the new primary after a failover.
    async fn deliver(&mut self, Tuples { input, batch, .. }: Tuples<'_>) -> Result<Effects, Fault> {
        let mut connection = match self.connection.take_if(|connection| !connection.link.is_closed()) {
            Some(connection) => connection,
            None => {
                self.connection = None;
                Connection::open(&self.settings).await?
            }
        };
        let (commands, mut queued, mut effects) = (&mut self.commands[input], Pipeline::new(), Effects::default());
        queued.cmd("MULTI");
        // Each row that is sent, with its key and the place of its first reply.
        let (mut sent, mut bytes) = (Vec::new(), 0);
        while effects.consumed < batch.rows.min(MAX_ROWS) && bytes < MAX_BYTES {
            let (row, reply) = (effects.consumed, queued.len() - 1);
            match commands.add(&mut queued, batch, row) {
                Ok((key, size)) => {
                    bytes += size;
                    sent.push((row as u32, key, reply));
                }
                Err(fault) => effects.failures.push((row as u32, fault)),
            }
            effects.consumed += 1;
        }
        // The commands, and their packed copy. Never refused: writing is what makes room.
        self.charge.set(2 * bytes);
        let errors = connection.transact(&queued).await?;
        if let Some(fault) = errors.iter().flatten().map(fault).find(|fault| fault.kind != FaultKind::Invalid) {
            return Err(fault);
        }

        // Only now, because a key of another type is somebody else's, and must not expire.
        let mut expiries = Pipeline::new();
        for (row, key, reply) in sent {
            if let Some(error) = &errors[reply] {
                let key = shorten(String::from_utf8_lossy(&key).into_owned(), 200);
                effects.failures.push((row, Fault::invalid(format!("the key `{key}`: {}", fault(error)))));
            } else if let Some(milliseconds) = commands.hash_expiry_ms() {
                expiries.cmd("PEXPIRE").arg(key).arg(milliseconds);
            }
        }
        if !expiries.is_empty() {
            connection.run(&expiries).await?;
        }
        effects.failures.sort_by_key(|(row, _)| *row);
        self.connection = Some(connection);
        Ok(effects)
    }
}
