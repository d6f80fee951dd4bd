import gzip
import ipaddress
import json
import pickle
import random
import re
import tempfile
from collections import Counter
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_support import count_ips, inputs_of, line, read_log, write_log
from support import ROOT, counters, real_file, tsv_rows, wikiflow

from wikiflow.core.counters import Tally
from wikiflow.core.errors import InputError, UsageError

HOSTS = ["Crawler.Example.NET", "a-long-host-name.example.org"]
CLIENTS = [
    "0.0.0.0",
    "10.0.0.1",
    "10.0.1.2",
    "10.1.0.2",
    "9.9.9.9",
    "255.255.255.255",
    "::ffff:10.0.0.1",
    *HOSTS,
]
CLIENTS += ["2001:DB8:0::1", "2001:db8::1", "2001:db8:1::2", "::1"]
RULES = [
    "10.0.0.0/8",
    "10.0.0.0/16",
    "10.0.0.1",
    "0.0.0.0/0",
    "255.255.255.255",
    "::/0",
    "2001:db8::/48",
    "::1",
]
RULES += ["crawler.example.net"]


def parsed(client):
    if client in HOSTS:
        return client.lower()
    address = ipaddress.ip_address(client)
    return getattr(address, "ipv4_mapped", None) or address


def narrowest_rule(client, rules):
    if isinstance(client, str):
        return client if client in rules else None
    networks = {ipaddress.ip_network(rule): rule for rule in rules if "example" not in rule}
    return networks.get(max((n for n in networks if client in n), key=lambda n: n.prefixlen, default=None))


@given(
    st.lists(st.tuples(st.sampled_from(CLIENTS), st.integers(0, 2)), min_size=1, max_size=150),
    st.lists(st.sampled_from(RULES), max_size=3),
    st.fixed_dictionaries(
        {}, optional={"by": st.just("hour"), "prefix": st.just("16,32"), "top": st.integers(1, 4)}
    ),
    st.sampled_from([30, 300, 1 << 16]),
    st.integers(0, 2),
)
def test_counts_equal_those_of_plain_python(requests, rules, options, chunk_bytes, workers):
    with tempfile.TemporaryDirectory() as folder:
        text = "".join(line(client, f"10/Oct/2025:0{hour}:30:00 +0000") for client, hour in requests)
        counted = count_ips(write_log(Path(folder), text), chunk_bytes, workers, exclude=rules, **options)
    expected, hits = Counter(), Counter(dict.fromkeys(rules, 0))
    for client, hour in ((parsed(client), hour) for client, hour in requests):
        if rule := narrowest_rule(client, rules):
            hits[rule] += 1
            continue
        if "prefix" in options and not isinstance(client, str):
            client = ipaddress.ip_network((client, 16 if client.version == 4 else 32), strict=False)
        expected[(datetime(2025, 10, 10, hour, tzinfo=UTC),) * ("by" in options), str(client)] += 1
    rows = []
    for period in sorted({period for period, _ in expected}):
        ranked = sorted((-n, ip) for (its, ip), n in expected.items() if its == period)
        rows += [(*period, ip, -n) for n, ip in ranked[: options.get("top")]]
    assert counted.rows == rows
    assert {rule: counted.counters[f"excluded by {rule}"] for rule in rules} == dict(hits)


def test_the_sample_runs_from_its_config():
    done = wikiflow("run", "ipcount", cwd=ROOT)
    clients = Counter(text.split()[0] for text in (ROOT / "datasets/access.log").read_text().splitlines())
    kept = {ip: n for ip, n in clients.items() if not ip.startswith(("10.", "2001:db8:feed:", "crawler"))}
    ranked = sorted(kept.items(), key=lambda row: (-row[1], row[0]))
    assert tsv_rows(done.stdout) == [["ip", "count"], *([ip, str(n)] for ip, n in ranked)]
    assert counters(done)["excluded by 10.0.0.0/8"] == clients["10.0.0.7"]


def test_excluding_a_network_from_a_real_log():
    done = wikiflow(
        "run", "ipcount", real_file("logs/apache_common.log"), "--exclude=240.0.0.0/16", "--exclude=::1"
    )
    found = counters(done)
    assert (found["excluded"], found["counted"], found["excluded by ::1"]) == (2770, 9258 - 2770, 0)


def test_a_config_keeps_addresses_as_typed(tmp_path):
    write_log(tmp_path, line("2001::1") + line("::1"))
    (tmp_path / "job.yaml").write_text("input: access.log\nexclude:\n  - 2001:0:0:0:0:0:0:1\n")
    assert wikiflow("run", "ipcount", "-c", tmp_path / "job.yaml").stdout == "ip\tcount\n::1\t1\n"


