//! The two things that the `rdkafka` crate has no safe way to do.

#![expect(unsafe_code, reason = "the crate has no hook for connections, and panics on a header that is not UTF-8")]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    net::SocketAddr,
    ptr, slice,
};

use arashi_model::Fault;
use libc::{addrinfo, sockaddr_in, sockaddr_in6, sockaddr_storage};
use rdkafka::{bindings, client::Client, message::BorrowedMessage, types::RDKafkaRespErr};

use super::client::Watch;
use crate::broker::Header;

type Resolver =
    unsafe extern "C" fn(*const c_char, *const c_char, *const addrinfo, *mut *mut addrinfo, *mut c_void) -> c_int;

unsafe extern "C" {
    fn rd_kafka_conf_set_resolve_cb(conf: *mut bindings::rd_kafka_conf_t, resolver: Resolver);
}

/// Gives a client its first brokers, and has it ask its [`Watch`] for the address of every broker.
pub fn connect(client: &Client<Watch>, brokers: &str) -> Result<(), Fault> {
    let list = CString::new(brokers).map_err(|_| Fault::fatal("`brokers` has a NUL"))?;
    // SAFETY: the client is alive, and its config is a field of it. Only a broker's thread reads the
    // resolver, when it connects, and the client was made with no broker to connect to.
    unsafe {
        rd_kafka_conf_set_resolve_cb(bindings::rd_kafka_conf(client.native_ptr()).cast_mut(), resolve);
        bindings::rd_kafka_brokers_add(client.native_ptr(), list.as_ptr());
    }
    Ok(())
}

/// An `addrinfo` and the address that it points to, in one allocation.
#[repr(C)]
struct Entry {
    info: addrinfo,
    address: sockaddr_storage,
}

/// As `getaddrinfo`; or, with no `host`, as `freeaddrinfo` of the list that it gave.
unsafe extern "C" fn resolve(
    host: *const c_char,
    port: *const c_char,
    _hints: *const addrinfo,
    list: *mut *mut addrinfo,
    watch: *mut c_void,
) -> c_int {
    // SAFETY: the library passes two C strings, a place for the list, and the client's opaque, which the
    // crate sets to the client's context and keeps until the client's threads have ended.
    unsafe {
        if host.is_null() {
            while !(*list).is_null() {
                *list = Box::from_raw((*list).cast::<Entry>()).info.ai_next;
            }
            return 0;
        }
        let (host, port) = (CStr::from_ptr(host).to_string_lossy(), CStr::from_ptr(port).to_string_lossy());
        let addresses = port.parse().map(|port| (*watch.cast::<Watch>()).admit(&host, port)).unwrap_or_default();
        *list = addresses.iter().rfold(ptr::null_mut(), |next, address| entry(address, next));
        if addresses.is_empty() { libc::EAI_NONAME } else { 0 }
    }
}

fn entry(address: &SocketAddr, next: *mut addrinfo) -> *mut addrinfo {
    // SAFETY: all zeros are a value of these C structs, and `sockaddr_storage` has room for either kind of address.
    unsafe {
        let entry: *mut Entry = Box::into_raw(Box::new(std::mem::zeroed()));
        let (info, storage) = (&mut (*entry).info, &raw mut (*entry).address);
        (info.ai_family, info.ai_addrlen) = match address {
            SocketAddr::V4(address) => {
                let v4 = &mut *storage.cast::<sockaddr_in>();
                (v4.sin_port, v4.sin_addr.s_addr) = (address.port().to_be(), address.ip().to_bits().to_be());
                (libc::AF_INET, size_of::<sockaddr_in>() as _)
            }
            SocketAddr::V6(address) => {
                let v6 = &mut *storage.cast::<sockaddr_in6>();
                (v6.sin6_port, v6.sin6_addr.s6_addr) = (address.port().to_be(), address.ip().octets());
                v6.sin6_scope_id = address.scope_id();
                (libc::AF_INET6, size_of::<sockaddr_in6>() as _)
            }
        };
        (*storage).ss_family = info.ai_family as _;
        (info.ai_socktype, info.ai_addr, info.ai_next) = (libc::SOCK_STREAM, storage.cast(), next);
        entry.cast()
    }
}

pub fn headers<'a>(message: &'a BorrowedMessage<'_>) -> Vec<Header<'a>> {
    const FOUND: RDKafkaRespErr = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
    let (mut all, mut list) = (Vec::new(), ptr::null_mut());
    let (mut name, mut value, mut length) = (ptr::null(), ptr::null(), 0);
    // SAFETY: the list, its names and its values belong to the message, which outlives the result.
    unsafe {
        let has_headers = bindings::rd_kafka_message_headers(message.ptr(), &mut list) == FOUND;
        while has_headers
            && bindings::rd_kafka_header_get_all(list, all.len(), &mut name, &mut value, &mut length) == FOUND
        {
            let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast::<u8>(), length));
            all.push((CStr::from_ptr(name).to_bytes(), value));
        }
    }
    all
}
