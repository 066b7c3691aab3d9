//! What a pipeline's step does, in a few words that change when it does.

use std::time::Duration;

use arashi_model::step::{
    Aggregate, Aggregation, Extent, Function, Join, Measure, Ranking, Step, WindowContent, WindowSpec,
};
use humantime::format_duration;

pub(super) fn step<E>(step: &Step<E>) -> String {
    match step {
        Step::Pass => "pass".to_owned(),
        Step::Each { .. } => "each".to_owned(),
        Step::Filter { .. } => "filter".to_owned(),
        Step::FilterNull { .. } => "filter-null".to_owned(),
        Step::Distinct { .. } => "distinct".to_owned(),
        Step::Combine(it) => format!("partial {}", aggregate(it)),
        Step::Aggregate { aggregate: it, .. } => aggregate(it),
        Step::PersistentAggregate { aggregate: it, state, .. } => format!("{} into {}", aggregate(it), state.name),
        Step::Store { state, .. } => format!("partition-persist into {}", state.name),
        Step::StateQuery { state, .. } => format!("state-query of {state}"),
        Step::StateScan { state, .. } => format!("state-scan of {state}"),
        Step::Join(it) => join(*it),
        Step::Window { window: spec, content } => match content {
            WindowContent::Bolt(_) => window(*spec),
            WindowContent::Aggregate(it) => format!("{} in {}", aggregate(it), window(*spec)),
            WindowContent::Join(it) => format!("{} in {}", join(*it), window(*spec)),
        },
    }
}

fn aggregate<E>(aggregate: &Aggregate<E>) -> String {
    let call = |Aggregation { function, .. }: &Aggregation<E>| match *function {
        Function::Count(None) | Function::Plugin(_) => function.name().to_owned(),
        Function::Top(n, Ranking { by, .. }) => format!("top {n} by {}", aggregate.input[by].name),
        Function::Count(Some(by))
        | Function::Sum(by)
        | Function::Min(by)
        | Function::Max(by)
        | Function::Average(by)
        | Function::MinBy(Ranking { by, .. })
        | Function::MaxBy(Ranking { by, .. }) => format!("{}({})", function.name(), aggregate.input[by].name),
    };
    aggregate.aggregations.iter().map(call).collect::<Vec<_>>().join(" and ")
}

fn join(join: Join) -> String {
    format!("{:?} join", join.kind).to_lowercase()
}

fn window(WindowSpec { measure, extent }: WindowSpec) -> String {
    let (size, unit): (fn(i64) -> String, _) = match measure {
        Measure::Count => (|count| count.to_string(), "tuples"),
        Measure::ProcessingTime => (span, "of processing time"),
        Measure::EventTime => (span, "of event time"),
    };
    match extent {
        Extent::Sliding { length, slide } => format!("windows of {} {unit}, every {}", size(length), size(slide)),
        Extent::Session { gap } => format!("sessions with a gap of {} {unit}", size(gap)),
    }
}

fn span(micros: i64) -> String {
    format_duration(Duration::from_micros(micros.unsigned_abs())).to_string()
}
