"""Clients as LogReader gives them for counting: a number in `ipv4`, or else a text in `not_ipv4`."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from wikiflow.formats.logs.networks import Network, address_number


class Prefixes(NamedTuple):
    """The sizes of the networks that clients are put together in."""

    ipv4: int
    ipv6: int

    @classmethod
    def parse(cls, text: str) -> Prefixes:
        lengths = [length.strip().removeprefix("/") for length in text.split(",")]
        ipv4, ipv6 = (*lengths, "48")[:2]
        if (
            len(lengths) > 2
            or not (ipv4.isdecimal() and ipv6.isdecimal())
            or int(ipv4) > 32
            or int(ipv6) > 128
        ):
            raise ValueError(
                "expected prefix lengths for IPv4 (up to 32) and IPv6 (up to 128), such as 24,48"
            )
        return cls(int(ipv4), int(ipv6))

    def networks(self, ipv4: pl.Series, not_ipv4: pl.Series) -> pl.Series:
        """Each client's network, as text. A host name stays as it is."""
        size = 1 << (32 - self.ipv4)
        of_ipv6 = {
            address: str(Network.around(address_number(address), self.ipv6))
            for address in not_ipv4.filter(not_ipv4.str.contains(":", literal=True))
        }
        return client_texts(ipv4 // size * size, not_ipv4.replace(of_ipv6), f"/{self.ipv4}")


def client_texts(ipv4: pl.Series, not_ipv4: pl.Series, ipv4_suffix: str = "") -> pl.Series:
    numbers = ipv4.to_numpy().astype(np.uint32)
    texts = _octet_pairs(".").gather(numbers >> 16) + _octet_pairs(ipv4_suffix).gather(numbers & 0xFFFF)
    is_ipv4 = not_ipv4 == ""
    return (texts if is_ipv4.all() else texts.zip_with(is_ipv4, not_ipv4)).alias("ip")


@cache
def _octet_pairs(suffix: str) -> pl.Series:
    """From "0.0" to "255.255": two look-ups cost far less than writing four numbers."""
    octets, numbers = pl.int_range(256, eager=True).cast(pl.String), pl.int_range(65536, eager=True)
    return (octets + ".").gather(numbers // 256) + (octets + suffix).gather(numbers % 256)
