"""Reading a table, beside plain reads that infer no column roles."""

from dataclasses import replace
from functools import partial

import numpy as np

from tests.benchmarks.case import Case
from tests.benchmarks.data import CACHE_DIRECTORY


def create_table_file(n_rows, n_features, suffix):
    """An ID, a label and normal features of six decimals."""
    path = CACHE_DIRECTORY / f"table-{n_rows}x{n_features}{suffix}"
    if not path.exists():
        from drkit.tables.write import write_table

        rng = np.random.default_rng(0)
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        blocks = (
            {
                "id": [f"s{row}" for row in rows],
                "class": rng.choice(["low", "middle", "high"], len(rows)),
                "x": rng.normal(size=(len(rows), n_features)).round(6),
            }
            for rows in np.array_split(np.arange(n_rows), 1 + n_rows // 100_000)
        )
        write_table(blocks, path)
    return path, None


def create_pandas_parquet(n_rows, n_features, variant="pandas"):
    """The same table as pandas saves it: one row group, and no page checksums to verify."""
    path = CACHE_DIRECTORY / f"{variant}-{n_rows}x{n_features}.parquet"
    if not path.exists():
        import pandas as pd

        frame = pd.read_parquet(create_table_file(n_rows, n_features, ".parquet")[0])
        PANDAS_VARIANTS[variant](frame).to_parquet(path)
    return path, None


def mask_features(frame):
    """Make 5% of the numbers missing, which pandas stores as nulls."""
    is_missing = np.random.default_rng(0).random(frame.shape) < 0.05
    is_missing[:, :2] = False
    return frame.mask(is_missing)


def use_integer_keys(frame):
    return frame.assign(**{name: frame[name].factorize()[0] for name in ("id", "class")})


PANDAS_VARIANTS = {
    "pandas": lambda frame: frame,
    "pandas-missing": mask_features,
    "pandas-integers": use_integer_keys,
}


def run_drkit(path, _):
    from drkit import read_table

    return read_table(path, label="class")


def arrow_csv(path, _, **options):
    from pyarrow import csv

    return csv.read_csv(path, csv.ReadOptions(**options))


def arrow_parquet(path, _):
    from pyarrow import parquet

    return parquet.read_table(path)


def pandas_csv(path, _):
    import pandas as pd

    return split_frame(pd.read_csv(path))


def pandas_parquet(path, _, **options):
    import pandas as pd

    return split_frame(pd.read_parquet(path, **options))


def split_frame(frame):
    """The same result as drkit's: one matrix, with the IDs and labels as arrays."""
    matrix = np.ascontiguousarray(frame.iloc[:, 2:])
    return matrix, frame["id"].to_numpy(), frame["class"].to_numpy()


def build_case(name, shape, suffix, peers):
    return Case(
        f"tables/{name}",
        partial(create_table_file, *shape, suffix),
        run_drkit,
        peers,
        warm_up=lambda *_: create_table_file(2000, 50, suffix),
    )


CSV_PEERS = {
    "pyarrow": arrow_csv,
    "pyarrow, 16 MB blocks": partial(arrow_csv, block_size=2**24),
    "pandas, to arrays": pandas_csv,
}
PARQUET_PEERS = {"pyarrow": arrow_parquet, "pandas, to arrays": pandas_parquet}
CHECKSUM_PEERS = PARQUET_PEERS | {
    "pandas, with checksums": partial(pandas_parquet, page_checksum_verification=True)
}
CASES = [
    build_case("csv-120x20000", (120, 20_000), ".csv", CSV_PEERS),
    build_case("csv-1000000x50", (1_000_000, 50), ".csv", CSV_PEERS),
    build_case("csv-200000x10", (200_000, 10), ".csv", CSV_PEERS),
    build_case("parquet-120x20000", (120, 20_000), ".parquet", PARQUET_PEERS),
    build_case("parquet-1000000x50", (1_000_000, 50), ".parquet", CHECKSUM_PEERS),
    *(
        replace(
            build_case(f"parquet-from-{variant}", (1_000_000, 50), ".parquet", PARQUET_PEERS),
            data=partial(create_pandas_parquet, 1_000_000, 50, variant),
        )
        for variant in PANDAS_VARIANTS
    ),
]
