"""The arguments and options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from drkit.cli.argument_types import (
    parse_assignment,
    parse_grid,
    parse_list,
    parse_literal,
    parse_percent_or_literal,
)

PREPROCESSING_DETAILS = (
    "IDs and text are set aside, mostly empty columns are dropped, missing values are imputed "
    "with medians, and columns are z-scored unless they are counts or the method scales them."
)
MODEL_DETAILS = (
    "The table is read and preprocessed as the training table was; columns match by name."
)


def add_table(parser: ArgumentParser) -> None:
    formats = "CSV or other text, xlsx, Parquet, .npy, .npz, .mat or .h5ad"
    parser.add_argument("table", metavar="TABLE", help=f"{formats}; or 'demo' for a built-in table")


def add_model_and_table(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from 'drkit reduce --save'")
    add_table(parser)


def add_table_and_method(parser: ArgumentParser) -> None:
    add_table(parser)
    parser.add_argument("-m", "--method", default="pca", help="see 'drkit methods' (default: pca)")
    add_components(parser)
    add_params(parser, "a parameter, as in -p perplexity=40; see 'drkit methods NAME'")
    add_metric(parser, "the same as -p metric=NAME")


def add_metric(parser: ArgumentParser, scope: str) -> None:
    help = f"a distance such as cosine, gower, jaccard or braycurtis; {scope}"
    parser.add_argument("--metric", metavar="NAME", help=help)


def add_components(parser: ArgumentParser) -> None:
    parser.add_argument(
        *("-k", "--components", "--n-components"),
        dest="n_components",
        type=parse_percent_or_literal,
        metavar="K",
        help="a count, a fraction of the variance such as 95%%, or an estimator such as 'parallel' "
        "(default: 2, or classes - 1)",
    )


def add_params(parser: ArgumentParser, help: str) -> None:
    settings: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME=VALUE"}
    parser.add_argument("-p", "--param", type=parse_assignment, help=help, **settings)


def add_grid(parser: ArgumentParser, *flags: str, help: str) -> None:
    settings: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME=A,B"}
    parser.add_argument(*flags, type=parse_grid, help=help, **settings)


def add_outputs(parser: ArgumentParser, table: str, plot: str | None = None) -> Any:
    """Add -o, and --plot if ``plot`` describes one. Return their argument group."""
    group = parser.add_argument_group("output")
    formats = ".csv, .tsv, .xlsx, .parquet, .mat or .h5ad"
    group.add_argument("-o", "--output", metavar="FILE", help=f"write {table}: {formats}")
    if plot:
        group.add_argument("--plot", metavar="FILE", help=f"plot {plot}: .png, .pdf or .svg")
    return group


def add_scoring(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("scoring")
    add = group.add_argument
    add("--cv", type=int, metavar="N", help="the number of folds (default: 5)")
    add("--groups", metavar="COLUMN", help="keep rows with equal values here in the same fold")
    add(
        "--model",
        choices=["auto", "knn", "svm"],
        help="the predictor (default: auto, the rule of drkit predict)",
    )
    add("--scoring", metavar="NAME", help="a scikit-learn scorer (default: accuracy, or R^2)")
    add_target(group)


def add_target(parser: Any) -> None:
    help = "how to interpret numeric labels"
    parser.add_argument("--target", choices=["labels", "numeric"], help=help)


def add_preprocessing(parser: ArgumentParser, *, weights: bool = True) -> None:
    add = parser.add_argument_group("preprocessing").add_argument
    add(
        "--standardize",
        action=BooleanOptionalAction,
        help="z-score the columns (default, except for counts, famd, mca and gower)",
    )
    add("--missing", choices=["median", "mean", "error"], help="the imputation (default: median)")
    help = "encode the categorical columns (default: only famd, mca and gower use them)"
    add("--categorical", choices=["one_hot"], help=help)
    names = ["log1p_total", "tfidf", "clr", "hellinger", "l2"]
    help = f"normalize each row of counts: {', '.join(names)}"
    add("--normalization", choices=names, metavar="NAME", help=help)
    if weights:
        add("--weights", metavar="COLUMN", help="how often each row counts")
    help = "drop columns with more missing values, unless named in --features (default: 0.5)"
    add("--max-missing", type=parse_percent_or_literal, default=0.5, metavar="FRACTION", help=help)


def add_reading(parser: ArgumentParser) -> None:
    """Add an option for each keyword of ``read_table``. All of them default to None."""
    description = "A column is selected by its name, by its position from 1, or as 'last'."
    add = parser.add_argument_group("reading the table", description).add_argument

    def add_negation(name: str, help: str) -> None:
        add(f"--no-{name}", dest=name, action="store_const", const=False, help=help)

    def add_list(flag: str, metavar: str, help: str) -> None:
        add(flag, type=parse_list, action="extend", metavar=metavar, help=help)

    add("--schema", metavar="FILE", help="read as this JSON file from 'reduce --save-schema' says")
    label_help = "(default: the column named as labels, or the only text column with few values)"
    add("-l", "--label", metavar="COLUMN", help=label_help)
    add_negation("label", "take no column as the labels")
    add("--id", metavar="COLUMN", help="(default: the column that best identifies the rows)")
    add_negation("id", "take no column as the IDs")
    add_list("--features", "COLUMNS", "exactly these columns or ranges, such as age,A1:O5")
    add_list("--exclude", "COLUMNS", "columns or ranges to leave out")
    add_list("--categories", "COLUMNS", "columns or ranges of categories, such as integer codes")
    add("--labels-file", metavar="FILE", help="labels in a second file, matched by ID or position")
    add("--transpose", action=BooleanOptionalAction, help="samples are in columns")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    variable_help = "the array in a .mat or .npz file; raw, a layer or an obsm entry of .h5ad"
    add("--variable", metavar="NAME", help=variable_help)
    add_list("--missing-codes", "CODES", "numbers or words that mean missing: --missing-codes -9,x")
    add_list("--missing-labels", "LABELS", "the labels that mean unlabeled")
    add("--complete-rows", action="store_true", default=None, help="drop rows with missing values")
    add("--separator", metavar="CHARACTER", help="also 'tab' or 'space' (default: inferred)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',' (default: inferred)")
    add("--encoding", metavar="NAME", help="such as gbk (default: inferred)")
    add("--quoting", action=BooleanOptionalAction, help="quotes enclose cells (default: inferred)")
    add(
        "--header",
        type=parse_literal,
        metavar="ROW",
        help="the row or rows with the names, or True",
    )
    add_negation("header", "the columns have no names")
    add_list("--skip-rows", "ROWS", "numbers of rows to leave out")
    add("--fill-short-rows", action="store_true", default=None, help="pad them with missing values")


def add_streaming(parser: ArgumentParser) -> None:
    help = "read in blocks, in constant memory (default: for files over 500 MB)"
    parser.add_argument("--stream", action=BooleanOptionalAction, help=help)


def add_execution(
    parser: ArgumentParser, *, seed: bool = False, time_limit: bool = False, scheduler: bool = True
) -> None:
    """Add --jobs, and the other options of execution that the flags select."""
    add = parser.add_argument
    if seed:
        add("--seed", dest="random_state", type=int, metavar="N", help="(default: 0)")
    add("-j", "--jobs", dest="n_jobs", type=int, metavar="N", help="cores to use (default: all)")
    if time_limit:
        add("--time-limit", type=float, metavar="SECONDS", help="the timeout of each fit")
    if scheduler:
        add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
