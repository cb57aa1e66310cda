import pkgutil

import pytest

from drkit.tables.readers import libsvm, matrix_market, spss_stata


@pytest.fixture
def in_process(monkeypatch):
    """Call the isolated readers directly, which saves the start of an interpreter for each file."""

    def call_reader(reader, *arguments):
        return pkgutil.resolve_name(f"drkit.tables.isolated.{reader}")(*arguments)

    for module in (libsvm, matrix_market, spss_stata):
        monkeypatch.setattr(module, "read_in_subprocess", call_reader)
