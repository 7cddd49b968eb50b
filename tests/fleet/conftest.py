from contextlib import ExitStack

import pytest

from tests.rig import Rig


@pytest.fixture
def make_rig(tmp_path):
    with ExitStack() as stack:

        def make(**settings):
            defaults = {"round_seconds": 4, "check_timeout": 3, "concurrency": 4}
            return stack.enter_context(Rig(tmp_path / "home", **defaults | settings))

        yield make
