//! Decides what becomes of stored data when the graph changes. Nothing that holds data goes unless the user says so.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use arashi_engine::admin;
use arashi_model::{
    Body, Graph, KeyedSchema, StateSchema, Type,
    step::{known_as, own_version},
};
use arashi_state::{Edit, KvStore};

use crate::{ApiError, api::SwitchOptions};

const PROBLEMS_SAID: usize = 10;
/// Follows a name to say that the component is meant, where a state has that name too.
const WHOLE: &str = "/*";

#[derive(Clone, PartialEq)]
pub(super) struct Shape {
    key: Vec<Type>,
    sub_key: Option<Type>,
    ty: Type,
    version: u32,
}

impl Shape {
    pub fn declared(keyed: &KeyedSchema, state: &StateSchema) -> Self {
        Self { key: key_types(keyed), sub_key: state.sub_key, ty: state.ty, version: state.version }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sub_key.iter().try_for_each(|sub_key| write!(f, "a map from {sub_key} to "))?;
        let version = own_version(self.version).map(|version| format!(" (version {version})")).unwrap_or_default();
        write!(f, "{}{version} under the key {}", self.ty, describe_key(&self.key))
    }
}

/// Such a state is the working memory of an aggregate or a window, and goes wherever that goes.
pub(super) fn is_hidden(state: &str) -> bool {
    state.contains('#')
}

fn is_window(state: &str) -> bool {
    state.contains("#window-")
}

/// Whether tuples in flight count. Those of a running topology may yet be drained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    Running,
    Stopped,
}

#[derive(Default)]
pub(super) struct Migration {
    pub edit: Edit,
    pub dropped_components: BTreeSet<String>,
    pub renamed_components: BTreeMap<String, String>,
}

/// The new name, or none if it is dropped.
type Fates = BTreeMap<String, Option<String>>;

/// Whether the user could give orders to rename and drop.
#[derive(Clone, Copy)]
enum Advice {
    WithFlags,
    Plain,
}

struct Survey<'a> {
    graph: &'a Graph<Body>,
    advice: Advice,
    state_fates: Fates,
    component_fates: Fates,
    migration: Migration,
    problems: BTreeSet<String>,
}

impl Migration {
    /// It blocks.
    pub fn new(store: &KvStore, graph: &Graph<Body>, options: &SwitchOptions, at: Moment) -> Result<Self, ApiError> {
        Self::survey(store, graph, options, at, Advice::WithFlags)
    }

    /// For a switch that no command asked for, so that nothing can be renamed or dropped.
    pub fn unattended(store: &KvStore, graph: &Graph<Body>, at: Moment) -> Result<Self, ApiError> {
        Self::survey(store, graph, &SwitchOptions::default(), at, Advice::Plain)
    }

    pub fn is_empty(&self) -> bool {
        self.edit.is_empty() && self.dropped_components.is_empty() && self.renamed_components.is_empty()
    }

    fn survey(
        store: &KvStore,
        graph: &Graph<Body>,
        options: &SwitchOptions,
        at: Moment,
        advice: Advice,
    ) -> Result<Self, ApiError> {
        let (contents, mut components) = (store.contents()?, admin::holdings(store)?);
        for timers in &contents.timers {
            components.entry(timers.component.clone()).or_default();
        }
        let states = contents.states.into_iter().map(|state| {
            let shape = Shape { key: state.key, sub_key: state.sub_key, ty: state.ty, version: state.version };
            (state.name, (shape, state.is_empty))
        });
        let states: BTreeMap<_, _> = states.collect();

        let (state_fates, component_fates, migration, problems) = Default::default();
        let mut survey = Survey { graph, advice, state_fates, component_fates, migration, problems };
        let renames = options.rename.iter().map(|(old, new)| (old, Some(new)));
        for (name, fate) in renames.chain(options.drop.iter().map(|name| (name, None))) {
            survey.take_order(name, fate, states.contains_key(name), &components);
        }
        survey.states(&states);
        let mut timers: BTreeMap<_, _> = contents.timers.into_iter().map(|it| (it.component.clone(), it)).collect();
        let mut heirs = BTreeMap::new();
        for (name, holdings) in components {
            let timers = timers.remove(&name);
            let timer_key = timers.as_ref().filter(|timers| !timers.is_empty).map(|timers| &timers.key[..]);
            let in_flight = holdings.in_flight && at == Moment::Stopped;
            let heir = survey.component(&name, admin::Holdings { in_flight, ..holdings }, timer_key);
            survey.move_component(&name, heir.as_deref(), timers.is_some());
            if let Some(heir) = heir {
                survey.claim(&mut heirs, &name, &heir);
            }
        }
        survey.finish()
    }
}

