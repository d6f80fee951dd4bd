"""Each server's format gives the true client and time, and an unknown one a message."""

import itertools
import json
from datetime import UTC, datetime

import pytest
from log_support import STAMP, count_ips, inputs_of, line, read_log, write_log
from support import counters, real_file, wikiflow

from wikiflow.core.arrow import to_frame
from wikiflow.core.errors import InputError, UsageError
from wikiflow.formats.logs.known import best_fit
from wikiflow.formats.reader import ReadOptions

MOMENT = datetime(2025, 10, 10, 13, 55, 36, tzinfo=UTC)
ISO, UNIX = "2025-10-10T13:55:36", int(MOMENT.timestamp())
HAPROXY = "[10/Oct/2025:13:55:36.000] web~ app/s1 10/0/30/69/109 200 2750 "
HAPROXY += '- - ---- 1/1/1/1/0 0/0 {a b} "GET / HTTP/1.1"'
BALANCER = '10.0.0.1:80 0.000 0.001 0.000 200 200 34 366 "GET / HTTP/1.1" "curl" - -'
DOCKER = "2025-10-10T11:55:36.123456789Z "
W3C = "#Software: IIS\r\n#Fields: date time s-ip cs-method cs-uri-stem c-ip sc-status\r\n"


def caddy(logger="http.log.access.log0", **request):
    request |= {"method": "GET", "uri": "/"}
    record = {"level": "info", "ts": UNIX, "logger": logger, "msg": "handled request", "request": request}
    return json.dumps(record | {"status": 200}) + "\n"


def traefik(**fields):
    request = {"DownstreamStatus": 200, "RequestMethod": "GET", "RequestPath": "/"}
    return json.dumps(fields | request, separators=(",", ":")) + "\n"


