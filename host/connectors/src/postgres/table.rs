//! The table as the catalog has it, and the statements that write one input to it.

use arashi_model::{Fault, Field, shorten};
use tokio_postgres::{Client, types::Type};

use super::{Settings, copy_text::Spelling, error::fault, quoted};
use crate::config::list;

/// Names are compared as text, because as a `name` a long one would be cut to fit another.
const COLUMNS: &str = "
    SELECT n.nspname::text, a.attname::text, format_type(a.atttypid, a.atttypmod), t.typcategory::text,
        coalesce(base.typname, t.typname)::text,
        a.attnotnull AND NOT a.atthasdef AND a.attidentity = '' AND t.typdefaultbin IS NULL
            AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal)
    FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_type base ON base.oid = t.typbasetype
    WHERE c.relname = $1::name AND c.relname::text = $1 AND coalesce(n.nspname::text = $2, pg_table_is_visible(c.oid))
    ORDER BY a.attnum";

pub struct Table {
    pub schema: String,
    columns: Vec<TableColumn>,
}

struct TableColumn {
    name: String,
    declared: String,
    /// `pg_type.typcategory`.
    category: String,
    /// For a domain, the type under it.
    base: String,
    /// Nothing but the row can fill it.
    is_required: bool,
}

/// How one input is written.
pub struct Target {
    /// By field: its name and spelling, and whether it is part of the key.
    pub fields: Vec<(String, Spelling, bool)>,
    /// Run at the start of each transaction.
    pub prepare: String,
    pub copy: String,
    pub upsert: Option<Upsert>,
}

/// For an upsert, `copy` fills a temporary table, with each row after its number.
pub struct Upsert {
    /// Moves rows `$1` to `$2` on to the real table.
    pub merge: String,
    /// Makes the temporary table again, with the types that the columns have now.
    pub renew: String,
}

impl Table {
    pub(super) async fn find(client: &Client, settings: &Settings) -> Result<Self, Fault> {
        let Settings { table, schema, .. } = settings;
        let rows = client.query_typed(COLUMNS, &[(table, Type::TEXT), (schema, Type::TEXT)]).await.map_err(fault)?;
        let Some(first) = rows.first() else {
            let place = schema.as_ref().map_or("on the search path".into(), |it| format!("in the schema `{it}`"));
            let advice = match table.contains('.') {
                true => "a schema's name goes in `schema`",
                false if table.contains(char::is_uppercase) => "a name that was not quoted in SQL is in lower case",
                false => "create it, or set `schema`",
            };
            return Err(Fault::fatal(format!("there is no table `{table}` {place}; {advice}")));
        };
        let column = |row: &tokio_postgres::Row| {
            let (name, declared, category) = (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
            Ok(TableColumn { name, declared, category, base: row.try_get(4)?, is_required: row.try_get(5)? })
        };
        let columns = rows.iter().map(column).collect::<Result<_, _>>().map_err(fault)?;
        Ok(Self { schema: first.try_get(0).map_err(fault)?, columns })
    }

    pub(super) fn target(&self, settings: &Settings, fields: &[Field]) -> Result<Target, String> {
        let names: Vec<_> = fields.iter().map(|field| settings.column_of(&field.name)).collect();
        let spelt = fields
            .iter()
            .map(|field| Ok((field.name.clone(), self.spelling(settings, field)?, settings.key.contains(&field.name))));
        let fields = spelt.collect::<Result<Vec<_>, String>>()?;
        if let Some(unfilled) = self.columns.iter().find(|it| it.is_required && !names.contains(&it.name.as_str())) {
            return Err(format!(
                "the column `{}` of `{}` is NOT NULL, and no field fills it; add the field, or give it a default",
                unfilled.name, settings.table
            ));
        }
        let table = format!("{}.{}", quoted(&self.schema), quoted(&settings.table));
        let columns: Vec<_> = names.into_iter().map(quoted).collect();
        if settings.key.is_empty() {
            let copy = format!("COPY {table} ({}) FROM STDIN", columns.join(", "));
            return Ok(Target { fields, prepare: String::new(), copy, upsert: None });
        }
        Ok(upsert(&table, &columns, fields))
    }

    fn spelling(&self, settings: &Settings, field: &Field) -> Result<Spelling, String> {
        let (name, table) = (settings.column_of(&field.name), &settings.table);
        let Some(column) = self.columns.iter().find(|column| column.name == name) else {
            let known: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
            return Err(format!(
                "the table `{table}` has no column `{name}`, only {}; add it, name another in `columns`, or leave the \
                 field out of the input's `fields`",
                shorten(list(&known, "and"), 500)
            ));
        };
        Spelling::choose(field.ty, &column.category, &column.base).ok_or_else(|| {
            format!(
                "the field `{}` is {}, which the column `{name}` of `{table}`, of type {}, cannot hold; change one",
                field.name,
                field.ty.name(),
                column.declared
            )
        })
    }
}

/// One statement cannot update a row twice, so only the last row of each key goes on. The server
/// picks it, since only the server knows which keys are equal.
fn upsert(table: &str, columns: &[String], fields: Vec<(String, Spelling, bool)>) -> Target {
    let part = |is_key| columns.iter().zip(&fields).filter(move |(_, field)| field.2 == is_key).map(|(it, _)| it);
    let key = part(true).cloned().collect::<Vec<_>>().join(", ");
    let updates: Vec<_> = part(false).map(|column| format!("{column} = excluded.{column}")).collect();
    let action = if updates.is_empty() { "NOTHING".to_owned() } else { format!("UPDATE SET {}", updates.join(", ")) };
    let columns = columns.join(", ");
    // Named after its shape, since a pooler lends one session to many sinks.
    let shape = xxhash_rust::xxh3::xxh3_64(format!("{table} {columns}").as_bytes());
    let staging = format!("pg_temp.arashi_{shape:016x}");
    let prepare = format!(
        "CREATE TEMPORARY TABLE IF NOT EXISTS {staging} ON COMMIT DELETE ROWS
         AS SELECT 0 AS arashi_row, {columns} FROM {table} WITH NO DATA;"
    );
    let merge = format!(
        "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE
         SELECT DISTINCT ON ({key}) {columns} FROM {staging} WHERE arashi_row BETWEEN $1 AND $2
         ORDER BY {key}, arashi_row DESC
         ON CONFLICT ({key}) DO {action}"
    );
    let upsert = Some(Upsert { merge, renew: format!("DROP TABLE {staging}; {prepare}") });
    Target { fields, prepare, copy: format!("COPY {staging} FROM STDIN"), upsert }
}
