"""The text and the data of the page."""

import base64
import dataclasses
import html
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import drkit
from drkit.cli.console import format_message
from drkit.plot.report import build_report, columns, payload, write_report
from drkit.plot.report.interpretation import interpret_embedding
from drkit.plot.report.ranking import build_ranked_table
from tests.plot.markup import COLUMN, METHOD


def extract_text(report, *arguments):
    """Return the visible text of a page, on one line."""
    markup = re.sub(r"(?s)<(script|style).*?</\1>|<.*?>", "", report.render_html(*arguments))
    return " ".join(html.unescape(markup).split())


def decode_payload(report):
    """Return the data of a page's scripts, with the columns by name."""
    encoded = re.findall(r'octet-stream">(.*?)<', report.render_html())
    text, buffer = (zlib.decompress(base64.b64decode(part)) for part in encoded)

    def decode_array(entry):
        if "arrayType" not in entry:
            return entry
        dtype = entry["arrayType"].removesuffix("Array").lower()
        return np.frombuffer(buffer, dtype, entry["length"], entry["offset"])

    data = json.loads(text, object_hook=decode_array)
    return data | {"columns": {column["name"]: column for column in data["columns"]}}


def replace_embeddings(comparison, embeddings, **changes):
    """Return the comparison with these embeddings instead of its own, and without y."""
    result = dataclasses.replace(comparison.results[METHOD], quality={})
    results = {
        name: dataclasses.replace(result, scores=scores) for name, scores in embeddings.items()
    }
    return dataclasses.replace(
        comparison,
        results=results,
        table=comparison.table.loc[[METHOD] * len(embeddings)].set_axis(list(embeddings)),
        shape=(len(next(iter(embeddings.values()))), 6),
        **({"y": None, "target": None, "ids": None, "folds": ()} | changes),
    )


def test_page_agrees_with_its_table(markup_comparison):
    # Rounded to ten digits first, this score would read 0.973.
    table = markup_comparison.table.assign(cv_score=[0.9725 - 1e-13, 0.5, np.nan, 0.5, 0.3])
    text = extract_text(build_report(dataclasses.replace(markup_comparison, table=table)))
    assert set(re.findall(r"0\.97[23]", text)) == {"0.972"}
    assert text.count("held-out accuracy 0.972") == 2  # The advice and the caption.
    assert COLUMN in text
    assert "kernel" not in text
    assert "the baseline that other methods must beat" not in text  # pca was compared.


def test_advice_explains_a_skipped_rank_and_names_the_best_view(markup_comparison):
    results = dict(markup_comparison.results)
    results[METHOD] = dataclasses.replace(results[METHOD], view_only=True)
    table = markup_comparison.table.assign(cv_score=[1, 0.9, np.nan, 0.5, 0.3], rnx_auc=1.0)
    table.loc[METHOD, "view_only"] = True
    comparison = dataclasses.replace(markup_comparison, results=results, table=table)
    text = extract_text(build_report(comparison, source="insects.csv"))
    assert "Recommended for features: lda. It has rank 2" in text
    assert f"Rank 1, {METHOD}, is passed over because it is view only" in text
    assert f"Best to look at: {METHOD}." in text
    assert "View only: made for plots" in text
    assert re.search(r"Input: insects.csv, 90 rows . 6 features.* on \d{4}-\d\d-\d\d", text)


def test_best_view_is_measured_on_the_axes_shown(blobs):
    X = blobs[0].to_numpy()
    comparison = drkit.compare(X, methods={"all": "pca", "two": "pca"}, n_jobs=1)
    rotated = X[:, [3, 4, 0, 1, 2]]  # It is perfect in all axes, but its first two are noise.
    result = dataclasses.replace(comparison.results["all"], scores=rotated, quality={"rnx_auc": 1})
    comparison = dataclasses.replace(comparison, results={**comparison.results, "all": result})
    assert "Best to look at: two." in extract_text(build_report(comparison))


def test_feature_values_can_be_omitted(blobs, pca):
    frame, y = blobs
    table = drkit.Table(frame.to_numpy(), tuple(frame), y.to_numpy(), "kind", source="t.csv")
    table = dataclasses.replace(table, set_aside={"patient": frame.index.to_numpy()})
    report = build_report(table, *pca)
    assert list(decode_payload(report)["columns"])[-6:] == ["patient", *"abcde"]
    assert "“patient”; its values of all 5 features" in extract_text(report)
    assert "pass feature_values=False" in extract_text(report)
    assert "pass --no-feature-values" in extract_text(report, format_message)

    report = build_report(table, *pca, feature_values=False, metadata={"fold": np.arange(90) % 2})
    assert list(decode_payload(report)["columns"]) == ["kind", "row trustworthiness", "fold"]
    assert "no feature values" in extract_text(report)
    assert repr(report) == "Report('pca of t.csv', 90 rows)"


def test_wide_table_keeps_the_informative_features(monkeypatch, blobs, pca):
    monkeypatch.setattr(columns, "_MAX_FEATURES", 3)
    X = np.random.default_rng(0).normal(size=(90, 40))
    X[:, [5, 20, 33]] = blobs[0].iloc[:, :3]
    report = build_report(sparse.csr_array(X), *drkit.reduce(X, "pca"))
    assert list(decode_payload(report)["columns"])[1:] == ["column 5", "column 20", "column 33"]
    assert "Of 40 features, this page holds the 3" in extract_text(report)


