"""Layouts from nginx's and Apache's format strings. Apache's are put into nginx's terms first."""

import re
import shlex

from wikiflow.core.errors import UsageError
from wikiflow.formats.logs.layout import Field, Layout, Role, Shape

# For each role, the variables that can fill it, best first.
VARIABLES = {
    Role.CLIENT_AND_PORT: ["remote_addr_and_port"],
    Role.CLIENT: [
        *("remote_addr", "realip_remote_addr", "proxy_protocol_addr", "http_x_real_ip"),
        *(
            "http_cf_connecting_ip",
            "http_true_client_ip",
            "http_x_forwarded_for",
            "proxy_add_x_forwarded_for",
        ),
    ],
    Role.FORWARDED: ["http_x_forwarded_for", "proxy_add_x_forwarded_for"],
    Role.MOMENT: ["time_local", "time_iso8601", "msec"],
    Role.IDENT: ["ident"],
    Role.USER: ["remote_user"],
    Role.TIMER: ["timer"],
    Role.REQUEST: ["request"],
    Role.METHOD: ["request_method"],
    Role.URL: ["request_uri", "uri"],
    Role.STATUS: ["status"],
    Role.BYTES: ["body_bytes_sent", "bytes_sent"],
    Role.REFERER: ["http_referer"],
    Role.USER_AGENT: ["http_user_agent"],
}
_WITH_BLANKS = {"request", "remote_user", "http_user_agent", "http_cookie", "phrase"}
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")

_APACHE_LETTERS = {
    "h": "remote_addr",
    "a": "remote_addr",
    "l": "ident",
    "u": "remote_user",
    "r": "request",
    "m": "request_method",
    "U": "uri",
    "s": "status",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "O": "bytes_sent",
    "p": "remote_port",
}
_DIRECTIVE = re.compile(r"%[<>!\d,]*(?:\{([^}]*)\})?[<>]?(\^t[io]|[a-zA-Z%])")
_TIME_PIECES = re.compile(r"%\{[^}]*\}t(?:[ .:T]?%\{[^}]*\}t)*")
_READABLE_TIME = re.compile(
    r"(\[?)((?:%d/%b/%Y|%Y-%m-%d|%F)[ :T](?:%H:%M:%S|%T)(?:\.[mu]sec_frac)?(?: ?%z|Z)?"
    r"|(?:sec|%s)(?:\.[mu]sec_frac)?|[mu]sec)(\]?)"
)


def from_format_string(text: str) -> Layout:
    """It may be pasted from the server's configuration, with the directive's name and quotes."""
    template = _unwrapped(text).replace('\\"', '"').replace("\\t", "\t").removesuffix("\\n")
    if not _VARIABLE.search(template):
        template = _DIRECTIVE.sub(_apache_variable, _TIME_PIECES.sub(_apache_time, template))
    return from_template("--format", template)


def from_template(name: str, template: str) -> Layout:
    template = re.sub(r"\$\{?remote_addr\}?:\$\{?remote_port\b\}?", "${remote_addr_and_port}", template)
    start, *pieces = _VARIABLE.split(template)
    variables, literals = [variable.lower() for variable in pieces[::2]], pieces[1::2]
    roles = _roles(variables)
    fields = [Field(Role.UNUSED, Shape.NOTHING, start.lstrip().encode())] if start.strip() else []
    for position, (variable, literal) in enumerate(zip(variables, literals, strict=True)):
        role, following = roles[position], variables[position + 1 : position + 2]
        if following and not literal:  # such as $host$request_uri: the two are one field
            if {role, roles[position + 1]} & {Role.CLIENT, Role.CLIENT_AND_PORT, Role.MOMENT}:
                raise UsageError(
                    "--format: the client and the time need some text between them and other fields"
                )
            roles[position + 1] = role if role == Role.URL else Role.UNUSED
        elif variable in VARIABLES[Role.MOMENT]:  # a line needs nothing beyond the bracket that closes it
            fields.append(Field(role, Shape.STAMP, literal[:1].encode()))
            fields += [Field(Role.UNUSED, Shape.NOTHING, literal[1:].encode())] if literal[1:] else []
        else:
            fields.append(Field(role, _shape(variable, literal, following), literal.encode()))
    return Layout(name, tuple(fields), forwards=not set(variables).isdisjoint(VARIABLES[Role.FORWARDED]))


def _roles(variables: list[str]) -> list[Role]:
    roles = [Role.UNUSED] * len(variables)
    for role, names in VARIABLES.items():
        if (
            role == Role.CLIENT
            and Role.CLIENT_AND_PORT in roles
            or role == Role.USER
            and Role.IDENT not in roles
        ):
            continue
        found = [variables.index(name) for name in names if name in variables]
        if free := [position for position in found if not roles[position]]:
            roles[free[0]] = role
    if Role.CLIENT not in roles and Role.CLIENT_AND_PORT not in roles:
        raise UsageError("--format has no client: expected %h, %a or $remote_addr in it")
    if Role.MOMENT not in roles:
        raise UsageError("--format has no time: expected %t, $time_local, $time_iso8601 or $msec in it")
    return roles


def _shape(variable: str, literal: str, following: list[str]) -> Shape:
    if variable in ("word", "timer"):
        return Shape.WORD
    if variable == "remote_user" and following and following[0] in VARIABLES[Role.MOMENT]:
        return Shape.NAME_BEFORE_TIME
    return Shape.PHRASE if variable in _WITH_BLANKS or literal[:1] not in ("", " ") else Shape.LIST


def _unwrapped(text: str) -> str:
    directive = text.split()[0].lower()
    if directive not in ("logformat", "log_format"):
        return text
    try:
        words = shlex.split(text.strip().removesuffix(";"))
    except ValueError as error:
        raise UsageError(f"--format: {error}") from None
    if directive == "logformat":
        return "".join(words[1:2])
    return "".join(word for word in words[2:] if not word.startswith("escape="))


def _apache_time(match: re.Match[str]) -> str:
    readable = _READABLE_TIME.fullmatch(re.sub(r"%\{(?:begin:|end:)?|\}t", "", match[0]))
    if not readable:
        raise UsageError(
            f"--format: can't read times written as {match[0]}. "
            "Those of %t, ISO 8601 (%F %T) and Unix time (sec, msec, usec) can be read."
        )
    return f"{readable[1]}${{time_iso8601}}{readable[3]}"


def _apache_variable(match: re.Match[str]) -> str:
    argument, letter = match.groups()
    if letter in "%t":
        return "%" if letter == "%" else "[${time_local}]"
    if letter == "i" and argument:
        return "${http_" + re.sub(r"\W", "_", argument) + "}"
    if letter in "ah" and argument == "c":
        return "${realip_remote_addr}"
    return "${" + _APACHE_LETTERS.get(letter, "other") + "}"