impl Survey<'_> {
    fn take_order<T>(&mut self, name: &str, fate: Option<&String>, is_state: bool, components: &BTreeMap<String, T>) {
        let component = name.strip_suffix(WHOLE).unwrap_or(name);
        let is_repeated = if is_state && !is_hidden(name) {
            self.state_fates.insert(name.to_owned(), fate.cloned()).is_some()
        } else if components.contains_key(component) {
            let fate = fate.map(|new| new.strip_suffix(WHOLE).unwrap_or(new).to_owned());
            self.component_fates.insert(component.to_owned(), fate).is_some()
        } else {
            self.problems.insert(format!("nothing is stored under `{name}`, so it cannot be renamed or dropped"));
            false
        };
        if is_repeated {
            self.problems.insert(format!("`{name}` is renamed or dropped twice"));
        }
    }

    /// A state's name in the new revision, unless it is dropped.
    fn heir_of_state(&self, name: &str) -> Option<String> {
        let owner = if is_window(name) { Some(known_as(name)) } else { name.split_once('/').map(|(owner, _)| owner) };
        let own = self.state_fates.get_key_value(known_as(name)).filter(|_| !is_window(name));
        match own.or_else(|| self.component_fates.get_key_value(owner?)) {
            Some((old, new)) => Some(format!("{}{}", new.as_ref()?, &name[old.len()..])),
            None => Some(name.to_owned()),
        }
    }

    fn states(&mut self, stored: &BTreeMap<String, (Shape, bool)>) {
        let keyed = self.graph.nodes.iter().flat_map(|node| &node.keyed);
        let declared = keyed.flat_map(|keyed| keyed.states.iter().map(|it| (&*it.name, Shape::declared(keyed, it))));
        let declared: BTreeMap<_, _> = declared.collect();
        let filled = stored.iter().filter(|(_, (_, is_empty))| !is_empty);
        let taken: BTreeSet<_> = filled.filter_map(|(name, _)| self.heir_of_state(name)).collect();
        let mut heirs = BTreeMap::new();
        for (name, (shape, is_empty)) in stored {
            let heir = self.heir_of_state(name);
            let stays = heir.as_ref() == Some(name) && declared.get(&**name) == Some(shape) && !taken.contains(name);
            // What is empty is never in the way.
            let Some(heir) = heir.filter(|_| !is_empty) else {
                self.migration.edit.drop_states.extend((!stays).then(|| name.clone()));
                continue;
            };
            let (known, new_name) = (known_as(name), known_as(&heir));
            let what = format!("the {} `{known}`", if is_window(name) { "open windows of" } else { "state" });
            let problem = match declared.get(&*heir) {
                Some(new) if new == shape => None,
                Some(new) if new.to_string() != shape.to_string() && !is_hidden(name) => Some(format!(
                    "{what} is stored as {shape}, and would be read as {new}; {}",
                    self.advice.remedy(known, "declare it as before")
                )),
                None if !declared.contains_key(new_name) || is_window(name) => {
                    Some(self.advice.orphaned(&what, known, new_name))
                }
                _ => Some(format!(
                    "{what} cannot be used with another key, window or aggregate; {}",
                    self.advice.remedy(known, "declare it as before")
                )),
            };
            self.problems.extend(problem);
            self.claim(&mut heirs, name, &heir);
            if heir != *name {
                self.migration.edit.rename_states.push((name.clone(), heir));
            }
        }
    }

    /// Gives its name in the new revision, unless it is gone.
    fn component(&mut self, name: &str, holdings: admin::Holdings, timer_key: Option<&[Type]>) -> Option<String> {
        let heir = self.component_fates.get(name).cloned().unwrap_or(Some(name.to_owned()))?;
        let node = self.graph.nodes.iter().find(|node| node.name == heir);
        let lost = [
            (holdings.positions && !node.is_some_and(|node| matches!(node.body, Body::Source(_))), "read positions"),
            (holdings.in_flight && node.is_none(), "tuples in flight"),
            (timer_key.is_some() && node.is_none_or(|node| node.keyed.is_none()), "timers"),
        ];
        for (_, what) in lost.iter().filter(|(is_lost, _)| *is_lost) {
            self.problems.insert(self.advice.orphaned(&format!("the {what} of `{name}`"), name, &heir));
        }
        let new_key = node.and_then(|node| node.keyed.as_ref()).map(key_types);
        if let Some((old, new)) = timer_key.zip(new_key).filter(|(old, new)| old != new) {
            let (old, new, remedy) =
                (describe_key(old), describe_key(&new), self.advice.remedy(name, "group it as before"));
            self.problems.insert(format!("the timers of `{name}` have the key {old}, which would be {new}; {remedy}"));
        }
        if node.is_none() && heir != name {
            self.problems.insert(self.advice.orphaned(&format!("`{name}`"), name, &heir));
        }
        // One that has nothing to lose makes way for another that takes its name.
        let is_replaced = heir == name && self.component_fates.values().any(|new| new.as_deref() == Some(name));
        let is_spare = holdings == admin::Holdings::default() && timer_key.is_none();
        node.filter(|_| !(is_replaced && is_spare)).map(|_| heir)
    }

    fn move_component(&mut self, name: &str, heir: Option<&str>, has_timers: bool) {
        let Migration { edit, dropped_components, renamed_components } = &mut self.migration;
        match heir {
            Some(heir) if heir == name => {}
            Some(heir) => {
                renamed_components.insert(name.to_owned(), heir.to_owned());
                edit.rename_timers.extend(has_timers.then(|| (name.to_owned(), heir.to_owned())));
            }
            None => {
                dropped_components.insert(name.to_owned());
                edit.drop_timers.extend(has_timers.then(|| name.to_owned()));
            }
        }
    }

    fn claim(&mut self, heirs: &mut BTreeMap<String, String>, name: &str, heir: &str) {
        if let Some(rival) = heirs.insert(heir.to_owned(), name.to_owned()) {
            let [rival, name, heir] = [&*rival, name, heir].map(known_as);
            self.problems.insert(format!("`{rival}` and `{name}` would both be stored as `{heir}`; drop one of them"));
        }
    }

    fn finish(self) -> Result<Migration, ApiError> {
        if self.problems.is_empty() {
            return Ok(self.migration);
        }
        let mut message = Vec::from_iter(self.problems.iter().take(PROBLEMS_SAID).cloned()).join(". Also, ");
        if self.problems.len() > PROBLEMS_SAID {
            message += &format!(". There are {} more such problems", self.problems.len() - PROBLEMS_SAID);
        }
        Err(ApiError::unprocessable(message))
    }
}

impl Advice {
    fn orphaned(self, what: &str, name: &str, heir: &str) -> String {
        let to_keep = match self {
            Self::WithFlags => &format!("pass `--rename {name}=NEW`"),
            Self::Plain => "give it its name back",
        };
        match name == heir {
            true => format!("{what} would be orphaned; {}", self.remedy(name, to_keep)),
            false => format!("{what} cannot go to `{heir}`: the new revision has no place for it under that name"),
        }
    }

    fn remedy(self, name: &str, to_keep: &str) -> String {
        match self {
            Self::WithFlags => format!("to keep the data, {to_keep}; to delete it, pass `--drop {name}`"),
            Self::Plain => format!("to keep the data, {to_keep}"),
        }
    }
}

fn key_types(keyed: &KeyedSchema) -> Vec<Type> {
    keyed.key.iter().map(|field| field.ty).collect()
}

fn describe_key(key: &[Type]) -> String {
    format!("({})", key.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", "))
}
