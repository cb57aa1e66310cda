"""Assign each column a role, from the options, else a stored schema, else its kind."""

from dataclasses import dataclass
from typing import cast

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import Role, TableSchema
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.tables.columns import NameResolver, is_label_name, is_unnamed, make_unique_names
from drkit.tables.inference.categories import is_categorical
from drkit.tables.inference.column_kinds import ColumnClassifier
from drkit.tables.options import ModelColumn, ReadOptions
from drkit.tables.row_block import ColumnKind

# A text column with more distinct values is not taken as the labels.
_MAX_CLASSES = 100


@dataclass(frozen=True)
class ColumnRoles:
    """The roles by column index, as in ``ColumnClassifier.names``."""

    features: list[int]  #: in the order of the columns of X
    feature_names: list[str]  #: as a replayed schema spells them
    category_names: dict[int, str]  #: as a replayed schema spells and orders them
    others: dict[int, Role]  #: a column that is neither here nor in ``features`` is excluded
    notes: list[Note]

    def find_column(self, role: Role) -> int | None:
        return next((j for j, actual_role in self.others.items() if actual_role == role), None)


def assign_roles(columns: ColumnClassifier, options: ReadOptions) -> ColumnRoles:
    """Return the roles. Columns that a replayed schema does not list are never features."""
    names, kinds = columns.names, dict(columns.kinds)
    schema = options.schema or TableSchema()
    roles = _resolve_requested_roles(names, options)
    notes: list[Note] = []
    stored_names: dict[int, str] = {}
    listed_columns = NameResolver(columns.source.names).resolve_indices(
        options.features, "features"
    )
    if options.features is not None:
        features = listed_columns
    elif schema.has_features:
        stored_names = _resolve_stored_features(columns, schema)
        features = list(stored_names)
    else:
        if 0 not in roles and columns.has_id_like_first_column():
            notes.append(_build_possible_id_note(names[0], columns.source.has_header))
            kinds = kinds if columns.source.has_header else {0: "id", **kinds}
        features = [j for j in range(len(columns.source.names)) if j not in kinds]
    is_inferred = options.features is None and not schema.has_features
    stored_roles = _resolve_stored_roles(names, schema, options, roles)
    if options.features is not None:
        stored_roles = _select_listed_categories(columns, features, stored_roles)
    else:
        stored_roles = {j: role for j, role in stored_roles.items() if j not in stored_names}
    roles = stored_roles | roles
    features = [j for j in features if j not in roles]
    if is_inferred:
        notes += columns.check_feature_names(features)

    assigned = {*roles, *features}
    remaining = {j: kind for j, kind in kinds.items() if j not in assigned}
    notes += _assign_remaining_roles(columns, remaining, roles, options)
    if is_inferred:
        texts = (j for j in remaining if roles.get(j) == "text")
        roles |= {j: "category" for j in texts if is_categorical(columns, j)}
    category_names = _name_categories(names, roles, schema)
    if set_aside := [names[j] for j in remaining if roles.get(j) in ("text", "date", "counter")]:
        description = "Set aside as text, dates, IDs, counters or labels"
        notes.append(Note("set_aside", f"{description}: {format_list(set_aside, 8)}."))
    if not (features or category_names):
        raise InputError(
            t"No column of numbers is left to be a feature among {format_list(names)}. Check "
            t"{Parameter('separator', ...)}, {Parameter('decimal', ...)} and "
            t"{Parameter('header', ...)}, or name the columns with {Parameter('features', ...)} "
            t"or {Parameter('categories', ...)}."
        )
    if detected := [names[j] for j in category_names if j in remaining or j in listed_columns]:
        message = Message(
            t"Took {format_list(detected, 8)} as categories. famd, mca and the metric gower use "
            t"them, and other methods only with {Parameter('categorical', 'one_hot')}."
        )
        notes.append(Note("categories", message))
    empty_names = [names[j] for j, kind in remaining.items() if kind == "empty"]
    if empty_names and is_inferred:
        notes.append(Note("empty_columns", f"Left out empty columns: {format_list(empty_names)}."))
    feature_names = [stored_names.get(j, names[j]) for j in features]
    return ColumnRoles(features, feature_names, category_names, dict(sorted(roles.items())), notes)


def _select_listed_categories(
    columns: ColumnClassifier, listed_columns: list[int], stored_roles: dict[int, Role]
) -> dict[int, Role]:
    """Return the stored roles as ``features`` overrides them: only its columns are categories."""
    roles: dict[int, Role] = {
        j: "text" if role == "category" else role for j, role in stored_roles.items()
    }
    for j in listed_columns:
        roles.pop(j, None)
        if stored_roles.get(j) == "category" or is_categorical(columns, j):
            roles[j] = "category"
    return roles


def _name_categories(
    names: list[str], roles: dict[int, Role], schema: TableSchema
) -> dict[int, str]:
    """Return the names of the categories by index, starting with those that ``schema`` stores."""
    resolver = NameResolver(names)
    stored = {resolver.find_name(name): name for name in schema.category_columns}
    return {
        j: stored.get(j, names[j])
        for j in [*stored, *sorted(roles)]
        if j is not None and roles.get(j) == "category"
    }


