"""The flags that every command line shares, and the settings that they stand for.

A flag that was not given is None, so the library's default, or a stored model's value, applies.
Nothing heavy is imported until the flags are used: `--help` has to be instant.
"""

from __future__ import annotations

import csv
import dataclasses
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from streaming_glm.errors import SettingsError

if TYPE_CHECKING:
    from streaming_glm.files import ReadOptions
    from streaming_glm.settings import Settings

_ROLES = ("label", "weight", "offset", "time")
_PLAIN = (
    *_ROLES,
    *("alpha", "l1_ratio", "tikhonov", "penalty_weights", "standardize"),
    *("degree", "fit_intercept", "half_life", "on_bad_rows"),
)
_GRADIENT = ("step_size", "iterations", "l1", "huber_epsilon", "initial", "max_passes")
_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def add_input_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("input").add_argument
    add("--input", nargs="+", action="extend", metavar="PATH", help="where the rows are")
    add("--format", help="parquet, csv, tsv, json or libsvm (default: from the file's name)")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="default: found in each file")
    add("--decimal", choices=[".", ","], metavar="CHAR", help="'.' or ',' (default: likewise)")
    add("--encoding", help="of text files, such as cp1252 or utf-16 (default: utf-8)")
    add("--header-line", type=int, metavar="N", help="the line of column names, from 1")
    add(
        "--na",
        nargs="*",
        metavar="TEXT",
        help="what means missing (default: NA, NULL and the like)",
    )
    add("--libsvm-width", type=int, metavar="N", help="features (default: the largest index)")
    add("--libsvm-first-index", type=int, choices=[0, 1], help="default: 0 if a row has it, else 1")


def add_model_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns").add_argument
    listed: dict[str, Any] = {"type": name_list, "action": "extend"}
    add("--label", metavar="NAME", help="the column to predict (default: label)")
    add("--features", **listed, metavar="A,B", help="default: every column with no other role")
    add("--categorical", **listed, metavar="A,B", help="columns whose values are category codes")
    add("--hashed", **listed, metavar="NAME[:BITS]", help="hash a column into 2^BITS terms (20)")
    add("--weight", metavar="NAME", help="the column of row weights")
    add("--offset", metavar="NAME", help="a column added to the linear predictor")
    add("--time", metavar="NAME", help="the column of event times, for a half-life in time")
    add(
        "--on-bad-rows",
        choices=["auto", "skip", "raise", "skip_all"],
        help="auto and skip count them, but stop after 1,000 in a row; skip_all never stops",
    )

    add = parser.add_argument_group("model").add_argument
    add(
        "--family",
        help="gaussian (default), binomial, multinomial, poisson, gamma, inverse_gaussian, "
        "tweedie or negative_binomial",
    )
    add("--classes", type=_classes, metavar="A,B", help="makes a classifier for these labels")
    add("--link", type=_link, help="identity, log, logit, probit, cloglog, inverse, sqrt, a power")
    add("--power", type=float, help="the Tweedie family's variance power")
    add("--dispersion", type=float, help="the negative binomial family's dispersion")
    add("--degree", type=int, help="add powers and interactions up to this degree")
    add("--no-intercept", dest="fit_intercept", action="store_const", const=False)
    add("--half-life", type=_half_life, help="in rows, or with --time as 30s, 10min, 6h, 7d or 2w")

    add = parser.add_argument_group("penalty").add_argument
    add("--alpha", type=_alpha, help="its strength: a number, candidates as A,B,C, or auto")
    add("--l1-ratio", type=float, metavar="R", help="from 0 for ridge (default) to 1 for lasso")
    add("--standardize", action=BooleanOptionalAction, help="penalise on the standardised scale")
    add("--penalty-weights", type=_numbers, metavar="W,W", help="one factor for each term")
    add("--tikhonov", type=_matrix, metavar="ROWS", help="the ridge matrix, as '1,-1,0;0,1,-1'")

    add = parser.add_argument_group(
        "solver", "All but the first apply to --solver gradient."
    ).add_argument
    add("--solver", choices=["auto", "diagonal", "gradient"], help="diagonal is for very wide data")
    add("--step-size", type=float, metavar="S", help="default: 0.1")
    add("--iterations", type=int, metavar="N", help="steps for each batch (default: 1)")
    add("--l1", choices=["proximal", "subgradient", "huber"], help="the form of the L1 step")
    add("--huber-epsilon", type=float, metavar="E", help="default: 0.001")
    add("--initial", type=_numbers, metavar="B,B", help="starting coefficients (default: zeros)")
    add("--max-passes", type=int, metavar="N", help="the most passes that a batch fit takes")


def read_options_from(args: Namespace) -> ReadOptions:
    from streaming_glm.files import ReadOptions

    return ReadOptions(**_given(args, [field.name for field in dataclasses.fields(ReadOptions)]))