FORMATS = {
    "common": f'1.2.3.4 - - [{STAMP}] "GET / HTTP/1.0" 200 -\n',
    "combined": line("1.2.3.4"),
    "half-hour zone": line("1.2.3.4", "10/Oct/2025:17:25:36 +0330"),
    "user with blanks and brackets": line("1.2.3.4").replace("- - [", "- Al [x] 9.9.9.9 - ["),
    "vhost_combined": "site.example:443 " + line("1.2.3.4"),
    "vhost by address": "10.0.0.9:443 " + line("1.2.3.4"),
    "vhost_common": "site.example " + line("1.2.3.4"),
    "forwarded list first": line("6.6.6.6, 1.2.3.4"),
    "quoted list first": line('"6.6.6.6, 1.2.3.4"'),
    "list, then peer": line("6.6.6.6, 7.7.7.7 1.2.3.4"),
    "dual stack": line("::ffff:1.2.3.4"),
    "docker compose": "web-1  | " + line("1.2.3.4"),
    "docker logs -t": DOCKER + line("1.2.3.4"),
    "docker compose logs -t": f"web-1  | {DOCKER}" + line("1.2.3.4"),
    "CRI": f"{DOCKER}stdout F " + line("1.2.3.4"),
    "CRI, vhost": f"{DOCKER}stdout F site.example:443 " + line("1.2.3.4"),
    "CRI, HAProxy": f"{DOCKER}stdout F 1.2.3.4:33317 {HAPROXY}\n",
    "CRI, Caddy": f"{DOCKER}stderr F " + caddy(remote_ip="1.2.3.4"),
    "kubectl logs --prefix": "[pod/web-5d8/nginx] " + line("1.2.3.4"),
    "kubectl logs --prefix --timestamps": f"[pod/web-5d8/nginx] {DOCKER}" + line("1.2.3.4"),
    "journalctl -o short-iso": "2025-10-10T11:55:36+0000 host nginx[7]: " + line("1.2.3.4"),
    "syslog": "Oct 10 13:55:36 host nginx: " + line("1.2.3.4"),
    "OpenLiteSpeed": '"' + line("1.2.3.4").replace("\n", '"\n'),
    "byte order mark and CRLF": "\ufeff" + line("1.2.3.4").replace("\n", "\r\n"),
    "IIS": W3C + "2025-10-10 13:55:36 10.0.0.1 GET / 1.2.3.4 200\r\n",
    "IIS with no date": "#Date: 2025-10-10 00:00:01\n#Fields: time c-ip cs-method cs-uri-stem sc-status\n"
    "13:55:36 1.2.3.4 GET / 200\n",
    "CloudFront": "#Version: 1.0\n"
    "#Fields: date time x-edge-location sc-bytes c-ip cs-method cs-uri-stem sc-status\n"
    "2025-10-10\t13:55:36\tLAX1\t392\t1.2.3.4\tGET\t/\t200\n",
    "ALB": f"h2 {ISO}.000000Z app/lb/50dc 1.2.3.4:2817 {BALANCER}\n",
    "ELB": f"{ISO}.000000Z lb 1.2.3.4:2817 {BALANCER}\n",
    "HAProxy": f"Oct 10 13:55:37 10.0.0.1 haproxy[14389]: 1.2.3.4:33317 {HAPROXY}\n",
    "HAProxy by rsyslog": f"{ISO}.1+00:00 lb haproxy[1]: ::ffff:1.2.3.4:33317 {HAPROXY}\n",
    "HAProxy to standard output": f"1.2.3.4:33317 {HAPROXY}\n",
    "Caddy": caddy(remote_ip="10.0.0.1", client_ip="1.2.3.4"),
    "Caddy 2.5": caddy(remote_ip="1.2.3.4"),
    "Caddy 2.4": caddy(remote_addr="1.2.3.4:5000"),
    "Traefik": traefik(ClientAddr="10.0.0.1:5", ClientHost="1.2.3.4", StartUTC=f"{ISO}.000000001Z"),
    "Traefik with fewer fields": traefik(ClientAddr="1.2.3.4:5", StartLocal="2025-10-10T15:55:36+02:00"),
    "nginx JSON, badly escaped": '{"agent": "\\x22}", "request": "GET / HTTP/1.1", "status": "200", '
    f'"upstream": {{"remote_addr": "6.6.6.6"}}, "remote_addr": "1.2.3.4", "time_local": "{STAMP}"}}\n',
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_recognised(tmp_path, name):
    rows = read_log(write_log(tmp_path, FORMATS[name] * 3), "ip", "timestamp", "method", "url", "status")
    assert rows.rows() == [("1.2.3.4", MOMENT, "GET", "/", "200")] * 3


@pytest.mark.parametrize(
    ("name", "lines", "requests", "clients", "busiest"),
    [
        ("apache_common.log", 9258, 9258, 2838, ("240.0.0.22", 682)),
        ("nginx_main_xff.log", 1000, 1000, 101, ("240.13.0.89", 88)),
        ("iis_w3c.log", 254, 210, 12, ("245.3.0.1", 192)),
        ("caddy.jsonl", 4, 4, 4, ("10.10.10.117", 1)),
    ],
)
def test_real_logs(name, lines, requests, clients, busiest):
    path = real_file(f"logs/{name}")
    counted = count_ips(path)
    assert (counted.counters["records read"], counted.counters["counted"]) == (lines, requests)
    assert (len(counted.rows), counted.rows[0]) == (clients, busiest)
    assert read_log(path, split_bytes=5000, chunk_bytes=2000).equals(read_log(path))


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ('%v %A %t %a "%r"', f'site 10.0.0.1 [{STAMP}] 1.2.3.4 "GET /"'),
        (r'LogFormat "%{%F %T}t.%{msec_frac}t \"%{User-Agent}i\" %h" mine', f'{ISO}.000 "a \\" b" 1.2.3.4'),
        (r"%{sec}t\t%U%q\t%h", f"{UNIX}\t/a b?c\t1.2.3.4"),
        ("%{X-Forwarded-For}i %h %l %u %t", f"6.6.6.6 1.2.3.4 - - [{STAMP}]"),
        ("$time_local|$host$request_uri|$remote_addr:$remote_port|", f"{STAMP}|a/b|::ffff:102:304:80|"),
        (
            "log_format x '$msec $upstream_addr '\n '$remote_addr';",
            f"{UNIX}.000 10.0.0.1:1, 10.0.0.2:1 1.2.3.4",
        ),
        ('{"who":"$remote_addr","when":"$time_iso8601"}', f'{{"who":"1.2.3.4","when":"{ISO}+00:00"}}'),
        ("json", json.dumps({"ip": "1.2.3.4", "time": UNIX * 1000})),
        ("VHOST_COMBINED", "10.0.0.9 " + line("1.2.3.4")),
    ],
)
def test_format_option(tmp_path, format, text):
    assert read_log(write_log(tmp_path, text), "ip", "timestamp", format=format).rows() == [
        ("1.2.3.4", MOMENT)
    ]


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("%t %r", "no client"),
        ("%h %r", "no time"),
        ("%h %{%d.%m.%y}t", "can't read times"),
        ("nginz", "'nginx'"),
    ],
)
def test_a_wrong_format_option_is_refused(tmp_path, format, message):
    with pytest.raises(UsageError, match=message):
        count_ips(write_log(tmp_path, line("1.2.3.4")), format=format)


