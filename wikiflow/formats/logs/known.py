"""The formats that have names, and telling which of them some lines are in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from wikiflow.core.errors import UsageError
from wikiflow.core.options import nearest
from wikiflow.formats.logs import w3c
from wikiflow.formats.logs.layout import Field, Layout, Role, Shape
from wikiflow.formats.logs.templates import VARIABLES, from_format_string, from_template
from wikiflow.formats.reader import ReadOptions

SYSLOG_PREFIX = r"(?:<\d+>)?(?:[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT\S+) (?:\S+ )?[^\s:]+: "
_STAMP = r"\d{4}-\d\d-\d\dT\S+ "


class Template(NamedTuple):
    text: str
    sign: str = ""  # where another reading fits too, a pattern that some line must start with
    loose: bool = False  # it reads almost any words after a time, so even --format needs the sign


_COMBINED = (
    '$ident $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent"'
)
_BALANCER = (
    "$time_iso8601 $balancer $remote_addr:$remote_port $backend $seconds $seconds $seconds $status "
    '$backend_status $received $bytes_sent "$request" "$http_user_agent"'
)
_BALANCER_SIGN = rf"{_STAMP}\S+ \S+:\d+ \S+ -?\d+(?:\.\d+)? "
_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_ADDRESS = r"\[?(?:\d+\.\d+\.\d+\.\d+|[\da-fA-F]*:[\da-fA-F]*:)"
_LIST_FIRST = r'(?:- |"[^" ]+" |[^ ,]+,)'
_TEMPLATES = {
    "combined": Template(f"$remote_addr {_COMBINED}"),
    "nginx": Template(
        f'$remote_addr {_COMBINED} "$http_x_forwarded_for"',
        rf'[^"\n]*{_QUOTED} \S+ \S+ {_QUOTED} {_QUOTED} "(?:-"|{_ADDRESS}|[^"\n]*, ?{_ADDRESS})',
    ),
    "forwarded": Template(f"$http_x_forwarded_for {_COMBINED}", _LIST_FIRST),
    "vhost_combined": Template(f"$host $remote_addr {_COMBINED}", r"(?:[\w.*-]+:\d+|[\w.*-]*[a-zA-Z_]) "),
    "forwarded_peer": Template(f"$http_x_forwarded_for $remote_addr {_COMBINED}", _LIST_FIRST),
    "alb": Template(f"$type {_BALANCER}", rf"\S+ {_BALANCER_SIGN}", loose=True),
    "elb": Template(_BALANCER, _BALANCER_SIGN, loose=True),
    "haproxy": Template(
        "$remote_addr:$remote_port [$time_local] $frontend $word/$word $timer/$timers $status $bytes_sent "
        '$phrase "$request"'
    ),
}
_CONTAINER_NAMES = [
    Template("$phrase| ", r"[\w.-]+ +\| "),  # docker compose logs
    Template("$word ", r"\[pod/\S+\] "),  # kubectl logs --prefix
]
_CONTAINER_PREFIXES = [
    Template("$word $word $word ", rf"{_STAMP}std(?:out|err) [FP] "),  # Kubernetes' CRI files
    Template("$word ", _STAMP),  # --timestamps
    *(Template(f"{name.text}$word ", name.sign + _STAMP) for name in _CONTAINER_NAMES),
    *_CONTAINER_NAMES,
]
CONTAINER_PREFIX = f"(?:{'|'.join(prefix.sign for prefix in _CONTAINER_PREFIXES)})"
_PREFIXES = [
    Template(""),
    Template("$phrase: ", SYSLOG_PREFIX),
    *_CONTAINER_PREFIXES,
    Template('"', '"'),  # OpenLiteSpeed quotes the whole line
]

_CADDY = {
    Role.CLIENT: ["request.client_ip", "request.remote_ip"],
    Role.CLIENT_AND_PORT: ["request.remote_addr"],
    Role.FORWARDED: ["request.headers.X-Forwarded-For", "request.client_ip"],
    Role.MOMENT: ["ts"],
    Role.ACCESS_LOGGER: ["logger"],
    Role.METHOD: ["request.method"],
    Role.URL: ["request.uri"],
    Role.STATUS: ["status"],
    Role.BYTES: ["size"],
    Role.REFERER: ["request.headers.Referer"],
    Role.USER_AGENT: ["request.headers.User-Agent"],
}
_TRAEFIK = {
    Role.CLIENT: ["ClientHost"],
    Role.CLIENT_AND_PORT: ["ClientAddr"],
    Role.FORWARDED: ["request_X-Forwarded-For", "ClientHost"],
    Role.MOMENT: ["StartUTC", "StartLocal", "time"],
    Role.METHOD: ["RequestMethod"],
    Role.URL: ["RequestPath"],
    Role.STATUS: ["DownstreamStatus"],
    Role.BYTES: ["DownstreamContentSize"],
    Role.REFERER: ["request_Referer"],
    Role.USER_AGENT: ["request_User-Agent"],
}
_NGINX_JSON = {
    Role.CLIENT: [
        "remote_addr",
        "remote_ip",
        "remoteIP",
        "client_ip",
        "clientip",
        "client_addr",
        "client",
        "ip",
    ],
    Role.FORWARDED: [
        *VARIABLES[Role.FORWARDED],
        "x_forwarded_for",
        "x-forwarded-for",
        "forwarded_for",
        "xff",
    ],
    Role.MOMENT: [*VARIABLES[Role.MOMENT], "@timestamp", "timestamp", "time", "ts"],
    Role.REQUEST: ["request"],
    Role.METHOD: ["request_method", "method"],
    Role.URL: ["request_uri", "uri", "url", "path"],
    Role.STATUS: ["status"],
    Role.BYTES: [*VARIABLES[Role.BYTES], "bytes", "size"],
    Role.REFERER: ["http_referer", "http_referrer", "referer", "referrer"],
    Role.USER_AGENT: ["http_user_agent", "user_agent"],
}
# With --trusted-proxy the walk starts from the peer, not from the client that the server worked out.
_PEER_KEYS = {"caddy": ["request.remote_ip"], "traefik": []}
_JSON_KEYS = {"caddy": _CADDY, "traefik": _TRAEFIK, "json": _NGINX_JSON}

_ALIASES = {"common": "combined", "main": "nginx", "vhost_common": "vhost_combined", "iis": "w3c"}
_ALIASES |= {"cloudfront": "w3c", "apache": "combined"}
NAMES = [*_TEMPLATES, "w3c", *_JSON_KEYS, *_ALIASES]


@dataclass(frozen=True)
class Fit:
    """How well a layout reads some lines."""

    layout: Layout
    read: int
    rejected: int


def best_fit(sample: bytes | bytearray, options: ReadOptions) -> Fit | None:
    """The layout that reads most of the lines, of those that --format allows; None if none reads any."""
    if _name(options.format) in (None, "w3c") and (starting := w3c.starting_layout(sample)):
        return Fit(starting, read=1, rejected=0)
    best = None
    for layout, sign in _candidates(sample, options.format, bool(options.trusted_proxy)):
        totals = layout.scan(sample)[2]
        fit = Fit(layout, totals.requests + totals.no_client, totals.rejected)
        if fit.read > (best.read if best else 0) and _shows(sample, sign):
            best = fit
            if fit.read > fit.rejected:
                break
    return best


def _shows(sample: bytes | bytearray, sign: str) -> bool:
    """Whether a line starts so. A search for a newline is far faster than one for `^`."""
    return not sign or bool(re.match(sign.encode(), sample) or re.search(f"\n{sign}".encode(), sample))


def is_first_choice(layout: Layout, data: bytes | bytearray, options: ReadOptions) -> bool:
    """If so, and it rejects none of these lines, it is the best fit of any stretch of them."""
    first = next(_candidates(data, options.format, bool(options.trusted_proxy)), None)
    return first == (layout, "") and not layout.json and not w3c.starting_layout(data)


def _name(format: str | None) -> str | None:
    """A format's main name; None for no format, and "" for a format string."""
    if format is None or "%" in format or "$" in format:
        return format and ""
    if format.lower() not in NAMES:
        raise UsageError(
            f"--format {format!r} is neither a format string nor a name. {nearest(format, NAMES)}"
        )
    return _ALIASES.get(format.lower(), format.lower())


