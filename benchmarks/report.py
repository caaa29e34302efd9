"""Prints a benchmark's table and writes it into the docs, with its method and hardware."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

PAGES = Path(__file__).parent.parent / "docs" / "benchmarks"


def publish(name: str, title: str, method: str, *tables: list[dict[str, object]]) -> None:
    versions = ", ".join(f"{package} {version(package)}" for package in ("numpy", "pyarrow"))
    machine = (
        f"Written by `python -m benchmarks.{name}` on {os.cpu_count()} cores ({_processor()}), "
        f"Python {platform.python_version()}, {versions}."
    )
    page = "\n\n".join([f"# {title}", method.strip(), *map(_markdown, tables), machine]) + "\n"
    print(page)
    PAGES.mkdir(exist_ok=True)
    (PAGES / f"{name}.md").write_text(page, encoding="utf-8")


def _markdown(rows: list[dict[str, object]]) -> str:
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] * len(header)]
    lines += [[_cell(row.get(key, "")) for key in header] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
