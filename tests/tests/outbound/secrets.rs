//! Secrets under `arashi run`.

use arashi_tests::Scratch;

use crate::{
    fetching,
    service::{Service, reply},
};

#[test]
fn a_secret_reaches_the_service_and_no_log_dead_letter_or_summary() {
    let (scratch, service) = (Scratch::new(), Service::start(|_| reply(200, "")));
    let yaml = fetching("127.0.0.1", "config: { headers: { Authorization: 'Bearer ${secret:api-key}' } }");
    let run = || scratch.run(&yaml).dead_letters().env("ARASHI_SECRET_API_KEY", "hun\"ter2");
    let careless = run().feed(format!("GET {}\ncareless invalid\n", service.url("/"))).exits(3);
    assert_eq!(service.requests()[0].headers["authorization"], "Bearer hun\"ter2");
    assert!(scratch.dead_letters().texts("reason")[0].contains("Bearer [secret]"));
    let halted = run().feed("careless fatal\n").exits(1);
    assert!(halted.summary().0["reason"].as_str().unwrap().contains("Bearer [secret]"), "{halted}");
    for ended in [careless, halted] {
        assert!(ended.stderr.contains("logging {\"Authorization\": \"Bearer [secret]\"}"), "{ended}");
        assert!(!ended.stderr.contains("ter2"), "{ended}");
    }
}
