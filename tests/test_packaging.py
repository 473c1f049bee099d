"""What is installed, and what each part of it may import."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from doctest import testmod as run_examples
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import resolve_name
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness import ROOT, json_lines, need
from oddmote.cli.main import EXTRAS
from sites import running_gateway, stored_times

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# Each folder's extra, and the other folders that it may import.
FOLDERS = {
    "core": (None, set()),
    "node": ("modbus", {"core"}),
    "gateway": ("postgres", {"core"}),
    "export": ("train", {"core"}),
    "training": ("train", {"core", "node", "gateway", "export"}),
    "sim": ("sim", {"core", "node", "gateway", "export", "training"}),
    "ops": ("gateway", {"core", "node"}),
    "cli": (None, {"core", "node", "gateway", "export", "training", "sim", "ops"}),
}


def files(folder, pattern="*"):
    found = (ROOT / folder).rglob(pattern)
    return [p.relative_to(ROOT) for p in found if p.is_file() and "__pycache__" not in p.parts]


def dotted(path):
    return ".".join(["oddmote", *path.parts])


def imports(folder):
    """All that its source names, inside functions too."""
    for path in files(folder, "*.py"):
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = "." * getattr(node, "level", 0) + (getattr(node, "module", None) or "")
                stem = [resolve_name(stem, dotted(path.parent))] if stem else []
                yield from (".".join([*stem, alias.name]).split(".") for alias in node.names)


def libraries(folder):
    return {name[0] for name in imports(folder)} - sys.stdlib_module_names - {"oddmote"}


def installed_by(extra):
    listed = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"].get(extra, [])]
    own = [Requirement(one) for one in listed]
    nested = [installed_by(other) for one in own if one.name == "oddmote" for other in one.extras]
    return {canonicalize_name(one.name) for one in own}.union(*nested)


@pytest.fixture(scope="module")
def providers():
    """The distributions that bring each module."""
    return {name: {*map(canonicalize_name, own)} for name, own in packages_distributions().items()}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_the_folders_below_it(folder):
    ours = {name[1] for name in imports(folder) if name[0] == "oddmote"}
    assert ours - {folder} <= FOLDERS[folder][1]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_what_its_extra_installs(folder, providers):
    installed = installed_by(FOLDERS[folder][0])
    assert {name for name in libraries(folder) if not providers[name] & installed} == set()


def test_the_command_line_knows_the_extra_of_every_library(providers):
    used = set().union(*map(libraries, FOLDERS))
    optional = {name for name in used if not providers[name] & installed_by(None)}
    assert optional <= set().union(*EXTRAS.values())
    for extra, names in EXTRAS.items():
        assert all(providers[name] & installed_by(extra) for name in names)


@pytest.mark.parametrize(
    ("folder", "banned"), [("node", {"torch", "scipy", "pandas"}), ("gateway", {"torch"})]
)
def test_no_module_of_a_daemon_loads_a_heavy_library(folder, banned):
    names = [dotted(path.with_suffix("")) for path in files(folder, "[!_]*.py")]
    code = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split())
    assert "onnxruntime" in loaded
    assert not loaded & banned


def test_no_help_loads_a_numerical_library():
    code = """import sys
from oddmote.cli.main import main
for command in ["", *main.commands]:
    main([*command.split(), "--help"], standalone_mode=False)
print(*sys.modules)"""
    text = subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    assert "--code-size" in text
    assert not set(text.splitlines()[-1].split()) & {"numpy", "onnxruntime", "torch"}


def test_the_examples_in_docstrings_run():
    paths = [path for folder in FOLDERS for path in files(folder, "*.py")]
    shown = [path for path in paths if b">>> " in (ROOT / path).read_bytes()]
    results = [run_examples(import_module(dotted(path.with_suffix("")))) for path in shown]
    assert results
    assert all(one.attempted and not one.failed for one in results)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, since setuptools would pick up what an earlier build left behind."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=copy, check=True, capture_output=True)
    return next(copy.glob("dist/*.whl"))


def test_the_wheel_holds_every_source_and_data_file(wheel):
    with ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {f"oddmote/{path.as_posix()}" for folder in FOLDERS for path in files(folder)}


@pytest.fixture(scope="module")
def base_install(wheel, tmp_path_factory):
    """Runs the `oddmote` of a fresh environment that has no extra."""
    venv = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv, "install", "--no-compile", wheel]
    done = subprocess.run(pip, capture_output=True, text=True)
    need(done.returncode == 0, f"pip could not fetch the dependencies: {done.stderr}")

    def run(*args, **options):
        command = [venv / "bin" / "oddmote", *args]
        return subprocess.run(
            command, cwd=venv, capture_output=True, text=True, timeout=120, **options
        )

    return run


def test_a_base_install_runs_a_node(base_install, plant, bundle, bundle_path, mosquitto, tmp_path):
    track = plant[1].tracks["room-1"].take(slice(50))
    options = ["--id", "room-1", "--broker", mosquitto.url, "--state", tmp_path / "node"]
    with running_gateway(mosquitto.url, tmp_path / "gateway", bundle) as history:
        done = base_install("node", *options, "--bundle", bundle_path, input=json_lines(track))
        assert done.returncode == 0, done.stderr
        assert stored_times(history, "room-1") == track.times.tolist()
        assert {batch.reports.bundle for _, batch in history.batches()} == {bundle.id}


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("demo", "sim"),
        ("sim data.csv --out run", "sim"),
        ("train data.csv --out model", "train"),
        ("export pyvenv.cfg --out model", "train"),
        ("gateway --broker mqtt://127.0.0.1:{port} --state state", "gateway"),
        ("history scores --state .", "gateway"),
        ("init site --node a", "gateway"),
        ("node --id a --broker mqtt://127.0.0.1:{port} --state state --config {modbus}", "modbus"),
    ],
)
def test_a_missing_extra_is_named(base_install, command, extra, mosquitto, tmp_path):
    source = f'type = "modbus"\nhost = "127.0.0.1"\nport = {mosquitto.port}\nchannels.t.address = 1'
    (modbus := tmp_path / "modbus.toml").write_text(f"[[source]]\n{source}")
    done = base_install(*command.format(port=mosquitto.port, modbus=modbus).split(), input="")
    assert done.returncode == 1
    assert re.fullmatch(rf"Error: .*pip install '\.\[{extra}\]'\n", done.stderr)
