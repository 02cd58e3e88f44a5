import msgspec
import pytest
import tomlkit

from keyspan.config.file import ConfigFile, ConnectionConfig
from keyspan.errors import Problem
from keyspan.model import AuthMethod, Rule

TYPED = """\
# Mine
version = 1

[connections.work]  # the office
url = "https://example.com/mcp"

[connections.work.rules]
"delete_*" = "deny"  # never
"""


@pytest.fixture
def config(tmp_path):
    file = ConfigFile(tmp_path / "config.toml")
    file.path.write_text(TYPED)
    return file


def test_an_edit_keeps_the_users_comments_and_layout(config):
    config.change("work", rules={"delete_*": Rule.DENY, "search": Rule.ALLOW})
    assert config.path.read_text() == TYPED + 'search = "allow"\n'


def test_what_is_saved_reads_back_the_same(config):
    entry = ConnectionConfig(
        url="https://例え.jp/mcp?a=b", way=AuthMethod.KEY, space='a "b"\n', rules={"a.b[*]": Rule.ASK}, resource=""
    )
    config.save("日本.x", entry)
    assert ConfigFile(config.path).read().connections["日本.x"] == entry


def test_a_connection_written_as_an_inline_table_can_be_changed(config):
    config.path.write_text('[connections]\nwork = { url = "https://example.com/mcp" }\n')
    config.change("work", rules={"x": Rule.DENY})
    config.save("home", ConnectionConfig(url="https://example.org/mcp"))
    assert {name: entry.rules for name, entry in config.read().connections.items()} == {
        "work": {"x": "deny"},
        "home": {},
    }


def test_removing_one_connection_leaves_the_others(config):
    config.save("home", ConnectionConfig(url="https://example.org/mcp"))
    config.remove("work")
    assert list(config.read().connections) == ["home"]


def test_the_file_is_parsed_again_only_when_it_changes(config):
    first = config.read()
    assert config.read() is first
    config.path.write_text(TYPED.replace("deny", "ask"))
    assert config.read().connections["work"].rules == {"delete_*": Rule.ASK}


def test_a_rule_may_be_written_in_any_case(config):
    config.path.write_text(TYPED.replace('"deny"', '"Deny "'))
    assert config.read().connections["work"].rules["delete_*"] is Rule.DENY


@pytest.mark.parametrize(
    ("old", "new", "clue"),
    [
        ('"deny"', '"block"', "'block' in `connections.work.rules.delete_*` is not one of: allow, ask, deny"),
        ("work.rules", "work.rule", "Did you mean 'rules'"),
        ("https://", "http://", "Plain HTTP"),
        ('url = "https://example.com/mcp"', "", "`connections.work` has no `url`"),
        ("version = 1", "version = 2", "newer Keyspan"),
        ('"deny"', "deny", "line 8"),
        ('"deny"', '"alow"', "mistake on line 8: 'alow'"),
        ('= "deny"', '=\xa0"deny"', "on line 8: it holds a no-break space. Type a plain space"),
        ('"deny"', "“deny”", "on line 8: it holds a left double quotation mark. Type a plain quote"),
        ('"deny"', '[\n"deny",\n]', "mistake on line 8: ['deny']"),
    ],
)
def test_a_mistake_is_named_and_never_written_over(config, old, new, clue):
    config.path.write_text(broken := TYPED.replace(old, new))
    with pytest.raises(Problem) as raised:
        config.change("work", space="one")
    assert clue in str(raised.value)
    assert config.path.read_text() == broken


def test_a_no_break_space_in_a_comment_or_a_value_is_not_blamed(config):
    config.path.write_text('# A\xa0note\n[settings]\nca-file = "a\xa0b"\nproxy =\xa0"none"\n')
    assert "on line 4: it holds a no-break space" in str(config.read().problem)


def test_an_edit_leaves_another_connections_mistake_as_it_is(config):
    config.path.write_text(broken := TYPED.replace('"deny"', '"alow"'))
    config.save("home", ConnectionConfig(url="https://example.org/mcp"))
    assert config.path.read_text().startswith(broken.rstrip())
    assert (list(config.read().connections), list(config.read().mistakes)) == (["home"], ["work"])
    config.remove("work")
    assert "alow" not in config.path.read_text()


def test_unsetting_a_setting_removes_only_it(config):
    config.save_settings(proxy="none", no_proxy="example.org")
    config.save_settings(proxy=None)
    assert msgspec.to_builtins(config.read().settings) == {"no-proxy": "example.org"}


def test_saving_what_is_there_already_writes_nothing(config):
    before = config.path.stat().st_ino
    config.change("work", space=None)
    assert config.path.stat().st_ino == before


def test_a_layout_that_an_edit_would_break_is_left_alone(config):
    config.path.write_text(dotted := '[connections]\nwork.url = "https://example.com/mcp"\n')
    with pytest.raises(Problem, match="in place of dotted keys"):
        config.change("work", rules={"x": Rule.DENY})
    assert (config.path.read_text(), config.read().connections["work"].rules) == (dotted, {})


def test_a_long_file_is_parsed_for_editing_again_only_after_the_user_has_changed_it(config, monkeypatch):
    rules = {f"tool_{number}": Rule.ALLOW for number in range(2000)}
    config.change("work", rules=rules)
    parsed, parse = [], tomlkit.parse
    monkeypatch.setattr(tomlkit, "parse", lambda text: parsed.append(text) or parse(text))

    config.change("work", space="one")
    config.change("work", rules=rules | {"tool_7": Rule.DENY})
    assert not parsed
    config.path.write_text(config.path.read_text().replace('"one"', '"typed"'))
    config.change("work", approved={"add": "digest"})

    entry = ConfigFile(config.path).read().connections["work"]
    assert (entry.space, entry.rules, entry.approved) == ("typed", rules | {"tool_7": Rule.DENY}, {"add": "digest"})
