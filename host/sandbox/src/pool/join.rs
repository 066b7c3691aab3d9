//! Makes the effects of one call out of those of its rows.

use std::collections::BTreeMap;

use arashi_model::{Anchors, Batch, Effects, Output};

use super::Answer;

/// `answers` are those of the call's first rows. The call's first tuple has the id `first_id`.
pub fn join(answers: impl Iterator<Item = Answer>, first_id: u64) -> Effects {
    let (mut joined, mut streams) = (Effects::default(), BTreeMap::<usize, (Output, Vec<Batch>)>::new());
    for (row, Answer { id, effects }) in (0..).zip(answers) {
        joined.consumed += 1;
        joined.failures.extend(effects.failures.into_iter().map(|(_, fault)| (row, fault)));
        for Output { stream, batch, anchors, targets, .. } in effects.outputs {
            let (output, batches) = streams.entry(stream).or_default();
            if let Anchors::Listed(listed) = anchors {
                let before = output.parents.len() as u32;
                // The bolt holds nothing, so its own tuple is the only one that a row can be anchored to.
                let own = |ids: Vec<u64>| Vec::from_iter(ids.contains(&id).then_some(first_id + u64::from(row)));
                let listed = listed.into_iter().map(|(emitted, ids)| (before + emitted, own(ids)));
                match &mut output.anchors {
                    Anchors::Listed(all) => all.extend(listed),
                    anchors => *anchors = Anchors::Listed(listed.collect()),
                }
            }
            output.parents.extend(std::iter::repeat_n(row, batch.rows));
            output.targets.extend(targets);
            batches.push(batch);
        }
    }
    let whole = |(stream, (output, batches)): (usize, (Output, Vec<Batch>))| Output {
        stream,
        batch: Batch::concat(&Vec::from_iter(&batches)),
        ..output
    };
    Effects { outputs: streams.into_iter().map(whole).collect(), ..joined }
}

#[cfg(test)]
mod tests {
    use arashi_model::{Column, Fault, Type, Value};

    use super::*;

    fn ints(values: &[i64]) -> Batch {
        Batch::new(values.len(), [Column::from_values(Type::Int, values.iter().map(|&value| Value::Int(value)))])
    }

    #[test]
    fn rows_keep_their_parents_anchors_and_targets() {
        let emit = |id, stream, values: &[i64], anchors| {
            let targets = values.iter().map(|&value| value as u32).collect();
            let output = Output { anchors, targets, ..Output::new(stream, ints(values), vec![0; values.len()]) };
            Answer { id, effects: Effects { outputs: vec![output], ..Effects::consumed(1) } }
        };
        let failed = Effects { failures: vec![(0, Fault::invalid("no"))], ..Effects::consumed(1) };
        let answers = [
            emit(7, 1, &[1, 2], Anchors::Parents),
            Answer { id: 8, effects: failed },
            emit(9, 0, &[3], Anchors::Parents),
            emit(10, 1, &[4, 5], Anchors::Listed(vec![(0, Vec::new()), (1, vec![10])])),
        ];
        let joined = join(answers.into_iter(), 100);
        assert_eq!((joined.consumed, joined.failures), (4, vec![(1, Fault::invalid("no"))]));
        let [first, second] = &joined.outputs[..] else { panic!("two streams") };
        assert_eq!((first.stream, &first.batch, &first.parents[..]), (0, &ints(&[3]), &[2][..]));
        assert_eq!((&second.batch, &second.parents[..]), (&ints(&[1, 2, 4, 5]), &[0, 0, 3, 3][..]));
        assert_eq!(second.targets, [1, 2, 4, 5]);
        assert_eq!(second.anchors, Anchors::Listed(vec![(2, Vec::new()), (3, vec![103])]));
    }
}
