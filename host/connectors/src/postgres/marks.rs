//! The table `arashi_marks`, which has a row for each series: one task of one sink on one data folder.

use arashi_model::{Fault, FaultKind};
use tokio_postgres::{Client, types::Type};

use super::{
    error::{advise, fault},
    quoted,
};

/// `docs/connectors/postgres.md` has the same, for those who create it themselves.
const COLUMNS: &str = "series text PRIMARY KEY, next_row bigint NOT NULL, settled bigint NOT NULL, \
                       rejected bigint[] NOT NULL DEFAULT '{}', written_at timestamptz NOT NULL DEFAULT now()";

/// A mark matters only between a crash and the next start.
const KEPT_FOR: &str = "90 days";

pub struct Marks {
    table: String,
}

pub struct Mark {
    /// Every row before this one is written, or rejected.
    pub next_row: i64,
    /// Arashi has committed that those before this one are, so they never come again.
    pub settled: i64,
    /// The rejected rows from `settled` on, rising.
    pub rejected: Vec<i64>,
}

impl Marks {
    pub async fn prepare(client: &Client, schema: &str) -> Result<Self, Fault> {
        let marks = Self { table: format!("{}.arashi_marks", quoted(schema)) };
        let advice = format!(
            "it keeps its place in {}, so create that table as docs/connectors/postgres.md shows and grant SELECT, \
             INSERT, UPDATE and DELETE on it, or set `marks-schema`",
            marks.table
        );
        marks.set_up(client).await.map_err(|fault| advise(fault, &advice))?;
        Ok(marks)
    }

    async fn set_up(&self, client: &Client) -> Result<(), Fault> {
        let table = &self.table;
        // Even `IF NOT EXISTS` needs the right to create.
        if !self.exists(client).await?
            && let Err(failure) = client.batch_execute(&format!("CREATE TABLE {table} ({COLUMNS})")).await
            // Another task may have been first.
            && !self.exists(client).await?
        {
            return Err(fault(failure));
        }
        let tidy = format!(
            "INSERT INTO {table} (series, next_row, settled, rejected) SELECT '', 0, 0, '{{}}' WHERE false;
             DELETE FROM {table} WHERE series IN
                 (SELECT series FROM {table} WHERE written_at < now() - interval '{KEPT_FOR}' FOR UPDATE SKIP LOCKED)"
        );
        client.batch_execute(&tidy).await.map_err(fault)
    }

    async fn exists(&self, client: &Client) -> Result<bool, Fault> {
        let found = client.query_typed("SELECT WHERE to_regclass($1) IS NOT NULL", &[(&self.table, Type::TEXT)]).await;
        Ok(!found.map_err(fault)?.is_empty())
    }

    /// Waits for any other transaction on the series, such as one that a killed run left committing.
    /// A series that has no mark gets one at `first`.
    pub async fn lock(&self, client: &Client, series: &str, first: i64) -> Result<Mark, Fault> {
        let statement = format!(
            "INSERT INTO {} (series, next_row, settled) VALUES ($1, $2, $2)
             ON CONFLICT (series) DO UPDATE SET written_at = now() RETURNING next_row, settled, rejected",
            self.table
        );
        let row = client.query_typed_one(&statement, &[(&series, Type::TEXT), (&first, Type::INT8)]).await;
        let mark =
            row.and_then(|it| Ok(Mark { next_row: it.try_get(0)?, settled: it.try_get(1)?, rejected: it.try_get(2)? }));
        mark.map_err(not_the_rows)
    }

    pub async fn store(&self, client: &Client, series: &str, mark: &Mark) -> Result<(), Fault> {
        let statement =
            format!("UPDATE {} SET next_row = $2, settled = $3, rejected = $4 WHERE series = $1", self.table);
        let values: [(&(dyn tokio_postgres::types::ToSql + Sync), _); 4] = [
            (&series, Type::TEXT),
            (&mark.next_row, Type::INT8),
            (&mark.settled, Type::INT8),
            (&mark.rejected, Type::INT8_ARRAY),
        ];
        client.execute_typed(&statement, &values).await.map(drop).map_err(not_the_rows)
    }
}

fn not_the_rows(error: tokio_postgres::Error) -> Fault {
    Fault::new(FaultKind::Unavailable, format!("cannot keep its mark: {}", fault(error)))
}