def _resolve_requested_roles(names: list[str], options: ReadOptions) -> dict[int, Role]:
    resolver = NameResolver(names)
    excluded = resolver.resolve_indices(options.exclude, "exclude")
    categories = resolver.resolve_indices(options.categories, "categories")
    roles: dict[int, Role] = dict.fromkeys(categories, "category")
    roles |= dict.fromkeys(excluded, "excluded")
    if options.id is not None and options.id is not False:
        roles[resolver.resolve_index(options.id, "id")] = "id"
    if options.label is not None and options.label is not False and options.labels_file is None:
        roles[resolver.resolve_index(options.label, "label")] = "label"
    return roles


def _resolve_stored_features(columns: ColumnClassifier, schema: TableSchema) -> dict[int, str]:
    """Return the stored name of each feature by its index: by position if none has a name."""
    names = columns.source.names
    if all(
        name.startswith("column ") for name in schema.feature_columns or schema.category_columns
    ):
        names = make_unique_names([""] * len(names))[0]
        added = range(len(schema.columns), len(names))
        if schema.header_rows == () and any(j not in columns.kinds for j in added):
            raise InputError(
                t"The file has {len(names):,} columns, and the training file had "
                t"{len(schema.columns):,} without names, so they cannot be matched. List the "
                t"model's columns with {Parameter('features', ...)}, such as '2:last'."
            )
    resolver = NameResolver(names)
    return {
        resolver.resolve_index(ModelColumn(name), "features"): name
        for name in schema.feature_columns
    }


def _resolve_stored_roles(
    names: list[str], schema: TableSchema, options: ReadOptions, requested: dict[int, Role]
) -> dict[int, Role]:
    """Return the stored roles of the columns other than features that this file has."""
    is_overridden = {
        "label": options.label is not None or options.labels_file is not None,
        "id": options.id is not None,
    }
    resolver = NameResolver(names)
    roles: dict[int, Role] = {}
    for name, role in schema.columns.items():
        if role != "feature" and (j := resolver.find_name(name)) is not None and j not in requested:
            roles[j] = "text" if is_overridden.get(role) else role
    return roles


def _assign_remaining_roles(
    columns: ColumnClassifier,
    kinds: dict[int, ColumnKind],
    roles: dict[int, Role],
    options: ReadOptions,
) -> list[Note]:
    """Add the roles of the columns in ``kinds`` to ``roles``."""
    names, kinds, notes = columns.names, dict(kinds), []
    needs_id = options.id is None and "id" not in roles.values()
    if needs_id and (j := _infer_id_column(kinds, columns)) is not None:
        roles[j] = "id"
        del kinds[j]
        notes.append(Note("id", f"Took {names[j]!r} as the IDs."))
    has_label = options.label is not None or options.labels_file or "label" in roles.values()
    if not has_label and (j := _infer_label_column(kinds, columns)) is not None:
        roles[j] = "label"
        del kinds[j]
        notes.append(Note("label", f"Took {names[j]!r} as the labels."))
    for j, kind in kinds.items():
        if kind != "empty":
            roles[j] = cast(Role, kind) if kind in ("date", "counter") else "text"
    return notes


def _build_possible_id_note(name: str, has_header: bool) -> Note:
    parameter = Parameter("id", name)
    if has_header:  # The name is not that of an ID, and may be "population".
        outcome = t"counts as a feature. If it is an ID, pass {parameter}"
    else:
        outcome = t"was set aside. If it is an ID, {parameter} confirms that"
    advice = t"if not, pass {Parameter('features', ...)}"
    message = Message(t"{name!r} looks like an ID, and {outcome}; {advice}.")
    return Note("possible_id", message, serious=True)


def _infer_id_column(kinds: dict[int, ColumnKind], columns: ColumnClassifier) -> int | None:
    """Return the column that best identifies the rows, or None if no column qualifies."""

    def compute_score(j: int) -> float:
        """Score an ID column by its fraction of distinct values; the constants rank the others."""
        name = columns.names[j]
        if columns.source.declared_kinds.get(name) == "id":
            return 2
        if kinds[j] == "counter":
            is_anonymous = j not in columns.profile.sample.text or is_unnamed(name)
            return 0.01 if is_anonymous else 0.85 if "id" in name.lower() else 0.75
        if (
            kinds[j] not in ("id", "text")
            or (sample := columns.get_sample(j)).is_filled.mean() <= 0.9
        ):
            return 0
        distinct_fraction = sample.distinct_count / len(sample.filled_cells)
        return distinct_fraction if kinds[j] == "id" else 0.8 * (distinct_fraction > 0.9)

    best = max(kinds, key=compute_score, default=None)
    return best if best is not None and compute_score(best) else None


def _infer_label_column(kinds: dict[int, ColumnKind], columns: ColumnClassifier) -> int | None:
    """Return the only column that is named as labels, or else the only categorical column."""
    samples = {j: columns.get_sample(j) for j, kind in kinds.items() if kind == "text"}
    categorical = [
        j
        for j, sample in samples.items()
        if 2 <= sample.distinct_count <= min(_MAX_CLASSES, len(sample.filled_cells) / 2)
        and sample.is_filled.mean() > 0.5
    ]
    named = [j for j in kinds if kinds[j] == "label"]
    named += [j for j in categorical if is_label_name(columns.names[j])]
    return candidates[0] if len(candidates := named or categorical) == 1 else None
