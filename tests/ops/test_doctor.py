import re

from harness import oddmote
from sites import SecureSite, running_gateway


def sensor(name, *run, settings=""):
    return f"""
        [[source]]
        type = "command"
        run = {list(run)}
        period = 60
        channels.{name} = {{ {settings} }}
    """


def test_a_healthy_node(mosquitto, bundle_path, tmp_path):
    config = tmp_path / "node.toml"
    names = ("temperature", "humidity", "pressure")
    config.write_text("".join(sensor(name, "echo", "21.5") for name in names))
    options = ["--id", "room-1", "--broker", mosquitto.url, "--state", tmp_path / "state"]
    with running_gateway(mosquitto.url, tmp_path / "gateway"):
        done = oddmote(
            "doctor",
            *options,
            "--config",
            config,
            "--bundle",
            bundle_path,
            "--seconds=60",
            "--outbox-size=1",
        )
    well = re.findall(r"^ok +(\w+) +(.*)", done.stdout, re.M)
    assert dict(well).keys() >= {*names, "broker", "gateway", "disk", "model"}
    assert ("temperature", "21.5") in well
    assert not (tmp_path / "state").exists()


def test_each_fault_is_named(processes, bundle_path, tmp_path):
    site = SecureSite(processes, tmp_path, ["a"])
    with site.config("a")[1].open("a") as config:
        config.write(sensor("hot", "echo", "2150", settings='unit = "°C", valid = [-40, 85]'))
        config.write(sensor("dead", "false"))
        config.write(sensor("damp", "echo", "0.04523", settings='unit = "%", valid = [0, 100]'))
        config.write(sensor("co2", "echo", "0.08"))
    options = ["--id=room-1", "--bundle", bundle_path, "--seconds=3", f"--outbox-size={1 << 40}"]
    done = oddmote("doctor", *site.config("a"), *options, status=1)
    faults = dict(re.findall(r"^FIX +(\w+) +(.*)", done.stdout, re.M))
    assert "2150 °C is not in [-40, 85]" in faults["hot"]
    notes = dict(re.findall(r"^note +(\w+) +(.*)", done.stdout, re.M))
    assert "0.04523 % is outside the usual" in notes["damp"]
    assert "0.08 is outside the usual 250 to" in notes["co2"]
    assert "exited with status 1" in faults["dead"]
    assert "does not let us use oddmote/v1/default/nodes/room-1/echo" in faults["broker"]
    assert "--outbox-size" in faults["disk"]
    assert "the bundle wants 'temperature'" in faults["model"]
