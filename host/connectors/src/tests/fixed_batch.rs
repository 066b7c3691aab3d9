use super::*;

async fn open(batch_size: usize, cycles: Value, positions: &Positions) -> Reading {
    let rows = json!([["a"], ["b"], ["c"], ["d"], ["e"]]);
    let config = json!({"fields": {"line": "text"}, "rows": rows, "batch-size": batch_size, "cycles": cycles});
    Reading::open(&configure(Kind::Spout, "fixed-batch", &config), &task(0, 1), positions).await.unwrap()
}

#[tokio::test]
async fn a_batch_never_spans_two_cycles() {
    let mut reading = open(3, json!(2), &Positions::new()).await;
    for (batch, resume) in [("abc", Resume::Now), ("de", Resume::Now), ("abc", Resume::Now), ("de", Resume::Never)] {
        reading.rows.clear();
        assert_eq!(reading.poll(1).await.unwrap(), resume);
        assert_eq!(reading.lines().concat(), batch);
    }
}

#[tokio::test]
async fn it_resumes_with_another_batch_size_and_more_cycles() {
    let mut first = open(3, json!("forever"), &Positions::new()).await;
    first.poll(1).await.unwrap();
    let second = open(2, json!(1), &first.positions).await.finish().await.unwrap();
    assert_eq!(second.lines().concat(), "de");
    assert!(open(2, json!(1), &second.positions).await.finish().await.unwrap().rows.is_empty());
    assert_eq!(open(9, json!("2"), &second.positions).await.finish().await.unwrap().lines().concat(), "abcde");
}

#[tokio::test]
async fn no_rows_end_at_once_even_when_cycled_for_ever() {
    let spout =
        configure(Kind::Spout, "fixed-batch", &json!({"fields": {"n": "int"}, "rows": [], "cycles": "forever"}));
    let mut reading = Reading::open(&spout, &task(0, 1), &Positions::new()).await.unwrap();
    assert_eq!(reading.poll(1).await.unwrap(), Resume::Never);
}
