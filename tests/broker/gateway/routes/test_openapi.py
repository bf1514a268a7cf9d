"""Schemathesis against the gateway's own document. SCHEMATHESIS_EXAMPLES=200 makes a long run of it."""

import os
import sys
from typing import get_args

import pytest

from runwire_broker.gateway.auth.identity import ActionName
from tests.support.gateway import SECRET, token
from tests.support.processes import run_to_end

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "3")
CONFIG = """
hooks = "hooks"

[parameters]
"path.run" = "chat"
"path.workspace" = "desk"
"path.tab" = "one"
"path.id" = "first"
"path.agent" = "helper"

# These would take away what the other routes are tried on, so they get their own.
[[operations]]
include-operation-id = [
    "delete_run", "set_agents", "delete_message", "select_version", "save_layout", "close_tab", "unbind_tab"
]
parameters = { "path.run" = "spare", "path.workspace" = "spare", "path.tab" = "one" }

[[operations]]
include-operation-id = ["edit_pending", "recall"]
parameters = { "path.run" = "chat", "path.id" = "queued" }

[[operations]]
include-operation-id = "answer"
parameters = { "path.run" = "chat", "path.id" = "QUESTION" }

# Their protocols' messages are not in the document, so one that fits it may still be refused.
[[operations]]
include-operation-id = ["ai_sdk_send", "ag_ui_run"]
checks.positive_data_acceptance.expected-statuses = ["200", "400", "404"]
phases.coverage.enabled = false

# No schema can say which cursors were given out, what a word is, or that each call needs its result.
[[operations]]
include-operation-id = ["list_runs", "search", "append"]
checks.positive_data_acceptance.expected-statuses = ["200", "400", "404", "409"]

# A stream has no end to wait for.
[[operations]]
include-operation-id = "follow_run"
parameters = { "path.run" = "missing" }
"""
# No schema of a free-form value can say that its integers have at most 64 bits.
HOOKS = r"""
import re
import schemathesis

@schemathesis.hook
def filter_case(context, case):
    return not re.search(r"[ \[-]\d{19,}", repr(case.body))
"""


@pytest.mark.timeout(600)
@pytest.mark.settings(jwt_secret=SECRET, requests_per_s=10**6)
async def test_schemathesis_finds_no_fault(http, client, world, tmp_path):
    await client.workspace("spare").open_tab("one", run=await client.create_run("spare", agents=["helper"]))
    (tmp_path / "schemathesis.toml").write_text(CONFIG.replace("QUESTION", world.names["questions"]))
    (tmp_path / "hooks.py").write_text(HOOKS)
    code, *printed = await run_to_end(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{http}/openapi.json", f"--url={http}"),
        *("--checks=all", "--seed=1", f"--max-examples={EXAMPLES}", "--generation-database=none"),
        f"--header=Authorization: Bearer {token(space='default', runwire={'can': get_args(ActionName)})}",
        cwd=tmp_path,
    )
    assert code == 0, "".join(printed)