def named_columns(args: Namespace) -> list[str]:
    """Every column that the flags mention."""
    roles = {"label": "label", **_given(args, _ROLES)}
    return list(dict.fromkeys([*(args.features or []), *declared_columns(args), *roles.values()]))


def declared_columns(args: Namespace) -> list[str]:
    """The columns that are read as categories, whatever they hold."""
    return [*(args.categorical or []), *(_hashed(text)[0] for text in args.hashed or [])]


def settings_from(
    args: Namespace, columns: Sequence[str] | None = None, stored: Settings | None = None
) -> Settings:
    """The settings that the flags describe, on top of a stored model's.

    `columns` are the input's, which --categorical and --hashed need when --features is absent.
    """
    from streaming_glm.settings import Classes, Settings

    given = _given(args, _PLAIN)
    if args.features or args.categorical or args.hashed:
        given["features"] = _features(args, columns)
    family_options = _given(args, ("link", "power", "dispersion"))
    if args.classes or args.family == "multinomial":
        if family_options or args.family not in (None, "binomial", "multinomial"):
            raise SettingsError("A classifier is binomial or multinomial, with its usual link.")
        given |= {"family": "binomial", "classes": Classes(args.classes)}
    elif family_options:
        from streaming_glm.families import named

        if args.family is None and stored is not None:
            raise SettingsError(f"--{next(iter(family_options))} needs --family as well.")
        given["family"] = named(args.family or "gaussian", **family_options)
    elif args.family is not None:
        given["family"] = args.family
    if (solver := _solver(args, stored)) is not None:
        given["solver"] = solver
    return Settings(**given) if stored is None else dataclasses.replace(stored, **given)


def _given(args: Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _features(args: Namespace, columns: Sequence[str] | None) -> list[Any]:
    from streaming_glm import Categorical, Hashed

    declared: dict[str, Any] = {name: Categorical(name) for name in args.categorical or []}
    for name, bits in map(_hashed, args.hashed or []):
        if name in declared:
            raise SettingsError(f"Column {name!r} is given twice to --categorical and --hashed.")
        declared[name] = Hashed(name) if bits is None else Hashed(name, bits=bits)
    if args.features:
        names = args.features
    elif columns is not None:
        roles = {"label": "label", **_given(args, _ROLES)}.values()
        names = [name for name in columns if name not in roles]
    else:
        raise SettingsError("With this source, --categorical and --hashed need --features as well.")
    return [declared.get(name, name) for name in dict.fromkeys([*names, *declared])]


def _solver(args: Namespace, stored: Settings | None) -> Any:
    from streaming_glm.settings import GradientDescent

    options = _given(args, _GRADIENT)
    if (
        args.solver in (None, "gradient")
        and stored is not None
        and isinstance(stored.solver, GradientDescent)
    ):
        return dataclasses.replace(stored.solver, **options)
    if args.solver == "gradient":
        return GradientDescent(**options)
    if options:
        flag = next(iter(options)).replace("_", "-")
        raise SettingsError(f"--{flag} applies only with --solver gradient.")
    return args.solver


def name_list(text: str) -> list[str]:
    # As a line of CSV, so that a name with a comma can be given in double quotes.
    names = [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]
    if not names or not all(names):
        raise ArgumentTypeError(f"expected names with commas between them, not {text!r}")
    return names


def _classes(text: str) -> list[Any]:
    from streaming_glm.design.labels import as_written

    return as_written(name_list(text))


def _hashed(text: str) -> tuple[str, int | None]:
    name, colon, bits = text.rpartition(":")
    return (name, int(bits)) if colon and bits.isdecimal() else (text, None)


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"expected a number, or several as 1,0.5, not {text!r}") from None


def _matrix(text: str) -> list[list[float]]:
    rows = [_numbers(row) for row in re.split(r"[;\n]", text.strip())]
    if len({len(row) for row in rows}) > 1:
        raise ArgumentTypeError("every row of the matrix needs the same number of entries")
    return rows


def _alpha(text: str) -> str | float | list[float]:
    if text == "auto":
        return text
    values = _numbers(text)
    return values if len(values) > 1 else values[0]


def _link(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _half_life(text: str) -> float | timedelta:
    number, unit = re.split(r"(?=[a-z]*$)", text.strip(), maxsplit=1)
    try:
        return timedelta(**{_UNITS[unit]: float(number)}) if unit else float(number)
    except (KeyError, ValueError, OverflowError):
        raise ArgumentTypeError(
            f"expected a number of rows, or a time such as 30s, 10min, 6h, 7d or 2w, not {text!r}"
        ) from None


def _delimiter(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise ArgumentTypeError(f"expected one character or the word tab, not {text!r}")
    return text
