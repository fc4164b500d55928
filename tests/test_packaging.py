"""What users install, run from outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.command import environment
from tests.demo_nodes import VM_2, short
from tests.terminal import Terminal

CHECKOUT = Path(__file__).parents[1]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo_and_check(source, tmp_path, shared_api):
    prefix = tmp_path / "installed"
    venv.create(prefix, symlinks=True)
    # It borrows the libraries, so that the test needs no network. Its own copy of the package comes first.
    (next(prefix.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    install = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    subprocess.run([prefix / "bin/python", *install, source(tmp_path)], check=True)

    def run(program, *args):
        return subprocess.check_output(
            [prefix / "bin" / program, *args], cwd=tmp_path, env=environment(shared_api), text=True
        )

    assert run("python", "-c", "import console; print(console.__file__)").startswith(str(prefix))
    assert "no finding" in run("kubectl-devconsole", "check")
    with Terminal(
        "demo", "--theme", "light", "--record", "run", program=prefix / "bin/devconsole", cwd=tmp_path
    ) as demo:
        demo.shows(short(VM_2), "not registered")
        demo.press("q")
        assert demo.exit_code() == 0
    assert "virt-handler" in run("devconsole", "report", "run", "-o", "html")


def test_help_loads_none_of_the_heavy_libraries():
    script = "import sys, console.cli; print(*{'textual', 'rich', 'aiohttp', 'msgspec', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