@pytest.mark.parametrize(
    "text",
    [
        line("10.0.0.1 1.2.3.4"),  # which is the client?
        line("10.0.0.1 1.2.3.4, 5.6.7.8"),
        line("a.example b.example c.example"),
        f"site.example - 1.2.3.4 - [{STAMP}] x\n",
        f"[{STAMP}] 1.2.3.4 GET /\n",
        "1.2.3.4 GET /\n",
        "ip\tcount\n1.2.3.4\t7\n",
        "Oct 10 13:55:36 lb haproxy[1]: Connect from 1.2.3.4:5 to 10.0.0.1:80 (web/HTTP)\n",
    ],
)
def test_an_unknown_log_is_never_guessed(tmp_path, text):
    with pytest.raises(InputError, match=r"(?s)not an access log.*access.log, line 1: .*--format"):
        count_ips(write_log(tmp_path, text * 2))


@pytest.mark.parametrize("client", ["1.2.3.4", "visitor.example"])
def test_no_word_before_a_line_is_taken_for_its_client(client):
    words = [DOCKER, "2025-10-10 11:55:36 ", "INFO ", "[info] ", "web-5d8 ", "web:80 ", "app: ", "7 ", "| "]
    for prefix in itertools.chain.from_iterable(itertools.product(words, repeat=n) for n in (1, 2, 3)):
        text = ("".join(prefix) + line(client)).encode()
        if fit := best_fit(text, ReadOptions()):
            assert to_frame(fit.layout.scan(text, ["ip"])[0]).rows() == [(client,)], prefix


def test_a_containers_own_lines_are_no_bad_records(tmp_path):
    own = ["/docker-entrypoint.sh: ready\n", "2025/10/10 11:55:36 [notice] 1#1: start\n", "\n"]
    path = write_log(tmp_path, "".join(f"{DOCKER}stdout F {text}" for text in [*own * 20, line("1.2.3.4")]))
    done = wikiflow("run", "ipcount", path)
    assert done.stdout == "ip\tcount\n1.2.3.4\t1\n"
    assert [counters(done)[f"skipped: {kind}"] for kind in ("notices", "blank lines")] == [40, 20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"log": line("1.2.3.4"), "time": DOCKER.strip()}, separators=(",", ":")) + "\n", "jq -j"),
        (line("-") + line("unix:"), "No line of the input has a client"),
    ],
)
def test_a_log_that_gives_no_client_fails(tmp_path, text, message):
    done = wikiflow("run", "ipcount", write_log(tmp_path, text), "-o", tmp_path / "out.tsv", status=1)
    assert message in done.stderr and not (tmp_path / "out.tsv").exists()


def test_lines_that_do_not_fit_the_named_format_are_shown(tmp_path):
    with pytest.raises(InputError, match=r"(?s)in the format alb.*line 1: 1.2.3.4 - -"):
        read_log(write_log(tmp_path, line("1.2.3.4")), format="alb")