def _candidates(sample: bytes | bytearray, format: str | None, proxied: bool) -> Iterator[tuple[Layout, str]]:
    """Each layout to try, with the sign that the sample must show."""
    name = _name(format)
    if format and not name:
        yield _custom_layout(format), ""
        return
    if b"{" in sample and re.search(rb'\{ ?"', sample):
        yield from ((_json_layout(key, sample, proxied), "") for key in _JSON_KEYS if name in (None, key))
    # Two layouts differ from "combined" only in what they offer to --trusted-proxy.
    forwarding = ["nginx", "forwarded"]
    usual = [*(forwarding if proxied else []), *(key for key in _TEMPLATES if key not in forwarding)]
    for prefix in (prefix for prefix in _PREFIXES if _shows(sample, prefix.sign)):
        for key in [name] if name in _TEMPLATES else [] if name else usual:
            sign = _TEMPLATES[key].sign if _TEMPLATES[key].loose or not name else ""
            yield _template_layout(key, prefix.text), prefix.sign + sign


_custom_layout = cache(from_format_string)


@cache
def _template_layout(name: str, prefix: str) -> Layout:
    return from_template(name, prefix + _TEMPLATES[name].text)


def _json_layout(name: str, sample: bytes | bytearray, proxied: bool) -> Layout:
    keys = _JSON_KEYS[name]
    if name == "json":  # the operator chose the keys: take the best that is there, and no other
        keys = {
            role: [key for key in names if f'"{key}"'.encode() in sample][:1] for role, names in keys.items()
        }
    elif proxied:
        keys = keys | {Role.CLIENT: _PEER_KEYS[name]}
    fields = tuple(Field(role, Shape.NOTHING, key.encode()) for role, names in keys.items() for key in names)
    return Layout(name, fields, json=True, forwards=bool(keys[Role.FORWARDED]))