def test_logs_are_events_and_join(tmp_path):
    log = write_log(
        tmp_path, "".join(line("::ffff:1.2.3.4", f"10/Oct/2025:00:00:{s} +0000") for s in (50, 10))
    )
    write_log(tmp_path, "", "access.log.1")
    gaps = wikiflow("run", "intertime", f"{log}*").stdout
    assert gaps == "ip\ttimestamp\tintertime\n1.2.3.4\t2025-10-10T00:00:50Z\t40\n"
    hosts = write_log(tmp_path, "ip\thost\n1.2.3.4\tpear\n", "hosts.tsv")
    assert [row[-1] for row in tsv_rows(wikiflow("run", "join", log, hosts, "--on=ip").stdout)] == [
        "host",
        "pear",
        "pear",
    ]


def test_too_many_malformed_lines_publish_nothing(tmp_path):
    log = write_log(tmp_path, line("1.2.3.4") * 20 + line("1.2.3.256") * 11)
    done = wikiflow("run", "ipcount", log, "-o", tmp_path / "out.tsv", status=1)
    assert "access.log, line 21: the client is neither" in done.stderr
    assert list(tmp_path.iterdir()) == [log]
    assert (
        counters(wikiflow("run", "ipcount", "-", "--max-bad=11", stdin=log.read_bytes()))["bad records"] == 11
    )


@pytest.mark.parametrize(("good", "bad"), [(5, 10), (1089, 11)])
def test_malformed_lines_pass_up_to_ten_or_one_percent(tmp_path, good, bad):
    log = write_log(tmp_path, line("1.2.3.4") * good + "10.1.2.3 - - [10/Oc\n" * bad)
    assert count_ips(log).counters["bad records"] == bad


@pytest.mark.parametrize("store", [gzip.compress, bytes])
def test_a_malformed_line_is_placed_in_any_chunk(tmp_path, store):
    log = write_log(tmp_path, store((line("1.2.3.4") * 500 + line("010.0.0.1") * 20).encode()))
    with pytest.raises(InputError, match="access.log, line 501: "):
        count_ips(log, chunk_bytes=1000)


def test_line_numbers_do_not_depend_on_the_order_of_parsing(tmp_path):
    log = write_log(tmp_path, (line("1.2.3.4") * 99 + "torn\n") * 5)
    (split,) = inputs_of(log).source("ip").splits(None)
    chunks = list(split.chunks(300))
    random.Random(1).shuffle(chunks)
    with Tally().active() as tally:
        assert (
            sum(pickle.loads(pickle.dumps(chunk.parse))().height for chunk in chunks[::2])
            + sum(chunk.parse().height for chunk in chunks[1::2])
            == 495
        )
    assert sorted(re.findall(r"line (\d+):", " ".join(tally.first_bad))) == [
        "100",
        "200",
        "300",
        "400",
        "500",
    ]


@pytest.mark.parametrize("chunk_bytes", [20, 1000, 1 << 20])
def test_what_logrotate_and_a_live_server_leave(tmp_path, chunk_bytes):
    text = "\0" * 200_000 + line("1.2.3.4") + "\n \r\n" + line("-") + line("unix:")
    text += (
        "10.1.2" + "\0" * 5000 + line("1.2.3.4") + "Oct 10 00:00:00 host newsyslog[7]: logfile turned over\n"
    )
    log = write_log(
        tmp_path, text.encode() + line("1.2.3.4", rest='"X\0').encode().replace(b"X", b"\xfe") + b"1.2.3.4"
    )
    counted = count_ips(log, chunk_bytes)
    assert counted.counts == {"1.2.3.4": 3} and read_log(log, split_bytes=999).height == 3
    assert +Counter(counted.counters) == {
        "records read": 10,
        "counted": 3,
        "skipped: blank lines": 2,
        "skipped: headers": 1,
        "skipped: lines with no client": 2,
        "skipped: unfinished lines": 2,
        "NUL bytes passed over": 205_000,
    }


def test_a_nul_run_may_be_longer_than_a_line_may(tmp_path):
    with open(tmp_path / "access.log", "wb") as log:
        log.seek(70 << 20)
        log.write(line("1.2.3.4").encode())
    assert count_ips(log.name, 1 << 20).counts == {"1.2.3.4": 1}


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="longer than the limit of 64 MB"):
        count_ips(write_log(tmp_path, line("1.2.3.4") + "x" * (130 << 20)), 1 << 20)


def test_a_rotated_set_is_read_once_each(tmp_path):
    write_log(tmp_path, "")
    write_log(tmp_path, line("1.1.1.1").strip(), "access.log.1")
    (tmp_path / "access.log.today").symlink_to("access.log.1")
    write_log(tmp_path, line("2.2.2.2") * 5000, "access.log.2")
    write_log(
        tmp_path, gzip.compress(line("2.2.2.2").encode() * 5000)[:-100], "access.log.2.gz"
    )  # being written
    write_log(tmp_path, line("3.3.3.3"), "access.log.3")
    write_log(tmp_path, gzip.compress(line("4.4.4.4").encode()) * 2, "access.log.3.gz")
    expected = {"2.2.2.2": 5000, "4.4.4.4": 2, "1.1.1.1": 1, "3.3.3.3": 1}
    assert count_ips(tmp_path / "access.log*").counts == expected