def test_an_error_log_alone_is_refused(tmp_path):
    with pytest.raises(InputError, match="No line of the input is a request"):
        count_ips(write_log(tmp_path, "2025/10/10 13:55:36 [error] 7#7: open() failed, client: 1.2.3.4\n"))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"ip": "1.2.3.4", "timestamp": f"{ISO}Z", "intertime": 5}) + "\n",
        f"ip\ttimestamp\n1.2.3.4\t{ISO}Z\n",
        "doc\ttext\n" + f"1\tsaid: 1.2.3.4 - - [{STAMP}] x\n" * 3,
    ],
)
def test_a_table_is_not_taken_for_a_log(tmp_path, text):
    path = write_log(tmp_path, text)
    assert [inputs_of(path, format=format).readers[0].kind for format in (None, "combined")] == ["table"] * 2


@pytest.mark.parametrize("split_bytes", [None, 1, 150, 700])
def test_each_w3c_header_holds_for_its_own_lines(tmp_path, split_bytes):
    first = W3C + "2025-10-10 13:55:36 10.0.0.1 GET /#Fields:x 1.2.3.4 200\r\n" * 9
    second = "#Date: 2025-10-09 23:00:00\n#Fields: c-ip s-ip time\n" + "::1%0 10.0.0.1 13:55:36\n" * 20
    rows = read_log(
        write_log(tmp_path, (first + second) * 2), "ip", "timestamp", chunk_bytes=40, split_bytes=split_bytes
    )
    assert rows.rows() == ([("1.2.3.4", MOMENT)] * 9 + [("::1", MOMENT)] * 20) * 2


def test_a_w3c_header_with_no_client_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no c-ip column"):
        count_ips(write_log(tmp_path, "#Fields: date time s-ip\n2025-10-10 13:55:36 10.0.0.1\n"))


def test_the_format_says_whether_an_ipv6_address_ends_in_a_port(tmp_path):
    assert count_ips(write_log(tmp_path, line("2001:db8::1:8080"))).counts == {"2001:db8::1:8080": 1}
    assert count_ips(write_log(tmp_path, f"2001:db8::1:8080 {HAPROXY}\n")).counts == {"2001:db8::1": 1}
    assert count_ips(write_log(tmp_path, caddy(remote_addr="[2001:db8::1]:80"))).counts == {"2001:db8::1": 1}


@pytest.mark.parametrize(
    ("notices", "request_line"),
    [
        (
            "Oct 10 13:55:30 lb haproxy[1]: Proxy web started.\n"
            "Oct 10 13:55:30 lb haproxy[1]: 6.6.6.6:1 [10/Oct/2025:13:55:30.000] w/1: SSL failure\n",
            FORMATS["HAProxy"],
        ),
        (
            '{"level":"info","ts":1760104536.1,"msg":"serving"}\n'
            + caddy("http.log.error.log0", remote_ip="6.6.6.6", client_ip="6.6.6.6"),
            FORMATS["Caddy"],
        ),
        (
            "web-1  | /docker-entrypoint.sh: Configuration complete\n"
            "web-1  | 2025/10/10 13:55:30 [notice] 1#1: start\n",
            FORMATS["docker compose"],
        ),
    ],
)
@pytest.mark.parametrize("repeats", [10, 1500])
def test_notices_never_fail_a_run(tmp_path, notices, request_line, repeats):
    counted = count_ips(write_log(tmp_path, notices * repeats + request_line))
    assert (counted.counts, counted.counters["skipped: notices"]) == ({"1.2.3.4": 1}, 2 * repeats)


def test_other_columns_are_as_logged(tmp_path):
    text = (
        line("1.2.3.4", rest='"GET /a b HTTP/1.1" 200 - "-" "é \\" X" 0.1').encode().replace(b"X", b"\xff\0")
    )
    rows = read_log(write_log(tmp_path, text + line("1.2.3.4", rest='"\\x16\\x03" 400 7').encode()))
    assert rows.drop("ip", "timestamp").rows() == [
        ("GET", "/a b", "200", None, None, 'é \\" \\xff\\x00'),
        (None, None, "400", "7", None, None),
    ]


