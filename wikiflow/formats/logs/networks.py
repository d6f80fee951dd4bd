"""Addresses and networks as users type them. Both families are 128-bit numbers, IPv4 as ::ffff:a.b.c.d."""

import socket
from collections.abc import Iterable
from typing import NamedTuple

IPV4_MAPPED = 0xFFFF << 32
IPV4_OFFSET = 96  # an IPv4 /24 is a /120


class Network(NamedTuple):
    first: int
    length: int  # of its prefix, out of 128

    @classmethod
    def parse(cls, text: str) -> Network:
        """An address, or a network in CIDR form. Raises ValueError."""
        address, slash, digits = text.strip().partition("/")
        first, offset = address_number(address), 0 if ":" in address else IPV4_OFFSET
        if not slash:
            return cls(first, 128)
        if not (digits.isascii() and digits.isdigit() and int(digits) + offset <= 128):
            raise ValueError(f"expected a prefix length from 0 to {128 - offset} after the slash")
        network = cls.around(first, int(digits) + offset)
        if network.first != first:
            raise ValueError(f"it has host bits set. Write {network} for the network, or {address} alone")
        return network

    @classmethod
    def around(cls, address: int, length: int) -> Network:
        return cls(address >> (128 - length) << (128 - length), length)

    @property
    def last(self) -> int:
        return self.first | ((1 << (128 - self.length)) - 1)

    @property
    def is_ipv4(self) -> bool:
        return self.first >> 32 == 0xFFFF

    def __str__(self) -> str:
        packed = self.first.to_bytes(16)
        if self.is_ipv4:
            return f"{socket.inet_ntop(socket.AF_INET, packed[12:])}/{self.length - IPV4_OFFSET}"
        return f"{socket.inet_ntop(socket.AF_INET6, packed)}/{self.length}"


def address_number(text: str) -> int:
    try:
        if ":" in text:
            return int.from_bytes(socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0]))
        return IPV4_MAPPED | int.from_bytes(socket.inet_pton(socket.AF_INET, text))
    except OSError, ValueError:
        raise ValueError("expected an address such as 10.0.0.1, or a network such as 10.0.0.0/8") from None


def packed_ranges(networks: Iterable[Network]) -> bytes:
    """Sorted, disjoint (first, last) pairs, as the scanner takes them. An IPv6 network holds no IPv4."""
    pieces = []
    for network in networks:
        if network.first < IPV4_MAPPED <= network.last:
            pieces += [(network.first, IPV4_MAPPED - 1), (IPV4_MAPPED + (1 << 32), network.last)]
        else:
            pieces.append((network.first, network.last))
    bounds: list[int] = []
    for first, last in sorted(piece for piece in pieces if piece[0] <= piece[1]):
        if bounds and first <= bounds[-1]:
            bounds[-1] = max(bounds[-1], last)
        else:
            bounds += [first, last]
    return b"".join(bound.to_bytes(16, "little") for bound in bounds)
