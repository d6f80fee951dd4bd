"""Times in tables. Python's datetime is the oracle."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_support import read_table

from wikiflow.core.errors import InputError
from wikiflow.formats.moments import parse_moment

MOMENT = datetime(2014, 10, 25, 13, 2, 53, tzinfo=UTC)


@pytest.fixture(scope="module")
def times(tmp_path_factory):
    path = tmp_path_factory.mktemp("times") / "t.tsv"

    def read(*texts, **options):
        path.write_text("id\tat\n" + "".join(f"1\t{text}\n" for text in texts))
        return read_table(path, times=["at"], **options)[0]["at"].to_list()

    return read


@pytest.mark.parametrize(
    "text",
    [
        *("20141025130253", "2014-10-25T13:02:53Z", "2014-10-25 13:02:53.0", "2014-10-25T15:02:53+02:00"),
        *(
            "2014-10-25 07:32:53-0530",
            "2014-10-25 13:02:53 UTC",
            " 2014-10-25t13:02:53z ",
            "20141025T130253Z",
        ),
        *("1414242173", "1414242173.0", "1414242173000", "1414242173000000", "1414242173000000000"),
        *("10/25/2014 1:02:53 PM", "25/10/2014 13:02:53", "25.10.14 13:02:53", "2014/10/25 13:02:53"),
        *(
            "25-Oct-2014 13:02:53",
            "October 25, 2014 1:02:53 pm",
            "Sat, 25 Oct 2014 13:02:53 GMT",
            "20141025130253.0",
        ),
    ],
)
def test_spellings(times, text):
    assert times(text) == [MOMENT]


def test_midnight_noon_and_missing_seconds(times):
    found = times("2014-10-25", "2014-10-25 12:05 AM", "2014-10-25 12:05 PM", "13:02, 25 October 2014")
    assert [(time.hour, time.minute) for time in found] == [(0, 0), (0, 5), (12, 5), (13, 2)]


zones = st.integers(-12 * 60, 14 * 60).map(lambda minutes: timezone(timedelta(minutes=minutes)))


@given(
    st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones), min_size=1),
    st.integers(1, 300),
)
def test_iso_times_in_any_chunks(times, moments, chunk):
    assert times(*(moment.isoformat() for moment in moments), chunk=chunk) == moments


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1900, 2000, 2023, 2024]),
            *map(st.integers, [0, 27, 22, 58, 58], [13, 32, 24, 60, 60], strict=True),
        )
    )
)
@settings(max_examples=20)
def test_just_the_possible_dates_are_taken(times, parts):
    def possible(fields):
        try:
            return [datetime(*fields, tzinfo=UTC)]
        except ValueError:
            return []

    for spelling in (
        "{:04}{:02}{:02}{:02}{:02}{:02}",
        "{:04}-{:02}-{:02} {:02}:{:02}:{:02}",
        "{:04}/{}/{} {}:{}:{}",
    ):
        found = times(*(spelling.format(*fields) for fields in parts), max_bad=999)
        assert found == [moment for fields in parts for moment in possible(fields)]


@pytest.mark.parametrize(
    ("first", "bad"),
    [
        *(
            ("20141025130253", bad)
            for bad in ["20140230000000", "2014102513", "2014102513025x", "", "2.0141E+13", "2014102513025é"]
        ),
        *(
            ("2014-10-25T13:02:53Z", bad)
            for bad in ["2014-10-25T13:02:53EST", "0", "2014-10-25T13:02:5é", "2014-10-25X13:02:53"]
        ),
        *(("1414242173", bad) for bad in ["1414242173000", "9" * 30]),
        ("1414242173000", "1414242173"),
        ("25/10/2014", "10/26/2014"),
    ],
)
def test_a_time_that_is_impossible_or_unlike_its_column_is_a_bad_record(times, first, bad):
    with pytest.raises(InputError, match="line 5: "):
        times(first, first, first, bad)


def test_unix_fractions_are_exact(times):
    assert [time.microsecond for time in times("1414242173.000001", "1414242173.5", "-0.25")] == [
        1,
        500_000,
        750_000,
    ]


def test_day_and_month_are_never_guessed(times):
    with pytest.raises(InputError, match="'01/02/2014 10:00'.*--time-format dmy"):
        times("01/02/2014 10:00")
    assert times("01/02/2014 10:00", time_format="dmy")[0].month == 2
    assert times("01/02/2014 10:00", time_format="%m/%d/%Y %H:%M")[0].month == 1
    assert times(*["01/02/2014 10:00"] * 9000, "13/02/2014 10:00")[0].month == 2


@pytest.mark.parametrize(
    ("text", "named", "moment"),
    [("41937.543669", "excel", MOMENT), ("20141025", "%Y%m%d", datetime(2014, 10, 25, tzinfo=UTC))],
)
def test_numbers_that_could_be_dates_need_a_format(times, text, named, moment):
    with pytest.raises(InputError, match=f"--time-format {named}"):
        times(text)
    assert times(text, time_format=named) == [moment]


def test_a_zone_covers_only_times_without_one(times):
    texts = "2014-10-25 15:02:53", "20141025150253", "2014-10-25T13:02:53Z", "25 Oct 2014 15:02:53"
    assert times(*texts, timezone="Europe/Berlin") == times(*texts, timezone="+02:00") == [MOMENT] * 4
    assert times("1414242173", timezone="Europe/Berlin") == [MOMENT]
    with pytest.raises(InputError, match="showed it twice"):
        times("2014-10-26 02:30:00", timezone="Europe/Berlin")


def test_single_values():
    for text in (
        "2014-10-25T13:02:53Z",
        "20141025150253",
        "2014-10-25 15:02:53",
        "1414242173",
        "1414242173000",
    ):
        assert parse_moment(text, "Europe/Berlin") == MOMENT
    assert parse_moment("2014-10-25", "Asia/Tokyo") == datetime(2014, 10, 24, 15, tzinfo=UTC)
    with pytest.raises(ValueError, match="expected a time"):
        parse_moment("01/02/2014", None)
