//! The addresses that are not the public internet's, after IANA's special-purpose registries.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use ipnet::IpNet;

const RANGES: &[(&str, &str)] = &[
    ("0.0.0.0/8", "reserved"),
    ("10.0.0.0/8", "private"),
    ("100.64.0.0/10", "private"),
    ("127.0.0.0/8", "loopback"),
    ("169.254.0.0/16", "link-local"),
    ("172.16.0.0/12", "private"),
    ("192.0.0.0/24", "reserved"),
    ("192.0.2.0/24", "reserved"),
    ("192.88.99.0/24", "reserved"),
    ("192.168.0.0/16", "private"),
    ("198.18.0.0/15", "reserved"),
    ("198.51.100.0/24", "reserved"),
    ("203.0.113.0/24", "reserved"),
    ("224.0.0.0/4", "multicast"),
    ("240.0.0.0/4", "reserved"),
    ("::1/128", "loopback"),
    ("2001::/23", "reserved"),
    ("2001:db8::/32", "reserved"),
    ("2002::/16", "reserved"),
    ("3fff::/20", "reserved"),
    ("fc00::/7", "private"),
    ("fe80::/10", "link-local"),
    ("ff00::/8", "multicast"),
];

/// What kind of address it is, unless it is a public one.
pub(crate) fn kind(address: IpAddr) -> Option<&'static str> {
    static PARSED: LazyLock<Vec<(IpNet, &str)>> =
        LazyLock::new(|| RANGES.iter().map(|(range, kind)| (range.parse().expect("a range"), *kind)).collect());
    let address = match address {
        IpAddr::V6(address) => carried(address).map_or(address.into(), IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    let listed = PARSED.iter().find(|(range, _)| range.contains(&address)).map(|(_, kind)| *kind);
    // Public IPv6 addresses are all in 2000::/3.
    listed.or(matches!(address, IpAddr::V6(address) if address.segments()[0] >> 13 != 1).then_some("reserved"))
}

/// The IPv4 address that a mapped or NAT64 address leads to.
fn carried(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let is_nat64 = matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, _, _]);
    address.to_ipv4_mapped().or(is_nat64.then(|| Ipv4Addr::from_bits(address.to_bits() as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_special_however_it_is_carried() {
        let special = "0.0.0.0 10.255.0.1 100.127.0.1 127.9.9.9 169.254.0.7 172.31.0.1 192.168.1.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 \
                       2002:7f00:1:: 2001::1 fd00::1 fe80::1 fec0::1 ff02::1";
        for address in special.split_whitespace() {
            assert!(kind(address.parse().unwrap()).is_some(), "{address}");
        }
        for address in "11.0.0.1 100.128.0.1 172.32.0.1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2600::1".split(' ') {
            assert_eq!(kind(address.parse().unwrap()), None, "{address}");
        }
    }
}
