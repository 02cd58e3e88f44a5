import msgspec
import pytest

from keyspan.channel.views import Rule, Way
from keyspan.connections.config import ConfigFile, Entry
from keyspan.errors import Problem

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
    entry = Entry(url="https://例え.jp/mcp?a=b", way=Way.KEY, space='a "b"\n', rules={"a.b[*]": Rule.ASK}, resource="")
    config.save("日本.x", entry)
    assert ConfigFile(config.path).read().connections["日本.x"] == entry


def test_a_connection_written_as_an_inline_table_can_be_changed(config):
    config.path.write_text('[connections]\nwork = { url = "https://example.com/mcp" }\n')
    config.change("work", rules={"x": Rule.DENY})
    config.save("home", Entry(url="https://example.org/mcp"))
    assert {name: entry.rules for name, entry in config.read().connections.items()} == {
        "work": {"x": "deny"},
        "home": {},
    }


def test_removing_one_connection_leaves_the_others(config):
    config.save("home", Entry(url="https://example.org/mcp"))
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
        ('"deny"', '"block"', "'block' in `rules` is not one of: allow, ask, deny"),
        ("work.rules", "work.rule", "Did you mean 'rules'"),
        ("https://", "http://", "Plain HTTP"),
        ('url = "https://example.com/mcp"', "", "missing required field `url`"),
        ("version = 1", "version = 2", "newer Keyspan"),
        ('"deny"', "deny", "line 8"),
    ],
)
def test_a_mistake_is_named_and_never_written_over(config, old, new, clue):
    config.path.write_text(broken := TYPED.replace(old, new))
    with pytest.raises(Problem) as raised:
        config.save_settings(proxy="none")
    assert clue in str(raised.value)
    assert config.path.read_text() == broken


def test_unsetting_a_setting_removes_only_it(config):
    config.save_settings(proxy="none", no_proxy="example.org")
    config.save_settings(proxy=None)
    assert msgspec.to_builtins(config.read().settings) == {"no-proxy": "example.org"}
