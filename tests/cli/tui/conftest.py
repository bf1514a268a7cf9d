from functools import partial

import pytest

from tests.support.terminal_ui import terminal_ui
from tests.support.ui_fixtures import played, run, stage  # noqa: F401


@pytest.fixture
def ui(broker):
    return partial(terminal_ui, broker.url)