def test_large_table_is_rounded_only_where_the_spread_survives(monkeypatch, mixed_fit):
    monkeypatch.setattr(payload, "_MAX_EXACT_VALUES", 100)
    frame, _, scores, info = mixed_fit
    dates = pd.date_range("2020-01-01", periods=90).astype(str)[::-1]
    stored = decode_payload(build_report(frame, scores, info, metadata={"day": dates}))["columns"]
    np.testing.assert_array_equal(stored["e"]["values"][0], frame.e.astype(np.float32))
    np.testing.assert_array_equal(stored["+time"]["values"][0], frame["+time"])
    assert stored["target"]["levels"] == ["ant", "bee", "cat"]  # The labels of the fit.
    assert stored["day"]["scaleLabels"] == ["2020-01-01", "2020-03-30"]


def test_inspection_names_rows_as_the_page_does(blobs):
    X = blobs[0].to_numpy(copy=True)
    X[6] = 1000
    text = extract_text(build_report(X, *drkit.reduce(X)))
    assert "Rows far from all the others: 7." in text


def test_encoded_categories_are_not_reported_as_excluded(fit_report, mixed_fit):
    assert "are excluded" not in extract_text(fit_report)
    categories = mixed_fit[0][["site"]].assign(kind=mixed_fit[1])
    report = build_report(categories, *drkit.reduce(categories, categorical="one_hot"))
    assert decode_payload(report)["columns"]["site"]["levels"] == ["=north", "s", "w"]


def test_dominant_column_is_reported_only_where_units_matter(blobs):
    X = blobs[0].abs() * [1000, 1, 1, 1, 1]
    with pytest.warns(drkit.DrkitWarning):
        assert "standardize=True" in extract_text(build_report(X, *drkit.reduce(X)))
    assert "standardize=True" not in extract_text(build_report(X, *drkit.reduce(X, "famd")))


def test_numeric_target_gets_a_color_scale(blobs, pca):
    report = build_report(blobs[0], *pca, y=np.append(np.arange(89) / 2, np.nan))
    assert decode_payload(report)["columns"]["target"]["scaleLabels"] == ["0", "44"]


def test_precomputed_distances_give_neighbors_but_no_features(blobs):
    distances = cdist(blobs[0], blobs[0])
    data = decode_payload(
        build_report(distances, *drkit.reduce(distances, "mds", metric="precomputed"))
    )
    np.testing.assert_array_equal(data["neighbors"], distances.argsort()[:, 1:11].ravel())
    assert list(data["columns"]) == ["row trustworthiness"]


def test_table_ranks_methods_but_not_baselines(markup_comparison):
    table = markup_comparison.table.assign(cv_score=[0.5, 0.9, np.nan, 0.95, 0.3])
    rows = build_ranked_table(dataclasses.replace(markup_comparison, table=table)).rows
    assert [(row.name, row.rank) for row in rows] == [
        ("no_reduction", None),
        ("lda", 1),
        (METHOD, 2),
        ("chance", None),
        ("broken", None),
    ]


def test_lower_is_better_measure_ranks_ascending(markup_comparison, pca):
    measures = tuple(m for m in markup_comparison.measures if m.name == "stress")
    unsupervised = replace_embeddings(
        markup_comparison, {"a": pca[0], "b": pca[0]}, measures=measures
    )
    table = unsupervised.table.drop(columns="rnx_auc").assign(stress=[0.4, 0.1])
    assert [
        r.name for r in build_ranked_table(dataclasses.replace(unsupervised, table=table)).rows
    ] == [
        "b",
        "a",
    ]


@pytest.mark.parametrize(
    ("traits", "phrase"),
    [
        ({"linear": True}, "weighted sum"),
        ({"graph": True, "iterative": True}, "distances between clusters"),
        ({"graph": True}, "continuous path"),
        ({"view_only": True}, "viewing only"),
    ],
)
def test_interpretation_depends_on_traits_not_name(markup_comparison, traits, phrase):
    def format_interpretation(**trait_values):
        class FakeTsne(drkit.Method):
            name = "tsne"
            traits = drkit.Traits(**trait_values)

            def fit(self, task):
                raise NotImplementedError

        result = interpret_embedding(
            dataclasses.replace(markup_comparison.results[METHOD], method=FakeTsne())
        )
        return " ".join(result.valid + result.invalid)

    assert phrase in format_interpretation(**traits)
    assert phrase not in format_interpretation()


def test_only_supervised_embedding_gets_overfitting_caveat(markup_comparison):
    assert "random labels" in interpret_embedding(markup_comparison.results["lda"]).invalid[0]
    assert "random labels" not in str(interpret_embedding(markup_comparison.results[METHOD]))


def test_report_without_embeddings_shows_failure_reason(markup_comparison, tmp_path):
    names = ["broken", "no_reduction", "chance"]
    results = {name: markup_comparison.results[name] for name in names}
    failed = dataclasses.replace(
        markup_comparison, results=results, table=markup_comparison.table.loc[names]
    )
    write_report(failed, tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text("utf-8")
    assert markup_comparison.results["broken"].reason in html.unescape(text)
    assert "<script" not in text


def test_invalid_arguments_raise(markup_comparison, tmp_path):
    with pytest.raises(drkit.InputError, match="compare"):
        write_report(markup_comparison.table, tmp_path / "r.html")
    with pytest.raises(drkit.DrkitError, match="Cannot write"):
        write_report(markup_comparison, tmp_path / "absent" / "r.html")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"info": None}, "scores and info"),
        ({"scores": np.eye(2)}, "2 rows"),
        ({"metadata": [1]}, "DataFrame or a dict"),
        ({"metadata": {"a": [1]}}, "each of the 90 rows"),
        ({"feature_values": "no"}, "feature_values"),
    ],
)
def test_build_report_rejects_invalid_arguments(blobs, pca, changes, message):
    with pytest.raises(drkit.InputError, match=message):
        build_report(blobs[0], **({"scores": pca[0], "info": pca[1]} | changes))
