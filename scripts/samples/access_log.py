"""Two days of a small site's access log, in Apache's combined format, and a list of clients to leave out."""

import random
from datetime import UTC, datetime
from pathlib import Path

START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
SECONDS = 2 * 86400
PAGES = ["/", "/wiki/Main_Page", "/wiki/Pear", "/wiki/Quince", "/wiki/Medlar", "/w/load.php", "/search?q=fig"]
BROWSERS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/141.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) Safari/604.1",
]
EXCLUDES = """\
# Clients that are not visitors: an address, a network or a host name on each line.
10.0.0.0/8           # our own monitoring
2001:db8:feed::/48   # the office
crawler.example.net
"""


def visitor_times(rng: random.Random) -> list[float]:
    """Bursts of requests, hours apart."""
    times, now = [], rng.uniform(0, SECONDS)
    for _ in range(min(int(rng.paretovariate(1.1) * 2), 150)):
        times.append(now)
        now += 2 ** (rng.gauss(5.2, 1.9) if rng.random() < 0.85 else rng.gauss(14.5, 1.3))
    return times


def requests(rng: random.Random) -> list[tuple[float, str, str]]:
    """Each request's time, client and user agent. The visitors' addresses are those kept for examples."""
    networks = ["192.0.2", "198.51.100", "203.0.113"]
    clients = [f"{rng.choice(networks)}.{rng.randrange(1, 255)}" for _ in range(130)]
    clients += [f"2001:db8:{rng.choice(['a', 'b1', 'feed'])}::{rng.randrange(1, 4096):x}" for _ in range(20)]
    found = []
    for client in clients:
        browser = rng.choice(BROWSERS)
        found += [(time, client, browser) for time in visitor_times(rng)]
    found += [(time, "10.0.0.7", "check_http/2.4") for time in range(0, SECONDS, 1800)]
    found += [(40_000 + 7 * step, "crawler.example.net", "ExampleBot/1.0") for step in range(40)]
    # A server stamps a request when it arrives, but logs it when it is done.
    return sorted(
        (found for found in found if found[0] < SECONDS), key=lambda hit: hit[0] + rng.expovariate(0.2)
    )


def write(folder: Path) -> None:
    rng = random.Random(4)
    with open(folder / "access.log", "w") as log:
        for time, client, agent in requests(rng):
            stamp = datetime.fromtimestamp(START + int(time), UTC).strftime("%d/%b/%Y:%H:%M:%S %z")
            status, size = (200, rng.randrange(400, 60_000)) if rng.random() < 0.9 else (304, "-")
            log.write(
                f'{client} - - [{stamp}] "GET {rng.choice(PAGES)} HTTP/1.1" {status} {size} "-" "{agent}"\n'
            )
    (folder / "excludes.txt").write_text(EXCLUDES)
