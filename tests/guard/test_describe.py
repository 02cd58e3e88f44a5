from keyspan.guard import describe


def laid_out(values):
    return [(argument.path, argument.value) for argument in describe.arguments(values)]


def test_nested_values_get_paths_and_empty_ones_still_show():
    values = {"rows": [{"title": "two\nlines", "tags": []}], "merge": False, "note": None}

    assert laid_out(values) == [
        ("rows[0].title", "two\nlines"),
        ("rows[0].tags", "[]"),
        ("merge", "false"),
        ("note", "null"),
    ]


def test_a_long_list_hides_no_flag_after_it_and_what_is_left_out_is_counted():
    shown = laid_out({"rows": list(range(2000)), "merge": True})

    assert shown[-3:] == [("rows[498]", "498"), ("merge", "true"), ("…", "1,501 more values are not shown")]


def test_long_names_and_values_are_cut_visibly():
    [(path, value)] = laid_out({"k" * 50_000: "v" * 50_000})

    assert path == "k" * 1000 + "…"
    assert value.endswith("v… (30,000 more characters are not shown)")
