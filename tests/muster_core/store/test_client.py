import pytest

from muster_core.errors import StoreAway, StoreRefused

# Megabytes have been sent by the time that it fails.
LATE_FAILURE = "SELECT rand64(), throwIf(number = 400000, 'Too far') FROM numbers(500000)"


@pytest.mark.parametrize(
    "read",
    [
        lambda store: store.rows(LATE_FAILURE),
        lambda store: store.value(LATE_FAILURE),
        lambda store: list(store.stream(LATE_FAILURE)),
        lambda store: next(store.read_only(LATE_FAILURE, {})),
        lambda store: next(store.read_only(LATE_FAILURE, {"default_format": "JSONEachRow"})),
    ],
)
def test_a_query_that_fails_in_mid_stream_raises_its_cause(store, read):
    with pytest.raises(StoreRefused, match="says: Too far"):
        read(store)
    assert store.value("SELECT 1") == 1


def test_a_raw_result_that_breaks_off_is_not_taken_for_a_whole_one(store):
    with pytest.raises((StoreAway, StoreRefused), match=r"broke off|Too far"), store.client() as client:
        client.raw_query(LATE_FAILURE, fmt="RowBinary")
    with (
        pytest.raises((StoreAway, StoreRefused), match=r"broke off|Too far"),
        store.client() as client,
        client.raw_stream(LATE_FAILURE, fmt="CSV") as reply,
    ):
        while reply.read(1 << 16):
            pass


def test_the_migrations_are_read_although_their_table_appears_during_the_question(store, monkeypatch):
    applied, value = store.applied_migrations(), store.value
    store.execute("RENAME TABLE schema_migrations TO coming_migrations")

    def created_meanwhile(query):
        store.execute("RENAME TABLE coming_migrations TO schema_migrations")
        return value(query)

    with monkeypatch.context() as patch:
        patch.setattr(store, "value", created_meanwhile)
        assert store.applied_migrations() == applied != set()
