from muster_core.store.schema import MIGRATIONS


def test_no_two_migrations_share_a_number():
    """Of two files with one number, only one would ever run."""
    numbers = sorted(int(path.name[:4]) for path in MIGRATIONS[1].parent.glob("*.sql"))
    assert numbers == sorted(MIGRATIONS)
