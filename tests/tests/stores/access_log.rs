//! The example under `plugins/access-log`, as its README runs it.

use std::fs;

use arashi_tests::{services::Postgres, *};

fn example(file: &str) -> String {
    fs::read_to_string(repository(&format!("plugins/access-log/{file}"))).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_nginx_log_becomes_minutes_in_postgres_through_a_crash_and_a_rotation() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql(&example("schema.sql"));
    dir.write("access.log", example("access.log"));
    let run = dir.run_file(repository("plugins/access-log/access-log.yaml")).durable().listen().dead_letters();
    let run = run.set("log", "access.log").set("database", postgres.url());
    let run = run.env("ARASHI_SECRET_DATABASE_PASSWORD", Postgres::PASSWORD);
    let minutes = || {
        postgres.sql("SELECT to_char(minute, 'HH24:MI'), route, requests, failures, mean_ms, max_ms FROM route_minutes ORDER BY 1, 2")
    };
    let running = run.spawn();
    running.wait_until("two minutes", || postgres.count("route_minutes") == 4);
    let first = "09:00|(unknown)|2|0|1|2\n09:00|GET /users/:id|2|0|21|30\n09:00|POST /orders|2|1|1000|1750\n\
                 09:01|GET /users/:id|2|0|15|20";
    assert_eq!(minutes(), first);
    let answer = running.post("/drpc/last-minute", "POST /orders").body;
    assert!(example("README.md").contains(&format!("```json\n{}\n```", answer.trim())), "{answer}");
    running.kill();

    let line = |time: &str, seconds: &str| {
        format!(
            "192.0.2.1 - a [b] [03/Mar/2025:09:{time} +0000] \"GET / HTTP/1.1\" 200 1 \"-\" \"\\x22 9\" {seconds}\n"
        )
    };
    dir.append("access.log", line("02:30", "0.003") + "not a request\n" + &line("00:10", "0.001"));
    let running = run.spawn();
    assert_eq!(running.wait_for_rows(1).texts("route"), ["GET /"]);
    fs::rename(dir.path("access.log"), dir.path("access.log.1")).unwrap();
    dir.write("access.log", line("02:59", "0.008") + &line("03:10", "0.001"));
    running.wait_until("the third minute", || postgres.count("route_minutes") == 5);
    assert_eq!(minutes(), format!("{first}\n09:02|GET /|3|0|4|8"));
    running.stop(Signal::TERM);
    let letters = dir.dead_letters();
    assert!(letters.len() == 1 && letters[0]["values"]["line"] == "not a request", "{letters:?}");
}
