"""Variables that other programs set, and the usual spellings of choices."""

import pytest

from runwire import RunwireError
from runwire_broker.settings import Settings, describe, load
from runwire_cli.commands.options import check_variables
from tests.broker.store.places import command
from tests.support.processes import Process

LINK = {
    "SERVICE_HOST": "10.0.0.1",
    "SERVICE_PORT": "7420",
    "SERVICE_PORT_HTTP_ALT": "7480",
    "PORT": "tcp://10.0.0.1:7420",
    "PORT_7420_TCP": "tcp://10.0.0.1:7420",
    "PORT_7420_TCP_ADDR": "10.0.0.1",
    "PORT_7420_TCP_PORT": "7420",
    "PORT_53_UDP_PROTO": "udp",
    "PORT_7420_TCP_PORT_END": "7421",
    "NAME": "/web/runwire",
    "ENV_RUNWIRE_LISTEN": "tcp://0.0.0.0:7420",
    "ENV_no_proxy": "a,b",
}


@pytest.mark.parametrize("service", ["", "GATEWAY_", "DB_", "HTTP_", "CONFIG_", "LOCAL_", "URL_", "NODE_1_"])
def test_the_variables_of_a_service_or_a_link_stop_no_command(service, monkeypatch):
    variables = {f"RUNWIRE_{service}{name}": value for name, value in LINK.items()}
    assert load({}, variables) == Settings()
    monkeypatch.setattr("os.environ", variables)
    check_variables()


@pytest.mark.parametrize(
    ("variable", "value"),
    [("PORT", "7420"), ("HTTP_PORT", "7480"), ("LISTN", "tcp://127.0.0.1:1"), ("NAME", "a"), ("HOST", "a")],
)
def test_a_misspelled_setting_is_still_refused(variable, value):
    with pytest.raises(RunwireError, match=f"Unknown setting '{variable.lower()}'"):
        load({}, {f"RUNWIRE_{variable}": value})


def test_no_setting_is_taken_for_a_link():
    for name, _, _ in describe():
        assert not name.endswith(("_port", "_name")) and "env" not in name.split("_")


def test_a_variable_of_the_users_own_stops_no_client(monkeypatch):
    monkeypatch.setenv("RUNWIRE_DATABASE", "postgresql://")
    check_variables()


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("log_level", "DEBUG", "debug"),
        ("log_level", "WARN", "warning"),
        ("log_level", "Critical", "error"),
        ("log_format", "JSON", "json"),
        ("no_auth", "True", True),
        ("no_auth", "yes", True),
        ("no_auth", "OFF", False),
        ("data", "ON", "ON"),
    ],
)
def test_a_choice_is_taken_in_its_usual_spellings(tmp_path, name, written, meant):
    (file := tmp_path / "runwire.toml").write_text(f'{name} = "{written}"')
    variables = {f"RUNWIRE_{name.upper()}": written}
    assert load({name: written}, {}) == load({}, variables) == load({}, {}, file) == Settings(**{name: meant})


async def test_a_worker_takes_the_same_spellings_and_refuses_others(broker):
    arguments = ["worker", "runwire_cli.demo.scripted_agents:worker", f"--url={broker.url}"]
    async with Process(
        "-m", "runwire_cli", *arguments, "--log-format=JSON", env={"RUNWIRE_LOG_LEVEL": "WARN"}
    ):
        pass
    code, said = await command(*arguments, "--log-level=loud")
    assert code == 2 and "'loud' is not one of debug, info, warning, error" in said
