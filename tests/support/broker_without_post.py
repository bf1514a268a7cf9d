"""The `runwire` command, with a broker that stores a child's answer and never gets to deliver it.

Only the first process to meet an answer fails so. It leaves a file beside its data folder to say that it has.
"""

import runpy
import sys
from pathlib import Path

from runwire_actors.records.notices import ChildAnswered
from runwire_actors.services.outbox import Outbox

deliver = Outbox._deliver
(failed,) = [Path(flag[7:]).with_name("post-failed") for flag in sys.argv if flag.startswith("--data=")]


def deliver_until_an_answer(post, space, topic, mail):
    if isinstance(mail.message, ChildAnswered) and not failed.exists():
        failed.touch()
        Outbox._deliver = lambda *_: None
    else:
        deliver(post, space, topic, mail)


Outbox._deliver = deliver_until_an_answer
runpy.run_module("runwire_cli", run_name="__main__")
