import json
import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from runwire import RunwireError
from runwire_broker.settings import GATEWAY, Settings, describe, load
from runwire_cli.commands.settings_flags import with_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "runwire.toml"


def test_a_flag_beats_the_environment_which_beats_the_file(file):
    file.write_text("lease_s = 1\nsilence_s = 1\nidle_s = 1")
    environment = {"RUNWIRE_LEASE_S": "2", "RUNWIRE_SILENCE_S": "2.5", "RUNWIRE_IDLE_S": ""}
    assert load({"lease_s": "3"}, environment, file) == Settings(lease_s=3, silence_s=2.5, idle_s=1)


def test_search_is_on_unless_a_flag_a_variable_or_the_file_turns_it_off(file):
    file.write_text("search = false")
    assert load({}, {}).search
    assert not load({}, {"RUNWIRE_SEARCH": "false"}).search
    assert not load({}, {}, file).search
    seen = []
    command = with_settings("search")(lambda settings: seen.append(settings.search))
    for flags in (["--search", "false"], ["--search=true", f"--config={file}"], [f"--config={file}"]):
        command(flags, standalone_mode=False)
    assert seen == [False, True, False]


def test_every_setting_that_the_gateway_reads_is_marked_as_the_gateways():
    source = "".join(path.read_text() for path in (ROOT / "broker/runwire_broker/gateway").rglob("*.py"))
    read = set(re.findall(r"settings\.(\w+)", source)) & set(Settings.__struct_fields__)
    assert read - {"key"} == set(GATEWAY) - {"http"}  # its URL names its key, and its host gives its address


def test_the_clients_variables_are_not_settings():
    assert (
        load({}, {"RUNWIRE_URL": "x", "RUNWIRE_SPACE": "x", "RUNWIRE_CONFIG": "x", "RUNWIRE_LOCAL_KEY": "x"})
        == Settings()
    )


def test_a_file_saved_on_windows_reads_the_same(file):
    file.write_bytes('\ufeffdata = "données"\r\nlease_s = 2\r\n'.encode())
    assert load({}, {}, file) == Settings(data="données", lease_s=2)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"lease = 1", "Unknown setting 'lease' in .*runwire.toml. Did you mean 'lease_s'"),
        (b"[broker]\nlease_s = 1", r"Remove \[broker\]"),
        (b"lease_s = '10s'", "lease_s .* '10s'. It must be a number above 0 .* no unit"),
        (b"lease_s = nan", "lease_s .* nan"),
        (b"allowed_headers = '[x-a]'", "allowed_headers has .* one looks like"),
        (b"lease_s = true", "lease_s .* True"),
        (b"max_tabs = 1.5", "max_tabs .* a whole number from 1"),
        (b"log_level = 'loud'", "one of debug, error, info, warning"),
        (b"data = ''", "data .* not empty"),
        (b"listen = 7420", "listen .* must be a string"),
        (b"events = '7421'", "events is '7421', but an address looks like"),
        (b"listen = 'tcp://0.0.0.0:7420'", "off loopback the broker needs key and client_keys"),
        (b"no_auth = 'maybe'", "no_auth .* true or false"),
        (b"no_auth = true\nhttp = '0.0.0.0:1'", "off loopback the gateway needs jwt_secret"),
        (b"no_auth = true\njwt_secret = '%s'" % (b"a" * 64), "jwt_secret and no_auth are both set"),
        (b"no_auth = true\njwks_url = 'https://id.test'", "jwks_url and no_auth are both set"),
        (b"jwt_secret = '%s'" % (b" " * 64), "short enough to guess"),
        (b"jwks_url = 'https://id.test'\njwt_audience = 'us'", "needs jwt_audience and jwt_issuer"),
        (b"jwks_url = 'https://id.test'\njwt_issuer = 'them'", "needs jwt_audience and jwt_issuer"),
        (b"jwks_url = 'http://id.test'", "should start with https://"),
        (b"jwks_url = 'http://localhost@id.test'", "should start with https://"),
        (b"key = 'k'\nclient_keys = ['%s', 'b.key']" % (b"a" * 64), "entry 2 of client_keys is not a public"),
        (b"advertise = 'tcp://0.0.0.0:7420'", "no client can connect to that"),
        (b"advertise = 'tcp://a:0'", "no client can connect to that"),
        (
            b"key = 'k'\nclient_keys = ['%s']\nstore = 'postgres://'\nlisten = 'tcp://*:1'" % (b"a" * 64),
            "a node needs advertise",
        ),
        (b"inline_bytes = 99999999", "inline_bytes is larger than snapshot_bytes"),
        (b"lease_s: 1", "not valid TOML.*line 1"),
        ("lease_s = 1".encode("utf-16"), "Save it as UTF-8"),
        (None, "Cannot read .* No such file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(file, content, said):
    if content:
        file.write_bytes(content)
    with pytest.raises(RunwireError, match=said):
        load({}, {}, file)


def test_the_sample_file_has_every_setting_with_its_default_and_description():
    sample = ROOT / "config/runwire.toml"
    found = re.findall(r"^# (.+)\n#(\w+ = .+)$", sample.read_text(), re.MULTILINE)
    assert [text for text, _ in found] == [text for _, _, text in describe()]
    assert tomllib.loads("\n".join(line for _, line in found)) == json.loads(msgspec.json.encode(Settings()))
    assert load({}, {}, sample) == Settings()
