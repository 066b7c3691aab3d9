//! Machines on a switch, made of network namespaces. Nothing of them shows in the namespace of the test.

use std::{
    fs::{self, File},
    io,
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::fd::AsFd,
    process::Command,
    sync::Mutex,
    thread,
};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{Listener, Service, join};
use crate::Scratch;

const TEST: &str = "/proc/self/ns/net";

/// Making it needs iproute2, and root or a user namespace.
pub struct Network {
    pub machines: Vec<Machine>,
    switch: Namespace,
}

impl Network {
    #[track_caller]
    pub fn new(machines: usize) -> Self {
        let switch = Namespace::new();
        switch.ip("link add switch up type bridge");
        let connect = |index: usize| {
            // This range is set aside for documentation, and so is nobody's.
            let (namespace, host) = (Namespace::new(), format!("192.0.2.{}", index + 1));
            switch.ip(&format!("link add port{index} up master switch type veth peer wire netns {}", namespace.pid));
            for command in [&format!("address add {host}/24 dev wire"), "link set wire up", "link set lo up"] {
                namespace.ip(command);
            }
            Machine { namespace, host, doors: Mutex::default() }
        };
        Self { machines: (0..machines).map(connect).collect(), switch }
    }

    /// Packets between this machine and the others vanish, and no connection is told.
    #[track_caller]
    pub fn cut(&self, machine: usize) {
        self.switch.ip(&format!("link set port{machine} nomaster"));
    }

    #[track_caller]
    pub fn mend(&self, machine: usize) {
        self.switch.ip(&format!("link set port{machine} master switch"));
    }
}

/// Its loopback is its own, but for the ports that it shares with the test. Those outlast a [`Network::cut`].
pub struct Machine {
    namespace: Namespace,
    host: String,
    doors: Mutex<Vec<Listener>>,
}

impl Machine {
    /// Its address on the switch.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The words that make a command run on it.
    pub fn enter(&self) -> [String; 3] {
        self.namespace.enter()
    }

    /// Lets the test reach one of the machine's loopback ports.
    pub fn export(&self, port: u16) {
        self.relay(port, TEST, self.namespace.path());
    }

    /// Lets the machine reach one of the test's loopback ports.
    pub fn import(&self, port: u16) {
        self.relay(port, &self.namespace.path(), TEST.to_owned());
    }

    fn relay(&self, port: u16, from: &str, to: String) {
        let address = (Ipv4Addr::LOCALHOST, port);
        let socket = within(from, || TcpListener::bind(address)).expect("the port is free");
        let door = Listener::new(socket, move |client| {
            if let Ok(server) = within(&to, || TcpStream::connect(address)) {
                join(&client, &server, |mut from, mut to| io::copy(&mut from, &mut to).map(drop));
            }
        });
        self.doors.lock().expect("no holder panics").push(door);
    }
}

/// A socket stays in the namespace of the thread that made it.
fn within<T: Send>(namespace: &str, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let enter_and_make = || {
        if fs::read_link(namespace)? != fs::read_link("/proc/thread-self/ns/net")? {
            move_into_link_name_space(File::open(namespace)?.as_fd(), Some(LinkNameSpaceType::Network))?;
        }
        make()
    };
    thread::scope(|scope| scope.spawn(enter_and_make).join().expect("it does not panic"))
}

/// It has no name, and lasts as long as the process that holds it, so a test that is killed leaves none behind.
struct Namespace {
    _holder: Service,
    _folder: Scratch,
    pid: u32,
}

impl Namespace {
    #[track_caller]
    fn new() -> Self {
        let folder = Scratch::new();
        let holder = Service::new(&folder.path(""), "unshare", ["--net", "sh", "-c", "echo $$; exec sleep infinity"]);
        let pid = || holder.log().strip_suffix('\n')?.parse().ok();
        holder.start(|| pid().is_some());
        Self { pid: pid().expect("it has been printed"), _holder: holder, _folder: folder }
    }

    fn path(&self) -> String {
        format!("/proc/{}/ns/net", self.pid)
    }

    fn enter(&self) -> [String; 3] {
        ["nsenter".to_owned(), format!("--net={}", self.path()), "--".to_owned()]
    }

    #[track_caller]
    fn ip(&self, command: &str) {
        let [program, args @ ..] = self.enter();
        let output = Command::new(program).args(args).arg("ip").args(command.split(' ')).output();
        let output = output.expect("`nsenter` starts; it is in Debian's util-linux");
        assert!(output.status.success(), "`ip {command}` failed: {}", String::from_utf8_lossy(&output.stderr));
    }
}