def test_only_times_with_no_zone_follow_timezone(tmp_path):
    path = write_log(
        tmp_path, FORMATS["HAProxy"] + FORMATS["HAProxy"].replace("10/Oct/2025:13", "26/Oct/2025:02")
    )
    times = read_log(path, "timestamp", timezone="Europe/Berlin")["timestamp"].to_list()
    assert times == [MOMENT.replace(hour=11), MOMENT.replace(day=26, hour=0)]
    assert read_log(write_log(tmp_path, line("::1")), "timestamp", timezone="+05:30").item() == MOMENT


def behind(peer, forwarded):
    return line(peer, rest=f'"GET /\\" HTTP/1.1" 200 5 "-" "a \\" \\"7.7.7.7" "{forwarded}"')


@pytest.mark.parametrize(
    ("text", "client"),
    [
        (behind("10.0.0.1", "6.6.6.6, 1.2.3.4, 10.0.0.2"), "1.2.3.4"),
        (behind("1.2.3.4", "6.6.6.6"), "1.2.3.4"),
        (behind("::ffff:10.0.0.1", "[2001:DB8::1]:443,fd00::1"), "2001:db8::1"),
        (behind("10.0.0.1", "1.2.3.4:5000"), "1.2.3.4"),
        (behind("10.0.0.1", "-"), "10.0.0.1"),
        (behind("10.0.0.1", "6.6.6.6, unknown, 10.0.0.2"), "10.0.0.2"),
        (behind("10.0.0.1", "10.0.0.3, 10.0.0.2"), "10.0.0.3"),
        (behind("unix:", "1.2.3.4"), "1.2.3.4"),
        (line("6.6.6.6, 1.2.3.4, 10.0.0.2"), "1.2.3.4"),
        (line("6.6.6.6, 1.2.3.4 10.0.0.2"), "1.2.3.4"),
        (
            "#Fields: date time c-ip X-Forwarded-For\n2025-10-10 13:55:36 10.0.0.1 6.6.6.6,+1.2.3.4\n",
            "1.2.3.4",
        ),
        ("#Fields: date time c-ip x-forwarded-for\n2025-10-10\t13:55:36\t10.0.0.1\t::6,\\x20::1\n", "::1"),
        (
            caddy(
                remote_ip="10.0.0.1", client_ip="::6", headers={"X-Forwarded-For": ["::6, ::1", "10.0.0.2"]}
            ),
            "::1",
        ),
        (traefik(ClientAddr="10.0.0.1:5", ClientHost="6.6.6.6, 1.2.3.4", StartUTC=f"{ISO}Z"), "1.2.3.4"),
    ],
)
def test_the_client_is_the_first_untrusted_address_from_the_right(tmp_path, text, client):
    assert count_ips(write_log(tmp_path, text), trusted_proxy=["10.0.0.0/8", "fd00::/8"]).counts == {
        client: 1
    }


def test_forwarded_for_is_not_believed_unasked(tmp_path):
    assert count_ips(write_log(tmp_path, behind("10.0.0.1", "1.2.3.4"))).counts == {"10.0.0.1": 1}


def test_trusted_proxy_needs_a_forwarded_field(tmp_path):
    with pytest.raises(UsageError, match="needs X-Forwarded-For"):
        count_ips(write_log(tmp_path, line("10.0.0.1")), trusted_proxy="10.0.0.0/8")


def test_a_line_cut_before_its_client_is_not_given_to_the_proxy(tmp_path):
    whole = behind("10.0.0.1", "1.2.3.45")
    counted = count_ips(write_log(tmp_path, whole + whole[:-3] + "\n"), trusted_proxy="10.0.0.1")
    assert (counted.counts, counted.counters["bad records"]) == ({"1.2.3.45": 1}, 1)
    whole = FORMATS["Caddy"]
    counted = count_ips(write_log(tmp_path, whole + whole[: whole.index(".3.4")] + "\n"))
    assert (counted.counts, counted.counters["bad records"]) == ({"1.2.3.4": 1}, 1)
