use std::collections::BTreeSet;

use super::*;

fn layout(nodes: &[(&str, usize)], jobs: &[Job]) -> Layout {
    Layout::new(nodes.iter().map(|(name, cores)| (name.to_string(), *cores)), jobs)
}

fn job(tasks: usize, nodes: &[&str]) -> Job {
    Job { tasks, nodes: nodes.iter().map(|node| node.to_string()).collect(), ..Job::default() }
}

const THREE: [(&str, usize); 3] = [("a", 2), ("b", 2), ("c", 2)];

#[test]
fn a_topology_spreads_as_far_as_its_tasks_and_its_quota_can_use() {
    let followers = |job: Job| layout(&THREE, &[]).followers(&job, "a").len();
    assert_eq!([8, 9, 17, 500].map(|tasks| followers(job(tasks, &["a"]))), [0, 1, 2, 2]);
    assert_eq!([2.0, 3.0].map(|cores| followers(Job { cpu_quota: Some(cores), ..job(500, &["a"]) })), [0, 1]);
}

#[test]
fn a_width_that_is_asked_for_holds_while_there_are_tasks_and_nodes_for_it() {
    let followers = |tasks, width| layout(&THREE, &[]).followers(&Job { width: Some(width), ..job(tasks, &[]) }, "a");
    assert_eq!([followers(500, 1), followers(3, 3), followers(2, 3), followers(9, 9)].map(|it| it.len()), [0, 2, 1, 2]);
}

#[test]
fn new_work_goes_where_a_core_has_least_to_do() {
    let mut layout = layout(&[("a", 2), ("b", 16)], &[job(4, &["a"]), job(8, &["b"])]);
    let owners = [12; 4].map(|tasks| layout.choose_owner(&job(tasks, &["dead"])).unwrap());
    assert_eq!(owners, ["b", "b", "a", "b"]);
}

#[test]
fn a_node_that_has_the_state_comes_before_an_idle_one() {
    let jobs = [Job { width: Some(2), ..job(6, &["dead", "c"]) }, job(8, &["c"])];
    assert_eq!(layout(&THREE, &jobs).followers(&jobs[0], "a"), ["c"]);
    assert_eq!(layout(&THREE, &jobs).choose_owner(&jobs[0]).unwrap(), "c");
}

#[test]
fn nothing_moves_that_is_pinned_or_idle_or_would_only_move_the_load() {
    let next = |jobs: &[Job]| layout(&THREE, jobs).next_move(jobs).map(|it| (it.job, it.to));
    let pinned = Job { is_pinned: true, ..job(4, &["a"]) };
    assert_eq!(next(&[job(8, &["a"]), job(0, &["a"])]), None);
    assert_eq!(next(&[pinned.clone(), pinned.clone()]), None);
    assert_eq!(next(&[job(4, &["a"]), pinned, job(1, &["b"])]), Some((0, "c".to_owned())));
}

#[test]
fn moves_come_to_an_end_and_never_raise_the_highest_load() {
    let mut moves = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes: Vec<_> = (0..random.usize(2..7)).map(|node| (format!("n{node}"), random.usize(1..9))).collect();
        let new_job = |_| {
            let homes = BTreeSet::from_iter((0..random.usize(1..4)).map(|_| &nodes[random.usize(1..nodes.len())].0));
            let nodes = homes.into_iter().cloned().collect();
            Job { tasks: random.usize(..40), is_pinned: random.u8(..5) == 0, nodes, ..Job::default() }
        };
        let mut jobs: Vec<_> = (0..seed % 30).map(new_job).collect();
        let highest = |jobs: &[Job]| {
            let loads = Layout::new(nodes.clone(), jobs).0.into_values();
            loads.map(|load| load.parts as f64 / load.cores as f64).fold(0.0, f64::max)
        };
        let mut seen = vec![jobs.clone()];
        while let Some(Move { job, from, to }) = Layout::new(nodes.clone(), &jobs).next_move(&jobs) {
            let (before, place) = (highest(&jobs), jobs[job].nodes.iter().position(|node| *node == from).unwrap());
            assert!(!jobs[job].nodes.contains(&to) && (place > 0 || !jobs[job].is_pinned), "seed {seed}");
            jobs[job].nodes[place] = to;
            assert!(highest(&jobs) <= before && !seen.contains(&jobs), "seed {seed}");
            seen.push(jobs.clone());
            moves += 1;
        }
    }
    assert!(moves > 300, "{moves}");
}
