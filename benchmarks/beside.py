"""Running a benchmark on another checkout too. Machines differ twofold, so only a ratio carries over.

    git worktree add ../released 1c89f80    # and give it a .venv with its requirements-dev.txt
    python -m benchmarks.rounds --beside ../released

The other checkout supplies the product, `tests.support` and the interpreter. The load is always this checkout's.
"""

import json
import os
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg

from benchmarks.installation import installation

HERE = Path(__file__).resolve().parent
_IS_CHILD = "BENCHMARK_IS_CHILD"


def run_benchmark(parser, measure):
    """Print the figures that `measure(site, options)` returns. This adds --beside and --repeat to the parser."""
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="run the same load there, with its .venv")
    parser.add_argument("--repeat", type=int, default=1, help="take the median of so many runs, in turn with the other")
    options = parser.parse_args()
    if os.environ.get(_IS_CHILD) or (not options.beside and options.repeat == 1):
        with installation() as site:
            print(json.dumps(measure(site, options)))
        return
    checkouts = {"here": (HERE.parent, sys.executable)}
    if options.beside:
        python = options.beside.resolve() / ".venv/bin/python"
        if not python.exists():
            parser.error(f"{python} is missing. Install that checkout's requirements-dev.txt there.")
        checkouts["beside"] = options.beside.resolve(), python
    runs = [{name: _figures_of(*each) for name, each in checkouts.items()} for _ in range(options.repeat)]
    columns = {name: _medians([run[name] for run in runs]) for name in checkouts}
    _print_table(columns)


def _figures_of(checkout, python):
    module = sys.modules["__main__"].__spec__.name
    with TemporaryDirectory() as folder, _empty_database() as database:
        # This comes first on the path, so that our benchmarks stand in for those of the checkout.
        Path(folder, HERE.name).symlink_to(HERE)
        environment = os.environ | database | {_IS_CHILD: "1", "PYTHONPATH": f"{folder}{os.pathsep}{checkout}"}
        command = [python, "-P", "-m", module, *sys.argv[1:]]
        done = subprocess.run(command, cwd=checkout, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"The benchmark failed on {checkout}.")
    return json.loads(done.stdout.splitlines()[-1])


@contextmanager
def _empty_database():
    """The environment for one run. SQLite's database is in the run's own folder already."""
    url = urlsplit(os.environ.get("DATABASE_URL", ""))
    if not url.scheme.startswith("postgres"):
        yield {}
        return
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url.geturl(), autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield {"DATABASE_URL": url._replace(path=f"/{name}").geturl()}
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def _medians(runs):
    return {
        name: value if isinstance(value, str) else median(run[name] for run in runs) for name, value in runs[0].items()
    }


def _print_table(columns):
    width = max(map(len, columns["here"]))
    headings = [*columns, "ratio"] if "beside" in columns else columns
    print(" " * width + "".join(f"{heading:>12}" for heading in headings))
    for name, ours in columns["here"].items():
        cells = [figures[name] for figures in columns.values()]
        if len(cells) == 2 and cells[1] and not isinstance(ours, str):
            cells.append(round(ours / cells[1], 2))
        print(name.ljust(width) + "".join(f"{cell:>12}" for cell in cells))
