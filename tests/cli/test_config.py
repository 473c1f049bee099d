"""`--config`, through the options of a node."""

import pytest
from click.testing import CliRunner

from oddmote.cli.main import main
from oddmote.core.times import MINUTE


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The settings that a node would start with, or else the error."""
    started = []
    monkeypatch.setattr("oddmote.node.service.run_node", started.append)
    monkeypatch.setattr("oddmote.ops.doctor.run_doctor", lambda one, _: started.append(one))

    def run(text, *args, command="node"):
        (tmp_path / "node.toml").write_text(f'id = 7\nstate = "here"\n{text}')
        result = CliRunner().invoke(main, [command, "--config", tmp_path / "node.toml", *args])
        assert result.exit_code == (0 if started else 2), result.output
        return started.pop() if started else result.output

    return run


def test_a_file_sets_any_option_and_the_command_line_overrules_it(run, tmp_path):
    text = 'broker = ["a", "b"]\nraw = false\nsite = "x"\ngrace = 5\nperiod = "2min"'
    settings = run(text, "--site", "y")
    assert (settings.name, settings.site, settings.raw) == ("7", "y", False)
    assert (settings.state, settings.period) == (tmp_path / "here", 2 * MINUTE)
    assert str(settings.broker) == "mqtt://a:1883,mqtt://b:1883"


@pytest.mark.parametrize("command", ["node", "doctor"])
def test_the_doctor_sees_what_the_node_sees(run, command):
    text = '[node]\nbroker = "a"\n[[node.source]]\ntype = "w1"\ndevice = "28-1"\nchannels.t = {}'
    assert run(text, command=command).sources[0].device == "28-1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('brokr = "a"', "Did you mean 'broker'?"),
        ('broker = "a"\n[node]\ngrace = 1', "no setting 'grace'"),
        ('broker = "a"\nperiod = "soon"', "not a duration"),
        ('broker = "a"\nsite = ["x", "y"]', "takes one value"),
        ('broker = "a"\nsource = 5', "no type '5'"),
        ('broker = "a"\non_alarm = "no-such-program now"', "no program 'no-such-program'"),
        ("broker = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(run, text, message):
    assert message in run(text)
