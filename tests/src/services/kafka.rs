//! Apache Kafka as one KRaft node in a temporary folder, and a client of it.

use std::{
    fs,
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::KafkaError,
    message::OwnedMessage,
    producer::{BaseProducer, BaseRecord, Producer},
};
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Certificates, Service, free_port};
use crate::repository;

const JAVA_OPTIONS: [&str; 4] = ["-Xmx600m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

const SETTINGS: &str = "
process.roles=broker,controller
node.id=1
log.dirs=data
controller.listener.names=CONTROLLER
inter.broker.listener.name=OPEN
listener.security.protocol.map=CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SASL:SASL_SSL,MUTUAL:SSL,DETOUR:PLAINTEXT
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
ssl.keystore.type=PEM
ssl.keystore.location=keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
listener.name.mutual.ssl.client.auth=required
auto.create.topics.enable=false
num.network.threads=1
num.io.threads=4
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.backoff.ms=200
log.cleaner.dedupe.buffer.size=4194304
log.retention.ms=-1
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=6000
";

pub struct Kafka {
    service: Service,
    folder: TempDir,
    /// Asks for nothing.
    pub port: u16,
    /// Needs TLS, and the user `arashi` with [`Self::PASSWORD`] by PLAIN or SCRAM.
    pub sasl_port: u16,
    /// Needs TLS with a certificate of the same authority.
    pub mutual_port: u16,
    /// Tells its clients that the broker is at [`Self::port`].
    pub detour_port: u16,
    /// Good for `127.0.0.1` alone.
    pub certificates: Certificates,
}

impl Kafka {
    pub const PASSWORD: &str = "correct-horse-battery";
    /// Only a failing test waits this long.
    pub const PATIENCE: Duration = Duration::from_secs(120);

    /// One for all the tests of this process that leave it running. Each must use topics of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<(Kafka, Child)> = LazyLock::new(|| {
            let (kafka, mut sweeper) = (Kafka::start(), Command::new("sh"));
            // A static is never dropped. The sweeper's input ends when this process does.
            sweeper.args(["-c", "read -r _; sleep 1; rm -rf \"$0\""]).arg(kafka.folder.path());
            let sweeper = sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            (kafka, sweeper.expect("`sh` starts"))
        });
        &SHARED.0
    }

    #[track_caller]
    pub fn start() -> Self {
        let jars = repository("target/services/kafka/lib");
        assert!(jars.exists(), "Kafka has not been fetched; run `tests/services/fetch kafka`");
        let folder = TempDir::with_prefix("arashi-kafka-").expect("a temporary folder can be made");
        let write = |name, text: String| fs::write(folder.path().join(name), text).expect("the folder is writable");
        let certificates = Certificates::write(folder.path(), &["127.0.0.1"]);
        write(
            "keystore.pem",
            [&certificates.key, &certificates.certificate].map(fs::read_to_string).map(Result::unwrap).concat(),
        );
        let [controller, port, sasl_port, mutual_port, detour_port] = [(); 5].map(|()| free_port());
        let listeners =
            format!("OPEN://127.0.0.1:{port},SASL://127.0.0.1:{sasl_port},MUTUAL://127.0.0.1:{mutual_port}");
        let (module, password) = ("org.apache.kafka.common.security", Self::PASSWORD);
        let settings = format!(
            "{SETTINGS}controller.quorum.voters=1@127.0.0.1:{controller}\n\
             listeners={listeners},DETOUR://127.0.0.1:{detour_port},CONTROLLER://127.0.0.1:{controller}\n\
             advertised.listeners={listeners},DETOUR://127.0.0.1:{port}\n\
             listener.name.sasl.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_arashi=\"{password}\";\n\
             listener.name.sasl.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;\n\
             listener.name.sasl.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;\n"
        );
        write("server.properties", settings);
        let java = |main: &str| {
            let class_path = ["-cp".to_owned(), format!("{}/*", jars.display())];
            let args =
                JAVA_OPTIONS.map(String::from).into_iter().chain(class_path).chain(main.split(' ').map(String::from));
            // Native codecs are unpacked into the temporary folder, and a kill leaves them there.
            Service::new(folder.path(), "java", ["-Djava.io.tmpdir=.".to_owned()].into_iter().chain(args))
        };
        let [scram_256, scram_512] =
            [256, 512].map(|bits| format!("-S SCRAM-SHA-{bits}=[name=arashi,password={password}]"));
        let id = format!("{:021x}A", fastrand::u64(..));
        java(&format!("kafka.tools.StorageTool format -t {id} -c server.properties {scram_256} {scram_512}")).run();
        let service = java("kafka.Kafka server.properties");
        let kafka = Self { service, folder, port, sasl_port, mutual_port, detour_port, certificates };
        kafka.start_again();
        kafka
    }

    #[track_caller]
    pub fn crash(&self) {
        self.service.stop(Signal::KILL);
    }

    /// On the same ports and data.
    #[track_caller]
    pub fn start_again(&self) {
        let answers = || self.consumer("ready").fetch_metadata(None, Duration::from_secs(2)).is_ok();
        self.service.start(|| TcpStream::connect(self.address()).is_ok() && answers());
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn client(&self) -> ClientConfig {
        ClientConfig::from_iter([("bootstrap.servers".to_owned(), self.address())])
    }

    #[track_caller]
    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let topic =
            NewTopic { config: settings.to_vec(), ..NewTopic::new(name, partitions, TopicReplication::Fixed(1)) };
        block_on(self.admin().create_topics([&topic], &admin_options())).unwrap().remove(0).unwrap();
        self.wait_for_partitions(name, partitions);
    }

    #[track_caller]
    pub fn grow_topic(&self, name: &str, partitions: i32) {
        let more = NewPartitions::new(name, partitions as usize);
        block_on(self.admin().create_partitions([&more], &admin_options())).unwrap().remove(0).unwrap();
        self.wait_for_partitions(name, partitions);
    }

    /// As retention does.
    #[track_caller]
    pub fn remove_before(&self, topic: &str, partition: i32, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &admin_options())).unwrap().elements()[0].error().unwrap();
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.client();
        config.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
        config.extend(settings.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())));
        config.create().unwrap()
    }

    /// Writes each value to the partition that comes with it.
    #[track_caller]
    pub fn write(&self, topic: &str, values: impl IntoIterator<Item = (i32, String)>) {
        let producer = self.producer(&[]);
        for (partition, value) in values {
            let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&value);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(Self::PATIENCE).unwrap();
    }

    /// All that a read-committed consumer gets now.
    #[track_caller]
    pub fn read<T>(&self, topic: &str, mut keep: impl FnMut(OwnedMessage) -> T) -> Vec<T> {
        let (consumer, start, mut kept) = (self.consumer("reader"), Instant::now(), Vec::new());
        let mut unfinished: Vec<i32> = (0..count_partitions(&consumer, topic)).collect();
        consumer.assign(&list(topic, unfinished.len() as i32, Offset::Beginning)).unwrap();
        while !unfinished.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(record)) => kept.push(keep(record.detach())),
                Some(Err(KafkaError::PartitionEOF(ended))) => unfinished.retain(|&partition| partition != ended),
                other => assert!(start.elapsed() < Self::PATIENCE, "cannot read `{topic}`: {other:?}"),
            }
        }
        kept
    }

    #[track_caller]
    pub fn values(&self, topic: &str) -> Vec<String> {
        self.read(topic, |record| String::from_utf8_lossy(record.payload().unwrap_or_default()).into_owned())
    }

    /// What a lag tool would see of each partition.
    #[track_caller]
    pub fn group_offsets(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        let consumer = self.consumer(group);
        let asked = list(topic, count_partitions(&consumer, topic), Offset::Invalid);
        let found = consumer.committed_offsets(asked, Self::PATIENCE).unwrap();
        found.elements().iter().map(|element| element.offset().to_raw().filter(|&offset| offset >= 0)).collect()
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.client();
        config.set("group.id", group).set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        config.set("fetch.queue.backoff.ms", "10").set("fetch.wait.max.ms", "10").create().unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client().create().unwrap()
    }

    #[track_caller]
    fn wait_for_partitions(&self, topic: &str, count: i32) {
        let (consumer, start) = (self.consumer("ready"), Instant::now());
        while count_partitions(&consumer, topic) < count
            || consumer.fetch_watermarks(topic, count - 1, Self::PATIENCE).is_err()
        {
            assert!(start.elapsed() < Self::PATIENCE, "`{topic}` did not get {count} partitions");
            consumer.poll(Duration::from_millis(20));
        }
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(Kafka::PATIENCE)).operation_timeout(Some(Kafka::PATIENCE / 2))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

fn count_partitions(consumer: &BaseConsumer, topic: &str) -> i32 {
    consumer.fetch_metadata(Some(topic), Kafka::PATIENCE).unwrap().topics()[0].partitions().len() as i32
}

fn list(topic: &str, partitions: i32, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    (0..partitions).for_each(|partition| list.add_partition_offset(topic, partition, offset).unwrap());
    list
}
