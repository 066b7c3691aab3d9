//! Tuples on their way to a node that is not made yet.
//!
//! Projecting, renaming, merging and repartitioning change only a [`Flow`], and so cost nothing at run time.

use arashi_model::{Field, Grouping, Input, Stream, step::pick_fields};

#[derive(Clone)]
pub struct Flow {
    /// More than one after a merge.
    pub parts: Vec<Part>,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub struct Part {
    pub node: usize,
    pub stream: usize,
    /// The stream's field behind each of the flow's.
    pub columns: Vec<usize>,
    /// What the next edge must be, in the stream's fields.
    pub grouping: Option<Grouping>,
}

impl Flow {
    pub fn of(node: usize, index: usize, stream: &Stream) -> Self {
        let grouping = stream.direct.then_some(Grouping::Direct);
        let part = Part { node, stream: index, columns: (0..stream.fields.len()).collect(), grouping };
        Self { parts: vec![part], fields: stream.fields.clone() }
    }

    pub fn all_columns(&self) -> Vec<usize> {
        (0..self.fields.len()).collect()
    }

    pub fn project(&mut self, columns: &[usize]) {
        self.fields = pick_fields(&self.fields, columns);
        for part in &mut self.parts {
            part.columns = part.behind(columns);
        }
    }

    /// Replaces how the next edge is grouped. A key is in the flow's fields.
    pub fn regroup(&mut self, grouping: Option<&Grouping>) {
        for part in &mut self.parts {
            part.grouping = grouping.map(|grouping| part.grouping_behind(grouping));
        }
    }

    pub fn any_grouping(&self, test: impl Fn(&Grouping) -> bool) -> bool {
        self.parts.iter().filter_map(|part| part.grouping.as_ref()).any(test)
    }

    /// Whether the next edge has a meaning that no later grouping can replace.
    pub fn must_be_delivered(&self) -> bool {
        self.any_grouping(|grouping| matches!(grouping, Grouping::All | Grouping::Direct))
    }
}

impl Part {
    pub fn behind(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.columns[column]).collect()
    }

    pub fn grouping_behind(&self, grouping: &Grouping) -> Grouping {
        match grouping {
            Grouping::Fields(key) => Grouping::Fields(self.behind(key)),
            Grouping::PartialKey(key) => Grouping::PartialKey(self.behind(key)),
            other => other.clone(),
        }
    }

    /// An edge that carries all of the flow's `fields`.
    pub fn input(&self, fields: &[Field], grouping: Grouping, state_key: &[usize]) -> Input {
        Input {
            from: self.node,
            stream: self.stream,
            grouping,
            fields: fields.to_vec(),
            picks: self.columns.iter().copied().map(Some).collect(),
            state_key: self.behind(state_key),
        }
    }
}

/// Makes an edge carry `fields`, which are these `picks` of what it carried.
pub fn narrow(input: &mut Input, picks: &[Option<usize>], fields: Vec<Field>) {
    input.picks = picks.iter().map(|pick| input.picks[(*pick)?]).collect();
    input.fields = fields;
}
