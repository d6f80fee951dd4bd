"""--namespace, --user-kind and --exclude-bots."""

from dataclasses import dataclass

import polars as pl

from wikiflow.core.errors import InputError
from wikiflow.core.groups import where
from wikiflow.core.options import option
from wikiflow.formats.missing import MISSING_WORDS
from wikiflow.formats.users import NO_ACCOUNT_IDS, USER_KINDS, user_kinds
from wikiflow.jobs.shared.event_columns import EventColumns
from wikiflow.jobs.shared.window import WindowOptions

_YES = ("true", "t", "yes", "y", "1", "1.0")
_NO = ("false", "f", "no", "n", "0", "0.0", "", *map(str.lower, MISSING_WORDS))


def _namespaces(text: str) -> str:
    try:
        return ",".join(str(int(number)) for number in text.split(","))
    except ValueError:
        raise ValueError(
            "expected a namespace's number, such as 0 for articles or 1 for their talk"
        ) from None


def _user_kinds(text: str) -> str:
    kinds = [kind.strip() for kind in text.lower().split(",")]
    if not set(kinds) <= set(USER_KINDS):
        raise ValueError(f"expected {', '.join(USER_KINDS)}")
    return ",".join(kinds)


@dataclass(frozen=True, kw_only=True)
class FilterOptions(WindowOptions):
    namespace: tuple[str, ...] = option((), "Only edits in this namespace.", metavar="N", parse=_namespaces)
    user_kind: tuple[str, ...] = option(
        (), f"Only edits by this kind of user: {', '.join(USER_KINDS)}.", metavar="KIND", parse=_user_kinds
    )
    exclude_bots: bool = option(False, "Leave out bots' edits; needs mediawiki_history or an is_bot column.")
    allow_partial: bool = option(
        False, "Accept a dump of current revisions, or a time window that lacks events."
    )


class EventFilter:
    """Asks `columns` for what it needs. Calling it keeps the events that the options select."""

    def __init__(self, columns: EventColumns, options: FilterOptions) -> None:
        self._tests: dict[str, pl.Expr] = {}
        if options.namespace:
            namespace = pl.col(columns.usual("namespace", "for --namespace"))
            wanted = [float(number) for number in ",".join(options.namespace).split(",")]
            self._tests["in other namespaces"] = namespace.map_batches(_numbers, pl.Float64).is_in(wanted)
        if options.user_kind:
            kind = _kind_of_user(columns)
            self._tests["by other kinds of user"] = kind.is_in(",".join(options.user_kind).split(","))
        if options.exclude_bots:
            flag = pl.col(columns.usual("is_bot", "for --exclude-bots, which mediawiki_history files have"))
            self._tests["by bots"] = ~flag.map_batches(_is_set, pl.Boolean)

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        for counter, test in self._tests.items():
            batch = where(batch, batch.select(test.fill_null(False)).to_series(), counter)
        return batch


def _kind_of_user(columns: EventColumns) -> pl.Expr:
    """A table that doesn't state it shows it by its ids and names."""
    if columns.has("user_kind") or not (columns.has("user_id") and columns.has("user_text")):
        return pl.col(columns.usual("user_kind", "for --user-kind, nor both user_id and user_text"))
    ids, names = (
        pl.col(columns.usual(role, keep_name=True)).cast(pl.String) for role in ("user_id", "user_text")
    )
    # The name goes first, since IP addresses have actor ids too.
    by_name = names.map_batches(lambda texts: user_kinds(texts.clear(len(texts)), texts), pl.String)
    is_account = ~ids.is_in([*NO_ACCOUNT_IDS, *MISSING_WORDS]) & (by_name.fill_null("unknown") == "unknown")
    return pl.when(is_account).then(pl.lit("account")).otherwise(by_name)


def _is_set(flags: pl.Series) -> pl.Series:
    if flags.dtype == pl.Boolean:
        return flags.fill_null(False)
    texts = flags.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("")
    if len(unknown := texts.filter(~texts.is_in([*_YES, *_NO]))):
        raise InputError(
            f"--exclude-bots needs the input's flags as true or false, but one is {unknown[0]!r}."
        )
    return texts.is_in(_YES)


def _numbers(namespaces: pl.Series) -> pl.Series:
    """pandas writes them as floats if one is missing. Names such as Talk would all be dropped unnoticed."""
    is_text = namespaces.dtype == pl.String
    texts = namespaces.str.strip_chars().replace(["", *MISSING_WORDS], None) if is_text else namespaces
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count():
        name = texts.filter(numbers.is_null()).drop_nulls()[0]
        raise InputError(f"--namespace needs the input's namespaces as numbers, but one is {name!r}.")
    return numbers