def test_days_hours_and_windows_follow_the_time_zone(tmp_path):
    stamps = ["25/Oct/2025:23:59:59 +0200", "26/Oct/2025:02:30:00 +0200", "26/Oct/2025:02:30:00 +0100"]
    log = write_log(
        tmp_path, "".join(line("::1", stamp) for stamp in [*stamps, "26/Oct/2025:23:00:00 +0000"])
    )
    days = count_ips(log, by="day", timezone="Europe/Berlin").rows
    assert days == [(date(2025, 10, day), "::1", n) for day, n in ((25, 1), (26, 2), (27, 1))]
    hours = count_ips(log, by="hour", timezone="Europe/Berlin", since="2025-10-26", until="2025-10-27").rows
    assert hours == [(datetime(2025, 10, 26, hour, tzinfo=UTC), "::1", 1) for hour in (0, 1)]
    assert count_ips(log, by="hour", timezone="+05:30").rows[0][0] == datetime(
        2025, 10, 25, 21, 30, tzinfo=UTC
    )


def test_an_excludes_file_as_people_save_it(tmp_path):
    rules = b"\xef\xbb\xbf10.0.0.0/8 # caf\xe9\r\n\r\n  # note\r\n"
    rules += b"\tBot.Example.COM. \r\n::FFFF:1.2.3.4\r\n163.com"
    log = write_log(
        tmp_path, "".join(map(line, ["10.9.9.9", "bot.example.com", "1.2.3.4", "163.com", "::1"]))
    )
    assert count_ips(log, excludes=write_log(tmp_path, rules, "rules")).counts == {"::1": 1}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("10.0.0.5/8", "Write 10.0.0.0/8 for the network"),
        ("10.0.0.0/33", "from 0 to 32"),
        ("10.0.0.*", "wildcards"),
        ("*.example.com", "wildcards"),
        *(
            (entry, "expected")
            for entry in ["10.0.0.256", "010.0.0.1", "10.10", "10.0.x.x", "10.0.0.1O", "::g"]
        ),
        *((entry, "expected") for entry in ["1.2.3.4 5.6.7.8", "10.0.0.1-10.0.0.9", "1.2.3.4:80", "a,b"]),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(tmp_path, entry, message):
    with pytest.raises(UsageError, match=f"rules, line 2: .*{message}"):
        count_ips(write_log(tmp_path, line("::1")), excludes=write_log(tmp_path, f"::1\n{entry}\n", "rules"))


def test_a_missing_excludes_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        count_ips(write_log(tmp_path, line("::1")), excludes=tmp_path / "absent")


def test_lines_that_end_in_a_lone_return_are_not_taken_for_one(tmp_path):
    with pytest.raises(InputError, match="end in CR alone"):
        count_ips(write_log(tmp_path, line("::1").replace("\n", "\r") * 3))


@pytest.mark.parametrize("split_bytes", [None, 1000])
def test_small_files_share_chunks_but_never_lines(tmp_path, split_bytes):
    for number in range(100):
        write_log(tmp_path, line(f"10.0.0.{number}") + "10.1.2", f"{number:02}.log")
    clients = read_log(tmp_path, "ip", split_bytes=split_bytes)["ip"]
    assert clients.to_list() == [f"10.0.0.{number}" for number in range(100)]


@pytest.mark.parametrize("chunk_bytes", [100, 1 << 16])
def test_small_files_keep_their_own_formats_and_line_numbers(tmp_path, chunk_bytes):
    for number in range(12):
        prefix = "example.org:80 " * (number // 3 == 1)
        write_log(tmp_path, (prefix + line(f"10.0.0.{number}")) * number, f"{number:02}.log")
    assert count_ips(tmp_path, chunk_bytes).counts == {f"10.0.0.{number}": number for number in range(1, 12)}
    write_log(tmp_path, line("1.1.1.1") * 20 + "rubbish\n" * 11, "09.log")
    with pytest.raises(InputError, match=r"09\.log, line 21: "):
        count_ips(tmp_path, chunk_bytes)


@given(
    st.permutations(["client_ip", "remote_ip", "remote_addr", "uri"]),
    st.lists(st.integers(0, 2), min_size=2, max_size=2),
)
def test_caddys_best_key_wins_wherever_it_stands(tmp_path_factory, order, states):
    values = {"client_ip": "1.1.1.1", "remote_ip": "2.2.2.2", "remote_addr": "3.3.3.3:80", "uri": "/"}
    for key, state in zip(["client_ip", "remote_ip"], states, strict=True):
        values[key] = [values[key], "", None][state]
    request = {key: values[key] for key in order if values[key] is not None}
    text = json.dumps({"request": request, "ts": 1700000000.5, "logger": "http.log.access"})
    other = json.dumps({"ts": 1700000000.5, "request": {"client_ip": "9.9.9.9"}})
    found = count_ips(write_log(tmp_path_factory.mktemp("caddy"), f"{other}\n{text}\n")).counts
    assert found == {"9.9.9.9": 1, values["client_ip"] or values["remote_ip"] or "3.3.3.3": 1}
