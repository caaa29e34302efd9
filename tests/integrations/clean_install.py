"""Installs the last commit as a wheel and from a git URL, and runs the main job from each.

    python tests/integrations/clean_install.py

It builds two new environments with Spark in them, so it takes minutes and is no part of the suite.
"""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

CHECKOUT = Path(__file__).resolve().parents[2]
COMPLETE_FLIGHTS = 327_346


def run(home, program, *arguments):
    """Runs a program of the environment in `home`, with nothing of the checkout in reach."""
    inherited = ("PYTHON", "PYSPARK", "SPARK", "VIRTUAL_ENV")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(inherited)}
    paths = [p for p in environment["PATH"].split(os.pathsep) if not p.startswith(str(CHECKOUT))]
    environment |= {"PATH": os.pathsep.join(paths), "SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(
        [home / "bin" / program, *arguments],
        cwd=home,
        env=environment,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    if done.returncode:
        sys.exit(f"{program} {' '.join(map(str, arguments))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def wheel(home):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, home / "source"], check=True)
    run(home, "pip", "wheel", "--no-deps", "--wheel-dir", "dist", "./source")
    return f"{next((home / 'dist').glob('*.whl'))}[spark]"


def git_url(home):
    # Older releases of pip take no URL without a host after a name.
    return f"streaming_glm[spark] @ git+{CHECKOUT.as_uri().replace('://', '://localhost')}"


def check(requirement):
    started = monotonic()
    with TemporaryDirectory() as folder:
        venv.create(home := Path(folder), with_pip=True)
        run(home, "pip", "install", requirement(home))
        package = run(home, "python", "-c", "import streaming_glm; print(streaming_glm.__file__)")
        assert Path(package.strip()).is_relative_to(home / "lib"), package
        run(home, "streaming-glm", "stream", "--checkpoint", "flights")
        summary = json.loads(run(home, "streaming-glm", "summary", "flights", "--json"))
        assert summary["n_rows"] == COMPLETE_FLIGHTS, summary
        run(home, "streaming-glm", "report", "flights")
        assert f"{COMPLETE_FLIGHTS:,} rows" in (home / "flights.html").read_text(encoding="utf-8")
    print(f"{requirement.__name__}: learned every flight ({monotonic() - started:.0f} s in all)")


if __name__ == "__main__":
    check(wheel)
    check(git_url)
