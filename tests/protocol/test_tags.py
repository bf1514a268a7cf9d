"""Tags are on the wire, in stored records and in stored digests, so no tag may follow from a class's name."""

import pkgutil
from importlib import import_module
from typing import get_args

import pytest

import runwire_protocol
from runwire_protocol import wire
from runwire_protocol.commands import Request, ToRun, ToWorkspace
from runwire_protocol.events import AnyEvent, Event, MessageEvent
from runwire_protocol.operations import BaseOperation, Operation
from runwire_protocol.worker_commands import BasePush, JobBatch, Push

UNIONS = {Request: wire.AnyRequest, Event: AnyEvent, BaseOperation: Operation, BasePush: Push}


def kinds_of(base):
    """Every struct of that base that any module of the package defines."""
    modules = pkgutil.walk_packages(runwire_protocol.__path__, "runwire_protocol.")
    values = [value for module in modules for value in vars(import_module(module.name)).values()]
    kinds = {value for value in values if isinstance(value, type) and issubclass(value, base)}
    return kinds - {base, ToRun, ToWorkspace, JobBatch, MessageEvent}


@pytest.mark.parametrize("base", UNIONS)
def test_every_struct_is_in_the_union_that_decodes_it(base):
    assert kinds_of(base) == set(get_args(UNIONS[base]))


@pytest.mark.parametrize("base", UNIONS)
def test_every_struct_declares_a_tag_of_its_own(base):
    """One that declares none inherits its base's."""
    assert type("Untagged", (base,), {}).__struct_config__.tag == base.__struct_config__.tag
    tags = [kind.__struct_config__.tag for kind in (base, *kinds_of(base))]
    assert len(tags) == len(set(tags))
